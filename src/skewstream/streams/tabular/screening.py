"""Which columns are not features: ids, times and free text would leak the label or the order."""

import re
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from skewstream.arrays import Floats, Ints
from skewstream.schema import POSITIVE, UNLABELLED

MAX_CATEGORIES = 100_000

# With fewer rows than this, rising or distinct values say nothing.
_ENOUGH_ROWS = 20
_ID_WORDS = {"id", "uuid", "guid", "rowid", "unnamed"}
_ID_NAMES = {"index", "idx", "row", "row number", "key"}
_TIME_WORDS = {"timestamp", "datetime", "epoch", "unix"}
_LAST_TIME_WORDS = {"date", "at", "ts"}
_CLOCK_WORDS = {"time", "date", "day", "step", "t", "seconds", "sec", "tick", "period"}
_LABEL_TIMING_WORDS = {"delay", "time", "lag", "latency", "days"}
_UNIX_SECONDS = (6e8, 2.2e9)  # 1989 to 2039


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).casefold()) or [""]


def reason_by_name(name: str) -> str | None:
    words = _words(name)
    if {words[0], words[-1]} & _ID_WORDS or " ".join(words) in _ID_NAMES:
        return "an id"
    if "label" in words and _LABEL_TIMING_WORDS & set(words):
        return "the label's timing"
    return None


@dataclass
class CategoryProfile:
    """A column's categories in order of appearance, up to just past the limit."""

    codes: dict[str, int] = field(default_factory=dict)
    n_present: int = 0

    def add(self, values: pl.Series) -> None:
        self.n_present += values.count()
        for value in values.drop_nulls().unique(maintain_order=True).head(MAX_CATEGORIES + 1):
            self.codes.setdefault(value, len(self.codes))

    @property
    def is_over_limit(self) -> bool:
        return len(self.codes) > MAX_CATEGORIES

    def reason(self) -> str | None:
        n_words = np.mean([text.count(" ") + 1 for text in self.codes] or [0])
        mostly_distinct = self.n_present >= _ENOUGH_ROWS and 2 * len(self.codes) > self.n_present
        if n_words >= 6 and len(self.codes) > _ENOUGH_ROWS:
            return "free text"
        if mostly_distinct or self.is_over_limit:
            return "free text" if n_words >= 2 else "an id"
        return None


class NumberProfiles:
    """The range, wholeness and order of each column, were it numeric."""

    def __init__(self, names: list[str]) -> None:
        self.index = {name: j for j, name in enumerate(names)}
        self.low, self.high, self.last = np.full((3, len(names)), np.nan)
        self.n_rises, self.n_falls, self.n_present = np.zeros((3, len(names)), np.int64)
        self.has_fractions = np.zeros(len(names), bool)

    def add(self, names: list[str], X: Floats) -> None:
        at, columns = [self.index[name] for name in names], np.ascontiguousarray(X.T)
        steps = np.diff(columns, prepend=self.last[at, None])
        self.low[at] = np.fmin(self.low[at], np.fmin.reduce(columns, axis=1))
        self.high[at] = np.fmax(self.high[at], np.fmax.reduce(columns, axis=1))
        self.last[at] = X[-1]
        self.n_rises[at] += np.count_nonzero(steps > 0, axis=1)
        self.n_falls[at] += np.count_nonzero(steps < 0, axis=1)
        self.n_present[at] += np.count_nonzero(columns == columns, axis=1)
        self.has_fractions[at] |= (np.floor(columns) < columns).any(axis=1)

    def reason(self, name: str) -> str | None:
        j, words = self.index[name], _words(name)
        if not self.n_present[j]:
            return "empty"
        if _TIME_WORDS & set(words) or (words[-1] in _LAST_TIME_WORDS and self.low[j] > 1_000):
            return "a time"
        if self.n_present[j] < _ENOUGH_ROWS:
            return None
        moves_one_way = min(self.n_rises[j], self.n_falls[j]) == 0 and self.low[j] < self.high[j]
        is_clock = bool(_CLOCK_WORDS & set(words))
        in_unix_range = any(
            _UNIX_SECONDS[0] * unit < self.low[j] < self.high[j] < _UNIX_SECONDS[1] * unit
            for unit in (1, 1e3, 1e6, 1e9)
        )
        mostly_rises = self.n_rises[j] > 3 * self.n_falls[j]
        if (moves_one_way and is_clock) or (in_unix_range and (is_clock or mostly_rises)):
            return "a time"
        always_moves = self.n_rises[j] + self.n_falls[j] == self.n_present[j] - 1
        return "an id" if moves_one_way and always_moves and not self.has_fractions[j] else None


def gives_label_away(values: Floats, y: Ints, is_categorical: bool) -> bool:
    """Whether a look-up table on this one column, made from half the rows, gets the rest right."""
    labelled = y != UNLABELLED
    values, positive = values[labelled], y[labelled] == POSITIVE
    if min(positive.sum(), (~positive).sum()) < _ENOUGH_ROWS:
        return False
    if not is_categorical:
        edges = [
            np.sort(own)[np.linspace(0, len(own) - 1, 9).astype(int)]
            for own in (values[positive], values[~positive])
        ]
        values = np.where(np.isnan(values), -1, np.searchsorted(np.unique(edges), values, "right"))
    bins = np.unique(values, return_inverse=True)[1]
    negatives, positives = bins[~positive], bins[positive]
    known = [
        np.bincount(own[::2], minlength=bins.max() + 1) / len(own) for own in (negatives, positives)
    ]
    says_positive = known[1] > known[0]
    return bool(
        says_positive[positives[1::2]].mean() - says_positive[negatives[1::2]].mean() >= 0.96
    )
