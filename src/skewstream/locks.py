"""Locks between processes that share a file. The system releases one if its holder dies."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from filelock import lock_descriptor, unlock_descriptor

from skewstream.disk import AnyPath

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.0001, 0.01  # seconds
_PAUSES_PER_WAIT = 20  # Between those bounds, a pause is this part of the wait so far.
_SECONDS_BEFORE_NOTICE = 3.0


class Lock:
    """A lock on an empty hidden file beside `path`, which is named for the `purpose`.

    The file is made when it is first needed.
    """

    def __init__(self, path: AnyPath, purpose: str) -> None:
        target = Path(path).resolve()
        self._path = target.with_name(f".{target.name}.{purpose}")
        self._file: BinaryIO | None = None

    def open(self) -> BinaryIO:
        if self._file is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            # Reading it is enough to lock it, so the state's owner can even if root has made it.
            with suppress(FileExistsError):
                self._path.touch(exist_ok=False)
                self._path.chmod(0o644)
            self._file = self._path.open("rb", buffering=0)
        return self._file

    def try_to_take(self) -> bool:
        return lock_descriptor(self.open().fileno(), blocking=False)

    def take(
        self, deadline: float | None = None, on_long_wait: Callable[[], None] | None = None
    ) -> None:
        """Wait for the lock. At the `deadline`, by `time.monotonic`, it raises a `TimeoutError`."""
        if self.try_to_take():
            return
        started = time.monotonic()
        while not self.try_to_take():
            now = time.monotonic()
            if deadline is not None and now >= deadline:
                raise TimeoutError(f"another process holds {os.fspath(self._path)}")
            if on_long_wait and now - started > _SECONDS_BEFORE_NOTICE:
                on_long_wait()
                on_long_wait = None
            time.sleep(
                min(max((now - started) / _PAUSES_PER_WAIT, _SHORTEST_PAUSE), _LONGEST_PAUSE)
            )

    def release(self) -> None:
        if self._file:
            unlock_descriptor(self._file.fileno())

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    def __enter__(self) -> None:
        self.take()

    def __exit__(self, *_: object) -> None:
        self.close()


class FairLock:
    """The right to write the file at `path`, which goes to whoever has been waiting for it.

    The system would let a busy holder take a plain lock again and again. So the next in line holds
    a second lock while it waits, which the last holder must pass before it can have another turn.
    """

    def __init__(self, path: AnyPath, on_long_wait: Callable[[], None] | None = None) -> None:
        self._turn, self._next_in_line = Lock(path, "lock"), Lock(path, "next")
        self._on_long_wait = on_long_wait

    def open(self) -> None:
        """Make the lock's files now, or raise an `OSError`."""
        self._turn.open()
        self._next_in_line.open()

    def take(self, timeout: float | None = None) -> None:
        deadline = None if timeout is None else time.monotonic() + timeout
        self._next_in_line.take(deadline, self._on_long_wait)
        try:
            self._turn.take(deadline, self._on_long_wait)
        finally:
            self._next_in_line.release()

    def release(self) -> None:
        self._turn.release()

    def close(self) -> None:
        self._turn.close()
        self._next_in_line.close()

    def __enter__(self) -> None:
        self.take()

    def __exit__(self, *_: object) -> None:
        self.close()
