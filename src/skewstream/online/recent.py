"""A ring of the latest labelled rows, and helpers for rings and for stored rows."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Floats32, Ints
from skewstream.errors import InvalidStateError
from skewstream.jit import entry_kernel
from skewstream.schema import UNLABELLED, Schema


class RecentRows(NamedTuple):
    """The latest labelled rows. Row number r lies at place r modulo the size."""

    X: Floats  # (size, n_features)
    y: Ints  # (size,)
    w: Floats  # (size,)
    n_added: Ints  # (1,): the rows that were ever added

    def add(self, X: Floats, y: Ints, w: Floats) -> None:
        """Keep those of the rows that are labelled, in place of the oldest."""
        _add(self, X, y, w)

    def in_order(self) -> tuple[Floats, Ints, Floats]:
        """Return copies of `X`, `y` and `w`, from the oldest row to the newest."""
        places = latest_places(self.n_added[0], len(self.y))
        return self.X.take(places, axis=0), self.y[places], self.w[places]

    def validate(self, schema: Schema) -> None:
        require_encoded(self.X, self.y, schema)


@entry_kernel
def _add(recent: RecentRows, X: Floats, y: Ints, w: Floats) -> None:
    for i in range(len(y)):
        if y[i] != UNLABELLED and len(recent.y):
            place = recent.n_added[0] % len(recent.y)
            for j in range(X.shape[1]):
                recent.X[place, j] = X[i, j]
            recent.y[place], recent.w[place] = y[i], w[i]
            recent.n_added[0] += 1


def new_recent_rows(size: int, schema: Schema) -> RecentRows:
    X = np.zeros((size, schema.n_features))
    return RecentRows(X, np.zeros(size, np.int64), np.zeros(size), np.zeros(1, np.int64))


def latest_places(n_added: int, size: int) -> Ints:
    """Return the places of a ring that are in use, from the oldest to the newest."""
    return np.arange(max(n_added - size, 0), n_added) % max(size, 1)


def fill_ring(ring: np.ndarray, n_added: int, oldest_first: np.ndarray) -> None:
    """Put stored items back into a ring, which may have another size than theirs had."""
    places = latest_places(n_added, len(ring))
    n_items = min(len(places), len(oldest_first))
    ring[places[len(places) - n_items :]] = oldest_first[len(oldest_first) - n_items :]


def require_encoded(X: Floats | Floats32, y: Ints, schema: Schema) -> None:
    """Refuse stored rows whose codes would lead a kernel outside its arrays."""
    slots = schema.slots
    codes = X[..., slots > 0]
    if (y >= schema.n_classes).any() or ((codes < 0) | (codes >= slots[slots > 0])).any():
        raise InvalidStateError("stored rows do not fit the schema")


def end_after(y: Ints, start: int, n_labelled: int) -> int:
    """Return the index just past the next `n_labelled` labelled rows, or the end if fewer come."""
    labelled = np.flatnonzero(y[start:] != UNLABELLED)
    if n_labelled > len(labelled):
        return len(y)
    return start + labelled[n_labelled - 1] + 1
