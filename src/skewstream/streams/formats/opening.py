"""Telling a file's format from what it holds, whatever its name."""

import os
import shutil
import sys
import tempfile
import weakref
import zlib
from pathlib import Path
from typing import Any, BinaryIO, cast

from skewstream.disk import AnyPath
from skewstream.errors import InputError
from skewstream.streams.formats.arff import ArffTable, is_arff
from skewstream.streams.formats.delimited import DelimitedTable
from skewstream.streams.formats.json_lines import JsonLinesTable
from skewstream.streams.formats.table import Table
from skewstream.streams.formats.text import Text, open_binary
from skewstream.streams.formats.typed import TypedTable, as_polars, parquet_table
from skewstream.streams.options import ReadOptions

STANDARD_INPUT = "-"


def open_table(source: AnyPath | Any, options: ReadOptions, once: bool = False) -> Table:
    """A file, standard input or a frame. A pipe is first copied to disk unless read just `once`."""
    if not isinstance(source, str | Path):
        return TypedTable(as_polars(source).lazy(), "data")
    path = Path(source)
    if source == STANDARD_INPUT:
        # Not sys.stdin's own buffer: Python aborts if a thread is reading that when it exits.
        pipe = os.fdopen(sys.stdin.fileno(), "rb", closefd=False)
        return _open_pipe(pipe, "standard input", options, once)
    if not path.exists() or path.is_dir():
        raise InputError(f"{source}: there is no such file")
    if path.is_file():
        return _open_file(path.absolute(), str(source), options)
    return _open_pipe(path.open("rb"), str(source), options, once)


def _open_pipe(pipe: BinaryIO, name: str, options: ReadOptions, once: bool) -> Table:
    if once:
        return _open_text(Text(cast(Any, pipe), name, options.encoding), options)
    folder = tempfile.TemporaryDirectory()
    copy = Path(folder.name) / "rows"
    with copy.open("wb") as file:
        shutil.copyfileobj(pipe, file)
    table = _open_file(copy, name, options)
    weakref.finalize(table, folder.cleanup)
    return table


def _open_file(path: Path, name: str, options: ReadOptions) -> Table:
    try:
        with open_binary(path) as file:
            magic = file.read(4)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name} cannot be read: {error}") from None
    if magic == b"PAR1":
        return parquet_table(path, name)
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{name} is a workbook or a zip archive; save or unpack it as CSV")
    return _open_text(Text(path, name, options.encoding), options)


def _open_text(text: Text, options: ReadOptions) -> Table:
    opening = text.opening(1 if text.is_pipe else 200)
    if not opening.strip():
        raise InputError(f"{text.name} is empty")
    if is_arff(opening):
        return ArffTable(text)
    if opening.lstrip().startswith("{"):
        return JsonLinesTable(text)
    return DelimitedTable(text, options.separator, options.header)
