"""Labels that we have already, but that a model must not learn before their time."""

from typing import Any, NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.pipeline.events import Events


class HeldLabels(NamedTuple):
    """Labels that are held back. Each field has the shape (n_labels,)."""

    y: Ints
    due: Floats  # when each may be learned, by the schedule's clock
    rows: Ints  # how many rows arrived before each one's own
    places: Ints  # of their rows, among the waiting ones

    def take(self, which: Any) -> HeldLabels:
        return HeldLabels._make(column[which] for column in self)

    def join(self, later: HeldLabels) -> HeldLabels:
        return HeldLabels._make(map(np.concatenate, zip(self, later, strict=True)))

    def merge(self, others: HeldLabels) -> HeldLabels:
        """Add the `others` to these sorted labels, so that all are sorted by when they are due."""
        both, unchecked = self.join(others), slice(max(len(self.y) - 1, 0), None)
        steps, row_steps = np.diff(both.due[unchecked]), np.diff(both.rows[unchecked])
        is_in_order = ((steps > 0) | ((steps == 0) & (row_steps > 0))).all()
        return both if is_in_order else both.take(np.lexsort((both.rows, both.due)))


class LabelQueue:
    """Holds labels in the order in which they are due, and counts the rows that have arrived."""

    def __init__(self) -> None:
        whole_numbers = np.empty(0, np.int64)
        self.held = HeldLabels(whole_numbers, np.empty(0), whole_numbers, whole_numbers)
        self.n_arrived = 0

    def count_arrivals(self, events: Events) -> Ints:
        """Count the events' arrivals, and return the number of each."""
        self.n_arrived += len(events.X)
        return np.arange(self.n_arrived - len(events.X), self.n_arrived)

    def hold(self, labels: HeldLabels) -> None:
        if len(labels.y):
            self.held = self.held.merge(labels)

    def drop(self, places: Ints) -> Ints:
        """Forget the labels of the rows at these places. Returns the place of each such label."""
        is_dropped = np.isin(self.held.places, places)
        dropped, self.held = self.held.places[is_dropped], self.held.take(~is_dropped)
        return dropped

    def release_into(
        self, events: Events, rows: Ints, now: Floats, overdue: HeldLabels | None = None
    ) -> Events:
        """Insert among the events the labels that fall due, and those that are `overdue`.

        A label comes just before the first later row that arrives when it is due, or after. `rows`
        and `now` have the arrivals' numbers and times, neither of which goes back.
        """
        n_due = self.held.due.searchsorted(now[-1], "right") if len(now) else 0
        if not n_due and overdue is None:
            return events
        due, self.held = self.held.take(slice(n_due)), self.held.take(slice(n_due, None))
        if overdue is not None:
            due = due.merge(overdue)
        before = np.maximum(np.searchsorted(now, due.due), np.searchsorted(rows, due.rows, "right"))
        # `before` is the arrival that each label precedes. The last row's label has none yet.
        stays_held = before == len(rows)
        if stays_held.any():
            self.held = due.take(stays_held).join(self.held)
        order = np.argsort(before, kind="stable")[: len(before) - stays_held.sum()]
        labels, arrival_events = due.take(order), np.flatnonzero(events.is_arrival)[before[order]]
        is_given = np.ones(len(events.y) + len(arrival_events), bool)
        is_given[arrival_events + np.arange(len(arrival_events))] = False
        is_label = ~is_given

        def merged(given: np.ndarray, of_labels: Any) -> np.ndarray:
            both = np.empty(len(is_given), given.dtype)
            both[is_given], both[is_label] = given, of_labels
            return both

        return events._replace(
            is_arrival=merged(events.is_arrival, False),
            y=merged(events.y, labels.y),
            places=merged(events.places, labels.places),
        )
