"""Tables whose columns come with types: Parquet files, data frames and arrays."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from skewstream.errors import InputError
from skewstream.schema import category_text
from skewstream.streams.base import Stream, rows_per_block
from skewstream.streams.formats.table import Cells, Column, Kind, Table
from skewstream.streams.formats.text import open_binary
from skewstream.streams.formats.writing import frames_of


def _kind(dtype: pl.DataType) -> Kind | None:
    if dtype.is_numeric() or dtype == pl.Duration:
        return Kind.NUMBER
    if dtype.is_temporal():
        return Kind.TIME
    if dtype in (pl.Boolean, pl.Categorical, pl.Enum, pl.String):
        return Kind.CATEGORY
    return None if dtype == pl.Null else Kind.OTHER


class TypedTable(Table):
    line_word = "row"

    def __init__(self, rows: pl.LazyFrame, name: str) -> None:
        super().__init__(name)
        self.rows = rows
        try:
            self.n_rows = rows.select(pl.len()).collect().item()
            self.declare(
                [Column(key, _kind(dtype)) for key, dtype in rows.collect_schema().items()]
            )
        except pl.exceptions.PolarsError as error:
            raise self.error(f"it cannot be read: {error}") from None

    def parts(self) -> Iterator[Cells]:
        size = 4 * rows_per_block(len(self.columns))
        for first in range(0, self.n_rows, size):
            try:
                frame = self.rows.slice(first, size).collect()
            except pl.exceptions.PolarsError as error:
                raise self.error(f"it cannot be read: {error}", first + 1) from None
            yield Cells(frame, np.arange(len(frame)) + first + 1)


class StreamTable(Table):
    """A stream's rows with their names back."""

    line_word = "row"

    def __init__(self, stream: Stream) -> None:
        super().__init__(stream.name)
        self.stream, self.target = stream, stream.schema.target
        self.declare(
            [Column(key, _kind(dtype)) for key, dtype in next(frames_of(stream)).schema.items()]
        )

    def parts(self) -> Iterator[Cells]:
        first = 1
        for frame in frames_of(self.stream):
            yield Cells(frame, np.arange(first, first := first + len(frame)))


def parquet_table(path: Path, name: str) -> TypedTable:
    with open_binary(path) as file:
        source = file.read() if path.suffix.lower() == ".gz" else path
    return TypedTable(pl.scan_parquet(source, glob=False, hive_partitioning=False), name)


def as_polars(data: Any) -> pl.DataFrame:
    """A frame of any library, or a matrix whose columns become x0, x1, …"""
    frame = nw.from_native(data, eager_only=True, pass_through=True)
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data.lazy().collect()
    if isinstance(frame, nw.DataFrame):
        return pl.DataFrame([as_series(str(key), frame.get_column(key)) for key in frame.columns])
    matrix = data if isinstance(data, np.ndarray) else np.array(data, dtype=object)
    if matrix.ndim != 2:
        raise InputError("expected a path, a data frame, or a matrix with a row per example")
    return pl.DataFrame([as_series(f"x{j}", column) for j, column in enumerate(matrix.T)])


def as_series(name: str, values: Any) -> pl.Series:
    """Without PyArrow, which Polars would need for most of pandas' column types."""
    column = nw.from_native(values, series_only=True, pass_through=True)
    if isinstance(column, nw.Series):
        array = np.asarray(column.to_numpy())
        if column.dtype in (nw.Categorical, nw.Enum):
            array = array.astype(object)
        missing = column.is_null().to_numpy()
    else:
        array = np.ravel(values if isinstance(values, np.ndarray) else np.array(values, object))
        missing = (array != array) | (array == None)  # noqa: E711
    if array.dtype.kind == "M":
        array = array.astype("datetime64[us]")
    if array.dtype != object:
        return pl.Series(name, array)
    items = np.where(missing, np.array(None), array).tolist()
    kinds = {type(item) for item in items} - {type(None)}
    is_category = isinstance(column, nw.Series) and column.dtype in (nw.Categorical, nw.Enum)
    if is_category or (str in kinds and len(kinds) > 1):
        items = [None if item is None else category_text(item) for item in items]
    return pl.Series(name, items, strict=False)
