"""Tables whose columns come with types: data frames of any library, arrays, and lists of dicts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any
from uuid import UUID

import narwhals as nw
import numpy as np
import polars as pl

from skewstream.errors import InputError
from skewstream.formats.table import Cells, Column, Kind, Table, find_name, loose_name
from skewstream.schema import rows_per_block

NamedColumns = list[tuple[str, pl.Series]]

NUMBER_TYPES = (Real, Decimal)
BOOLEAN_TYPES = (bool, np.bool_)
CONTAINER_TYPES = (list, tuple, set, np.ndarray, Mapping)

_FILLER = "value"  # for the name of a series, which must not look like a pattern to Polars


def kind_of_type(dtype: pl.DataType) -> Kind | None:
    if dtype.is_numeric() or dtype == pl.Duration:
        return Kind.NUMBER
    if dtype.is_temporal():
        return Kind.TIME
    if dtype in (pl.Boolean, pl.Categorical, pl.Enum, pl.String):
        return Kind.CATEGORY
    return None if dtype == pl.Null else Kind.OTHER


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
        frame, size = frame_of(self._series), 4 * rows_per_block(len(self.columns))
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


def flat_row(row: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """A row in which {"card": {"country": …}} has become {"card.country": …}."""
    flat = {}
    for key, value in row.items():
        if isinstance(value, dict):
            flat.update(flat_row(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


class KeyNames:
    """Gathers the columns of rows that have keys.

    A key that differs from an earlier one just in case or spacing is the same column, unless its
    row has both.
    """

    def __init__(self) -> None:
        self.columns: list[str] = []
        self._column_of: dict[str, str] = {}
        self._by_loose_name: dict[str, str] = {}

    def add(self, keys: Mapping[str, Any]) -> None:
        """A new key goes before the next known one of its row, so that the last stays the last."""
        if keys.keys() <= self._column_of.keys():
            return
        new: list[str] = []
        for key in keys:
            if key not in self._column_of:
                earlier = self._by_loose_name.setdefault(loose_name(key), key)
                self._column_of[key] = key if earlier in keys else earlier
                if self._column_of[key] == key:
                    new.append(key)
                    continue
            if new:
                place = self.columns.index(self._column_of[key])
                self.columns[place:place], new = new, []
        self.columns += new


def columns_of_rows(
    rows: Sequence[Mapping[str, Any]], names: Sequence[str] | None = None
) -> dict[str, list[Any]]:
    """The values under each of `names`, or under every key. An absent key gives None."""
    if names is None:
        keys = KeyNames()
        for row in rows:
            keys.add(row)
        names = keys.columns
    known = dict.fromkeys(names)
    rows = [row if row.keys() <= known.keys() else with_names(row, known) for row in rows]
    return {name: [row.get(name) for row in rows] for name in names}


def with_names(row: Mapping[str, Any], names: Mapping[str, Any]) -> dict[str, Any]:
    """The row with each key spelled as in `names`, where it differs just in case or spacing."""
    spelled = dict(row)
    for key in row.keys() - names.keys():
        if (name := find_name(key, names)) is not None and name not in row:
            spelled[name] = spelled.pop(key)
    return spelled


def flat_columns(name: str, series: pl.Series) -> NamedColumns:
    """A column for each field of a struct, and text in place of bytes."""
    if isinstance(series.dtype, pl.Struct):
        fields = series.alias(_FILLER).struct.unnest().get_columns()
        return [flat for field in fields for flat in flat_columns(f"{name}.{field.name}", field)]
    if series.dtype == pl.Binary:
        texts = [None if value is None else text_of_bytes(value) for value in series.to_list()]
        return [(name, pl.Series(_FILLER, texts, pl.String))]
    return [(name, series)]


def text_of_bytes(value: bytes) -> str:
    """Parquet stores a UUID as 16 bytes, and some programs store text as bytes."""
    text = value.decode(errors="backslashreplace")
    is_text = text.isprintable() and text.encode() == value
    return str(UUID(bytes=value)) if len(value) == 16 and not is_text else text


def is_null(value: object) -> bool:
    """Whether this is None, NaN, or one of pandas' marks for a missing value."""
    if isinstance(value, CONTAINER_TYPES):
        return False
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas.NA has no truth value.
        return True


def as_series(values: Any, decimal: str | None = None) -> tuple[pl.Series, bool]:
    """Any library's column, or a list, as a series; and whether it mixes text with numbers.

    This needs no PyArrow, as Polars would for most of pandas' column types.
    """
    if isinstance(values, pl.Series):
        return (values, False) if values.dtype != pl.Object else as_series(list(values), decimal)
    if isinstance(values, list):
        return _series_of_objects(values, decimal)
    column = nw.from_native(values, series_only=True, pass_through=True)
    if not isinstance(column, nw.Series):
        array = np.ravel(values if isinstance(values, np.ndarray) else np.array(values, object))
    elif column.dtype in (nw.Categorical, nw.Enum):
        series = _series_of_objects(column.to_list(), decimal)[0]
        return series.cast(pl.String), False
    elif column.dtype.is_integer() and column.null_count():  # NumPy would round long ids.
        return _series_of_objects(column.to_list(), decimal)
    else:
        array = np.asarray(column.to_numpy())
    if array.dtype.kind in "Mm":
        array = array.astype(f"{array.dtype.kind}8[us]")
    if array.dtype == object:
        return _series_of_objects(array.tolist(), decimal)
    return pl.Series(_FILLER, array), False


def _series_of_objects(values: list[Any], decimal: str | None) -> tuple[pl.Series, bool]:
    types = set(map(type, values)) - {type(None)}
    if not (types <= {str} or types <= {float}):
        values = [None if is_null(value) else value for value in values]
        types = set(map(type, values)) - {type(None)}

    def all_are(*kinds: Any) -> bool:
        return all(issubclass(kind, kinds) for kind in types)

    def converted(convert: Any, dtype: Any) -> pl.Series:
        return pl.Series(_FILLER, [None if v is None else convert(v) for v in values], dtype)

    if not types or all_are(str) or types == {float}:
        return pl.Series(_FILLER, values), False
    if all_are(*BOOLEAN_TYPES):
        return converted(bool, pl.Boolean), False
    if all_are(*NUMBER_TYPES):
        present = [value for value in values if value is not None]
        if not (all_are(Integral, Decimal) and all(_is_whole(value) for value in present)):
            return converted(float, pl.Float64), False
        if max(map(abs, present)) < 2**63:
            return converted(int, pl.Int64), False
    elif all_are(date) or all_are(time) or all_are(timedelta):
        return pl.Series(_FILLER, values, strict=False), False
    elif any(issubclass(kind, CONTAINER_TYPES) for kind in types):
        return converted(lambda value: [str(value)], pl.List(pl.String)), False

    def as_text(value: Any) -> str:
        if isinstance(value, NUMBER_TYPES) and decimal:
            return str(value).replace(".", decimal)
        return text_of_bytes(value) if isinstance(value, bytes) else str(value)

    return converted(as_text, pl.String), any(issubclass(kind, NUMBER_TYPES) for kind in types)


def _is_whole(value: Any) -> bool:
    return isinstance(value, Integral) or (value.is_finite() and value == int(value))
