"""Getting at a file's bytes, whether it is plain, compressed, or a member of a zip archive."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path, PurePath
from typing import Any

from skewstream.errors import InputError

# The module that opens a compressed file, by the file's first bytes.
DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ\x00": lzma}
_SIGNATURE_BYTES = max(map(len, DECOMPRESSORS))

# The zipfile module raises a RuntimeError for a password, or for a compression that it lacks.
_UNREADABLE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@dataclass(frozen=True)
class File:
    """The file at `path` or, if that is a zip archive, its `member`. Messages call it `name`."""

    path: Path
    name: str
    member: str | None = None

    @contextmanager
    def open(self) -> Iterator[Any]:
        """The file for reading, with any compression taken off."""
        with self._reporting_damage(), ExitStack() as stack:
            file: Any = stack.enter_context(self.path.open("rb"))
            if self.member:
                file = stack.enter_context(zipfile.ZipFile(file).open(self.member))
            start = file.peek(_SIGNATURE_BYTES)
            for signature, library in DECOMPRESSORS.items():
                if start.startswith(signature):
                    file = stack.enter_context(library.open(file))
            yield file

    def read(self, size: int = -1) -> bytes:
        with self.open() as file:
            return file.read(size)

    def path_or_bytes(self) -> Path | bytes:
        """The path of a plain file, or else the bytes, for libraries that must seek in a file."""
        with self.path.open("rb") as file:
            is_plain = not self.member and file.read(_SIGNATURE_BYTES) == self.read(
                _SIGNATURE_BYTES
            )
        return self.path if is_plain else self.read()

    def zipped_names(self) -> list[str]:
        """The names of the files in this zip archive."""
        with self.open() as file, zipfile.ZipFile(file) as archive:
            return [member.filename for member in archive.infolist() if not member.is_dir()]

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except _UNREADABLE as error:
            raise InputError(f"{self.name} cannot be read: {error}") from None


def data_files_in_order(relative_paths: list[str]) -> list[str]:
    """The paths without hidden files and markers such as _SUCCESS, and with day2 before day10."""

    return sorted(filterfalse(_is_hidden, relative_paths), key=_natural_order)


def _is_hidden(path: str) -> bool:
    """A partition's folder, such as `_year=2024`, is not hidden whatever it starts with."""
    parts = PurePath(path).parts
    return any(part.startswith((".", "_", "~$")) and "=" not in part for part in parts)


def _natural_order(path: str) -> tuple[list[Any], str]:
    def with_numbers(part: str) -> list[Any]:
        runs = re.split(r"([0-9]+)", part)  # Every second one is of digits.
        return [int(run) if i % 2 else run for i, run in enumerate(runs)]

    return [with_numbers(part) for part in PurePath(path).parts], path
