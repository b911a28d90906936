"""All that a started live model is, and how each request changes it."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from skewstream.arrays import Bools, Floats, Ints, filled
from skewstream.base.encoded import Predictions
from skewstream.base.learner import Learner
from skewstream.base.turns import exchange_served
from skewstream.detectors.class_adwin import ClassADWIN
from skewstream.encoding.entities import keys_of_rows
from skewstream.errors import InputError, InvalidStateError
from skewstream.explaining.reasons import Explainer, Reason
from skewstream.explaining.usual_rows import UsualRows
from skewstream.learners.calibration.base import Calibrating
from skewstream.live.codes import CodeTracker, take_up_codes
from skewstream.live.ids import booking
from skewstream.live.ids.ledger import Booked
from skewstream.live.known_rows import Answered, with_known_rows
from skewstream.live.monitoring.monitor import Monitor
from skewstream.live.requests import TO_ANSWER, Change, Request
from skewstream.live.setup import Setup
from skewstream.live.timeline import Timeline
from skewstream.pipeline.events import Events
from skewstream.pipeline.history.stage import History
from skewstream.pipeline.pipeline import Member, Pipeline
from skewstream.pipeline.waiting import most_waiting
from skewstream.registry import name_of
from skewstream.schema import UNLABELLED, Label

LIMIT_OF_WAITING_ROWS = 10**8  # the highest `max_waiting` that is allowed

# The names under which the labels that are not learned are counted, by their outcomes.
SKIPPED = {
    booking.REPEATED: "repeated",
    booking.CONFLICTING: "conflicting",
    booking.TOO_LATE: "too_late",
    booking.UNKNOWN: "unknown",
}

_DETECTOR = "adwin"
_NO_ROWS = np.empty(0, np.int64)


class State:
    """A started model in its pipeline, with its waiting rows and its monitor.

    It takes `Request`s, whose rows are encoded and whose ids are hashed. It knows nothing of files,
    but lists what happens in `unrecorded` for whoever keeps one.
    """

    def __init__(self, model: Learner, setup: Setup, max_waiting: int | None) -> None:
        schema = model.schema_
        self.model, self.setup = model, setup
        self.max_waiting = max_waiting or most_waiting(schema.n_features)
        self.totals: Counter[str] = Counter()
        # False while too few labels have come to be sure that the positive class is the rarest.
        self.positive_is_confirmed = True
        self._detector = ClassADWIN().start(schema, 0)
        self._stages = [History(setup.history, schema)] if setup.history else []
        members = [Member(model, {_DETECTOR: self._detector}, seconds=None)]
        self._pipeline = Pipeline(
            schema.n_features, members, self._stages, len(setup.entities), setup.seconds_per_unit
        )
        self.waiting = self._pipeline.waiting
        self.waiting.extras["proba"] = np.empty((0, schema.n_classes))
        self.timeline = Timeline(self.waiting, setup.schedule, self.max_waiting)
        self.monitor = Monitor(model.encoder_, setup, self.waiting)
        self._usual_rows = UsualRows(schema.n_features)
        self._explainer: Explainer | None = None

        # During a turn at a file this is a list, which collects the entries for the journal.
        self.unrecorded: list[Request | Change] | None = None
        self.is_half_done = False  # It stays True if an exception leaves a request half done.
        self._codes, self._operating_point = CodeTracker(model.encoder_), self.operating_point

    @property
    def n_in_line(self) -> int:
        """How many labels wait for those of earlier rows."""
        return sum(order.n_held for order in self._pipeline.orders.values())

    @property
    def operating_point(self) -> dict[str, Any]:
        return getattr(self.model, "operating_point", {})

    def answer(self, request: Request) -> Answered:
        """Answer the request's rows. One that has been here before changes only the counts."""
        self.is_half_done = True
        if (keys := self._keys_of(request)) is None:
            events = Events.of(request.rows, are_new=self.model.has_budget)
            answered = Answered(*self._advance(request, events, None), _NO_ROWS)
            self.totals["predicted"] += len(events.y)
        else:
            events, booked = self.timeline.events_of(request, keys)
            are_all_new = booked.n_arrived == len(keys)
            new = None if are_all_new else booked.outcomes == booking.ARRIVES
            answered = Answered(*self._advance(request, events, new), _NO_ROWS)
            if not are_all_new:
                answered = with_known_rows(answered, request, booked, self._pipeline)
                n_known, n_changed = len(keys) - booked.n_arrived, len(answered.changed)
                self._count(asked_again=n_known - n_changed, changed=n_changed)
            self.totals["predicted"] += booked.n_arrived
            self._finish_booking(booked)
        self._finish(request, answered.answers)
        return answered

    def reasons_for(self, answered: Answered) -> list[list[Reason]]:
        """Explain the answers by the model as it is now, which changes nothing."""
        if self._explainer is None or self._explainer.schema is not self.model.schema_:
            self._explainer = Explainer(self.model, self.setup.history)
        usual = self._usual_rows.rows
        return self._explainer.reasons(answered.served, answered.answers.labels, usual)

    def learn(self, request: Request) -> tuple[Counter[str], Ints]:
        """Learn the request's labels.

        Returns what that has added to the totals, and each row's outcome as `booking` lists them.
        """
        self.is_half_done = True
        before, y = dict(self.totals), request.rows.y
        if (keys := self._keys_of(request)) is None:
            # Such rows cannot be known again, so only those that are predicted count as arrivals.
            were_predicted = self.totals["predicted"] > 0
            events = Events.of(request.rows, are_new=not (were_predicted and self.model.has_budget))
            self._advance(request, events, None, are_watched=not were_predicted)
            outcomes = filled(len(y), booking.ARRIVES)
        else:
            events, booked = self.timeline.events_of(request, keys)
            outcomes = booked.outcomes
            self._advance(request, events, outcomes == booking.ARRIVES)
            self._finish_booking(booked)
            n_by_outcome = np.bincount(outcomes, minlength=max(SKIPPED) + 1).tolist()
            self._count(**{name: n_by_outcome[outcome] for outcome, name in SKIPPED.items()})
        self._count(unlabelled=int(np.count_nonzero(y == UNLABELLED)))
        self._finish(request)
        added = {name: n - before.get(name, 0) for name, n in self.totals.items()}
        return Counter({name: n for name, n in added.items() if n}), outcomes

    def _keys_of(self, request: Request) -> Ints | None:
        """The keys by which the rows are known again, or None if the state keeps no rows.

        Without ids, a key is a hash of the row's values, entities and time.
        """
        if request.id_keys is None and self.setup.keeps_rows:
            return keys_of_rows(request.rows.X, request.rows.times, request.rows.entities)
        return request.id_keys

    def _advance(
        self, request: Request, events: Events, new: Bools | None, are_watched: bool = True
    ) -> tuple[Floats, Predictions]:
        """Take events through the pipeline and the monitor.

        Returns the arrivals as they were served, and their answers. `new` picks the arrivals from
        the request's rows, and is None if all of them arrive.
        """
        served, replaced, (outcome,) = self._pipeline.advance(events)
        if request.answers:
            # The journal's answers stand, since another release or processor might give others.
            given = (column if new is None else column[new] for column in request.answers)
            outcome.proba[events.is_arrival], outcome.chosen[events.is_arrival] = given
            outcome.scores[:] = self.waiting.exchange_answers(
                0, events.is_arrival, events.places, outcome.proba, outcome.chosen
            )
        answers, kept = Predictions(outcome.proba, outcome.chosen), self.waiting.extras["proba"]
        if exchange_served(outcome.proba, kept, events.places, events.is_arrival):
            answers = Predictions._make(column[events.is_arrival] for column in answers)
        if len(alarms := outcome.alarms[_DETECTOR]):
            self.monitor.add_alarms(alarms, events, replaced, request)
        if are_watched and len(served):
            received = request.received if new is None else request.received[new]
            self.monitor.watch(served, answers, events.times, received)
            self._usual_rows.add(served, answers.labels)
        n_learned, n_corrected = self.monitor.score(events, replaced, outcome)
        if n_learned or n_corrected:
            self._count(learned=n_learned, corrected=n_corrected, alarms=len(alarms))
        return served, answers

    def _finish_booking(self, booked: Booked) -> None:
        self.timeline.ledger.release_old_rows()
        if booked.n_expired:
            self.totals["expired"] += booked.n_expired
        if booked.matured is not None:
            self.totals["presumed"] += len(booked.matured)

    def _count(self, **counts: int) -> None:
        for name, count in counts.items():
            if count:
                self.totals[name] += count

    def take_up_new_classes(self) -> list[Label | None]:
        """Make room for the labels to which the encoder has given further codes. Returns those."""
        added = self.model.encoder_.classes.labels[self.model.schema_.n_classes :]
        if added:
            self.model.take_up_new_classes()
            self.monitor.add_classes(len(added))
            self.waiting.forget_opinions([self.model.n_opinions])
            self.waiting.extras["proba"] = np.pad(
                self.waiting.extras["proba"], ((0, 0), (0, len(added)))
            )
        return added

    def configure(self, goal: dict[str, Any]) -> None:
        """Set the model's budget, cost ratio or objective."""
        if not isinstance(self.model, Calibrating):
            raise InputError(
                f"{name_of(self.model)} has no operating point to set; auto, boosted and "
                "calibrated have one"
            )
        self.model.set_operating_point(goal, self.monitor.features.days.score_exceeded_by)
        self._operating_point = self.operating_point
        self._record({"operating_point": self._operating_point})

    def apply(self, change: Change) -> None:
        """Make a change that is not about rows, and note it for the journal."""
        match change:
            case {"codes": codes}:
                take_up_codes(self.model, codes)
                self.take_up_new_classes()
                self._codes.mark_as_known()
            case {"operating_point": dict(goal)}:
                return self.configure(goal)
            case {"id": str(column)}:
                self.setup = replace(self.setup, id=column)
            case {"positive_is_confirmed": True}:
                self.positive_is_confirmed = True
            case {"file": [int(key), int(n_rows), int(n_rows_before)]}:
                self.timeline.ledger.mark_file(key, n_rows, n_rows_before)
            case {"repeated": int(n_rows)}:
                self._count(repeated=n_rows)
            case _:
                raise InvalidStateError("its journal has an entry of an unknown kind")
        return self._record(change)

    def redo(self, entry: Request | Change) -> None:
        """Do what the journal says that another copy of this state has done."""
        if isinstance(entry, dict):
            self.apply(entry)
        elif entry.kind == TO_ANSWER:
            self.answer(entry)
        else:
            self.learn(entry)

    def note_new_codes(self) -> None:
        """Note for the journal any codes that the encoder has given out since the last entry."""
        if self.unrecorded is not None and (codes := self._codes.new_codes()):
            self.unrecorded.append({"codes": codes})

    @property
    def has_new_parameters(self) -> bool:
        """Whether `set_params` was called on the model itself, which the journal does not see."""
        return self.operating_point != self._operating_point

    def take_back_parameters(self) -> dict[str, Any]:
        """Undo such a call, and return what it had changed, for `configure` to do again."""
        now = self.operating_point
        self.model.set_params(**self._operating_point)
        return {name: value for name, value in now.items() if value != self._operating_point[name]}

    def _finish(self, request: Request, answers: Predictions | None = None) -> None:
        self.is_half_done = False
        if self.unrecorded is not None:
            self._record(request._replace(answers=answers))

    def _record(self, entry: Request | Change) -> None:
        if self.unrecorded is not None:
            self.note_new_codes()
            self.unrecorded.append(entry)

    def stored_parts(self) -> dict[str, Any]:
        """What a snapshot holds besides the model.

        The waiting rows go first, since the other parts claim places among them when they are read.
        """
        return {
            "waiting": self.waiting,
            "timeline": self.timeline,
            "orders": list(self._pipeline.orders.values()),
            "stages": self._stages,
            "monitor": self.monitor,
            "detector": self._detector,
            "usual": self._usual_rows,
        }
