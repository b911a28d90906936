"""The rows that wait for their labels."""

import numpy as np

from skewstream.arrays import Ints
from skewstream.pipeline.history.evidence import N_PROBES


class WaitingRows:
    """Keeps what each row was served: its features, and each model's class and score for it.

    It also keeps the row's entities, time and probes, which the history needs when its label comes.
    A row has a place from `reserve` until `release`. Whoever reserved it knows which row that is:
    a schedule by when its label is due, a live model by its id.
    """

    COLUMNS = ("rows", "chosen", "scores", "entities", "times", "probes")

    def __init__(self, n_features: int, n_models: int, n_entities: int) -> None:
        self.rows = np.empty((0, n_features))
        self.chosen = np.empty((0, n_models), np.int64)
        self.scores = np.empty((0, n_models))
        self.entities = np.empty((0, n_entities), np.int64)
        self.times = np.empty(0)
        self.probes = np.empty((0, n_entities, N_PROBES))
        self._free, self._n_free = np.empty(0, np.int64), 0  # a stack of places

    def __len__(self) -> int:
        return len(self.rows) - self._n_free

    def reserve(self, n_rows: int) -> Ints:
        if n_rows > self._n_free:
            self._grow(max(len(self) + n_rows, len(self.rows) * 3 // 2))
        self._n_free -= n_rows
        return self._free[self._n_free : self._n_free + n_rows][::-1].copy()

    def release(self, places: Ints) -> None:
        self._free[self._n_free : self._n_free + len(places)] = places[::-1]
        self._n_free += len(places)

    def _grow(self, size: int) -> None:
        added = np.arange(len(self.rows), size)
        for name in self.COLUMNS:
            setattr(self, name, _lengthened(getattr(self, name), size))
        self._free = _lengthened(self._free, size)
        self.release(added)


def _lengthened(array: np.ndarray, length: int) -> np.ndarray:
    longer = np.zeros((length, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer
