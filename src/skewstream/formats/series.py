"""One column, from any library or from a list of Python values, as a Polars series."""

from collections.abc import Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any
from uuid import UUID

import narwhals as nw
import numpy as np
import polars as pl

from skewstream.formats.table import Kind

NamedColumns = list[tuple[str, pl.Series]]

NUMBER_TYPES = (Real, Decimal)
BOOLEAN_TYPES = (bool, np.bool_)
CONTAINER_TYPES = (list, tuple, set, np.ndarray, Mapping)

_SERIES_NAME = "value"  # A user's name might look like a pattern to Polars.


def kind_of_type(dtype: pl.DataType) -> Kind | None:
    """The kind of a column of this type, or None for the type of a column of nulls."""
    if dtype.is_numeric() or dtype == pl.Duration:
        return Kind.NUMBER
    if dtype.is_temporal():
        return Kind.TIME
    if dtype in (pl.Boolean, pl.Categorical, pl.Enum, pl.String):
        return Kind.CATEGORY
    return None if dtype == pl.Null else Kind.OTHER


def flat_columns(name: str, series: pl.Series) -> NamedColumns:
    """A column for each field of a struct, and text in place of bytes."""
    if isinstance(series.dtype, pl.Struct):
        fields = series.alias(_SERIES_NAME).struct.unnest().get_columns()
        return [flat for field in fields for flat in flat_columns(f"{name}.{field.name}", field)]
    if series.dtype == pl.Binary:
        texts = [None if value is None else text_of_bytes(value) for value in series.to_list()]
        return [(name, pl.Series(_SERIES_NAME, texts, pl.String))]
    return [(name, series)]


def text_of_bytes(value: bytes) -> str:
    """Bytes as the text that they encode or, since Parquet stores one as 16 bytes, as a UUID."""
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
        if values.dtype != pl.Object:
            return values, False
        values = list(values)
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
    return pl.Series(_SERIES_NAME, array), False


def _series_of_objects(values: list[Any], decimal: str | None) -> tuple[pl.Series, bool]:
    """As `as_series`, for Python values. Those that share no other type become text."""
    types = set(map(type, values)) - {type(None)}
    if not (types <= {str} or types <= {float}):
        values = [None if is_null(value) else value for value in values]
        types = set(map(type, values)) - {type(None)}

    def all_are(*kinds: Any) -> bool:
        return all(issubclass(kind, kinds) for kind in types)

    def converted(convert: Any, dtype: Any) -> pl.Series:
        return pl.Series(_SERIES_NAME, [None if v is None else convert(v) for v in values], dtype)

    if not types or all_are(str) or types == {float}:
        return pl.Series(_SERIES_NAME, values), False
    if all_are(*BOOLEAN_TYPES):
        return converted(bool, pl.Boolean), False
    if all_are(*NUMBER_TYPES):
        present = [value for value in values if value is not None]
        if not (all_are(Integral, Decimal) and all(_is_whole(value) for value in present)):
            return converted(float, pl.Float64), False
        if max(map(abs, present)) < 2**63:
            return converted(int, pl.Int64), False
    elif all_are(date) or all_are(time) or all_are(timedelta):
        return pl.Series(_SERIES_NAME, values, strict=False), False
    elif any(issubclass(kind, CONTAINER_TYPES) for kind in types):
        return converted(lambda value: [str(value)], pl.List(pl.String)), False

    def as_text(value: Any) -> str:
        if isinstance(value, NUMBER_TYPES) and decimal:
            return str(value).replace(".", decimal)
        return text_of_bytes(value) if isinstance(value, bytes) else str(value)

    return converted(as_text, pl.String), any(issubclass(kind, NUMBER_TYPES) for kind in types)


def _is_whole(value: Any) -> bool:
    return isinstance(value, Integral) or (value.is_finite() and value == int(value))
