"""Changing a state together with its file, in turns with other processes."""

import errno
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from skewstream.disk import AnyPath
from skewstream.errors import InputError
from skewstream.live.state import State
from skewstream.live.store import entries
from skewstream.live.store.folding import BackgroundFolder, fold, is_due
from skewstream.live.store.replica import Replica
from skewstream.live.store.snapshot import save_state
from skewstream.locks import FairLock

_SECONDS_SHARED = 10.0  # A file counts as shared for so long after another process has written it.
_SECONDS_UP_TO_DATE = 0.01  # In less time, others cannot have added much.
_NOT_WRITABLE = (errno.EACCES, errno.EPERM, errno.EROFS)


class StateFile:
    """An open state file, at which this process takes turns with others.

    Each turn first does what the others have done, and is on the disk before it returns.

    `on_long_wait` is called if a turn is long in coming.
    """

    def __init__(self, path: AnyPath, on_long_wait: Callable[[], None] | None = None) -> None:
        opened_at, self._write_error = time.time(), None
        self._lock, self._thread_lock = FairLock(path, on_long_wait), threading.RLock()
        try:
            Path(path).open("r+b").close()
            self._lock.open()
        except OSError as error:
            if error.errno not in _NOT_WRITABLE:
                raise
            self._write_error = error
        try:
            self._replica = Replica(path, is_writable=self.is_writable)
        except BaseException:
            self._lock.close()
            raise
        self.path = self._replica.path
        if (changed_at := self.path.stat().st_mtime) > opened_at - 1.0:
            self._replica.last_foreign_write = min(changed_at, time.time())
        self._folder = BackgroundFolder()
        self._n_bytes_refused, self._last_catch_up = 0, 0.0

    @property
    def state(self) -> State:
        """It is another object once the file has had to be loaded again."""
        return self._replica.state

    @property
    def is_writable(self) -> bool:
        return self._write_error is None

    @property
    def records_all_rows(self) -> bool:
        """Whether rows that wait for no label are recorded. A model's own file is left alone."""
        return self.is_writable and self._replica.is_live

    def is_at(self, path: AnyPath) -> bool:
        return Path(path).resolve() == self.path.resolve()

    @property
    def is_shared(self) -> bool:
        """Whether another process has been writing it lately."""
        return time.time() - self._replica.last_foreign_write < _SECONDS_SHARED

    @contextmanager
    def reading(self) -> Iterator[State]:
        """The state as it is now, for a block that does not change it."""
        with self._thread_lock:
            if self.state.unrecorded is None:
                self._replica.catch_up()
            yield self.state

    @contextmanager
    def turn(self, timeout: float | None = None) -> Iterator[State]:
        """Lock the file for a block. All that it does becomes one record, or else is undone.

        A turn within another is part of that one. If the lock is not free within `timeout`
        seconds, it raises a `TimeoutError`.
        """
        with self._thread_lock:
            if self.state.unrecorded is not None:
                yield self.state
                return
            self._begin(timeout)
            state, is_sound = self.state, False
            state.unrecorded = []
            try:
                yield state
                is_sound = True
            except InputError:  # What was done before the bad input stands.
                is_sound = not state.is_half_done
                raise
            finally:
                try:
                    # Whatever is not recorded is undone by loading the file again.
                    self._replica.is_stale = True
                    if is_sound:
                        self._record(state)
                        self._replica.is_stale = False
                finally:
                    state.unrecorded = None
                    self._lock.release()
            self._folder.start_if_due(self._replica)

    def _begin(self, timeout: float | None) -> None:
        """Take the lock and catch up. A file without a journal is first saved in today's format."""
        if self._write_error:
            raise self._write_error
        replica = self._replica
        if self._n_bytes_refused:
            self._require_room(timeout)
        if (
            self.is_shared
            or replica.is_stale
            or time.time() > self._last_catch_up + _SECONDS_UP_TO_DATE
        ):
            replica.catch_up()  # Most of this needs no lock, so the others need not wait.
        self._last_catch_up = time.time()
        self._lock.take(timeout)
        try:
            replica.catch_up()
            if not replica.journal.exists:
                save_state(replica.state, self.path)
                replica.reload()
        except BaseException:
            self._lock.release()
            raise

    def _require_room(self, timeout: float | None) -> None:
        """Raise an `OSError` if the record that the disk last refused would still not fit.

        While the disk stays full, a turn fails before it costs a reload of the state.
        """
        journal = self._replica.journal
        self._lock.take(timeout)
        try:
            is_current = os.path.samestat(os.fstat(journal.file.fileno()), self.path.stat())
            if is_current and journal.passes_through(journal.position):
                for _ in journal.new_records():  # The probe must not write over these.
                    self._replica.is_stale = True
                journal.require_room(self._n_bytes_refused)
            self._n_bytes_refused = 0
        except OSError as error:
            raise self._with_path(error) from None
        finally:
            self._lock.release()

    def _record(self, state: State) -> None:
        state.note_new_codes()
        if not state.unrecorded:
            return
        content = entries.pack(state.unrecorded)
        try:
            self._replica.journal.add(content)
        except OSError as error:
            self._n_bytes_refused = len(content)
            raise self._with_path(error) from None
        for entry in state.unrecorded:
            self._replica.count_work(entry)

    def _with_path(self, error: OSError) -> OSError:
        return OSError(error.errno, error.strerror, os.fspath(self.path))

    def close(self) -> None:
        """Fold the journal, if that saves the next reader more time than it takes."""
        with self._thread_lock:
            self._folder.stop()
            try:
                with suppress(OSError):  # The journal has everything.
                    if self.is_writable and not self._replica.is_stale:
                        self._replica.catch_up()
                        if is_due(self._replica):
                            fold(self._replica)
            finally:
                self._replica.close()
                self._lock.close()
