"""What a live model makes of the rows and labels that it is given: events, as in a backtest."""

from typing import Any

import numpy as np

from skewstream.arrays import Ints, filled, for_kernel
from skewstream.errors import InvalidStateError
from skewstream.live.ids.booking import ARRIVES, CORRECTS, BookingRules
from skewstream.live.ids.ledger import Booked, Ledger
from skewstream.live.requests import Request
from skewstream.pipeline.events import Events
from skewstream.pipeline.label_queue import HeldLabels, LabelQueue
from skewstream.pipeline.schedules import Schedule
from skewstream.pipeline.waiting import WaitingRows
from skewstream.schema import NEGATIVE, UNLABELLED
from skewstream.storage.states import Stored
from skewstream.streams.base import Block

_NO_TIMES = np.empty(0)


class Timeline:
    """Turns requests into events, with a ledger of the ids and a queue of held labels.

    A row waits either for a label that the user will send, or for one that is in the queue.
    """

    def __init__(self, waiting: WaitingRows, schedule: Schedule, max_waiting: int) -> None:
        self.waiting, self.schedule = waiting, schedule
        self.ledger, self.queue = Ledger(waiting, max_waiting), LabelQueue()

    def events_of(self, request: Request, keys: Ints) -> tuple[Events, Booked]:
        """The new rows and labels of a request, and the labels that fall due as the rows arrive."""
        rows, schedule = request.rows, self.schedule
        has_ids, n_arrived = request.id_keys is not None, self.queue.n_arrived
        rules = BookingRules(
            request.has_rows, has_ids, request.overrules, schedule.patience, n_arrived
        )
        times = _NO_TIMES
        if schedule.goes_by_time and rows.times is not None:
            times = for_kernel(rows.times)
        booked = self.ledger.book(rules, for_kernel(keys), for_kernel(rows.y), times)
        if booked.n_arrived == len(keys):
            events = Events.of(rows, booked.places)
        else:
            is_event, arrives = booked.outcomes <= CORRECTS, booked.outcomes == ARRIVES
            y, places, rows = rows.y[is_event], booked.places[is_event], rows.take(arrives)
            events = Events(arrives[is_event], y, places, rows.X, rows.times, rows.entities)
        if not schedule.is_immediate:
            events = self._scheduled(events, rows, booked)
        return events, booked

    def _scheduled(self, events: Events, arrivals: Block, booked: Booked) -> Events:
        """Hold back the labels that are not yet due, and add those that are due or presumed."""
        schedule, queue, numbers = self.schedule, self.queue, self.queue.count_arrivals(events)
        if arrivals.y.max(initial=UNLABELLED) != UNLABELLED:
            # A later file may lack the labels' times, and then they are known at once.
            label_times = arrivals.times if arrivals.label_times is None else arrivals.label_times
            due_times = label_times if schedule.has_label_times else None
            events = schedule.hold_back(events, numbers, due_times, queue, self.waiting)
        if booked.n_arrived < len(booked.outcomes) and (booked.outcomes == CORRECTS).any():
            # A correction replaces any label that is still held back for its row.
            self.waiting.release(queue.drop(booked.places[booked.outcomes == CORRECTS]))
        if not len(numbers):
            return events
        presumed = None
        if (matured := booked.matured) is not None:
            negatives = filled(len(matured), NEGATIVE)
            presumed = HeldLabels(negatives, matured["due"], matured["row"], matured["place"])
        return queue.release_into(events, numbers, schedule.clock(events, numbers), presumed)

    def stored_parts(self) -> dict[str, Any]:
        held = {f"held.{name}": column for name, column in self.queue.held._asdict().items()}
        return {"ledger": self.ledger, "n_arrived": np.array(self.queue.n_arrived), **held}

    def restore(self, stored: Stored) -> None:
        y = stored.counts("held.y", None)
        rows, places = (stored.counts(f"held.{name}", len(y)) for name in ("rows", "places"))
        if y.max(initial=UNLABELLED) >= stored.schema.n_classes:
            raise InvalidStateError("a held label does not fit the schema")
        stored.fill("ledger", self.ledger)
        self.waiting.claim(places)
        self.queue.hold(HeldLabels(y, stored.array("held.due", np.float64, len(y)), rows, places))
        self.queue.n_arrived = int(stored.counts("n_arrived"))
