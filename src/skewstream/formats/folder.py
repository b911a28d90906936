"""The files of a folder or of a zip archive as one table."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import PurePath
from urllib.parse import unquote

import polars as pl

from skewstream.formats.files import File
from skewstream.formats.frames import frame_of
from skewstream.formats.json_rows import JsonTable
from skewstream.formats.table import Cells, Column, Table, find_name

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class FolderTable(Table):
    """Files in the given order, matched by their columns' names.

    A subfolder named like `country=DE` gives a column, as in a partitioned data set. Only one file
    is open at a time.

    Parameters
    ----------
    name : str
        What messages call the whole.
    files : mapping of str to File
        The files by their paths within the folder.
    open_file : callable
        Gives a file's table, or None if the file is empty.
    """

    def __init__(
        self, name: str, files: Mapping[str, File], open_file: Callable[[File], Table | None]
    ) -> None:
        super().__init__(name)
        self._files, self._open_file = files, open_file
        columns: dict[str, Column] = {}
        for table, partitions in self._tables():
            if not columns:
                self.target, self.inputs = table.target, table.inputs
            # The partitions come first, so that the files' last column is still the label.
            own = {name: Column(name) for name in partitions} | table.columns
            earlier = dict(columns)
            for column in own.values():
                if (known := find_name(column.name, earlier)) is not None:
                    columns[known] = _merged(columns[known], column)
                else:
                    columns[column.name] = column
        if not columns:
            raise self.error("it holds no file with data")
        self.declare(list(columns.values()))
        self.note(f"Its {len(files):,} files were read as one stream, in the order of their names.")

    def _tables(self) -> Iterator[tuple[Table, dict[str, str | None]]]:
        """Each file that is not empty as a table, with the values that its folders give it."""
        for path, file in self._files.items():
            if (table := self._open_file(file)) is not None:
                yield table, _partitions(path)

    def parts(self) -> Iterator[Cells]:
        for table, partitions in self._tables():
            table.share_remarks_with(self)
            sources = {name: table.find(name) for name in self.columns}
            lacking = [n for n, source in sources.items() if source is None and n not in partitions]
            for cells in table.parts():
                # In JSON an absent key is a missing value. Elsewhere a column has got lost.
                if lacking and not isinstance(table, JsonTable):
                    raise table.error(f"it lacks the column {lacking[0]!r}, which other files have")
                frame = frame_of(
                    pl.repeat(partitions.get(name), len(cells), dtype=pl.String, eager=True)
                    if source is None
                    else cells[source]
                    for name, source in sources.items()
                )
                yield replace(cells, frame=frame, positions=self.positions)


def _partitions(path: str) -> dict[str, str | None]:
    """The columns and values that folders such as `country=DE` give to the file at `path`."""
    pairs = (folder.split("=", 1) for folder in PurePath(path).parent.parts if "=" in folder)
    return {unquote(key): None if text == _NULL_PARTITION else unquote(text) for key, text in pairs}


def _merged(first: Column, later: Column) -> Column:
    """What two files declare about one column. Where they disagree, the values decide."""
    categories = None
    if first.categories is not None and later.categories is not None:
        categories = tuple(dict.fromkeys(first.categories + later.categories))
    return replace(
        first, kind=first.kind if first.kind is later.kind else None, categories=categories
    )
