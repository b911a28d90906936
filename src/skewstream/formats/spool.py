"""A temporary store for what was parsed from a text file, so that it is parsed only once."""

import os
import pickle
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

_MOST_BYTES_IN_MEMORY = 2**22
# The temporary folder may be small, or itself be in memory.
_MOST_BYTES = 2**31


class SourceSpool[Item]:
    """Items that were made from the file `source`, kept in a temporary file that has no name.

    A spool only saves time, so its owner must be able to make the items again. It stops being
    usable if the source changes, if it grows too large or the disk fills up, and in a copy or in
    another process. Without a source it is never usable.
    """

    def __init__(self, source: Path | None) -> None:
        self._source, self._stamp = source, _stamp_of(source)
        self._file = tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY)  # noqa: SIM115
        self._starts: list[int] = []
        self._lock = threading.Lock()  # All readers share the file's position.
        self._close = weakref.finalize(self, _close_quietly, self._file)

    def __reduce__(self) -> tuple[Any, ...]:
        return SourceSpool, (None,)

    @property
    def is_usable(self) -> bool:
        """Whether it has every item that was added, and these are still true of the source."""
        return self._stamp is not None and self._stamp == _stamp_of(self._source)

    def add(self, item: Item) -> None:
        """Keep one more item. All must be added before the first is read."""
        if self._stamp is None:
            return
        try:
            self._starts.append(self._file.tell())
            pickle.dump(item, self._file)
            self._file.flush()
            has_room = self._file.tell() <= _MOST_BYTES
        except OSError:
            has_room = False
        if not has_room:
            self.discard()

    def discard(self) -> None:
        """Free its space, and make it unusable."""
        self._stamp = None
        self._close()

    def __iter__(self) -> Iterator[Item]:
        for start in self._starts:
            with self._lock:
                self._file.seek(start)
                item = pickle.load(self._file)
            yield item


def _stamp_of(source: Path | None) -> tuple[int, ...] | None:
    """What differs once the file has changed, or in a forked process. None if there is no file."""
    if source is None:
        return None
    try:
        status = source.stat()
    except OSError:
        return None
    return os.getpid(), status.st_ino, status.st_size, status.st_mtime_ns


def _close_quietly(file: Any) -> None:
    with suppress(OSError):  # On a full disk, closing tries once more to write.
        file.close()
