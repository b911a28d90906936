"""What a live model makes of the rows and labels that it is given: events, as in a backtest."""

from collections import Counter, deque
from typing import Any

import numpy as np

from skewstream.arrays import Floats
from skewstream.base.turns import NOWHERE
from skewstream.errors import InvalidStateError
from skewstream.live.ledger import Ledger
from skewstream.pipeline.events import Events
from skewstream.pipeline.label_queue import HeldLabels, LabelQueue
from skewstream.pipeline.schedules import Schedule
from skewstream.pipeline.waiting import WaitingRows
from skewstream.schema import NEGATIVE, UNLABELLED
from skewstream.storage.states import Stored
from skewstream.streams.base import Block

_DEADLINE = np.dtype([("due", "f8"), ("row", "i8"), ("key", "i8")])


class Timeline:
    """A row waits either for a label that the user will send, or for one that is in the queue."""

    def __init__(self, waiting: WaitingRows, schedule: Schedule, max_waiting: int) -> None:
        self.waiting, self.schedule = waiting, schedule
        self.ledger, self.queue = Ledger(waiting, max_waiting), LabelQueue()
        # When each row of the ledger counts as negative, with its number and its key.
        self._deadlines: deque[tuple[float, int, int]] = deque(maxlen=max_waiting)

    def of_questions(self, rows: Block, keys: list[int] | None) -> Events:
        """Rows to be answered. With keys they wait for labels; without, they leave no trace."""
        if keys is None:
            return Events.of(rows)._replace(is_new=np.zeros(len(rows.y), bool))
        places, is_new = self.ledger.admit(keys)
        events = Events.of(rows)._replace(places=places, is_new=is_new)
        return self._scheduled(events, keys, rows.times)

    def of_lessons(
        self,
        rows: Block,
        keys: list[int] | None,
        has_rows: bool,
        has_ids: bool,
        counts: Counter[str],
    ) -> Events:
        """Rows to be learned, or just labels. Those that are skipped are added to `counts`."""
        if keys is None:
            return Events.of(rows)
        is_event, is_arrival, places = self.ledger.sort_out(keys, rows.y, has_rows, has_ids, counts)
        arriving = np.flatnonzero(is_event)[is_arrival]
        new = rows.take(arriving)
        events = Events(is_arrival, rows.y[is_event], places, new.X, new.times, new.entities)
        # A later file may lack the labels' times, and then they are known at once.
        label_times = new.times if new.label_times is None else new.label_times
        return self._scheduled(events, np.array(keys)[arriving].tolist(), label_times)

    def _scheduled(self, events: Events, keys: list[int], label_times: Floats | None) -> Events:
        """`keys` are those of the arrivals."""
        schedule, rows = self.schedule, self.queue.count_arrivals(events)
        if schedule.is_immediate or not keys:
            return events
        now = schedule.clock(events, rows)
        if (deadlines := schedule.deadlines(now)) is not None:
            waits = events.places[events.is_arrival] != NOWHERE
            waits = waits & events.new_arrivals()
            own = (np.asarray(column)[waits].tolist() for column in (deadlines, rows, keys))
            self._deadlines.extend(zip(*own, strict=True))
            self._presume_negatives(now[-1], rows[-1])
        own_times = label_times if schedule.has_label_times else None
        events = schedule.hold_back(events, rows, own_times, self.queue, self.waiting)
        return self.queue.release_into(events, rows, now)

    def _presume_negatives(self, now: float, latest_row: int) -> None:
        deadlines, overdue = self._deadlines, []
        while deadlines and deadlines[0][0] <= now and deadlines[0][1] < latest_row:
            due, row, key = deadlines.popleft()
            if (place := self.ledger.places.pop(key, None)) is not None:
                self.ledger.mark_learned(key)
                overdue.append((NEGATIVE, due, row, place))
        if overdue:
            self.queue.hold(HeldLabels._make(map(np.array, zip(*overdue, strict=True))))

    def stored_parts(self) -> dict[str, Any]:
        """The waiting rows are those of the ledger, in its order, and then those of the queue."""
        held = self.queue.held
        places = np.r_[np.fromiter(self.ledger.places.values(), np.int64), held.places]
        deadlines = [entry for entry in self._deadlines if entry[2] in self.ledger.places]
        return {
            "ledger": self.ledger,
            "n_arrived": np.array(self.queue.n_arrived),
            "deadlines": np.array(deadlines, _DEADLINE),
            **{f"held.{name}": getattr(held, name) for name in ("y", "due", "rows")},
            **self.waiting.stored_at(places),
        }

    def restore(self, stored: Stored) -> None:
        y = stored.counts("held.y", None)
        due, rows = stored.array("held.due", np.float64, len(y)), stored.counts("held.rows", len(y))
        if y.max(initial=UNLABELLED) >= stored.schema.n_classes:
            raise InvalidStateError("a held label does not fit the schema")
        stored.fill("ledger", self.ledger)
        self.queue.hold(HeldLabels(y, due, rows, self.waiting.reserve(len(y))))
        self.queue.n_arrived = int(stored.counts("n_arrived"))
        self._deadlines.extend(stored.array("deadlines", _DEADLINE, None).tolist())
        self.waiting.restore_at(np.arange(len(self.waiting)), stored)
