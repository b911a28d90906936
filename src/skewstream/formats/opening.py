"""Telling a file's format from what it holds, whatever its name."""

import os
import re
import shutil
import sys
import tempfile
import weakref
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, cast

from skewstream.errors import InputError
from skewstream.formats.arff import ArffTable, is_arff
from skewstream.formats.delimited import DelimitedTable
from skewstream.formats.files import DECOMPRESSORS, File, data_files_in_order
from skewstream.formats.folder import FolderTable
from skewstream.formats.frames import FrameTable, columns_of
from skewstream.formats.header import SAMPLE_LINES
from skewstream.formats.json_rows import is_json, json_table
from skewstream.formats.options import ReadOptions
from skewstream.formats.parquet import ColumnarTable
from skewstream.formats.table import Table
from skewstream.formats.text import Text
from skewstream.formats.workbook import WorkbookTable

STANDARD_INPUT = "-"

_ZIP, _OLD_WORKBOOK, _PARQUET, _ARROW = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1", b"ARROW1"
_START_BYTES = 512  # are enough to tell any of the formats
# A zip archive that has one of these files is a workbook.
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}

# What people take for a data file and we do not read, by a pattern for its first bytes.
_OTHER_FORMATS = {
    rb".{257}ustar": "a tar archive",
    rb"7z\xbc\xaf": "a 7-Zip archive",
    rb"Rar!\x1a": "a RAR archive",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    rb"SQLite format 3": "an SQLite database",
    rb"\x89HDF": "an HDF5 file",
    rb"MATLAB \d": "a MATLAB file",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"Obj\x01": "an Avro file",
    rb"ORC[^\x20-\x7e]": "an ORC file",
    rb"%PDF-": "a PDF document",
    rb"\x89PNG|\xff\xd8\xff": "a picture",
    rb"skewstream model \d": "a skewstream model",
    rb"(?i:(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table))": "XML or HTML",
    rb"[-+]?[\d.]+( qid:\d+)?( \d+:[-+.\deE]+)+(\s|\Z)": "in the LIBSVM format",
}


def open_table(source: Any, options: ReadOptions, once: bool = False) -> Table:
    """A file, a folder, standard input, a frame or a list of dicts as a table.

    A pipe is first copied to disk, unless it is to be read just `once`.
    """
    if not isinstance(source, str | os.PathLike):
        return FrameTable("data", columns_of(source), options.decimal)
    path, name = Path(source), os.fspath(source)
    if source == STANDARD_INPUT:
        # Not sys.stdin's own buffer: Python aborts if a thread is reading that when it exits.
        pipe = os.fdopen(sys.stdin.fileno(), "rb", closefd=False)
        return _open_pipe(pipe, "standard input", options, once)
    if not path.exists():
        raise InputError(f"{name}: there is no such file")
    if path.is_dir():
        found = [str(file.relative_to(path)) for file in path.rglob("*") if file.is_file()]
        files = {
            relative: File(path.absolute() / relative, str(path / relative))
            for relative in data_files_in_order(found)
        }
        table: Table = FolderTable(name, files, partial(_open_file, options=options))
    elif path.is_file():
        table = _unless_empty(_open_file(File(path.absolute(), name), options), name)
    else:
        return _open_pipe(path.open("rb"), name, options, once)
    table.path = path.absolute()
    return table


def _open_pipe(pipe: BinaryIO, name: str, options: ReadOptions, once: bool) -> Table:
    """Text that is needed just `once` is read as it arrives, and all else from a copy on disk."""
    if once and not _is_binary(cast(Any, pipe).peek(8)):
        return _unless_empty(_open_text(Text(pipe, name, options.encoding), options), name)
    folder = tempfile.TemporaryDirectory()
    copy = Path(folder.name) / "rows"
    with copy.open("wb") as file:
        shutil.copyfileobj(pipe, file)
    table = _unless_empty(_open_file(File(copy, name), options), name)
    weakref.finalize(table, folder.cleanup)
    return table


def _is_binary(start: bytes) -> bool:
    return start.startswith((_ZIP, _OLD_WORKBOOK, _PARQUET, _ARROW, *DECOMPRESSORS))


def _unless_empty(table: Table | None, name: str) -> Table:
    if table is None:
        raise InputError(f"{name} is empty")
    return table


def _open_file(file: File, options: ReadOptions) -> Table | None:
    """The table for the format that the file's first bytes show, or None if it is empty."""
    start = file.read(_START_BYTES)
    if start.startswith((_PARQUET, _ARROW)):
        return ColumnarTable(file, start.startswith(_PARQUET))
    if start.startswith(_ZIP):
        return _open_zip(file, options)
    if start.startswith(_OLD_WORKBOOK):
        return WorkbookTable(file, options.header)
    for pattern, what in _OTHER_FORMATS.items():
        if re.match(pattern, start, re.DOTALL):
            raise InputError(
                f"{file.name} is {what}, which skewstream does not read as data. It reads CSV, "
                "Parquet, JSON, ARFF and workbooks: plain, zipped, or as .gz, .bz2 or .xz"
            )
    return _open_text(Text(file, file.name, options.encoding), options)


def _open_zip(file: File, options: ReadOptions) -> Table | None:
    names = file.zipped_names()
    if _WORKBOOK_MEMBERS.intersection(names):
        return WorkbookTable(file, options.header)
    if file.member:
        raise InputError(f"{file.name} is a zip archive within another; unpack it")
    files = {
        member: File(file.path, f"{file.name}/{member}", member)
        for member in data_files_in_order(names)
    }
    if len(files) == 1:
        return _open_file(next(iter(files.values())), options)
    return FolderTable(file.name, files, partial(_open_file, options=options))


def _open_text(text: Text, options: ReadOptions) -> Table | None:
    opening = text.opening(1 if text.is_pipe else SAMPLE_LINES)
    if not opening or opening.isspace():
        return None
    if is_arff(opening):
        return ArffTable(text)
    if is_json(opening):
        return json_table(text, options.decimal)
    return DelimitedTable(text, options.separator, options.header)
