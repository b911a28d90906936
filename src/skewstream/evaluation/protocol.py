"""How the models on one stream are scored and ranked."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.calls import suggestion
from skewstream.durations import SECONDS_IN, AnyDuration, Duration, parse_duration
from skewstream.errors import InputError
from skewstream.evaluation.measures import MEASURES
from skewstream.pipeline.schedules import Schedule, Step
from skewstream.schema import NEGATIVE
from skewstream.streams.base import Outline, Stream
from skewstream.wording import length_of_time

DEFAULT_WINDOW, DEFAULT_TOP = 1_000, 100
SECONDS_IN_DAY = SECONDS_IN["d"]

# Measures that exist over all scored rows only, with the option that each needs.
POOLED_ONLY = {
    "top_precision": "top",
    "top_recall": "top",
    "top_amount_share": "top and --amount",
    "amount_share": "amount",
    "brier": None,
    "calibration_error": None,
}
POOLED_TITLES = {
    "top_precision": "Top precision",
    "top_recall": "Top recall",
    "top_amount_share": "Top share of the amount",
    "amount_share": "Share of the amount",
    "brier": "Brier score",
    "calibration_error": "Calibration error",
}
LOWER_IS_BETTER = ("brier", "calibration_error")

# Enough of the minority for a window, or for a model to start from, is a tenth of it within these.
_FEWEST_ENOUGH, _MOST_ENOUGH = 10, 50
_MOST_WINDOWS, _FEWEST_TIME_WINDOWS = 1_000, 4
_ROUND_TIMES = [n * SECONDS_IN_DAY for n in (1, 7, 14, 28, 91, 364)]
_LONGEST_WARM_UP = 0.25  # of the rows, unless the user asks for more


@dataclass(frozen=True)
class Wishes:
    """The options of `evaluate` that are about scoring, as the user gave them."""

    window: AnyDuration | None = None
    warm_up: AnyDuration | None = None
    rank_by: str | None = None
    amount: str | None = None
    top: int | None = None
    top_of: str | None = None


def window_in_rows(window: int | None, schedule: Schedule) -> int:
    """For the papers' protocol."""
    if window is None:
        return schedule.chunk or DEFAULT_WINDOW
    if not isinstance(window, int | np.integer) or not 1 <= window <= 2**50:
        raise InputError(f"the window must be a positive number of rows, not {window!r}")
    return int(window)


class Protocol:
    """A benchmark's figures are means over windows of rows. Any other stream's are pooled.

    Attributes
    ----------
    is_pooled : bool
        Whether the headline figures are taken over all scored rows at once.
    ranked_by : str
        The column of the summary by which the models are ranked.
    n_warm_up_rows : int
        How many rows so far have been learned but not scored.
    """

    def __init__(self, stream: Stream, schedule: Schedule, wishes: Wishes) -> None:
        self.stream, self.schedule, self.wishes = stream, schedule, wishes
        self.is_pooled = not stream.is_benchmark
        self.amount, self.top_of = wishes.amount, wishes.top_of
        self.top = DEFAULT_TOP if wishes.top is None and wishes.top_of else wishes.top
        if self.top is not None:
            if not isinstance(self.top, int | np.integer) or self.top < 1:
                raise InputError(f"--top must be a positive whole number, not {self.top!r}")
            self._require_times("--top")
        self.ranked_by = self._column_to_rank_by()
        self.window = self._duration(wishes.window, "the window") or self._default_window()
        if not self.window.amount:
            raise InputError("the window must be a positive number of rows, or a time such as 7d")
        self._warm_up = self._duration(wishes.warm_up, "--warm-up")
        self.n_warm_up_rows, self._first_second = 0, math.nan
        # Until late labels start to come, a model knows nothing, and nobody would put it to work.
        self.waits_for_labels = self._warm_up is None and self.is_pooled and self._labels_are_late
        n_labels = _enough_of_minority(stream.outline()) if self.waits_for_labels else 0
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
        duration = None if given is None else parse_duration(given, option)
        if duration and not duration.counts_rows:
            self._require_times(f"a time for {option}")
        return duration

    def _column_to_rank_by(self) -> str:
        usual = "pr_auc" if self.stream.schema.n_classes == 2 else "bac"
        name = self.wishes.rank_by or (usual if self.is_pooled else "gmean")
        name = name.replace("-", "_").replace("average_precision", "pr_auc")
        known = [*MEASURES, *POOLED_ONLY]
        if name not in known and name.removeprefix("overall_") not in MEASURES:
            hint = suggestion(name, known) or f" There are {', '.join(known)}."
            raise InputError(f"there is no measure {name!r} to rank by.{hint}")
        if ("top" in name and not self.top) or ("amount" in name and not self.amount):
            raise InputError(f"ranking by {name} needs --{POOLED_ONLY[name]}")
        return f"overall_{name}" if self.is_pooled and name in MEASURES else name

    def _default_window(self) -> Duration:
        """The shortest round one that holds enough of the minority, on average."""
        stream = self.stream
        if self.schedule.chunk or not self.is_pooled:
            return Duration(window_in_rows(None, self.schedule), True)
        outline = stream.outline()
        n_filled = sum(outline.class_counts[1:]) / _enough_of_minority(outline)
        n_windows = min(max(n_filled, 1), _MOST_WINDOWS)
        if stream.seconds_per_unit:
            span = (outline.last_time - outline.first_time) * stream.seconds_per_unit
            for seconds in _ROUND_TIMES:
                if _FEWEST_TIME_WINDOWS <= span / seconds <= n_windows:
                    return Duration(seconds, False)
        least = stream.require_end() / n_windows
        sizes = (DEFAULT_WINDOW * 10**power * n for power in range(16) for n in (1, 2, 5))
        return Duration(next(size for size in sizes if size >= least), True)

    @property
    def window_text(self) -> str:
        amount, counts_rows = self.window
        return f"{amount:,} rows" if counts_rows else length_of_time(amount)

    def notes(self) -> Iterator[str]:
        """What a reader must know about how the rows were scored."""
        if self.stream.entities and self.schedule.is_immediate:
            yield (
                "The history knew each label before the next row. If labels come later than that, "
                "these figures are too good: say when with --label-time or --delay."
            )
        if self.n_warm_up_rows and (self.waits_for_labels or self._warm_up):
            why = ", since few labels had come by then; --warm-up overrules that"
            yield (
                f"The first {self.n_warm_up_rows:,} rows were learned but not scored"
                f"{why * self.waits_for_labels}."
            )

    def windows_of(self, rows: Ints, seconds: Floats) -> Ints:
        """The number of each row's window. Windows in time start at the first row's midnight."""
        if self.window.counts_rows:
            return rows // int(self.window.amount)
        midnight = self._start(seconds) // SECONDS_IN_DAY * SECONDS_IN_DAY
        return ((seconds - midnight) // self.window.amount).astype(np.int64)

    def _start(self, seconds: Floats) -> float:
        if math.isnan(self._first_second):
            self._first_second = float(seconds[0])
        return self._first_second

    def count_warm_up(self, step: Step, rows: Ints, seconds: Floats) -> int:
        """How many of the step's rows, from its first, are learned but not scored."""
        end = self.schedule.chunk or 0
        if self._warm_up and self._warm_up.counts_rows:
            end = max(end, int(self._warm_up.amount))
        elif self._warm_up:
            n_early = seconds.searchsorted(self._start(seconds) + self._warm_up.amount)
            end = max(end, rows[0] + n_early)
        elif self._labels_lacking.max() > 0:
            y = step.events.y
            lacking = self._labels_lacking - np.c_[y == NEGATIVE, y > NEGATIVE].cumsum(axis=0)
            has_enough, self._labels_lacking = lacking.max(axis=1) <= 0, lacking[-1]
            end = step.stream_rows[has_enough.argmax()] if has_enough.any() else rows[-1] + 1
            end = min(end, int(_LONGEST_WARM_UP * self.stream.require_end()))
        n_rows = int(np.clip(end - rows[0], 0, len(rows)))
        self.n_warm_up_rows += n_rows
        return n_rows


def _enough_of_minority(outline: Outline) -> int:
    """With more than two classes, all but the commonest count as the minority here."""
    return min(max(sum(outline.class_counts[1:]) // 10, _FEWEST_ENOUGH), _MOST_ENOUGH)
