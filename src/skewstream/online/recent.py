"""A ring of the latest labelled rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.schema import UNLABELLED, Schema


class RecentRows(NamedTuple):
    X: Floats
    y: Ints
    w: Floats
    n_added: Ints

    def add(self, X: Floats, y: Ints, w: Floats) -> None:
        rows, size = np.flatnonzero(y != UNLABELLED), len(self.y)
        if size and len(rows):
            kept = rows[-size:]
            places = (self.n_added[0] + np.arange(len(rows) - len(kept), len(rows))) % size
            self.X[places], self.y[places], self.w[places] = X[kept], y[kept], w[kept]
        self.n_added[0] += len(rows)

    def in_order(self) -> tuple[Floats, Ints, Floats]:
        n_added, size = self.n_added[0], len(self.y)
        places = np.arange(max(n_added - size, 0), n_added) % max(size, 1)
        return self.X[places], self.y[places], self.w[places]

    def validate(self, schema: Schema) -> None:
        require_encoded(self.X, self.y, schema)


def new_recent_rows(size: int, schema: Schema) -> RecentRows:
    X = np.zeros((size, schema.n_features))
    return RecentRows(X, np.zeros(size, np.int64), np.zeros(size), np.zeros(1, np.int64))


def require_encoded(X: Floats, y: Ints, schema: Schema) -> None:
    """Refuse stored rows whose codes would lead a kernel outside its arrays."""
    slots = schema.slots
    codes = X[..., slots > 0]
    if (y >= schema.n_classes).any() or ((codes < 0) | (codes >= slots[slots > 0])).any():
        raise ValueError("stored rows do not fit the schema")


def periods(y: Ints, n_learned: int, period: int) -> Iterator[tuple[slice, bool]]:
    """Cut rows wherever the count of labelled ones reaches a multiple of `period`.

    Each slice comes with whether it completes a period.
    """
    start = 0
    for end in np.flatnonzero(y != UNLABELLED)[period - 1 - n_learned % period :: period] + 1:
        yield slice(start, end), True
        start = end
    if start < len(y):
        yield slice(start, None), False
