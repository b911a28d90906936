"""Taking events through the stages and the learners.

A learner only knows how to predict a row and then learn it. So it is fed a row with a late label
twice: unlabelled when it arrives, which gives the answer that counts, and again with its label.
One that keeps opinions gets those back with the label, and its labels in the order of their rows.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.base.learner import Learner
from skewstream.base.turns import NOWHERE
from skewstream.detectors.base import DRIFT, Detector
from skewstream.jit.clock import working_seconds
from skewstream.pipeline.events import Events
from skewstream.pipeline.ordering.order import ArrivalOrder
from skewstream.pipeline.waiting import WaitingRows
from skewstream.schema import POSITIVE


class Stage(Protocol):
    """A step before the learners. Unlike them, it sees each arrival and each label just once."""

    def take_in(self, events: Events, waiting: WaitingRows) -> Floats:
        """The arriving rows as the learners are to get them."""


@dataclass
class Member:
    """A started learner, the detectors that watch it, and the processor time that it has taken."""

    learner: Learner
    detectors: Mapping[str, Detector] = field(default_factory=dict)
    seconds: float = 0.0


class Outcome(NamedTuple):
    """One member's results, for each event. For a late label, they are what its row was served."""

    proba: Floats  # of all classes; to be read for arrivals only
    chosen: Ints
    scores: Floats  # the probability of the positive class
    alarms: dict[str, Ints]  # the events at which each detector fired


class Advance(NamedTuple):
    rows: Floats  # the arrivals, with the features that they were served
    outcomes: list[Outcome]


class Pipeline:
    """Several members may share the stages and the waiting rows, as they do in a backtest.

    `n_features` is the width of a row after the stages, and `n_entities` its number of entities.
    """

    def __init__(
        self,
        n_features: int,
        members: Sequence[Member],
        stages: Sequence[Stage] = (),
        n_entities: int = 0,
    ) -> None:
        self.members, self.stages = members, stages
        n_opinions = [member.learner.n_opinions for member in members]
        self.waiting = WaitingRows(n_features, n_opinions, n_entities)
        self.orders = {k: ArrivalOrder(self.waiting, k) for k, n in enumerate(n_opinions) if n}

    def advance(self, events: Events, map_members: Callable[..., Iterable] = map) -> Advance:
        """Answer the arrivals and learn the labels. `map_members` may be a thread pool's `map`."""
        for stage in self.stages:
            events = events._replace(X=stage.take_in(events, self.waiting))
        if not len(events.X):
            events = events._replace(X=self.waiting.rows[:0])
        X, late = events.X, np.flatnonzero(~events.is_arrival)
        waits = np.flatnonzero(events.is_arrival & (events.places != NOWHERE))
        if len(waits):
            has_place = events.places[events.is_arrival] != NOWHERE
            self.waiting.rows[events.places[waits]] = X if has_place.all() else X[has_place]
        if len(late) and self.members:
            X = self.waiting.rows.take(events.places, axis=0)
            if len(waits) < len(events.X):
                passing = events.places == NOWHERE
                X[passing] = events.X[passing[events.is_arrival]]
        run = partial(self._run, X, events, waits, late)
        results = list(map_members(run, range(len(self.members))))
        for number in self.orders:
            self.waiting.hold(events.places[late])
            self.waiting.release(results[number][1])
        self.waiting.release(events.places[late])
        return Advance(events.X, [outcome for outcome, _ in results])

    def _run(
        self, X: Floats, events: Events, waits: Ints, late: Ints, number: int
    ) -> tuple[Outcome, Ints]:
        """Also returns the places of the late rows that the member has no more need of."""
        member, started = self.members[number], working_seconds()
        if number in self.orders:
            (proba, chosen), finished = self.orders[number].advance(member.learner, X, events)
        else:
            (proba, chosen), finished = member.learner.process(X, events.y), events.places[late]
        member.seconds += working_seconds() - started
        scores = proba[:, POSITIVE].copy()
        for own, served in ((chosen, self.waiting.chosen), (scores, self.waiting.scores)):
            served[events.places[waits], number] = own[waits]
            own[late] = served[events.places[late], number]
        alarms = {
            name: np.flatnonzero(detector.process(X, events.y, chosen, scores) == DRIFT)
            for name, detector in member.detectors.items()
        }
        return Outcome(proba, chosen, scores, alarms), finished
