"""Which columns are not features: ids, times and free text would leak the label or the order."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from skewstream.arrays import Bools, Floats, Ints
from skewstream.encoding.distinct import Distinct
from skewstream.encoding.times import UNIX_SECONDS, UNIX_UNITS_PER_SECOND
from skewstream.formats.header import UNNAMED

MAX_CATEGORIES = 100_000

# With fewer rows than this, rising or distinct values say nothing.
_ENOUGH_ROWS = 20
_FEW_VALUES = 5  # A flag or a grade has no more.
# The mean number of words from which values are sentences, and from which distinct ones are text.
_WORDS_IN_SENTENCES, _WORDS_IN_TEXT = 6, 2
_LEAST_TIMESTAMP = 1_000  # Smaller numbers are more likely durations or counts.
_RISES_PER_FALL = 3  # Times that are roughly in order have more.
# A row counter may repeat or restart now and then, but moves the same way in this share of steps.
_COUNTER_STEPS = 0.9
_ID_WORDS = {"id", "uuid", "guid", "rowid", "unnamed"}
_ID_NAMES = {"index", "idx", "row", "row number", "key"}
_TIME_WORDS = {"timestamp", "datetime", "epoch", "unix"}
_LAST_TIME_WORDS = {"date", "at", "ts"}
_CLOCK_WORDS = {"time", "date", "day", "step", "t", "seconds", "sec", "tick", "period"}
_LABEL_TIMING_WORDS = {"delay", "time", "lag", "latency", "days"}
_SPREADSHEET_DAYS = (32_500, 51_000)  # 1989 to 2039


def words_of(name: str) -> list[str]:
    """The words of a name such as "customerId" or "card_no", in lower case. There is always one."""
    return re.findall(r"[^\W_]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).casefold()) or [""]


def is_named_like_an_id(name: str) -> bool:
    """Whether the name starts or ends with a word such as "id", or is one such as "index"."""
    words = words_of(name)
    return bool({words[0], words[-1]} & _ID_WORDS) or " ".join(words) in _ID_NAMES


def _is_named_like_label_timing(name: str) -> bool:
    """Whether this is a name such as "label_delay". Such a column is known only with the label."""
    words = set(words_of(name))
    return "label" in words and bool(_LABEL_TIMING_WORDS & words)


def _are_few(n_values: float, n_rows: int) -> bool:
    """Whether a column has so few values, and so often each, that it is a flag or a grade."""
    return n_values <= _FEW_VALUES and 2 * n_values <= n_rows


def _count_in_rows(flags: Bools) -> Ints:
    """How many flags each row has set. NumPy counts several times faster without an axis."""
    return np.fromiter(map(np.count_nonzero, flags), np.int64, len(flags))


@dataclass
class CategoryProfile:
    """A column's categories, up to just past the limit, each with when it first arrives."""

    first_seen: dict[str, tuple[float, int]] = field(default_factory=dict)  # a time and a row
    n_present: int = 0

    def add(self, found: Distinct, first_row: int, times: Floats | None) -> None:
        """Count the next rows. Their `times` are given if they are going to be sorted by them."""
        counts = np.bincount(found.places, minlength=len(found.values))
        self.n_present += int(counts[[value is not None for value in found.values]].sum())
        firsts: Iterable[tuple[float, int]]
        if times is None:  # The values are in the order of their first rows, and only that counts.
            firsts = ((0, first_row + i) for i in range(len(counts)))
        else:
            order = np.argsort(times, kind="stable")
            rows = order[np.unique(found.places[order], return_index=True)[1]]
            firsts = zip(times[rows].tolist(), (first_row + rows).tolist(), strict=True)
        for category, first in zip(found.values, firsts, strict=True):
            if category is not None and not self.is_over_limit:
                self.first_seen[category] = min(self.first_seen.get(category, first), first)

    @property
    def categories(self) -> tuple[str, ...]:
        """In the order of their arrival. Any other order could give the label away."""
        return tuple(sorted(self.first_seen, key=self.first_seen.__getitem__))

    @property
    def is_over_limit(self) -> bool:
        return len(self.first_seen) > MAX_CATEGORIES

    def reason_by_name(self, name: str) -> str | None:
        """Why the column's name rules it out as a feature, if its values fit that name."""
        is_flag = _are_few(len(self.first_seen), self.n_present)
        if name.startswith(UNNAMED) or (is_named_like_an_id(name) and not is_flag):
            return "an id"
        return "the label's timing" if _is_named_like_label_timing(name) and not is_flag else None

    def reason_to_leave_out(self, name: str) -> str | None:
        """Why the column is no feature, if it is none."""
        if not (n_categories := len(self.first_seen)):
            return "empty"
        if reason := self.reason_by_name(name):
            return reason
        mostly_distinct = self.n_present >= _ENOUGH_ROWS and 2 * n_categories > self.n_present
        if self.holds_sentences:
            return "free text"
        if mostly_distinct or self.is_over_limit:
            return "free text" if self._mean_words >= _WORDS_IN_TEXT else "an id"
        return None

    @property
    def holds_sentences(self) -> bool:
        """Whether the values are many and long, as comments are."""
        return len(self.first_seen) > _ENOUGH_ROWS and self._mean_words >= _WORDS_IN_SENTENCES

    @property
    def _mean_words(self) -> float:
        return sum(text.count(" ") + 1 for text in self.first_seen) / len(self.first_seen)


class NumberProfiles:
    """The range, wholeness and order of the numbers in each column. All arrays go by `index`."""

    def __init__(self, names: list[str]) -> None:
        self.index = {name: j for j, name in enumerate(names)}
        self.low, self.high, self.last = np.full((3, len(names)), np.nan)
        self.n_rises, self.n_falls, self.n_present = np.zeros((3, len(names)), np.int64)
        self.has_fractions = np.zeros(len(names), bool)

    def add(self, names: list[str], X: Floats) -> None:
        """Count the next rows. `X` has shape (n_rows, n_names), and is best in Fortran order."""
        at, columns = np.array([self.index[name] for name in names], int), X.T
        earlier, later = columns[:, :-1], columns[:, 1:]
        self.n_rises[at] += _count_in_rows(later > earlier) + (X[0] > self.last[at])
        self.n_falls[at] += _count_in_rows(later < earlier) + (X[0] < self.last[at])
        self.n_present[at] += _count_in_rows(columns == columns)
        self.low[at] = np.fmin(self.low[at], np.fmin.reduce(columns, axis=1))
        self.high[at] = np.fmax(self.high[at], np.fmax.reduce(columns, axis=1))
        self.last[at] = X[-1]
        were_whole = ~self.has_fractions[at]
        open_columns = columns[were_whole]
        self.has_fractions[at[were_whole]] = (np.floor(open_columns) < open_columns).any(axis=1)

    def reason_to_leave_out(self, name: str) -> str | None:
        """Why the column is no feature, if it is none. A name counts only if the values fit it."""
        j = self.index[name]
        low, high, n_present = self.low[j], self.high[j], self.n_present[j]
        if not n_present:
            return "empty"
        is_whole = not self.has_fractions[j]
        is_flag = is_whole and high <= _FEW_VALUES and _are_few(high - low + 1, n_present)
        if is_named_like_an_id(name) and is_whole and not is_flag:
            return "an id"
        if _is_named_like_label_timing(name) and low >= 0 and high > 1:
            return "the label's timing"
        if not (is_flag and high <= 1) and self._looks_like_a_time(name):
            return "a time"
        return "an id" if is_whole and self.counts_rows(name) else None

    def counts_rows(self, name: str) -> bool:
        """Whether the column nearly always rises, or nearly always falls, as a row counter does."""
        j = self.index[name]
        n_steps, n_present = max(self.n_rises[j], self.n_falls[j]), self.n_present[j]
        return bool(n_present >= _ENOUGH_ROWS and n_steps >= _COUNTER_STEPS * (n_present - 1))

    def _looks_like_a_time(self, name: str) -> bool:
        j, words = self.index[name], words_of(name)
        low, high = self.low[j], self.high[j]
        mostly_rises = self.n_rises[j] > _RISES_PER_FALL * self.n_falls[j]
        may_be_time = mostly_rises or high > _LEAST_TIMESTAMP or not self.has_fractions[j]
        if _TIME_WORDS & set(words) and may_be_time:
            return True
        if words[-1] in _LAST_TIME_WORDS and low > _LEAST_TIMESTAMP:
            return True
        if self.n_present[j] < _ENOUGH_ROWS:
            return False
        moves_one_way = min(self.n_rises[j], self.n_falls[j]) == 0 and low < high
        is_clock = bool(_CLOCK_WORDS & set(words))
        in_unix_range = any(
            UNIX_SECONDS[0] * unit < low < high < UNIX_SECONDS[1] * unit
            for unit in UNIX_UNITS_PER_SECOND
        )
        are_serial_days = _SPREADSHEET_DAYS[0] < low and high < _SPREADSHEET_DAYS[1]
        return (moves_one_way and (is_clock or are_serial_days)) or (
            in_unix_range and (is_clock or mostly_rises)
        )
