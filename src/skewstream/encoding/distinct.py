"""A column as its distinct values, so that a rule is applied once for each and not for each row."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from skewstream.arrays import Ints

# For this many rows, Python is done before Polars has set up its work.
_FEW_ROWS = 2_000
# Comparing a column with each of this many values is quicker than hashing it.
_FEW_VALUES = 5


class Distinct(NamedTuple):
    """A column's distinct values, in the order of their first rows, and which each row has."""

    values: list[Any]
    places: Ints  # for each row, the index of its value

    def spread(self, results: Sequence[Any], dtype: Any) -> np.ndarray:
        """Turn a result for each distinct value into a result for each row."""
        return np.array(results, dtype).take(self.places)

    def as_text(self) -> pl.Series:
        """The whole column again. Its values must be text."""
        return pl.Series(self.values, dtype=pl.String).gather(self.places)

    def counts(self) -> dict[Any, int]:
        """The number of rows that have each value."""
        counts = np.bincount(self.places, minlength=len(self.values)).tolist()
        return dict(zip(self.values, counts, strict=True))

    def compact(self) -> Distinct:
        """The same, with the places in the smallest type that holds them."""
        return self._replace(places=self.places.astype(np.min_scalar_type(len(self.values))))


def distinct_in(values: Sequence[Any]) -> Distinct:
    """The distinct values of a list, as they are."""
    place_of = {value: place for place, value in enumerate(dict.fromkeys(values))}
    places = np.fromiter(map(place_of.__getitem__, values), np.int64, len(values))
    return Distinct(list(place_of), places)


def distinct(column: pl.Series) -> Distinct:
    """The distinct values of a column: floats if it has floats, else text, and None for null."""
    if len(column) <= _FEW_ROWS:
        found = distinct_in(_as_text(column).to_list())
    else:
        found = _by_comparing(column) or _by_hashing(_as_text(column))
    if column.dtype.is_float():
        values = [None if value is None else float(value) for value in found.values]
        return found._replace(values=values)
    return found


def _as_text(column: pl.Series) -> pl.Series:
    return column if column.dtype == pl.String else column.cast(pl.String)


def _by_comparing(column: pl.Series) -> Distinct | None:
    """For a column such as the labels, whose first rows show all its few values. Else None."""
    if column.has_nulls() or column.dtype not in (pl.String, pl.Int64):
        return None
    values = column.head(_FEW_ROWS).unique(maintain_order=True)
    if len(values) > _FEW_VALUES:
        return None
    places, n_matched = np.zeros(len(column), np.uint8), 0
    for place, value in enumerate(values):
        is_match = (column == value).to_numpy()
        places += is_match * np.uint8(place)
        n_matched += int(np.count_nonzero(is_match))
    if n_matched < len(column):
        return None
    return Distinct(_as_text(values).to_list(), places.astype(np.int64))


def _by_hashing(text: pl.Series) -> Distinct:
    values = text.unique(maintain_order=True).drop_nulls()
    places = text.cast(pl.Enum(values)).to_physical().cast(pl.Int64)
    if not places.has_nulls():
        return Distinct(values.to_list(), places.to_numpy())
    return Distinct([*values.to_list(), None], places.fill_null(len(values)).to_numpy())
