"""The file itself: its format, a checksum, a size, and a NumPy archive with one JSON text."""

import hashlib
import io
import json
import mmap
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from skewstream.disk import AnyPath, atomic_write
from skewstream.errors import InputError, InvalidStateError
from skewstream.storage.migrations import MIGRATIONS
from skewstream.storage.states import Arrays, Stored

FORMAT = 2

_HEADER = re.compile(rb"skewstream model (\d{1,9}) ([0-9a-f]{64})\n")
# Beyond this, compressing takes seconds, and the rows of a large state hardly shrink.
_MOST_COMPRESSED_BYTES = 2**24
# Others who write to the disk wait for all that is pending, so a large archive goes in pieces.
_BYTES_PER_SYNC = 2**21


def write_archive(path: AnyPath, manifest: Mapping[str, Any], arrays: Arrays) -> None:
    """Write a model file, all or nothing."""
    with atomic_write(path) as file:
        dump_archive(file, manifest, arrays)


def dump_archive(file: IO[bytes], manifest: Mapping[str, Any], arrays: Arrays) -> None:
    """Write the archive to a file that stands at its start.

    The arrays go straight to the file, so the header with their checksum is filled in last.
    """
    text = json.dumps(manifest, default=lambda number: number.item()).encode()
    is_large = sum(array.nbytes for array in arrays.values()) > _MOST_COMPRESSED_BYTES
    archive: Any = _ArchiveWriter(file)
    file.write(archive.header())
    write_arrays = np.savez if is_large else np.savez_compressed
    write_arrays(archive, allow_pickle=False, manifest=np.frombuffer(text, np.uint8), **arrays)
    file.seek(0)
    file.write(archive.header())
    file.seek(archive.size, os.SEEK_CUR)


class _ArchiveWriter(io.RawIOBase):
    """Passes bytes on to a file, and keeps their size and checksum for the header."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._checksum, self.size = file, hashlib.sha256(), 0

    def header(self) -> bytes:
        return f"skewstream model {FORMAT} {self._checksum.hexdigest()}\n{self.size:015}\n".encode()

    def write(self, data: Any) -> int:
        self._checksum.update(data)
        for start in range(0, len(data), _BYTES_PER_SYNC):
            n_pieces = self.size // _BYTES_PER_SYNC
            self.size += self._file.write(data[start : start + _BYTES_PER_SYNC])
            if self.size // _BYTES_PER_SYNC > n_pieces and Path(self._file.name).is_file():
                self._file.flush()
                os.fsync(self._file.fileno())
        return len(data)


@contextmanager
def read_archive(path: AnyPath) -> Iterator[tuple[dict[str, Any], Stored]]:
    """As `archive_in`, for the file at `path`."""
    with Path(path).open("rb") as file, archive_in(file, path) as contents:
        yield contents


@contextmanager
def archive_in(file: IO[bytes], name: AnyPath) -> Iterator[tuple[dict[str, Any], Stored]]:
    """An open file's manifest and arrays, migrated to today's format. It is read up to their end.

    Only an `InvalidStateError` within the block is put down to the file. Any other is our bug.
    """
    version, checksum, size = _read_header(file, name)
    start = file.tell()
    end = file.seek(size, os.SEEK_CUR)
    with blaming_file(name):
        # Mapped, so that a large archive is not in memory twice: as it is, and as arrays.
        with mmap.mmap(file.fileno(), end, access=mmap.ACCESS_READ) as content:
            if hashlib.sha256(memoryview(content)[start:]).hexdigest().encode() != checksum:
                raise _damaged(name)
            manifest, arrays = _unpacked(content)
        for older in range(version, FORMAT):
            MIGRATIONS[older](manifest, arrays)
        yield manifest, Stored(arrays)


def skip_archive(file: IO[bytes], name: AnyPath) -> None:
    """Move an open file to the end of its archive, where a journal may start."""
    file.seek(_read_header(file, name)[2], os.SEEK_CUR)


@contextmanager
def blaming_file(name: AnyPath) -> Iterator[None]:
    """Turn an `InvalidStateError` within the block into an `InputError` that names the file."""
    try:
        yield
    except InvalidStateError as error:
        raise InputError(f"{name} does not hold a valid model: {error}") from None


def _read_header(file: IO[bytes], name: AnyPath) -> tuple[int, bytes, int]:
    """The format, the checksum, and the archive's size. In format 1 it is the rest of the file."""
    header = _HEADER.fullmatch(file.readline(100))
    if not header or (version := int(header[1])) < 1:
        raise InputError(f"{name} is not a skewstream model file")
    if version > FORMAT:
        raise InputError(f"{name} has format {version}, from a newer skewstream; upgrade")
    size = None if version == 1 else re.fullmatch(rb"(\d+)\n", file.readline(20))
    n_bytes_left = os.fstat(file.fileno()).st_size - file.tell()
    if version == 1:
        return version, header[2], n_bytes_left
    if not size or int(size[1]) > n_bytes_left:
        raise _damaged(name)
    return version, header[2], int(size[1])


def _damaged(name: AnyPath) -> InputError:
    return InputError(f"{name} is damaged: it was cut short or altered")


def _unpacked(content: Any) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        with np.lib.npyio.NpzFile(content, allow_pickle=False) as archive:
            arrays = {name: np.asarray(archive[name]) for name in archive}
        manifest = json.loads(arrays.pop("manifest").tobytes())
    except (
        ValueError,
        KeyError,
        EOFError,
        RecursionError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InvalidStateError(f"its archive cannot be read ({error})") from None
    if not isinstance(manifest, dict):
        raise InvalidStateError("it has no manifest")
    return manifest, arrays
