"""The ordinary rows that a live model compares with when it gives reasons."""

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.explaining.reasons import N_USUAL_ROWS
from skewstream.online.recent import require_encoded
from skewstream.schema import NEGATIVE
from skewstream.storage.states import Stored

# The gap between two rows that are kept grows to this. It is a prime, so as to keep out of step
# with the rhythms of a stream.
_WIDEST_GAP = 4_099


class UsualRows:
    """A ring of rows that were not flagged.

    The gap between them grows with the stream, so that they come from about its later half, until
    it reaches `_WIDEST_GAP`.
    """

    def __init__(self, n_features: int) -> None:
        self._ring = np.zeros((N_USUAL_ROWS, n_features))
        self._n_seen = self._n_kept = self._next_row = 0

    @property
    def rows(self) -> Floats:
        return self._ring[: self._n_kept]

    def add(self, served: Floats, chosen: Ints) -> None:
        """Take in the next rows of the stream, as the model got them, with its answers."""
        first = self._n_seen
        self._n_seen += len(served)
        while self._next_row < self._n_seen:
            if chosen[self._next_row - first] == NEGATIVE:
                self._ring[self._n_kept % N_USUAL_ROWS] = served[self._next_row - first]
                self._n_kept += 1
            self._next_row += min(1 + self._next_row // (2 * N_USUAL_ROWS), _WIDEST_GAP)

    def stored_parts(self) -> dict[str, np.ndarray]:
        counts = [self._n_seen, self._n_kept, self._next_row - self._n_seen]
        return {"rows": self.rows, "counts": np.array(counts, np.int64)}

    def restore(self, stored: Stored) -> None:
        self._n_seen, self._n_kept, n_to_skip = stored.counts("counts", 3).tolist()
        self._next_row = self._n_seen + n_to_skip
        if self._n_kept:
            self.rows[:] = stored.array("rows", np.float64, *self.rows.shape)
        require_encoded(self.rows, np.empty(0, np.int64), stored.schema)
