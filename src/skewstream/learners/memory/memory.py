"""The latest rows of a class and of the others, however long ago they came."""

from typing import Any, NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.jit import entry_kernel
from skewstream.online.recent import fill_ring, latest_places, require_encoded
from skewstream.schema import UNLABELLED
from skewstream.storage.states import Stored


class Memory(NamedTuple):
    rows: Floats  # of shape (2, size, n_features): a ring for each class
    weights: Floats  # of shape (2, size); 0 for a free place
    n_seen: Ints

    def stored_parts(self) -> dict[str, Any]:
        """Each class's rows go from the oldest to the newest."""
        parts = {"n_seen": self.n_seen}
        for c, n_seen in enumerate(self.n_seen):
            places = latest_places(n_seen, self.rows.shape[1])
            parts |= {f"rows.{c}": self.rows[c, places], f"weights.{c}": self.weights[c, places]}
        return parts

    def restore(self, stored: Stored) -> None:
        stored.fill("n_seen", self.n_seen)
        for c, n_seen in enumerate(self.n_seen):
            rows = stored.array(f"rows.{c}", np.float64, None, self.rows.shape[2])
            fill_ring(self.rows[c], n_seen, rows)
            fill_ring(self.weights[c], n_seen, stored.array(f"weights.{c}", np.float64, len(rows)))
        require_encoded(self.rows, np.zeros(0, np.int64), stored.schema)


def new_memory(n_features: int, size: int) -> Memory:
    return Memory(np.zeros((2, size, n_features)), np.zeros((2, size)), np.zeros(2, np.int64))


@entry_kernel
def remember(memory: Memory, X: Floats, y: Ints, w: Floats, n_seen: Ints) -> tuple[int, int]:
    """Fill in, for each row, how many of each class came before it.

    Returns how many rows came before there were any of both classes, and how many it has added.
    """
    n_too_early = n_added = 0
    for i in range(len(y)):
        n_seen[i, 0], n_seen[i, 1] = memory.n_seen[0], memory.n_seen[1]
        n_too_early += min(n_seen[i, 0], n_seen[i, 1]) == 0
        c = y[i]
        if c != UNLABELLED:
            place = memory.n_seen[c] % memory.rows.shape[1]
            memory.n_seen[c] += 1
            n_added += 1
            memory.weights[c, place] = w[i]
            for j in range(X.shape[1]):
                memory.rows[c, place, j] = X[i, j]
    return n_too_early, n_added
