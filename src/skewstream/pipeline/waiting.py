"""The rows that wait for their labels."""

from collections.abc import Sequence

import numpy as np

from skewstream.arrays import Floats32, Ints
from skewstream.online.recent import require_encoded
from skewstream.pipeline.history.evidence import N_PROBES
from skewstream.storage.states import Stored

_MOST_ROWS, _MOST_VALUES = 1_000_000, 2**25
_COLUMNS = ("rows", "chosen", "scores", "opinions", "numbers", "entities", "times", "probes")


def most_waiting(n_features: int) -> int:
    """How many rows may wait, unless the user says otherwise."""
    return min(_MOST_ROWS, _MOST_VALUES // n_features)


class WaitingRows:
    """Keeps what each row was served: its features, and each model's opinions, class and score.

    It also keeps the row's entities, time and probes, which the history needs when its label comes.
    A row has a place from `reserve` until all who `hold` it have let it go with `release`. Whoever
    reserved it knows which row it is: a schedule by when its label is due, a live model by its id.
    """

    def __init__(self, n_features: int, n_opinions: Sequence[int], n_entities: int) -> None:
        n_models = len(n_opinions)
        self.rows = np.empty((0, n_features))
        self.chosen = np.empty((0, n_models), np.int64)
        self.scores = np.empty((0, n_models))
        self.numbers = np.empty((0, n_models), np.int64)  # in each model's order of arrival
        self.entities = np.empty((0, n_entities), np.int64)
        self.times = np.empty(0)
        self.probes = np.empty((0, n_entities, N_PROBES))
        self.forget_opinions(n_opinions)
        self._n_holders = np.empty(0, np.int32)
        self._free, self._n_free = np.empty(0, np.int64), 0  # a stack of places

    def __len__(self) -> int:
        return len(self.rows) - self._n_free

    def forget_opinions(self, n_opinions: Sequence[int]) -> None:
        """From now on, keep so many for each model."""
        self._first_opinions = np.cumsum([0, *n_opinions]).tolist()
        self.opinions = np.full((len(self.rows), sum(n_opinions)), np.nan, np.float32)

    def opinions_of(self, model: int) -> Floats32:
        return self.opinions[:, self._first_opinions[model] : self._first_opinions[model + 1]]

    def reserve(self, n_rows: int) -> Ints:
        if n_rows > self._n_free:
            self._grow(max(len(self) + n_rows, len(self.rows) * 3 // 2))
        self._n_free -= n_rows
        places = self._free[self._n_free : self._n_free + n_rows][::-1].copy()
        self._n_holders[places] = 1
        return places

    def hold(self, places: Ints) -> None:
        self._n_holders[places] += 1

    def release(self, places: Ints) -> None:
        self._n_holders[places] -= 1
        self._set_free(places[self._n_holders[places] == 0])

    def _set_free(self, places: Ints) -> None:
        self._free[self._n_free : self._n_free + len(places)] = places[::-1]
        self._n_free += len(places)

    def _grow(self, size: int) -> None:
        added = np.arange(len(self.rows), size)
        for name in (*_COLUMNS, "_n_holders", "_free"):
            setattr(self, name, _lengthened(getattr(self, name), size))
        self._set_free(added)

    def stored_at(self, places: Ints) -> dict[str, np.ndarray]:
        return {f"waiting.{name}": getattr(self, name)[places] for name in _COLUMNS}

    def restore_at(self, places: Ints, stored: Stored) -> None:
        """Rows may have been stored without opinions."""
        has_opinions = stored.array("waiting.opinions", np.float32, len(places), None).size > 0
        for name in _COLUMNS:
            column = getattr(self, name)
            column[places] = (
                stored.array(f"waiting.{name}", column.dtype, len(places), *column.shape[1:])
                if has_opinions or name != "opinions"
                else np.nan
            )
        require_encoded(self.rows[places], np.abs(self.chosen[places]), stored.schema)


def _lengthened(array: np.ndarray, length: int) -> np.ndarray:
    longer = np.zeros((length, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer
