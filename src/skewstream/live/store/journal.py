"""The records that follow a state's snapshot in its file. They are only ever added to.

So a copy of the file that is taken at any moment is a whole state, as it was a little earlier.
"""

import os
import secrets
import struct
from collections.abc import Iterator
from typing import IO, NamedTuple
from zlib import crc32

from skewstream.errors import InvalidStateError

# A journal starts with a `Position`. A record is its size and a checksum of that, its content, and
# a checksum that takes in the one before it.
_START, _SIZE, _CHECKSUM = struct.Struct("<QI"), struct.Struct("<QI"), struct.Struct("<I")

_sync = getattr(os, "fdatasync", os.fsync)


class Position(NamedTuple):
    """A point in a state's life, which stays the same when a newer snapshot replaces records."""

    n_bytes: int  # of all its records so far
    checksum: int  # of those; it starts at random, so that two states have no position in common

    @staticmethod
    def first() -> Position:
        """The position at which a new journal starts."""
        return Position(0, secrets.randbits(32))

    def packed(self) -> bytes:
        return _START.pack(*self)


class Journal:
    """Reads and adds the records of an open file, which must stand just after its snapshot."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.snapshot_size = file, file.tell()
        start = file.read(_START.size)
        if 0 < len(start) < _START.size:
            raise InvalidStateError("it was cut short")
        # A model's file has no journal, nor has a state of format 1.
        self.exists = bool(start)
        self.position = self.start = Position(*_START.unpack(start)) if start else Position.first()

    def _offset_of(self, position: Position) -> int:
        n_bytes = position.n_bytes - self.start.n_bytes
        return self.snapshot_size + _START.size * self.exists + n_bytes

    @property
    def offset(self) -> int:
        """Where in the file the next record starts."""
        return self._offset_of(self.position)

    def passes_through(self, position: Position) -> bool:
        """Whether this journal has the same records as the one that `position` was taken from."""
        if not self.exists or position.n_bytes < self.start.n_bytes:
            return False
        self.file.seek(self._offset_of(position) - _CHECKSUM.size)
        return self.file.read(_CHECKSUM.size) == _CHECKSUM.pack(position.checksum)

    def new_records(self) -> Iterator[memoryview]:
        """Yield the content of each record after `position`, which moves on with each.

        A last record that is not whole is still being written, or its writer was killed before it
        could answer. Any other that is not whole has been damaged.
        """
        end = os.fstat(self.file.fileno()).st_size
        while (room := end - self.offset - _SIZE.size) >= _CHECKSUM.size:
            self.file.seek(self.offset)
            head = self.file.read(_SIZE.size)
            if len(head) < _SIZE.size or not any(head):  # A power cut may leave zeros.
                return
            size, checksum_of_size = _SIZE.unpack(head)
            if crc32(head[: -_CHECKSUM.size]) != checksum_of_size:
                raise InvalidStateError("a record of its journal is damaged")
            if size + _CHECKSUM.size > room:
                return
            rest = memoryview(self.file.read(size + _CHECKSUM.size))
            after = self._after(rest[:size])
            if rest[size:] != _CHECKSUM.pack(after.checksum):
                if size + _CHECKSUM.size == room:
                    return
                raise InvalidStateError("a record of its journal is damaged")
            self.position = after
            yield rest[:size]

    def _after(self, content: bytes | memoryview) -> Position:
        """The position that a record with this content leads to."""
        n_bytes = self.position.n_bytes + _SIZE.size + len(content) + _CHECKSUM.size
        return Position(n_bytes, crc32(content, self.position.checksum))

    def add(self, content: bytes) -> None:
        """Add a record, and return once it is on the disk.

        The caller must have the lock, and must have read all earlier records.
        """
        after, size = self._after(content), len(content).to_bytes(8, "little")
        head = _SIZE.pack(len(content), crc32(size))
        self._write_at_end(b"".join((head, content, _CHECKSUM.pack(after.checksum))))
        _sync(self.file.fileno())
        self.position = after

    def require_room(self, n_bytes: int) -> None:
        """Raise the error that adding a record of this size would."""
        try:
            self._write_at_end(bytes(_SIZE.size + n_bytes + _CHECKSUM.size))
        finally:
            self.file.truncate(self.offset)

    def _write_at_end(self, data: bytes) -> None:
        if self.file.seek(0, os.SEEK_END) > self.offset:  # A writer was killed in mid-record.
            self.file.truncate(self.offset)
            self.file.seek(self.offset)
        left = memoryview(data)
        while left:
            left = left[self.file.write(left) :]

    def bytes_after(self, position: Position) -> bytes:
        """All of the file that follows a position through which it passes."""
        self.file.seek(self._offset_of(position))
        return self.file.read()
