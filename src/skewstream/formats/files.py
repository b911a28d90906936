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
from pathlib import Path, PurePath
from typing import Any

from skewstream.errors import InputError

DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ\x00": lzma}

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
            start = file.peek(6)
            for signature, library in DECOMPRESSORS.items():
                if start.startswith(signature):
                    file = stack.enter_context(library.open(file))
            yield file

    def read(self, size: int = -1) -> bytes:
        with self.open() as file:
            return file.read(size)

    def path_or_bytes(self) -> Path | bytes:
        """For libraries that jump about in a file, which they cannot do in a compressed one."""
        with self.path.open("rb") as file:
            is_plain = not self.member and file.read(6) == self.read(6)
        return self.path if is_plain else self.read()

    def zipped_names(self) -> list[str]:
        with self.open() as file, zipfile.ZipFile(file) as archive:
            return [member.filename for member in archive.infolist() if not member.is_dir()]

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except _UNREADABLE as error:
            raise InputError(f"{self.name} cannot be read: {error}") from None


def data_files_in_order(relative_paths: list[str]) -> list[str]:
    """Without hidden files and markers such as _SUCCESS, and with day2 before day10."""

    def is_hidden(path: str) -> bool:
        return any(part.startswith((".", "_", "~$")) and "=" not in part for part in parts(path))

    def parts(path: str) -> tuple[str, ...]:
        return PurePath(path).parts

    def with_numbers(text: str) -> list[Any]:
        return [int(run) if i % 2 else run for i, run in enumerate(re.split(r"([0-9]+)", text))]

    shown = [path for path in relative_paths if not is_hidden(path)]
    return sorted(shown, key=lambda path: ([with_numbers(part) for part in parts(path)], path))
