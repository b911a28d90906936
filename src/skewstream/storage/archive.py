"""The file itself: its format, a checksum, and a NumPy archive of arrays and one JSON text."""

import hashlib
import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from skewstream.disk import AnyPath, atomic_write
from skewstream.errors import InputError, InvalidStateError
from skewstream.storage.migrations import MIGRATIONS
from skewstream.storage.states import Arrays, Stored

FORMAT = 2

_HEADER = re.compile(rb"skewstream model (\d{1,9}) ([0-9a-f]{64})\n")


def write_archive(path: AnyPath, manifest: Mapping[str, Any], arrays: Arrays) -> None:
    archive = io.BytesIO()
    text = json.dumps(manifest, default=lambda number: number.item()).encode()
    np.savez_compressed(
        archive, allow_pickle=False, manifest=np.frombuffer(text, np.uint8), **arrays
    )
    checksum = hashlib.sha256(archive.getbuffer()).hexdigest()
    with atomic_write(path) as file:
        file.write(f"skewstream model {FORMAT} {checksum}\n".encode())
        file.write(archive.getbuffer())


@contextmanager
def read_archive(path: AnyPath) -> Iterator[tuple[dict[str, Any], Stored]]:
    """A file's manifest and arrays, migrated to today's format.

    Only an `InvalidStateError` within the block is put down to the file. Any other is our bug.
    """
    with Path(path).open("rb") as file:
        header = _HEADER.fullmatch(file.readline(100))
        if not header or (version := int(header[1])) < 1:
            raise InputError(f"{path} is not a skewstream model file")
        if version > FORMAT:
            raise InputError(f"{path} has format {version}, from a newer skewstream; upgrade")
        content = file.read()
    if hashlib.sha256(content).hexdigest().encode() != header[2]:
        raise InputError(f"{path} is damaged: it was cut short or altered")
    try:
        manifest, arrays = _unpacked(content)
        for older in range(version, FORMAT):
            MIGRATIONS[older](manifest, arrays)
        yield manifest, Stored(arrays)
    except InvalidStateError as error:
        raise InputError(f"{path} does not hold a valid model: {error}") from None


def _unpacked(content: bytes) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False) as archive:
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
