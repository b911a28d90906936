"""Plumbing for users' files: writing all or nothing, and reading TOML."""

import os
import secrets
import shutil
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from skewstream.errors import InputError

AnyPath = str | os.PathLike[str]


@contextmanager
def atomic_write(
    path: AnyPath, is_private: bool = False, draft_name: str | None = None
) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is whole and on disk.

    It gets the owner and permissions of the file that it replaces. If there is none and it
    `is_private`, only its owner can read it. A writer that excludes others may name its draft.
    """
    target = Path(path).resolve()
    if target.exists() and not target.is_file():  # such as /dev/null, which must not be replaced
        with target.open("wb") as file:
            yield file
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{draft_name or secrets.token_hex(4)}.tmp")
    draft.unlink(missing_ok=True)
    mode = 0o600 if is_private or target.exists() else 0o666
    try:
        with open(draft, "xb", opener=partial(os.open, mode=mode)) as file:
            if target.exists():
                _copy_owner_and_mode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
        _sync_folder(target.parent)
    finally:
        draft.unlink(missing_ok=True)


def can_keep_owner(path: Path) -> bool:
    """Whether a file that replaces this one can get its owner. Only root can give files away."""
    return os.name != "posix" or os.geteuid() in (0, path.stat().st_uid)


def _copy_owner_and_mode(source: Path, copy: Path) -> None:
    if os.name == "posix":
        status = source.stat()
        with suppress(OSError):
            os.chown(copy, status.st_uid if can_keep_owner(source) else -1, status.st_gid)
    shutil.copymode(source, copy)


def _sync_folder(folder: Path) -> None:
    """Put a rename on the disk, where the system can, so that a power cut does not undo it."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def read_toml(path: AnyPath) -> dict[str, Any]:
    """Parse a TOML file, which may start with a byte order mark."""
    try:
        return tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}") from None
