"""Having a state, either as a copy in memory or as a file that others may be using too."""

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
    """Whatever changes the state does so within a `turn`, and so need not know where it is kept."""

    def __init__(self) -> None:
        self._state: State | None = None  # unless it is the file's
        self._file: StateFile | None = None

    @property
    def is_started(self) -> bool:
        return bool(self._state or self._file)

    @property
    def state(self) -> State:
        if self._file:
            return self._file.state
        if self._state is None:
            raise InputError("the model has not learned any row yet")
        return self._state

    def turn(
        self, only_answers: bool = False, timeout: float | None = None
    ) -> AbstractContextManager[State]:
        """The state, for a block that changes it. See `StateFile.turn`."""
        state, file = self.state, self._file
        if state.has_new_parameters:
            self.set_params(**state.take_back_parameters())
        if file is None:
            return nullcontext(state)
        if only_answers and not (file.takes_any_row or state.setup.keeps_rows):
            return file.reading()  # Only the monitor misses these rows.
        return file.turn(timeout)

    def reading(self) -> AbstractContextManager[State]:
        """The state with all that other processes have done, for a block that leaves it alone."""
        return self._file.reading() if self._file else nullcontext(self.state)

    def catch_up(self) -> None:
        with self.reading():
            pass

    def rows_per_turn(self) -> int:
        if self._file is None:
            return sys.maxsize
        return _ROWS_PER_SHARED_TURN if self._file.is_shared else _ROWS_PER_TURN

    def make_room(self) -> None:
        """For a long run, so that no row waits while those before it are moved to larger arrays."""
        state = self.state
        n_kept = min(2 * state.max_waiting, _MOST_VALUES_AHEAD // state.model.schema_.n_features)
        state.waiting.make_room(max(n_kept + _ROWS_PER_TURN - len(state.waiting), 0))

    def set_params(self, **goal: Any) -> Self:
        """Go on with another `budget`, `cost_ratio` or `objective`, from the next row."""
        self.state.take_back_parameters()
        with self.turn() as state:
            state.configure(goal)
        return self

    def save(self, path: AnyPath) -> None:
        """Write the state to `path`, all or nothing. Where others write too, use `open`."""
        if self.state.has_new_parameters:
            self.set_params(**self.state.take_back_parameters())
        if not (self._file and self._file.is_at(path)):  # There, it is saved already.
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
