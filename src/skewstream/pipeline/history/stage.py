"""The history stage itself: its clock, its tables of entities, and the calendar features."""

from typing import Any

import numpy as np

from skewstream.arrays import Floats, Ints, for_kernel
from skewstream.durations import SECONDS_IN
from skewstream.jit import row_kernel
from skewstream.pipeline.events import Events
from skewstream.pipeline.history.entity_table import new_entity_table
from skewstream.pipeline.history.evidence import new_evidence
from skewstream.pipeline.history.features import Track, n_values, serve_then_update
from skewstream.pipeline.history.moments import MOMENT, KeptForLabels, find_moments
from skewstream.pipeline.waiting import WaitingRows
from skewstream.schema import Schema
from skewstream.streams.history_plan import HistoryPlan

MOST_ENTITIES = 1_000_000  # for each column

_FIRST_WEEKDAY = 3  # 1 January 1970 was a Thursday, and Monday is 0.
_SECONDS_IN_DAY, _SECONDS_IN_HOUR = float(SECONDS_IN["d"]), float(SECONDS_IN["h"])
_NO_TIMES, _NO_ENTITIES = np.empty(0), np.empty((0, 0), np.int64)


class History:
    """Adds the features of `plan` to rows that have the first features of `schema`.

    A row sees only earlier rows, and only the labels that have come. A label counts from the time
    of the latest row, so a live model need not be told when its labels became known.
    """

    def __init__(self, plan: HistoryPlan, schema: Schema) -> None:
        self.plan = plan
        self._numbers = np.array([schema.names.index(name) for name in plan.numbers], np.int64)
        self._are_sizes = np.array(plan.are_sizes, bool)
        self._n_made, n_numbers = len(plan.names), len(plan.numbers)
        self._n_for_each_entity = len(plan.names_for(plan.entities[0])) if plan.entities else 0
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

    def count_class(self, events: Events, replaced: Ints, waiting: WaitingRows) -> Floats:
        """Give the arrivals their history features, and count the events into the history."""
        n_features = waiting.rows.shape[1]
        X, n_given = np.empty((len(events.X), n_features)), n_features - self._n_made
        times, entities = _NO_TIMES, _NO_ENTITIES
        if len(X):  # Events that are only labels may have an `X` of no columns.
            X[:, :n_given] = events.X
            if self.plan.has_times and events.times is not None:
                times = for_kernel(events.times.astype(np.float64, copy=False))
            if events.entities is not None:
                entities = for_kernel(events.entities)
        if self.plan.seconds_per_unit:
            _write_calendar(times, self.plan.seconds_per_unit, X, n_given)
        if not self.tracks:
            return X

        n_events = len(events.y)
        moments, keys = np.empty(n_events, MOMENT), np.empty((len(self.tracks), n_events), np.int64)
        find_moments(
            self.clock,
            self.label_counts,
            KeptForLabels(waiting.entities, waiting.times, waiting.label_times),
            (events.is_arrival, events.y, events.places, replaced),
            events.are_new,
            times,
            entities,
            moments,
            keys,
        )
        numbers, are_sizes, probes = self._numbers, self._are_sizes, waiting.probes
        for column, track in enumerate(self.tracks):
            first = n_features - (len(self.tracks) - column) * self._n_for_each_entity
            serve_then_update(track, moments, keys, numbers, are_sizes, probes, column, X, first)
        return X


@row_kernel
def _write_calendar(times: Floats, seconds_per_unit: float, X: Floats, first_feature: int) -> None:
    """Write each row's hour of day and day of week into two columns of `X`.

    `times` has the shape (n_arrivals,), and `X` the shape (n_arrivals, n_features).
    """
    for i in range(len(times)):
        days, seconds = divmod(times[i] * seconds_per_unit, _SECONDS_IN_DAY)
        X[i, first_feature] = seconds / _SECONDS_IN_HOUR
        X[i, first_feature + 1] = (days + _FIRST_WEEKDAY) % 7
