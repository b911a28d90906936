"""Folding a state's journal into a new snapshot, while others go on adding to it.

A process that must keep answering has another one do this, by running this module.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from skewstream.disk import atomic_write, can_keep_owner
from skewstream.errors import InputError
from skewstream.live.store.journal import Journal
from skewstream.live.store.replica import Replica
from skewstream.live.store.snapshot import write_snapshot
from skewstream.locks import FairLock, Lock
from skewstream.storage.archive import skip_archive

# Writing so many bytes of a snapshot takes about as long as redoing one row. Folding only after
# that much work makes its cost for each row the same however large the state is.
_BYTES_PER_ROW = 2_000
_LEAST_WORK = 100  # in rows, as `Replica.work` counts it
# A background fold is put off for longer, since its process must first start and load the state.
_LEAST_WORK_IN_BACKGROUND, _TIMES_DUE_IN_BACKGROUND = 200_000, 5
# A new file would belong to whoever folds, so others leave that to the owner for a long while.
_TIMES_DUE_FOR_OTHERS = 20
_SECONDS_BETWEEN_ATTEMPTS = 10.0
_NICENESS = 10  # of the background process, so that it yields to the one that answers


class _OvertakenError(Exception):
    """Someone has put a later snapshot or another state there meanwhile."""


def is_due(replica: Replica, least_work: int = _LEAST_WORK, factor: int = 1) -> bool:
    """Whether redoing the journal costs `factor` times as much as writing a snapshot."""
    due = max(factor * replica.journal.snapshot_size // _BYTES_PER_ROW, least_work)
    if replica.work < due:
        return False
    return can_keep_owner(replica.path) or replica.work >= _TIMES_DUE_FOR_OTHERS * due


def fold(replica: Replica) -> None:
    """Make the replica's state the file's snapshot, unless another process is doing the like."""
    with closing(Lock(replica.path, "fold")) as fold_lock, suppress(_OvertakenError):
        if fold_lock.try_to_take():
            _replace_snapshot(replica)


def _replace_snapshot(replica: Replica) -> None:
    """Write a new file without the lock, and take that only to add the records that came since."""
    path, position = replica.path, replica.journal.position
    # With one name for all drafts, those of killed processes do not pile up.
    with ExitStack() as until_replaced, atomic_write(path, draft_name="fold") as draft:
        write_snapshot(replica.state, position, draft)
        draft.flush()
        os.fsync(draft.fileno())
        # It stays open past the lock, since the system frees it when it is closed.
        current = until_replaced.enter_context(path.open("rb"))
        until_replaced.enter_context(FairLock(path))
        skip_archive(current, path)
        is_current = os.path.samestat(os.fstat(current.fileno()), path.stat())
        if not (is_current and (journal := Journal(current)).passes_through(position)):
            raise _OvertakenError
        draft.write(journal.bytes_after(position))


class BackgroundFolder:
    """Starts a process that folds the journal, whenever that is due."""

    def __init__(self) -> None:
        self._process: subprocess.Popen | None = None
        self._next_attempt = 0.0

    def start_if_due(self, replica: Replica) -> None:
        if replica.work < _LEAST_WORK_IN_BACKGROUND or time.monotonic() < self._next_attempt:
            return
        is_running = self._process is not None and self._process.poll() is None
        if not is_running and is_due(replica, _LEAST_WORK_IN_BACKGROUND, _TIMES_DUE_IN_BACKGROUND):
            self._next_attempt = time.monotonic() + _SECONDS_BETWEEN_ATTEMPTS
            # -P keeps the working folder's files from being imported.
            command = [sys.executable, "-P", "-m", __name__, os.fspath(replica.path)]
            with suppress(OSError):  # The journal has everything, and is folded another time.
                self._process = subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
                )
                if hasattr(os, "setpriority"):
                    os.setpriority(os.PRIO_PROCESS, self._process.pid, _NICENESS)

    def stop(self) -> None:
        if self._process:
            self._process.terminate()
            self._process.wait()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the draft is removed
    try:
        fold(Replica(Path(sys.argv[1])))
    except KeyboardInterrupt:
        pass
    except (OSError, InputError) as error:
        sys.exit(f"Warning: the state's journal stays as it is for now: {error}")
