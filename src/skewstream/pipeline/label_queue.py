"""Labels that we have already, but that a model must not learn before their time."""

from typing import Any, NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.pipeline.events import Events


class HeldLabels(NamedTuple):
    y: Ints
    due: Floats
    rows: Ints  # how many rows arrived before each one's own
    places: Ints  # of their rows, among the waiting ones

    def take(self, which: Any) -> "HeldLabels":
        return HeldLabels._make(column[which] for column in self)

    def join(self, later: "HeldLabels") -> "HeldLabels":
        return HeldLabels._make(map(np.concatenate, zip(self, later, strict=True)))


class LabelQueue:
    """Holds labels in the order in which they are due, and counts the rows that have arrived."""

    def __init__(self) -> None:
        whole_numbers = np.empty(0, np.int64)
        self.held = HeldLabels(whole_numbers, np.empty(0), whole_numbers, whole_numbers)
        self.n_arrived = 0

    def count_arrivals(self, events: Events) -> Ints:
        """Each arrival's number. One that is not new has that of the latest that was."""
        is_new = events.new_arrivals()
        numbers = self.n_arrived + np.cumsum(is_new, dtype=np.int64) - 1
        self.n_arrived += int(is_new.sum())
        return numbers

    def hold(self, labels: HeldLabels) -> None:
        if not len(labels.y):
            return
        held = self.held.join(labels)
        steps, row_steps = np.diff(held.due), np.diff(held.rows)
        is_in_order = ((steps > 0) | ((steps == 0) & (row_steps > 0))).all()
        self.held = held if is_in_order else held.take(np.lexsort((held.rows, held.due)))

    def release_into(self, events: Events, rows: Ints, now: Floats) -> Events:
        """The events with each label that falls due among them.

        It comes just before the first later row that arrives when it is due, or after. `rows` and
        `now` have the arrivals' numbers and times, neither of which goes back.
        """
        n_due = np.searchsorted(self.held.due, now[-1], "right") if len(now) else 0
        if not n_due:
            return events
        due, self.held = self.held.take(slice(n_due)), self.held.take(slice(n_due, None))
        before = np.maximum(np.searchsorted(now, due.due), np.searchsorted(rows, due.rows, "right"))
        if (is_last_row := before == len(rows)).any():
            self.held = due.take(is_last_row).join(self.held)
        order = np.argsort(before, kind="stable")[: len(before) - is_last_row.sum()]
        labels, at = due.take(order), np.flatnonzero(events.is_arrival)[before[order]]
        is_own = np.ones(len(events.y) + len(at), bool)
        is_own[at + np.arange(len(at))] = False
        is_label = ~is_own

        def merged(own: np.ndarray, of_labels: Any) -> np.ndarray:
            both = np.empty(len(is_own), own.dtype)
            both[is_own], both[is_label] = own, of_labels
            return both

        return events._replace(
            is_arrival=merged(events.is_arrival, False),
            y=merged(events.y, labels.y),
            places=merged(events.places, labels.places),
        )
