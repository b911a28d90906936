"""The rules by which one stream is scored: its windows, its warm-up and its ranking measure."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.calls import suggestion
from skewstream.durations import SECONDS_IN, AnyDuration, Duration, parse_duration
from skewstream.errors import InputError
from skewstream.evaluation.measures import MEASURES, POOLED_MEASURES
from skewstream.pipeline.schedules import Schedule, Step
from skewstream.schema import NEGATIVE
from skewstream.streams.base import Outline, Stream
from skewstream.wording import length_of_time

DEFAULT_WINDOW, DEFAULT_TOP = 1_000, 100
SECONDS_IN_DAY = SECONDS_IN["d"]

# The options without which these measures cannot be taken.
_OPTIONS_NEEDED = {
    "top_precision": "--top",
    "top_recall": "--top",
    "top_amount_share": "--top and --amount",
    "amount_share": "--amount",
}

# A window, or a model that is to be scored, needs a tenth of the stream's minority rows, but no
# fewer and no more than these.
_FEWEST_MINORITY_NEEDED, _MOST_MINORITY_NEEDED = 10, 50
_MOST_WINDOWS, _FEWEST_TIME_WINDOWS = 1_000, 4
_LONGEST_WINDOW = 2**50  # rows
_ROUND_TIMES = [n_days * SECONDS_IN_DAY for n_days in (1, 7, 14, 28, 91, 364)]
_LONGEST_WARM_UP = 0.25  # of the rows, unless the user asks for more


@dataclass(frozen=True)
class ScoringOptions:
    """The options of `evaluate` that are about scoring, as the user gave them."""

    window: AnyDuration | None = None
    warm_up: AnyDuration | None = None
    rank_by: str | None = None
    amount: str | None = None
    top: int | None = None
    top_of: str | None = None


def window_in_rows(window: int | None, schedule: Schedule) -> int:
    """Return the window as the papers set it: the one given, or else the chunk or 1,000."""
    if window is None:
        return schedule.chunk or DEFAULT_WINDOW
    if not isinstance(window, int | np.integer) or not 1 <= window <= _LONGEST_WINDOW:
        raise InputError(f"the window must be a positive number of rows, not {window!r}")
    return int(window)


class ScoringProtocol:
    """Settles the options' defaults for one stream, and tells which rows are scored where.

    A benchmark's headline figures are means over windows of rows, as in the papers. Any other
    stream's are pooled, which means that they are taken over all scored rows at once.

    Attributes
    ----------
    is_pooled : bool
        Whether the headline figures are pooled.
    ranked_by : str
        The column of the summary by which the models are ranked.
    window : Duration
        The rows or the time in each window.
    waits_for_labels : bool
        Whether the warm-up lasts until enough late labels have come.
    n_warm_up_rows : int
        How many rows so far have been learned but not scored.
    """

    def __init__(self, stream: Stream, schedule: Schedule, options: ScoringOptions) -> None:
        self.stream, self.schedule, self.options = stream, schedule, options
        self.is_pooled = not stream.is_benchmark
        self.amount, self.top_of = options.amount, options.top_of
        self.top = DEFAULT_TOP if options.top is None and options.top_of else options.top
        if self.top is not None:
            if not isinstance(self.top, int | np.integer) or self.top < 1:
                raise InputError(f"--top must be a positive whole number, not {self.top!r}")
            self._require_times("--top")
        self.ranked_by = self._column_to_rank_by()
        self.window = self._duration(options.window, "the window") or self._default_window()
        if not self.window.amount:
            raise InputError("the window must be a positive number of rows, or a time such as 7d")
        self._warm_up = self._duration(options.warm_up, "--warm-up")
        self.n_warm_up_rows, self._first_second = 0, math.nan
        # Until late labels start to come, a model knows nothing, and nobody would put it to work.
        self.waits_for_labels = self._warm_up is None and self.is_pooled and self._labels_are_late
        n_labels = _n_minority_needed(stream.outline()) if self.waits_for_labels else 0
        self._labels_lacking = np.full(2, n_labels)  # of the commonest class, and of the others

    @property
    def _labels_are_late(self) -> bool:
        return not (self.schedule.is_immediate or self.schedule.chunk)

    def _require_times(self, what: str) -> None:
        if not self.stream.has_times:
            raise InputError(
                f"{self.stream.name}: {what} needs --time, the column of each row's time"
            )

    def _duration(self, given: AnyDuration | None, option: str) -> Duration | None:
        """Read an option's duration. A time is refused unless the rows have times."""
        duration = None if given is None else parse_duration(given, option)
        if duration and not duration.counts_rows:
            self._require_times(f"a time for {option}")
        return duration

    def _column_to_rank_by(self) -> str:
        usual = "pr_auc" if self.stream.schema.n_classes == 2 else "bac"
        name = self.options.rank_by or (usual if self.is_pooled else "gmean")
        name = name.replace("-", "_").replace("average_precision", "pr_auc")
        known = [*MEASURES, *POOLED_MEASURES]
        if name not in known and name.removeprefix("overall_") not in MEASURES:
            hint = suggestion(name, known) or f" There are {', '.join(known)}."
            raise InputError(f"there is no measure {name!r} to rank by.{hint}")
        if ("top" in name and not self.top) or ("amount" in name and not self.amount):
            raise InputError(f"ranking by {name} needs {_OPTIONS_NEEDED[name]}")
        return f"overall_{name}" if self.is_pooled and name in MEASURES else name

    def _default_window(self) -> Duration:
        """Choose the shortest round window that holds enough of the minority, on average."""
        stream = self.stream
        if self.schedule.chunk or not self.is_pooled:
            return Duration(window_in_rows(None, self.schedule), True)
        outline = stream.outline()
        n_windows_filled = sum(outline.class_counts[1:]) / _n_minority_needed(outline)
        n_windows = min(max(n_windows_filled, 1), _MOST_WINDOWS)
        if stream.seconds_per_unit:
            span = (outline.last_time - outline.first_time) * stream.seconds_per_unit
            for seconds in _ROUND_TIMES:
                if _FEWEST_TIME_WINDOWS <= span / seconds <= n_windows:
                    return Duration(seconds, False)
        fewest_rows = stream.require_end() / n_windows
        sizes = (DEFAULT_WINDOW * 10**power * n for power in range(16) for n in (1, 2, 5))
        return Duration(next(size for size in sizes if size >= fewest_rows), True)

    @property
    def window_text(self) -> str:
        """The window in words, such as "1,000 rows" or "7 days"."""
        amount, counts_rows = self.window
        return f"{amount:,} rows" if counts_rows else length_of_time(amount)

    def notes(self) -> Iterator[str]:
        """Yield what a reader must know about how the rows were scored."""
        if self.stream.entities and self.schedule.is_immediate:
            yield (
                "The history knew each label before the next row. If labels come later than that, "
                "these figures are too good: say when with --label-time or --delay."
            )
        if self.n_warm_up_rows and (self.waits_for_labels or self._warm_up):
            note = f"The first {self.n_warm_up_rows:,} rows were learned but not scored"
            if self.waits_for_labels:
                note += ", since few labels had come by then; --warm-up overrules that"
            yield note + "."

    def windows_of(self, rows: Ints, seconds: Floats) -> Ints:
        """Return each row's window number. Times count from the first row's midnight."""
        if self.window.counts_rows:
            return rows // int(self.window.amount)
        midnight = self._time_of_first_row(seconds) // SECONDS_IN_DAY * SECONDS_IN_DAY
        return ((seconds - midnight) // self.window.amount).astype(np.int64)

    def _time_of_first_row(self, seconds: Floats) -> float:
        """Return the time of the stream's first row, which the first call notes."""
        if math.isnan(self._first_second):
            self._first_second = float(seconds[0])
        return self._first_second

    def count_warm_up(self, step: Step, rows: Ints, seconds: Floats) -> int:
        """Count the step's leading rows that are learned but not scored.

        Call it once for each step, in order. `rows` and `seconds` are the numbers and the times of
        the rows that arrive in it.
        """
        end = self.schedule.chunk or 0
        if self._warm_up and self._warm_up.counts_rows:
            end = max(end, int(self._warm_up.amount))
        elif self._warm_up:
            n_early = seconds.searchsorted(self._time_of_first_row(seconds) + self._warm_up.amount)
            end = max(end, rows[0] + n_early)
        elif self._labels_lacking.max() > 0:
            y = step.events.y
            # After each event, how many labels of the commonest class and of the rest are lacking.
            lacking = self._labels_lacking - np.c_[y == NEGATIVE, y > NEGATIVE].cumsum(axis=0)
            has_enough, self._labels_lacking = lacking.max(axis=1) <= 0, lacking[-1]
            end = step.stream_rows[has_enough.argmax()] if has_enough.any() else rows[-1] + 1
            end = min(end, int(_LONGEST_WARM_UP * self.stream.require_end()))
        n_rows = int(np.clip(end - rows[0], 0, len(rows)))
        self.n_warm_up_rows += n_rows
        return n_rows


def _n_minority_needed(outline: Outline) -> int:
    """Return how many minority rows are enough. All classes but the commonest count."""
    return min(
        max(sum(outline.class_counts[1:]) // 10, _FEWEST_MINORITY_NEEDED), _MOST_MINORITY_NEEDED
    )
