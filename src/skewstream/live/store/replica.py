"""A state in memory that follows its file, to which other processes may be adding."""

import math
import os
import threading
import time
from pathlib import Path
from typing import IO

from skewstream.disk import AnyPath
from skewstream.errors import InvalidStateError
from skewstream.live.requests import Change, Request
from skewstream.live.store import entries
from skewstream.live.store.journal import Journal
from skewstream.live.store.snapshot import state_from
from skewstream.storage.archive import archive_in, blaming_file, skip_archive

# What an entry costs to redo besides its rows, in rows: alone, and joined to the one before.
_WORK_OF_ENTRY, _WORK_OF_JOINED_ENTRY = 40, 3


class Replica:
    """A state and the journal that it has been read from.

    It takes no lock, so it can read a state that it may not write.

    Attributes
    ----------
    work : int
        How much work it takes to redo the journal, in rows.
    is_live : bool
        False if the file is just a model's.
    is_stale : bool
        True if the state in memory may differ from the file's, and so must be loaded again.
    last_foreign_write : float
        When another process last added to the file, as far as is known, in seconds since 1970.
    """

    def __init__(self, path: AnyPath, is_writable: bool = False) -> None:
        self.path, self._mode = Path(path).absolute(), "r+b" if is_writable else "rb"
        self._name = path
        self._last_entry: Request | Change | None = None
        self._load()
        self.last_foreign_write = -math.inf

    def _open(self) -> IO[bytes]:
        return self.path.open(self._mode, buffering=0)

    def _load(self) -> None:
        file = self._open()
        try:
            with archive_in(file, self._name) as (manifest, stored):
                self.state, self.journal = state_from(manifest, stored), Journal(file)
                self.work, self.is_live = 0, "live" in manifest
                self._identity = os.fstat(file.fileno())
                self._redo_new_records()
        except BaseException:
            file.close()
            raise
        self.is_stale = False

    def reload(self) -> None:
        self.is_stale, old_file = True, self.journal.file
        self._load()
        old_file.close()

    def catch_up(self) -> None:
        """Do all that the file has gained, or load it again if it has become another state."""
        file_status, journal = os.stat(self.path), self.journal  # noqa: PTH116
        is_replaced = not os.path.samestat(file_status, self._identity)
        looks_the_same = (
            not (is_replaced or self.is_stale) and file_status.st_size == journal.offset
        )
        if looks_the_same and (not journal.exists or journal.passes_through(journal.position)):
            return None
        self.last_foreign_write = time.time()
        if self.is_stale or not journal.passes_through(journal.position):
            return self.reload()
        try:
            self.is_stale = True  # It stays so if anything stops this halfway.
            self._redo_new_records()
            if is_replaced and not self._move_to_new_file():
                return self.reload()
            self.is_stale = False
        except InvalidStateError:
            # The file may just have been caught in mid-change. If not, loading says what is wrong.
            self.reload()
        return None

    def _move_to_new_file(self) -> bool:
        """Go on in the file that has replaced ours, if it is the same state with a newer snapshot.

        Returns whether it is. That snapshot need not be loaded.
        """
        old, file = self.journal, self._open()
        with blaming_file(self._name):
            skip_archive(file, self._name)
            new = Journal(file)
        if not new.passes_through(old.position):
            file.close()
            return False
        new.position, self.journal, self.work = old.position, new, 0
        self._identity = os.fstat(file.fileno())
        # The system frees a replaced file as its last reader closes it, which can take a while.
        threading.Thread(target=old.file.close).start()
        self._redo_new_records()
        return True

    def _redo_new_records(self) -> None:
        state = self.state
        found = (entry for record in self.journal.new_records() for entry in entries.unpack(record))
        for run in entries.runs_of(found, state):
            if isinstance(run, dict):
                state.redo(run)
                self.work += _WORK_OF_ENTRY
                continue
            entries.require_fitting(request := entries.join(run), state)
            state.redo(request)
            self.work += len(request.received) + _WORK_OF_JOINED_ENTRY * len(run) + _WORK_OF_ENTRY

    def count_work(self, entry: Request | Change) -> None:
        """Count the work of redoing an entry that this process has added."""
        is_joined = entries.may_join(self._last_entry, entry, self.state)
        self.work += _WORK_OF_JOINED_ENTRY if is_joined else _WORK_OF_ENTRY
        if isinstance(entry, Request):
            self.work += len(entry.received)
        self._last_entry = entry

    def close(self) -> None:
        self.journal.file.close()
