"""Holding a state, either as a copy in memory or as a file that others may be using too."""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self

from skewstream.disk import AnyPath
from skewstream.errors import InputError
from skewstream.live.state import State
from skewstream.live.store.snapshot import save_state
from skewstream.live.store.state_file import StateFile

# A turn at a state file takes a few milliseconds while another process is using it too.
_ROWS_PER_SHARED_TURN, _ROWS_PER_TURN = 256, 8_192
# Room that is made ahead takes no memory until it is used, but a system may refuse a vast amount.
_MOST_VALUES_AHEAD = 2**28


class StateHolder:
    """The part of `LiveModel` that knows where the state is kept.

    Whatever changes the state does so within a `turn`. For a file, that is a time in which this
    process alone may write.
    """

    def __init__(self) -> None:
        self._state: State | None = None  # None while a file is open, which has the state
        self._file: StateFile | None = None

    @property
    def is_started(self) -> bool:
        """Whether there is a state yet, from a first `learn` or from a file."""
        return bool(self._state or self._file)

    @property
    def state(self) -> State:
        """The state as this process last saw it."""
        if self._file:
            return self._file.state
        if self._state is None:
            raise InputError("the model has not learned any row yet")
        return self._state

    def turn(
        self, only_answers: bool = False, timeout: float | None = None
    ) -> AbstractContextManager[State]:
        """Give the state to a `with` block that changes it, as `StateFile.turn` does.

        A block that `only_answers` may go unrecorded, if the rows need not wait for labels and the
        file is not to be written.
        """
        state, file = self.state, self._file
        if state.has_new_parameters:
            self.set_params(**state.take_back_parameters())
        if file is None:
            return nullcontext(state)
        if only_answers and not (file.records_all_rows or state.setup.keeps_rows):
            return file.reading()  # Only the monitor misses these rows.
        return file.turn(timeout)

    def reading(self) -> AbstractContextManager[State]:
        """Give the state, with all that others have done, to a block that does not change it."""
        return self._file.reading() if self._file else nullcontext(self.state)

    def catch_up(self) -> None:
        """Take in what other processes have added to the file."""
        with self.reading():
            pass

    def rows_per_turn(self) -> int:
        """How many rows to take at once, so that other processes do not wait long."""
        if self._file is None:
            return sys.maxsize
        return _ROWS_PER_SHARED_TURN if self._file.is_shared else _ROWS_PER_TURN

    def make_room(self) -> None:
        """Allocate for all the rows that may wait, so that a long run never pauses to move them."""
        state = self.state
        n_kept = min(2 * state.max_waiting, _MOST_VALUES_AHEAD // state.model.schema_.n_features)
        state.waiting.make_room(max(n_kept + _ROWS_PER_TURN - len(state.waiting), 0))

    def set_params(self, **goal: Any) -> Self:
        """Give the model another operating point, from the next row on.

        Only `auto`, `boosted` and `calibrated` have one.

        Parameters
        ----------
        **goal
            One of `budget`, `cost_ratio` and `objective`, as the model takes it.

        Returns
        -------
        LiveModel
            This object.
        """
        self.state.take_back_parameters()
        with self.turn() as state:
            state.configure(goal)
        return self

    def save(self, path: AnyPath) -> None:
        """Write the state to a file, all or nothing.

        It replaces whatever is there. So use `open` for a file that others write too.

        Parameters
        ----------
        path : str or path
            The file. If it is new, only its owner can read it.
        """
        if self.state.has_new_parameters:
            self.set_params(**self.state.take_back_parameters())
        if not (self._file and self._file.is_at(path)):  # An open file is up to date already.
            with self.reading() as state:
                save_state(state, path)

    def close(self) -> None:
        """Let go of the file that was opened. What is left is a copy in memory."""
        if file := self._file:
            try:
                self.save(file.path)
            finally:
                file.close()
                self._file, self._state = None, file.state

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
