"""All that a live model keeps about how it is doing."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from skewstream.arrays import Floats, Ints, for_kernel
from skewstream.base.encoded import Predictions
from skewstream.encoding.encoder import Encoder
from skewstream.evaluation.measures import score_bins
from skewstream.live.monitoring.coverage import Measured, measure
from skewstream.live.monitoring.days import count_answers
from skewstream.live.monitoring.features import FeatureWatch
from skewstream.live.monitoring.scorecard import (
    N_CORRECTIONS,
    N_LABELS,
    new_scorecard,
    score_events,
)
from skewstream.live.requests import Request
from skewstream.live.setup import Setup
from skewstream.pipeline.events import Events
from skewstream.pipeline.pipeline import MemberResults
from skewstream.pipeline.waiting import WaitingRows
from skewstream.schema import UNLABELLED
from skewstream.storage.states import Stored

_ALARMS_KEPT = 100


class Monitor:
    """Scores the labels, watches the features, and keeps the detector's alarms.

    A row's date is its own time where that is one, and otherwise when it was received.
    """

    def __init__(self, encoder: Encoder, setup: Setup, waiting: WaitingRows) -> None:
        self._waiting, self._seconds_per_unit = waiting, setup.seconds_per_unit
        self._has_own_dates = setup.needs_times and setup.seconds_per_unit is not None
        waiting.extras["positions"] = np.empty((0, 2), np.int64)
        self.scorecard = new_scorecard(encoder.schema.n_classes)
        self.features = FeatureWatch(encoder, setup.history)
        # Of each of the latest alarms of the detector: how many labels had come, and its date.
        self.alarms, self.alarm_dates = np.empty(0, np.int64), np.empty(0)
        self.latest_date = self.end_of_first_rows = math.nan

    def watch(
        self, X: Floats, answers: Predictions, times: Floats | None, received: Floats
    ) -> None:
        """Take in rows that arrive, as they were served, and their answers."""
        dates = self._dates_of(times) if self._has_own_dates and times is not None else received
        dates = for_kernel(dates)
        latest = count_answers(self.features.days, dates, *answers, self.latest_date)
        self.latest_date = float(latest)
        self.features.add(for_kernel(X), dates)

    def _dates_of(self, times: Floats) -> Floats:
        unit = self._seconds_per_unit
        return times if unit is None or unit == 1.0 else times * unit

    def add_alarms(self, alarms: Ints, events: Events, replaced: Ints, request: Request) -> None:
        """Note that the detector fired at these events, before they are watched and scored.

        An alarm has the date of the latest row that had arrived by then.
        """
        is_first_label = (events.y != UNLABELLED) & (replaced == UNLABELLED)
        numbers = self.scorecard.counts[N_LABELS] + is_first_label.cumsum()[alarms]
        if self._has_own_dates:
            arrivals = np.empty(0) if events.times is None else self._dates_of(events.times)
            latest = np.fmax.accumulate(np.r_[self.latest_date, arrivals])
            dates = latest[np.minimum(events.is_arrival.cumsum()[alarms], len(arrivals))]
        else:
            dates = np.full(len(alarms), request.received[-1])
        self.alarms = np.r_[self.alarms, numbers][-_ALARMS_KEPT:]
        self.alarm_dates = np.r_[self.alarm_dates, dates][-_ALARMS_KEPT:]

    @contextmanager
    def taking_first_rows(self) -> Iterator[None]:
        """The rows that arrive within the block raise no alarm, and show how much features move."""
        self.features.may_alarm = False
        try:
            yield
        finally:
            self.end_of_first_rows = self.latest_date
            self.features.end_first_rows(self.latest_date)

    def score(self, events: Events, replaced: Ints, outcome: MemberResults) -> tuple[int, int]:
        """Score the events' labels. Returns the numbers of first labels and of corrections."""
        card, y = self.scorecard, events.y
        # For a single row, `any` would take a good part of the request's time.
        has_labels = y[0] != UNLABELLED if len(y) == 1 else (y != UNLABELLED).any()
        before = card.counts.tolist() if has_labels else []
        score_events(
            card,
            (events.is_arrival, y, events.places, replaced),
            outcome.chosen,
            outcome.scores,
            score_bins(outcome.scores) if has_labels else y,
            self._waiting.extras["positions"],
        )
        if not has_labels:
            return 0, 0
        after = card.counts.tolist()
        return after[N_LABELS] - before[N_LABELS], after[N_CORRECTIONS] - before[N_CORRECTIONS]

    def measured(self, labels_have_rows: bool = True) -> list[Measured]:
        """The measures of the latest labels, and of all.

        `labels_have_rows` is False if rows were predicted that labels cannot be matched to.
        """
        return measure(self.scorecard, None if labels_have_rows else self.features.days.alert_rate)

    def add_classes(self, n_added: int) -> None:
        overall = self.scorecard.overall
        counts = np.pad(overall.counts, ((0, 0), (0, n_added)))
        self.scorecard = self.scorecard._replace(overall=overall._replace(counts=counts))

    def stored_parts(self) -> dict[str, Any]:
        return {
            "scorecard": self.scorecard,
            "features": self.features,
            "alarms": self.alarms,
            "alarm_dates": self.alarm_dates,
            "dates": np.array([self.latest_date, self.end_of_first_rows]),
        }

    def restore(self, stored: Stored) -> None:
        stored.fill_each({"scorecard": self.scorecard, "features": self.features})
        self.alarms = stored.counts("alarms", None)
        self.alarm_dates = stored.array("alarm_dates", np.float64, len(self.alarms))
        self.latest_date, self.end_of_first_rows = stored.array("dates", np.float64, 2).tolist()
