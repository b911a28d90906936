"""Taking one learner through events, with its labels in the order of their rows."""

from typing import Any

import numpy as np

from skewstream.arrays import Bools, Floats, Ints
from skewstream.base.encoded import Predictions
from skewstream.base.learner import Learner
from skewstream.base.turns import NOWHERE, Turns, exchange_served
from skewstream.errors import InvalidStateError
from skewstream.pipeline.events import Events
from skewstream.pipeline.ordering.habits import (
    fair_part_of_flagged,
    first_not_overdue,
    new_habits,
    observe,
)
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
from skewstream.schema import UNLABELLED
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
        return int(self.line.counts[N_HELD])

    @property
    def n_numbered(self) -> int:
        return int(self.line.counts[N_NUMBERED])

    def advance(self, learner: Learner, X: Floats, events: Events) -> tuple[Predictions, Ints]:
        """The arrivals' answers, by event; and the places of the late rows that it is done with.

        `X` has the row of each event.
        """
        # The kernels take only arrays that are contiguous and writable, as copies are.
        is_arrival, y, places = events.is_arrival.copy(), events.y.copy(), events.places.copy()
        is_new = is_arrival.copy()
        is_new[is_arrival] = events.new_arrivals()
        numbers, ages = self._numbers_and_ages(events, is_new)
        self._make_room(len(y) - int(is_arrival.sum()))
        answers = Predictions(
            np.zeros((len(y), learner.schema_.n_classes)), np.zeros(len(y), np.int64)
        )
        turns, finished, end = np.empty(2 * len(y) + self.n_held, TURN), [], 0
        n_turns, n_classes = 0, learner.schema_.n_classes
        while True:
            start = end
            end, n_turns = take_events(
                self.line,
                start,
                is_arrival,
                is_new,
                y,
                places,
                numbers,
                self.waiting.chosen,
                self.member,
                turns,
                n_turns,
            )
            finished.append(
                self._take_turns(learner, turns[:n_turns], X, is_arrival, is_new, answers)
            )
            own = slice(start, end)
            chosen, kept = answers.labels[own], self.waiting.chosen[:, self.member]
            exchange_served(chosen, kept, places[own], is_arrival[own])
            observe(self.habits, n_classes, is_new[own], y[own], numbers[own], ages[own], chosen)
            if end == len(y):
                return answers, np.concatenate(finished)
            n_turns = self._check(turns) if is_new[end] and is_check_due(self.line.counts) else 0

    def _numbers_and_ages(self, events: Events, is_new: Bools) -> tuple[Ints, Ints]:
        """Of each event's row: its number or -1, and how many have been numbered since."""
        is_numbered, own = is_new & (events.y == UNLABELLED), self.waiting.numbers[:, self.member]
        latest = self.n_numbered - 1 + np.cumsum(is_numbered)
        numbers = np.where(is_numbered, latest, -1)
        waits, late = is_numbered & (events.places != NOWHERE), ~events.is_arrival
        own[events.places[waits]] = numbers[waits]
        numbers[late] = own[events.places[late]]
        return numbers, latest - numbers

    def _make_room(self, n_labels: int) -> None:
        if (needed := self.n_held + n_labels) > len(self.line.held):
            self.line = self.line._replace(held=np.resize(self.line.held, 2 * needed))

    def _take_turns(
        self,
        learner: Learner,
        planned: np.ndarray,
        X: Floats,
        is_arrival: Bools,
        is_new: Bools,
        answers: Predictions,
    ) -> Ints:
        """Fill in the answers. Returns the places of the late rows whose last turn this was."""
        event, places, remembered, y, is_complete, is_latest = (
            planned[name].copy() for name in TURN.names or ()
        )
        was_held, kept = event < 0, self.waiting.opinions_of(self.member)
        arrives = is_arrival[event] & ~was_held
        rows = X.take(event, axis=0)
        rows[was_held] = self.waiting.rows[places[was_held]]

        # A row that waits without opinions, as from before a class was added, is judged afresh.
        kept[places[arrives & (places != NOWHERE)], 0] = 0.0
        is_asked = arrives.copy()
        is_asked[~arrives] = np.isnan(kept[places[~arrives], 0])
        turns = Turns(
            rows,
            np.ones(len(y)),
            is_asked,
            is_new[event] & arrives,
            remembered,
            y,
            is_complete,
            is_latest,
            places,
            np.empty(len(y)),
        )
        for own, of_turns in zip(answers, learner.take_turns(turns, kept), strict=True):
            own[event[arrives]] = of_turns[arrives]
        return places[was_held | (~arrives & (y != UNLABELLED))]

    def _check(self, turns: np.ndarray) -> int:
        """Give up on the overdue labels. Returns how many `turns` that has filled in."""
        end, self.overdue[0] = (
            int(self.overdue[0]),
            max(first_not_overdue(self.habits, self.n_numbered), 0),
        )
        most_held, fair_part = (
            most_waiting(self.waiting.rows.shape[1]),
            fair_part_of_flagged(self.habits),
        )
        return give_up_before(
            self.line, end, most_held, self.waiting.chosen, self.member, fair_part, turns
        )

    def stored_parts(self) -> dict[str, Any]:
        """The held labels go in order, and their rows with them."""
        held = np.sort(self.line.held[: self.n_held], order="number")
        return self._fixed_parts() | {
            "y": held["y"],
            "is_remembered": held["is_remembered"],
            **self.waiting.stored_at(held["place"]),
        }

    def _fixed_parts(self) -> dict[str, Any]:
        _, counts, shares = self.line
        return {
            "counts": counts,
            "shares": shares,
            "habits": self.habits,
            "overdue": self.overdue,
        }

    def restore(self, stored: Stored) -> None:
        stored.fill_each(self._fixed_parts())
        y = stored.counts("y", self.n_held)
        places = self.waiting.reserve(len(y))
        self.waiting.restore_at(places, stored)
        held = np.zeros(len(y), HELD)  # In order, they are a heap already.
        held["number"], held["place"], held["y"] = (
            self.waiting.numbers[places, self.member],
            places,
            y,
        )
        held["is_remembered"] = stored.array("is_remembered", bool, len(y))
        is_in_order = (
            np.diff(np.r_[self.line.counts[HEAD], held["number"], self.n_numbered]) > 0
        ).all()
        if len(y) and (y.max() >= stored.schema.n_classes or not is_in_order):
            raise InvalidStateError("its labels that wait for earlier ones are broken")
        self.line = self.line._replace(held=held)
