"""Taking one learner through events, with its labels in the order of their rows."""

from typing import Any

import numpy as np

from skewstream.arrays import Floats, Ints, Records
from skewstream.base.encoded import Predictions
from skewstream.base.learner import Learner
from skewstream.base.turns import Turns
from skewstream.errors import InvalidStateError
from skewstream.pipeline.events import Events
from skewstream.pipeline.ordering.habits import (
    fair_part_of_flagged,
    first_not_overdue,
    new_habits,
    observe,
)
from skewstream.pipeline.ordering.layout import lay_out_turns, number_rows, pick_answers
from skewstream.pipeline.ordering.line import (
    HEAD,
    HELD,
    N_HELD,
    N_NUMBERED,
    TURN,
    give_up_before,
    is_check_due,
    new_line,
    take_events,
)
from skewstream.pipeline.waiting import WaitingRows, most_waiting
from skewstream.storage.states import Stored


class ArrivalOrder:
    """The line of one member, whose rows stay among the `waiting` ones until their turn."""

    def __init__(self, waiting: WaitingRows, member: int) -> None:
        self.waiting, self.member = waiting, member
        self.line, self.habits = new_line(), new_habits()
        # Rows that were overdue at one check are given up on at the next, so that a batch of labels
        # that is still coming in is not cut short.
        self.overdue = np.zeros(1, np.int64)

    @property
    def n_held(self) -> int:
        return self.line.counts.item(N_HELD)

    @property
    def n_numbered(self) -> int:
        return self.line.counts.item(N_NUMBERED)

    def advance(
        self, learner: Learner, X: Floats, events: Events, replaced: Ints, has_labels: bool
    ) -> tuple[Predictions, Ints]:
        """Take the learner through the events, in which `X` has a row for each.

        Returns the arrivals' answers, by event, and the places of the late rows that it is done
        with. `replaced` has the earlier label that each event corrects.
        """
        is_arrival, y, places = events[:3]
        n_events, waiting, member = len(y), self.waiting, self.member
        is_new = is_arrival if events.are_new else np.zeros(n_events, bool)
        numbers, ages = np.empty(n_events, np.int64), np.empty(n_events, np.int64)
        number_rows(self.n_numbered, is_new, y, places, waiting.numbers, member, numbers, ages)
        planned = np.empty(self._make_room(n_events - len(events.X)) + n_events, TURN)
        # These are the same for every call of `take_events`.
        shared = is_arrival, is_new, y, replaced, places, numbers, waiting.chosen, member, planned

        def observe_between(start: int, end: int, answers: Predictions) -> None:
            seen = is_arrival, is_new, y, places, numbers, ages, answers.labels
            observe(
                self.habits, learner.schema_.n_classes, seen, start, end, waiting.chosen, member
            )

        start = 0
        end, n_turns = take_events(self.line, start, *shared, 0)
        if end == n_events and not has_labels:  # Each event is a turn, as with most live requests.
            turns = Turns.asking(X, y, is_arrival, is_new, places)
            answers = learner.take_turns(turns, waiting.opinions_of(member))
            observe_between(start, end, answers)
            return answers, places[:0]

        proba = np.zeros((n_events, learner.schema_.n_classes))
        answers, finished = Predictions(proba, np.zeros(n_events, np.int64)), []
        while True:
            finished.append(self._take_turns(learner, planned[:n_turns], X, events, answers))
            observe_between(start, end, answers)
            if end == n_events:
                return answers, np.concatenate(finished)
            start, n_turns = end, 0
            if is_new[start] and is_check_due(self.line.counts):
                n_turns = self._give_up_on_overdue(planned)
            end, n_turns = take_events(self.line, start, *shared, n_turns)

    def _make_room(self, n_labels: int) -> int:
        """Make room for so many more labels in line. Returns how many there may then be."""
        if (needed := self.n_held + n_labels) > len(self.line.held):
            self.line = self.line._replace(held=np.resize(self.line.held, 2 * needed))
        return needed

    def _take_turns(
        self, learner: Learner, planned: Records, X: Floats, events: Events, answers: Predictions
    ) -> Ints:
        """Fill in the answers. Returns the places of the late rows whose last turn this was."""
        waiting, turns = self.waiting, Turns.empty(len(planned), X.shape[1])
        first_opinion = waiting.first_opinions[self.member]
        finished = np.empty(len(planned), np.int64)
        n_finished = lay_out_turns(
            planned,
            X,
            events.is_arrival,
            events.are_new,
            waiting.rows,
            waiting.opinions,
            first_opinion,
            turns,
            finished,
        )
        of_turns = learner.take_turns(turns, waiting.opinions_of(self.member))
        pick_answers(planned, events.is_arrival, *of_turns, *answers)
        return finished[:n_finished]

    def _give_up_on_overdue(self, turns: np.ndarray) -> int:
        """Give up on the overdue labels. Returns how many `turns` that has filled in."""
        end = int(self.overdue[0])
        self.overdue[0] = max(first_not_overdue(self.habits, self.n_numbered), 0)
        most_held = most_waiting(self.waiting.rows.shape[1])
        fair_part = fair_part_of_flagged(self.habits)
        return give_up_before(
            self.line, end, most_held, self.waiting.chosen, self.member, fair_part, turns
        )

    def stored_parts(self) -> dict[str, Any]:
        """The counts and habits, and the held labels in the order of their rows."""
        held = self.line.held[: self.n_held]
        held = held[held["number"].argsort()]
        return self._fixed_parts() | {name: held[name] for name in ("y", "place", "is_remembered")}

    def _fixed_parts(self) -> dict[str, Any]:
        _, counts, shares, corrections = self.line
        return {
            "counts": counts,
            "shares": shares,
            "corrections": corrections,
            "habits": self.habits,
            "overdue": self.overdue,
        }

    def restore(self, stored: Stored) -> None:
        stored.fill_each(self._fixed_parts())
        y = stored.counts("y", self.n_held)
        places = stored.counts("place", len(y))
        self.waiting.claim(places)
        held = np.zeros(len(y), HELD)  # In order, they are a heap already.
        held["number"] = self.waiting.numbers[places, self.member]
        held["place"], held["y"] = places, y
        held["is_remembered"] = stored.array("is_remembered", bool, len(y))
        numbers = np.r_[self.line.counts[HEAD] - 1, held["number"], self.n_numbered]
        is_in_order = (np.diff(numbers) > 0).all()
        if len(y) and (y.max() >= stored.schema.n_classes or not is_in_order):
            raise InvalidStateError("its labels that wait for earlier ones are broken")
        self.line = self.line._replace(held=held)
