"""Tables that are in memory: data frames of any library, matrices, and lists of dicts."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from skewstream.errors import InputError
from skewstream.formats.keyed_rows import columns_of_rows, flat_row
from skewstream.formats.series import (
    as_series,
    flat_columns,
    kind_of_type,
)
from skewstream.formats.table import Cells, Column, Table
from skewstream.schema import rows_per_block

_BLOCKS_PER_PART = 4


def rows_per_part(n_columns: int) -> int:
    """How many rows of typed columns are taken at a time."""
    return _BLOCKS_PER_PART * rows_per_block(n_columns)


class FrameTable(Table):
    """Columns in memory.

    Text among numbers leaves a column's kind open, as in a CSV file. The numbers of such a column
    are written with the mark `decimal`, by which its text will be read.
    """

    line_word = "row"

    def __init__(self, name: str, columns: Iterable[tuple[str, Any]], decimal: str | None) -> None:
        super().__init__(name)
        declared, self._series = [], []
        for key, values in columns:
            series, is_mixed = as_series(values, decimal)
            for flat_name, flat in flat_columns(key, series):
                declared.append(Column(flat_name, None if is_mixed else kind_of_type(flat.dtype)))
                self._series.append(flat)
        self.declare(declared)
        lengths = sorted({len(series) for series in self._series})
        if len(lengths) > 1:
            raise self.error(
                f"its columns differ in length, from {lengths[0]:,} to {lengths[-1]:,}"
            )
        self.n_rows = max(lengths, default=0)

    def parts(self) -> Iterator[Cells]:
        frame, size = frame_of(self._series), rows_per_part(len(self.columns))
        for first in range(0, self.n_rows, size):
            part = frame[first : first + size] if self.n_rows > size else frame
            yield Cells(self, part, self.positions, np.arange(len(part)) + first + 1)


def frame_of(columns: Iterable[pl.Series]) -> pl.DataFrame:
    """A frame whose columns go by their positions."""
    return pl.DataFrame([series.alias(str(position)) for position, series in enumerate(columns)])


def is_frame(data: Any) -> bool:
    """Whether this has named columns: a data frame of any library, or a list of dicts."""
    if isinstance(data, list):
        return bool(data) and isinstance(data[0], Mapping)
    return isinstance(data, pl.DataFrame | pl.LazyFrame) or (
        not isinstance(data, np.ndarray) and _as_narwhals(data) is not None
    )


def _as_narwhals(data: Any) -> nw.DataFrame | None:
    """Another library's data frame behind Narwhals' interface, or None if it is no frame."""
    try:
        frame = nw.from_native(data, eager_only=True, pass_through=True)
    except nw.exceptions.DuplicateError:
        raise InputError("two columns of the frame have one name; rename one of them") from None
    return frame if isinstance(frame, nw.DataFrame) else None


def columns_of(data: Any) -> list[tuple[str, Any]]:
    """The named columns of a frame, of dicts, or of a matrix, whose columns become x0, x1, …"""
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        frame = data.collect() if isinstance(data, pl.LazyFrame) else data
        return [(series.name, series) for series in frame.get_columns()]
    if isinstance(data, list) and all(isinstance(row, Mapping) for row in data):
        return list(columns_of_rows([flat_row(row) for row in data]).items())
    if (other := _as_narwhals(data)) is not None:
        return [(str(key), other.get_column(key)) for key in other.columns]
    matrix = data if isinstance(data, np.ndarray) else np.array(data, dtype=object)
    if matrix.ndim != 2:
        raise InputError("expected a path, a data frame, or a matrix with a row per example")
    return [(f"x{j}", column) for j, column in enumerate(matrix.T)]
