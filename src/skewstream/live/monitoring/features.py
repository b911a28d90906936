"""Watching each feature for drift, missing values and unseen ones, which needs no labels."""

import math
from typing import Any

import numpy as np

from skewstream.arrays import Floats, Floats32, Ints
from skewstream.encoding.encoder import Encoder
from skewstream.errors import InvalidStateError
from skewstream.jit import row_kernel
from skewstream.live.monitoring.comparison import (
    ACCEPTED,
    CATEGORY,
    DRIFT,
    ENTITY,
    FEATURE,
    NUMBER,
    QUIET,
    RAISED,
    SAMPLE_SIZE,
    UNSEEN,
    compare_window,
)
from skewstream.live.monitoring.days import DAY, DAYS_KEPT, LAST_DATE, SECONDS_IN_DAY, new_days
from skewstream.schema import CATEGORY_SLOTS
from skewstream.storage.states import Stored
from skewstream.streams.history_plan import HistoryPlan

MOST_WATCHED = 1_000  # Any further features are not watched.
# The first windows are short, so that a small history gives something to compare with.
_FIRST_WINDOW, _ROWS_IN_FIRST_WINDOWS, WINDOW = 200, 1_000, 500
_FEWEST_ROWS_IN_WINDOW = 30
_ALARMS_KEPT = 100
_LARGEST_FLOAT_32 = float(np.finfo(np.float32).max)

ALARM = np.dtype(
    [
        ("feature", "i8"),
        ("signal", "i8"),
        ("row", "i8"),  # how many rows had been watched when it was raised
        ("since", "f8"),
        ("until", "f8"),  # NaN while it lasts
        ("is_accepted", "?"),  # It ended because the change had become the usual.
        ("found", FEATURE),  # what was measured at its height
    ]
)


class FeatureWatch:
    """Compares each window of rows with the earlier ones, feature by feature.

    It watches the user's own features and entities, and not those that the history makes of them.
    """

    def __init__(self, encoder: Encoder, history: HistoryPlan | None) -> None:
        self._encoder, n_given = encoder, len(encoder.names) - encoder.n_made
        given = {name: j for j, name in enumerate(encoder.names[:n_given][:MOST_WATCHED])}
        entities = history.columns_of_row_counts(n_given) if history else {}
        columns = given | {name: j for name, j in entities.items() if name not in given}
        self.names, self._columns = list(columns), np.array(list(columns.values()), np.int64)
        self._n_given = len(given)
        self.features = np.zeros(len(columns), FEATURE)
        self.alarms, self.days = np.zeros(0, ALARM), new_days(len(columns))
        self._window = np.zeros((len(columns), WINDOW), np.float32)
        self._sample = np.full((len(columns), SAMPLE_SIZE), np.nan, np.float32)
        self.n_compared = self._n_in_window = 0
        self.may_alarm = True  # False while the rows are to show how much features usually move

    @property
    def kinds(self) -> Ints:
        """Each feature's kind. It is not kept, as a blank one may turn out to have categories."""
        vocabularies, given = self._encoder.vocabularies, self.names[: self._n_given]
        kinds = [CATEGORY if name in vocabularies else NUMBER for name in given]
        return np.array(kinds + [ENTITY] * (len(self.names) - len(given)), np.int64)

    @property
    def _window_size(self) -> int:
        return _FIRST_WINDOW if self.n_compared < _ROWS_IN_FIRST_WINDOWS else WINDOW

    def add(self, X: Floats, dates: Floats) -> None:
        """Take in rows as they were served. Their answers must have been counted in `days`."""
        start = 0
        while start < len(X):
            size = self._window_size
            end = min(start + size - self._n_in_window, len(X))
            _fill_window(self._window, self._n_in_window, X, self._columns, start, end)
            self._n_in_window += end - start
            if self._n_in_window == size:
                self._compare(dates[end - 1])
            start = end

    def end_first_rows(self, date: float) -> None:
        """Allow alarms from now on, and close the window so that no later row shares it."""
        if self._n_in_window >= _FEWEST_ROWS_IN_WINDOW:
            self._compare(date)
        self.may_alarm = True

    def _compare(self, date: float) -> None:
        """Compare the window with the samples, note the results, and start the next window."""
        date, features = min(max(float(date), 0.0), LAST_DATE), self.features
        window, changes = self._window[:, : self._n_in_window].copy(), np.empty_like(self._columns)
        sizes = (len(self._encoder.vocabularies.get(name, ())) for name in self.names)
        # Those beyond what a model tells apart share one more code, and cannot be told to be new.
        n_categories = [size + (size == CATEGORY_SLOTS - 1) for size in sizes]
        compare_window(
            features,
            self.kinds,
            np.array(n_categories, np.int64),
            window,
            (np.sort(window), np.sort(self._sample)),
            self._sample,
            date,
            self.may_alarm,
            changes,
        )
        self.n_compared, self._n_in_window = self.n_compared + self._n_in_window, 0
        day = int(date // SECONDS_IN_DAY)
        if self.days.counts[day % DAYS_KEPT, DAY] == day:
            levels, highest = features["levels"], self.days.highest[day % DAYS_KEPT]
            shown = np.stack([levels[:, DRIFT], features["missing"], levels[:, UNSEEN]], axis=1)
            np.maximum(highest, shown, out=highest, casting="same_kind")
        for j in np.flatnonzero(changes | features["n_windows_alarmed"]).tolist():
            self._note_alarm(j, changes[j], date)

    def _note_alarm(self, j: int, change: int, date: float) -> None:
        """Bring the list of alarms up to date for the feature `j`."""
        alarms, found = self.alarms, self.features[j]
        if change == RAISED:
            raised = (j, found["signal"], self.n_compared, date, math.nan, False, found)
            alarms = np.concatenate([alarms, np.array([raised], ALARM)])
            is_recent = np.arange(len(alarms)) >= len(alarms) - _ALARMS_KEPT
            self.alarms = alarms[is_recent | np.isnan(alarms["until"])]
            return
        for i in np.flatnonzero((alarms["feature"] == j) & np.isnan(alarms["until"])):
            signal = found["signal"]
            if change != QUIET:
                alarms["until"][i], alarms["is_accepted"][i] = date, change == ACCEPTED
            elif found["levels"][signal] > alarms["found"]["levels"][i, signal]:
                alarms["found"][i] = found

    def stored_parts(self) -> dict[str, Any]:
        if not (self.n_compared or self._n_in_window):
            return {"n_compared": np.array(0)}
        n_sampled = min(self.features["n_sampled"].max(initial=0), SAMPLE_SIZE)
        return {
            "n_compared": np.array(self.n_compared),
            "features": self.features,
            "alarms": self.alarms,
            "days": self.days,
            "window": self._window[:, : self._n_in_window],
            "sample": self._sample[:, :n_sampled],
        }

    def restore(self, stored: Stored) -> None:
        self.n_compared = int(stored.counts("n_compared"))
        if not self.n_compared and "features" not in stored:  # It has not seen a row.
            return
        stored.fill_each({"features": self.features, "days": self.days})
        self.alarms = stored.array("alarms", ALARM, None).copy()
        window, sample = (
            stored.array(name, np.float32, len(self.names), None) for name in ("window", "sample")
        )
        window, sample = window[:, : self._window_size - 1], sample[:, :SAMPLE_SIZE]
        self._n_in_window = window.shape[1]
        self._window[:, : window.shape[1]], self._sample[:, : sample.shape[1]] = window, sample
        counts = np.r_[self.features["n_sampled"], self.features["n_offered"]]
        are_known = np.isin(self.alarms["feature"], np.arange(len(self.names))).all()
        if not are_known or counts.min(initial=0) < 0:
            raise InvalidStateError("its watch on the features is broken")


@row_kernel
def _fill_window(
    window: Floats32, n_filled: int, X: Floats, columns: Ints, start: int, end: int
) -> None:
    """Copy the rows from `start` to `end` into the window, after the `n_filled` that it has.

    Parameters
    ----------
    window : shape (n_watched, WINDOW)
    X : shape (n_rows, n_features)
    columns : shape (n_watched,)
        The columns of `X` that are watched.
    """
    for j in range(len(columns)):
        for i in range(start, end):
            value = X[i, columns[j]]
            is_huge = abs(value) > _LARGEST_FLOAT_32
            window[j, n_filled + i - start] = (
                math.copysign(_LARGEST_FLOAT_32, value) if is_huge else value
            )
