"""Which features mark the minority, and how that changes along a stream. No model has a part."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from skewstream.arrays import Floats, Ints
from skewstream.charts import Axis, Chart, Line, along_stream
from skewstream.encoding.entities import scrambled
from skewstream.explaining.quantities import Quantity, quantities_of, topics_of
from skewstream.schema import NEGATIVE, Schema
from skewstream.streams.history_plan import HistoryPlan
from skewstream.streams.separation import Binned, binned
from skewstream.wording import listed, percent

_N_SLICES = 24
_MOST_KEPT, _FEWEST_KEPT, _MOST_VALUES = 400, 4, 2**22  # of each side, in each slice
_ROWS_PER_PERIOD, _FEWEST_ROWS = 150, 10  # of each side
_MOST_COLUMNS_FOLLOWED, _MOST_SHOWN, _MOST_CATEGORIES_NAMED = 200, 6, 3
# A strength counts if it is at least this, and so many times what chance would give.
_LEAST_STRENGTH, _CLEAR_DEVIATIONS = 0.03, 3.0
_GREAT_CHANGE = 0.2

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

    table: pl.DataFrame
    strengths: Floats  # of shape (n_features, n_periods)
    middles: Floats  # of the periods, in rows
    dates: Floats
    has_enough_rows: bool

    def chart(self) -> Chart:
        axis, x = along_stream(self.middles, self.dates)
        lines = zip(self.table["topic"], self.strengths, strict=True)
        strength = Axis("Strength", limits=(0, None))
        return Chart(axis, strength, [Line(topic, x, own) for topic, own in lines])

    def sentences(self) -> Iterator[str]:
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
    keys: Ints
    X: Floats


class MarkSampler:
    """Keeps a bounded sample of each side from each slice of the stream."""

    def __init__(self, schema: Schema, history: HistoryPlan | None, n_rows: int) -> None:
        self._schema, self._history, self._n_rows = schema, history, n_rows
        n_fitting = _MOST_VALUES // (2 * _N_SLICES * schema.n_features)
        self._quota = min(max(n_fitting, _FEWEST_KEPT), _MOST_KEPT)
        nothing = _Kept(np.empty(0, np.int64), np.empty((0, schema.n_features)))
        self._kept = [[nothing] * _N_SLICES for _ in range(2)]  # the minority's, and the others'
        self._dates = np.full((_N_SLICES, 2), np.nan)  # the first and last of each slice

    def add(self, first_row: int, X: Floats, y: Ints, dates: Floats) -> None:
        """Consecutive rows. All classes but the commonest are the minority."""
        rows = first_row + np.arange(len(y))
        slices, keys = rows * _N_SLICES // self._n_rows, scrambled(rows)
        for number in range(slices[0], slices[-1] + 1):
            start, end = slices.searchsorted([number, number + 1])
            if start == end:
                continue
            self._dates[number] = np.fmin(self._dates[number, 0], dates[start]), dates[end - 1]
            sides = y[start:end] > NEGATIVE, y[start:end] == NEGATIVE
            for kept, is_own in zip(self._kept, sides, strict=True):
                own = start + np.flatnonzero(is_own)
                own = own[self._lowest(keys[own])]
                both = _Kept(np.r_[kept[number].keys, keys[own]], np.r_[kept[number].X, X[own]])
                lowest = self._lowest(both.keys)
                kept[number] = _Kept(both.keys[lowest], both.X[lowest])

    def _lowest(self, keys: Ints) -> Ints:
        """In the order of the keys, so that the blocks' size has no effect."""
        few = keys.argpartition(self._quota)[: self._quota] if len(keys) > self._quota else None
        return keys.argsort() if few is None else few[keys[few].argsort()]

    def _rows(self, slices: Ints) -> list[Floats]:
        return [np.concatenate([kept[number].X for number in slices]) for kept in self._kept]

    def marks(self) -> Marks:
        quantities = quantities_of(self._schema, self._history)
        n_scarcer = min(sum(len(own.keys) for own in kept) for kept in self._kept)
        n_periods = max(
            n for n in (1, 2, 3, 4, 6, 8, 12) if n == 1 or n * _ROWS_PER_PERIOD <= n_scarcer
        )
        periods = np.arange(_N_SLICES).reshape(n_periods, -1)
        whole, samples = self._rows(periods.ravel()), [self._rows(own) for own in periods]
        sizes = np.array([min(map(len, sample)) for sample in samples])
        if sizes.max() < _FEWEST_ROWS:  # The classes are sorted, so no period has both.
            periods, samples, sizes = periods.reshape(1, -1), [whole], np.array([n_scarcer])
        sizes[sizes < _FEWEST_ROWS] = 0

        def strength(sample: list[Floats], column: int) -> float:
            if min(map(len, sample)) < _FEWEST_ROWS:
                return np.nan
            return _binned(sample, column, quantities[column]).separation()

        columns = [column for own in topics_of(quantities).values() for column in own]
        if len(columns) > _MOST_COLUMNS_FOLLOWED:
            columns = sorted(columns, key=lambda j: -strength(whole, j))[:_MOST_COLUMNS_FOLLOWED]
        strengths = {j: np.array([strength(sample, j) for sample in samples]) for j in columns}
        means = {j: np.nansum(own * sizes) / max(sizes.sum(), 1) for j, own in strengths.items()}
        least = max(_LEAST_STRENGTH, _CLEAR_DEVIATIONS * np.sqrt(0.5 / max(sizes.sum(), 1)))
        best: dict[str | None, int] = {}
        for column in sorted(columns, key=lambda j: -means[j]):
            if means[column] >= least:
                best.setdefault(quantities[column].topic, column)
        shown = list(best.values())[:_MOST_SHOWN]
        lines = np.array([strengths[j].clip(0) for j in shown]).reshape(len(shown), len(periods))
        rows = [
            (
                quantities[j].topic,
                quantities[j].feature,
                means[j],
                *_first_and_last(line),
                *_sign(_binned(whole, j, quantities[j]), quantities[j]),
            )
            for j, line in zip(shown, lines, strict=True)
        ]
        dates = (self._dates[periods[:, 0], 0] + self._dates[periods[:, -1], 1]) / 2
        middles = (periods.mean(axis=1) + 0.5) * self._n_rows / _N_SLICES
        table = pl.DataFrame(rows, _COLUMNS, orient="row")
        return Marks(table, lines, middles, dates, has_enough_rows=least < _GREAT_CHANGE)


def _binned(sample: list[Floats], column: int, quantity: Quantity) -> Binned:
    minority, others = sample
    return binned(minority[:, column], others[:, column], quantity.is_category)


def _first_and_last(strengths: Floats) -> tuple[float, float]:
    """Over the first and the last quarter of the periods that have one."""
    known = strengths[strengths == strengths]
    n_periods = max(len(known) // 4, 1)
    return float(known[:n_periods].mean()), float(known[-n_periods:].mean())


def _sign(bins: Binned, quantity: Quantity) -> tuple[str, float, float]:
    """The values at which the minority stands out most, and each side's share of rows there."""
    own, others = bins.shares()
    excess, edges = own - others, [np.nan, *bins.edges.tolist()]
    if quantity.is_category:
        chosen = np.argsort(-excess)[:_MOST_CATEGORIES_NAMED]
        chosen = chosen[excess[chosen] >= excess.max() / 4]
        values = listed([quantity.shown(edges[k]) for k in chosen], "or")
    else:
        totals = np.r_[0.0, 0.0, excess[1:].cumsum()]  # up to each bin, without missing values
        gains = np.triu(totals - totals[:, None])[1:]
        start, end = np.unravel_index(gains.argmax(), gains.shape)
        chosen = np.arange(start + 1, end) if gains.max() > excess[0] else np.array([0])
        values = _range_text(bins, chosen, quantity)
    return f"{quantity.phrase} is {values}", own[chosen].sum(), others[chosen].sum()


def _range_text(bins: Binned, chosen: Ints, quantity: Quantity) -> str:
    if not chosen.any():
        return "missing"
    edges, (own, others) = bins.edges, bins.shares()
    first, end = chosen[0] - 1, chosen[-1]

    def is_just_above(k: int) -> bool:
        return k > 0 and edges[k] == np.nextafter(edges[k - 1], np.inf)

    # A bound that next to no row lies beyond would only distract.
    beyond = own + others
    has_low, has_high = beyond[1 : chosen[0]].sum() > 0.01, beyond[end + 1 :].sum() > 0.01
    low = quantity.as_bound(edges[first - is_just_above(first)])
    rounds_to_lowest = first > 0 and low == quantity.as_bound(edges[0])
    from_low = f"over {low}" if is_just_above(first) or rounds_to_lowest else f"at least {low}"
    if not has_high:
        return from_low
    high = quantity.as_bound(edges[end - is_just_above(end)])
    if end == first + 1 and is_just_above(end):
        return high
    up_to_high = f"at most {high}" if is_just_above(end) else f"under {high}"
    return f"{from_low} and {up_to_high}" if has_low else up_to_high
