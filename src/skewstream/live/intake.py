"""Handing a live model's tables and dicts to its encoder."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from skewstream.arrays import Bools, Floats, Ints
from skewstream.base.learner import Learner
from skewstream.encoding.columns import ColumnReader, whole_rows
from skewstream.encoding.encoder import Encoder
from skewstream.encoding.values import plain_text
from skewstream.errors import InputError
from skewstream.formats.frames import as_series, flat_row, frame_of, with_names
from skewstream.formats.opening import open_table
from skewstream.formats.options import ReadOptions
from skewstream.formats.table import Cells, Kind, Table, find_name, no_column_message
from skewstream.streams.base import Stream
from skewstream.streams.writing import StreamTable


def as_table(source: Any, options: ReadOptions, once: bool = False) -> Table:
    """Of a file, a frame, a stream, a dict for one row, or a list of dicts."""
    if options.sort:
        raise InputError("a live model takes rows in the order in which they come; drop --sort")
    if isinstance(source, Table):
        return source
    if isinstance(source, Stream):
        return StreamTable(source)
    return open_table([source] if isinstance(source, Mapping) else source, options, once)


def read_row(
    row: Mapping[str, Any], encoder: Encoder, options: ReadOptions
) -> tuple[dict[str, Any], pl.Series | None, list[str]]:
    """A dict's features, its id as a column of the answer, and that id as text, if it has one."""
    flat = flat_row(row)
    named = with_names(flat, dict.fromkeys(encoder.names))
    id_key = find_name(options.id, flat) if options.id else None
    absent = [name for name in encoder.names if name not in named]
    if absent or (options.id and id_key is None):
        raise InputError(
            f"data: {no_column_message(absent[0] if absent else str(options.id), flat)}"
        )
    features = {
        name: None if isinstance(value, str) and value.strip() in options.missing else value
        for name, value in ((name, named[name]) for name in encoder.names)
    }
    if id_key is None:
        return features, None, []
    if (text := plain_text(flat[id_key])) in (None, "?"):
        raise InputError(f"data, column {id_key!r}: the blank is no id; each row needs one")
    return features, as_series([flat[id_key]])[0].alias(id_key), [str(text)]


@dataclass
class Intake:
    """One table, read by the columns and the classes that a model already has."""

    reader: ColumnReader
    model: Learner
    options: ReadOptions

    @property
    def table(self) -> Table:
        return self.reader.table

    @property
    def _encoder(self) -> Encoder:
        return self.model.encoder_

    def has_rows(self) -> bool:
        """False for just ids and labels. A table that has any of the features must have all."""
        if self.options.id and not any(self._encoder.columns_in(self.table)):
            return False
        self.require_columns()
        return True

    def require_columns(self) -> None:
        self._encoder.require_columns(self.table)
        if self.options.id:
            self.table.require(self.options.id)

    def labelled_parts(self, target: str) -> Iterator[tuple[Cells, Ints]]:
        column, classes = self.table.require(target), self._encoder.classes
        is_last = column == next(reversed(self.table.columns))
        for cells in whole_rows(self.table, classes.codes if is_last else ()):
            yield cells, self._encoder.encode_label_cells(self.reader, cells, column)

    def take_up_blank_features(self, cells: Cells, is_learning: bool) -> None:
        encoder, kinds = self._encoder, {}
        for name in encoder.blank:
            if (column := self.table.find(name)) and not find_name(name, self.options.ignore):
                is_demanded = find_name(name, self.options.categorical) is not None
                kinds[name] = Kind.CATEGORY if is_demanded else self.reader.kind(cells, column)
        for name in self.model.settle_blank_features(kinds):
            problem = (
                "it was blank for so long that the model has no room for its categories. Start a "
                "new state with --categorical for it, or pass it to --ignore"
            )
            if is_learning:
                raise self.table.error(problem, column=name)
            self.table.warn(f"the column {name!r} is not used: {problem}")

    def rows(self, cells: Cells, arriving: Bools | bool) -> Floats:
        return self._encoder.encode_cells(self.reader, cells, arriving)

    def checked_text(self, cells: Cells, is_wanted: bool) -> bytes:
        """Check the rows' features and, if that `is_wanted`, give them in one standard spelling.

        States know the files that they have learned by a hash of this, so it must not change.
        """
        X, categorical = self._encoder.read_cells(self.reader, cells)
        if not is_wanted:
            return b""
        columns = (
            categorical[j].as_text() if j in categorical else pl.Series(column, nan_to_null=True)
            for j, column in enumerate(X.T)
        )
        return frame_of(columns).write_csv(include_header=False).encode()

    def ids(self, cells: Cells) -> list[str]:
        return (
            self.reader.ids(cells, self.table.require(self.options.id)) if self.options.id else []
        )

    def id_column(self, cells: Cells) -> pl.Series | None:
        """The ids as they came."""
        if not self.options.id:
            return None
        name = self.table.require(self.options.id)
        return cells[name].alias(name)
