"""The stage itself: its clock, its tables of entities, and the calendar."""

from typing import Any

import numpy as np

from skewstream.arrays import Bools, Floats, Ints
from skewstream.base.turns import NOWHERE
from skewstream.durations import SECONDS_IN
from skewstream.pipeline.events import Events
from skewstream.pipeline.history.entity_table import new_entity_table
from skewstream.pipeline.history.evidence import TRIAL_LABELS, new_evidence
from skewstream.pipeline.history.features import Moments, Track, n_values, serve_then_update
from skewstream.pipeline.waiting import WaitingRows
from skewstream.schema import POSITIVE, UNLABELLED, Schema
from skewstream.streams.history_plan import HistoryPlan

MOST_ENTITIES = 1_000_000  # for each column

_FIRST_WEEKDAY = 3  # 1 January 1970 was a Thursday, and Monday is 0.


class History:
    """Adds the features of `plan` to rows that have the first features of `schema`.

    A row sees only earlier rows, and only the labels that have come. A label counts from the time
    of the latest row, so a live model need not be told when its labels became known.
    """

    def __init__(self, plan: HistoryPlan, schema: Schema) -> None:
        self.plan = plan
        self._numbers = [schema.names.index(name) for name in plan.numbers]
        self._are_sizes = np.array(plan.are_sizes, bool)
        self._n_made, n_numbers = len(plan.names), len(plan.numbers)
        self.tracks = [
            Track(
                np.array(entity.scales),
                new_entity_table(MOST_ENTITIES, n_values(n_numbers)),
                new_evidence(n_numbers),
            )
            for entity in plan.entities
        ]
        self.clock = np.zeros(1)  # the time of the latest row, or else how many have come
        self.label_counts = np.zeros(2, np.int64)  # all, and the positive ones

    def stored_parts(self) -> dict[str, Any]:
        return {"clock": self.clock, "label_counts": self.label_counts, "tracks": self.tracks}

    def take_in(self, events: Events, waiting: WaitingRows) -> Floats:
        n_given = waiting.rows.shape[1] - self._n_made
        if not len(events.X):  # Labels alone say nothing of what rows are like.
            entities = np.empty((0, len(self.plan.entities)), np.int64)
            events = events._replace(X=np.empty((0, n_given)), times=np.empty(0), entities=entities)
        X = np.empty((len(events.X), n_given + self._n_made))
        X[:, :n_given] = events.X
        times = self._times_of(events)
        if self.plan.seconds_per_unit:
            days, seconds = np.divmod(times * self.plan.seconds_per_unit, SECONDS_IN["d"])
            X[:, n_given], X[:, n_given + 1] = (
                seconds / SECONDS_IN["h"],
                (days + _FIRST_WEEKDAY) % 7,
            )
        if self.tracks:
            self._add_histories(X, n_given + len(self.plan.calendar_names), events, times, waiting)
        if events.is_new is not None:
            self._serve_as_before(X, n_given, events, waiting)
        return X

    def _times_of(self, events: Events) -> Floats:
        if self.plan.has_times:
            assert events.times is not None
            return events.times
        is_new = events.new_arrivals()
        return self.clock[0] + np.cumsum(is_new) + ~is_new

    def _add_histories(
        self, X: Floats, first_feature: int, events: Events, times: Floats, waiting: WaitingRows
    ) -> None:
        assert events.entities is not None
        counts = np.ones(len(events.y), bool)
        if events.is_new is not None:
            counts[events.is_arrival] = events.is_new
        keys, row_times = _of_each_event(events, counts, times, waiting)

        # A label happens at the time of the latest row that counts.
        ticks = events.is_arrival & counts
        latest = np.r_[self.clock, row_times[ticks]]
        now = np.where(events.is_arrival, row_times, latest[np.cumsum(ticks)])
        self.clock[0] = latest[-1]

        labels = np.stack([events.y != UNLABELLED, events.y == POSITIVE])
        totals = self.label_counts[:, None] + np.cumsum(labels, axis=1) - labels
        self.label_counts += labels.sum(axis=1)
        priors = (totals[1] + 0.5) / (totals[0] + 1.0)
        is_on_trial = np.minimum(totals[1], totals[0] - totals[1]) < TRIAL_LABELS

        # The kernel takes only arrays that are contiguous and writable, as copies are.
        is_arrival, y, places = events.is_arrival.copy(), events.y.copy(), events.places.copy()
        moments = Moments(is_arrival, counts, y, places, now, row_times, priors, is_on_trial)
        numbers = np.array(events.X[:, self._numbers], order="C")
        width = (X.shape[1] - first_feature) // len(self.tracks)
        for column, (track, own) in enumerate(zip(self.tracks, keys, strict=True)):
            first = first_feature + column * width
            serve_then_update(
                track,
                moments,
                own,
                numbers,
                self._are_sizes,
                waiting.probes,
                column,
                X,
                first,
            )

    def _serve_as_before(
        self, X: Floats, n_given: int, events: Events, waiting: WaitingRows
    ) -> None:
        """A waiting row that is asked about again keeps its features, and does not see itself."""
        places = events.places[events.is_arrival]
        is_first = (places != NOWHERE) & events.is_new
        is_again = (places != NOWHERE) & ~is_first
        if is_again.any():
            waiting.rows[places[is_first]] = X[is_first]
            X[is_again, n_given:] = waiting.rows[places[is_again], n_given:]


def _of_each_event(
    events: Events, counts: Bools, times: Floats, waiting: WaitingRows
) -> tuple[list[Ints], Floats]:
    """The keys in each entity column, and the time, of each event's row.

    A row that waits leaves them there for its label.
    """
    assert events.entities is not None
    arrivals, late = np.flatnonzero(events.is_arrival), np.flatnonzero(~events.is_arrival)
    waits = arrivals[(events.places[arrivals] != NOWHERE) & counts[arrivals]]
    waiting_places, late_places = events.places[waits], events.places[late]

    def of_events(arriving: np.ndarray, kept: np.ndarray) -> np.ndarray:
        both = np.empty(len(counts), kept.dtype)
        both[arrivals] = arriving
        kept[waiting_places] = both[waits]
        both[late] = kept[late_places]
        return both

    return list(map(of_events, events.entities.T, waiting.entities.T)), of_events(
        times, waiting.times
    )
