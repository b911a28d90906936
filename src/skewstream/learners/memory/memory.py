"""A memory of the latest rows of a class and of the others, however long ago they came."""

from typing import Any, NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.jit import entry_kernel
from skewstream.online.recent import fill_ring, latest_places, require_encoded
from skewstream.schema import UNLABELLED
from skewstream.storage.states import Stored


class Memory(NamedTuple):
    """A ring of unscaled rows for each of the two classes."""

    rows: Floats  # (2, memory_size, n_features)
    weights: Floats  # (2, memory_size): the sample weights, with 0 in a free place
    n_seen: Ints  # (2,): how many rows of each class have ever been added

    def stored_parts(self) -> dict[str, Any]:
        """Store only the places in use, from the oldest row to the newest."""
        parts = {"n_seen": self.n_seen}
        for code, n_seen in enumerate(self.n_seen):
            places = latest_places(n_seen, self.rows.shape[1])
            parts[f"rows.{code}"] = self.rows[code, places]
            parts[f"weights.{code}"] = self.weights[code, places]
        return parts

    def restore(self, stored: Stored) -> None:
        stored.fill("n_seen", self.n_seen)
        for code, n_seen in enumerate(self.n_seen):
            rows = stored.array(f"rows.{code}", np.float64, None, self.rows.shape[2])
            weights = stored.array(f"weights.{code}", np.float64, len(rows))
            fill_ring(self.rows[code], n_seen, rows)
            fill_ring(self.weights[code], n_seen, weights)
        require_encoded(self.rows, np.zeros(0, np.int64), stored.schema)


def new_memory(n_features: int, memory_size: int) -> Memory:
    return Memory(
        rows=np.zeros((2, memory_size, n_features)),
        weights=np.zeros((2, memory_size)),
        n_seen=np.zeros(2, np.int64),
    )


@entry_kernel
def remember(memory: Memory, X: Floats, y: Ints, w: Floats, n_seen: Ints) -> tuple[int, int]:
    """Add the labelled rows to the rings, each in place of the oldest of its class.

    Returns how many rows came while the memory still lacked a class, and how many were added.

    X : (n_rows, n_features)
    y, w : (n_rows,)
    n_seen : (n_rows, 2), filled with the number of rows of each class that came before each row
    """
    n_too_early = n_added = 0
    for i in range(len(y)):
        n_seen[i, 0], n_seen[i, 1] = memory.n_seen[0], memory.n_seen[1]
        n_too_early += min(n_seen[i, 0], n_seen[i, 1]) == 0
        label = y[i]
        if label != UNLABELLED:
            place = memory.n_seen[label] % memory.rows.shape[1]
            memory.n_seen[label] += 1
            n_added += 1
            memory.weights[label, place] = w[i]
            for j in range(X.shape[1]):
                memory.rows[label, place, j] = X[i, j]
    return n_too_early, n_added
