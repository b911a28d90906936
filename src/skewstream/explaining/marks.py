"""Which features mark the minority, and how that changes along a stream.

This looks at the data alone, and at no model. The stream is cut into equal slices, and a sample of
the minority and of the others is kept from each. Adjacent slices are then joined into as many
periods as there are enough rows for, and each feature's strength is measured in each period.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from skewstream.arrays import Floats, Ints
from skewstream.charts import Axis, Chart, Line, along_stream
from skewstream.encoding.entities import scrambled
from skewstream.explaining.quantities import Quantity, quantities_of, topics_of
from skewstream.explaining.signs import sign_of
from skewstream.schema import NEGATIVE, Schema
from skewstream.streams.history_plan import HistoryPlan
from skewstream.streams.separation import Binned, binned
from skewstream.wording import percent

_N_SLICES = 24
_PERIOD_COUNTS = (1, 2, 3, 4, 6, 8, 12)  # Each of these divides the slices evenly.
# The number of rows that are kept of each side in each slice, and the bound on all their values.
_MAX_KEPT, _MIN_KEPT, _MAX_KEPT_VALUES = 400, 4, 2**22
# The number of rows of each side that a period should have, and the fewest that give a strength.
_ROWS_PER_PERIOD, _MIN_ROWS = 150, 10
_MAX_COLUMNS_FOLLOWED, _MAX_SHOWN = 200, 6
# A strength counts if it is at least this, and this many deviations above what chance would give.
_MIN_STRENGTH, _CLEAR_DEVIATIONS = 0.03, 3.0
_GREAT_CHANGE = 0.2  # A change of strength is worth a sentence from this size on.

_COLUMNS = {
    "topic": str,
    "feature": str,
    "strength": float,
    "at_first": float,
    "at_last": float,
    "sign": str,
    "of_minority": float,
    "of_others": float,
}


class Marks(NamedTuple):
    """The strongest features, and each one's strength in each period.

    A strength is the share of the minority less that of the others, among the values at which the
    minority is commoner. It is measured on rows that had no part in choosing those values.
    """

    table: pl.DataFrame  # a row for each feature, with `_COLUMNS`
    strengths: Floats  # (n_features, n_periods)
    middles: Floats  # (n_periods,): the row number at the middle of each period
    dates: Floats  # (n_periods,): the date there, or NaN
    has_enough_rows: bool  # whether a strong mark would have been found, had there been one

    def chart(self) -> Chart:
        axis, x = along_stream(self.middles, self.dates)
        lines = zip(self.table["topic"], self.strengths, strict=True)
        strength = Axis("Strength", limits=(0, None))
        return Chart(axis, strength, [Line(topic, x, values) for topic, values in lines])

    def sentences(self) -> Iterator[str]:
        """Describe the clearest mark, and every mark whose strength has changed a lot."""
        if not len(self.table):
            if self.has_enough_rows:
                yield "No feature marks the minority by itself."
            return
        first = self.table.row(0, named=True)
        yield (
            f"The clearest mark of the minority: {first['sign']}. That holds for "
            f"{percent(first['of_minority'])} of it, and {percent(first['of_others'])} of the rest."
        )
        for row in self.table.iter_rows(named=True):
            if abs(change := row["at_last"] - row["at_first"]) >= _GREAT_CHANGE:
                yield (
                    f"The mark of {row['topic']} has {'grown' if change > 0 else 'faded'}, from a "
                    f"strength of {row['at_first']:.2f} to {row['at_last']:.2f}."
                )


class _Kept(NamedTuple):
    """The rows that are kept of one side in one slice: those with the lowest random keys."""

    keys: Ints  # (n_rows,)
    X: Floats  # (n_rows, n_features)


class _Sample(NamedTuple):
    """The kept rows of some slices."""

    minority: Floats
    others: Floats

    @property
    def size(self) -> int:
        """The number of rows of the side that has fewer."""
        return min(len(self.minority), len(self.others))

    def bins(self, column: int, quantity: Quantity) -> Binned:
        return binned(self.minority[:, column], self.others[:, column], quantity.is_category)

    def strength(self, column: int, quantity: Quantity) -> float:
        return self.bins(column, quantity).separation() if self.size >= _MIN_ROWS else np.nan


class MarkSampler:
    """Keeps a bounded sample of a stream of `n_rows` as it goes by, and finds its `Marks`."""

    def __init__(self, schema: Schema, history: HistoryPlan | None, n_rows: int) -> None:
        self._schema, self._history, self._n_rows = schema, history, n_rows
        n_fitting = _MAX_KEPT_VALUES // (2 * _N_SLICES * schema.n_features)
        self._quota = min(max(n_fitting, _MIN_KEPT), _MAX_KEPT)
        nothing = _Kept(np.empty(0, np.int64), np.empty((0, schema.n_features)))
        self._kept = [[nothing] * _N_SLICES for _ in range(2)]  # the minority's, and the others'
        self._dates = np.full((_N_SLICES, 2), np.nan)  # the first and last of each slice

    def add(self, first_row: int, X: Floats, y: Ints, dates: Floats) -> None:
        """Take in consecutive rows. All classes but the commonest count as the minority."""
        rows = first_row + np.arange(len(y))
        slices, keys = rows * _N_SLICES // self._n_rows, scrambled(rows)
        for number in range(slices[0], slices[-1] + 1):
            start, end = slices.searchsorted([number, number + 1])
            if start == end:
                continue
            self._dates[number] = np.fmin(self._dates[number, 0], dates[start]), dates[end - 1]
            sides = y[start:end] > NEGATIVE, y[start:end] == NEGATIVE
            for kept, is_of_side in zip(self._kept, sides, strict=True):
                new = start + np.flatnonzero(is_of_side)
                new = new[self._lowest(keys[new])]
                both = _Kept(np.r_[kept[number].keys, keys[new]], np.r_[kept[number].X, X[new]])
                lowest = self._lowest(both.keys)
                kept[number] = _Kept(both.keys[lowest], both.X[lowest])

    def _lowest(self, keys: Ints) -> Ints:
        """Return the places of the lowest keys, in order, so that block size has no effect."""
        if len(keys) <= self._quota:
            return keys.argsort()
        lowest = keys.argpartition(self._quota)[: self._quota]
        return lowest[keys[lowest].argsort()]

    def _sample_of(self, slices: Ints) -> _Sample:
        return _Sample(*(np.concatenate([kept[k].X for k in slices]) for kept in self._kept))

    def _split_into_periods(self, whole: _Sample) -> tuple[Ints, list[_Sample]]:
        """Return the slices of each period, of shape (n_periods, n_slices), and its sample."""
        n_periods = max(n for n in _PERIOD_COUNTS if n == 1 or n * _ROWS_PER_PERIOD <= whole.size)
        periods = np.arange(_N_SLICES).reshape(n_periods, -1)
        samples = [self._sample_of(slices) for slices in periods]
        if all(sample.size < _MIN_ROWS for sample in samples):  # The rows are sorted by class.
            return periods.reshape(1, -1), [whole]
        return periods, samples

    def marks(self) -> Marks:
        """Find the strongest features in the rows so far, with at most one of each topic."""
        quantities = quantities_of(self._schema, self._history)
        whole = self._sample_of(np.arange(_N_SLICES))
        periods, samples = self._split_into_periods(whole)
        sizes = np.array([sample.size if sample.size >= _MIN_ROWS else 0 for sample in samples])
        n_rows = max(sizes.sum(), 1)

        strengths = {
            j: np.array([sample.strength(j, quantities[j]) for sample in samples])
            for j in _columns_to_follow(quantities, whole)
        }
        means = {j: np.nansum(by_period * sizes) / n_rows for j, by_period in strengths.items()}
        # By chance, the difference between two shares has a variance of at most 0.5 / n_rows.
        min_strength = max(_MIN_STRENGTH, _CLEAR_DEVIATIONS * np.sqrt(0.5 / n_rows))
        best_of_topic: dict[str | None, int] = {}
        for j in sorted(means, key=lambda j: -means[j]):
            if means[j] >= min_strength:
                best_of_topic.setdefault(quantities[j].topic, j)
        shown = list(best_of_topic.values())[:_MAX_SHOWN]

        lines = np.array([strengths[j].clip(0) for j in shown]).reshape(len(shown), len(periods))
        rows = []
        for j, line in zip(shown, lines, strict=True):
            quantity = quantities[j]
            sign = sign_of(whole.bins(j, quantity), quantity)
            rows.append((quantity.topic, quantity.feature, means[j], *_first_and_last(line), *sign))
        return Marks(
            table=pl.DataFrame(rows, _COLUMNS, orient="row"),
            strengths=lines,
            middles=(periods.mean(axis=1) + 0.5) * self._n_rows / _N_SLICES,
            dates=(self._dates[periods[:, 0], 0] + self._dates[periods[:, -1], 1]) / 2,
            has_enough_rows=min_strength < _GREAT_CHANGE,
        )


def _columns_to_follow(quantities: list[Quantity], whole: _Sample) -> list[int]:
    """Return the columns that have a topic or, if those are too many, the strongest overall."""
    columns = [column for of_topic in topics_of(quantities).values() for column in of_topic]
    if len(columns) > _MAX_COLUMNS_FOLLOWED:
        columns.sort(key=lambda j: -whole.strength(j, quantities[j]))
    return columns[:_MAX_COLUMNS_FOLLOWED]


def _first_and_last(strengths: Floats) -> tuple[float, float]:
    """Return the mean strength over the first and the last quarter of the periods that have one."""
    known = strengths[~np.isnan(strengths)]
    n_periods = max(len(known) // 4, 1)
    return float(known[:n_periods].mean()), float(known[-n_periods:].mean())
