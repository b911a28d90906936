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

from skewstream.arrays import Floats, Ints, for_kernel
from skewstream.base.learner import Learner
from skewstream.base.turns import exchange_served
from skewstream.detectors.base import DRIFT, Detector
from skewstream.jit.clock import working_seconds
from skewstream.pipeline.events import Events
from skewstream.pipeline.ordering.order import ArrivalOrder
from skewstream.pipeline.waiting import WaitingRows

_NO_EVENTS = np.empty(0, np.int64)


class RowStage(Protocol):
    """A step before the learners. Unlike them, it sees each arrival and each label just once."""

    def count_class(self, events: Events, replaced: Ints, waiting: WaitingRows) -> Floats:
        """The arriving rows as the learners are to get them.

        `replaced` has, for each event, the earlier label that it corrects, or UNLABELLED.
        """


@dataclass
class Member:
    """A started learner, the detectors that watch it, and the processor time that it has taken."""

    learner: Learner
    detectors: Mapping[str, Detector] = field(default_factory=dict)
    seconds: float | None = 0.0  # None if that is not to be measured


class MemberResults(NamedTuple):
    """One member's results, for each event. For a late label, they are what its row was served."""

    proba: Floats  # of all classes; to be read for arrivals only
    chosen: Ints
    scores: Floats  # the probability of the positive class
    alarms: dict[str, Ints]  # the events at which each detector fired


class StepResults(NamedTuple):
    """What the pipeline has made of some events."""

    rows: Floats  # the arrivals, with the features that they were served
    replaced: Ints  # for each event, the earlier label that it corrects, or UNLABELLED
    outcomes: list[MemberResults]  # of each member


class Pipeline:
    """The stages, the learners, and the rows that wait for their labels.

    Several members may share the stages and the waiting rows, as they do in a backtest.

    `n_features` is the width of a row after the stages, and `n_entities` its number of entities.
    """

    def __init__(
        self,
        n_features: int,
        members: Sequence[Member],
        stages: Sequence[RowStage] = (),
        n_entities: int = 0,
        seconds_per_unit: float | None = None,
    ) -> None:
        self.members, self.stages = members, stages
        self._seconds_per_unit = seconds_per_unit or 1.0  # of the rows' times
        n_opinions = [member.learner.n_opinions for member in members]
        self.waiting = WaitingRows(n_features, n_opinions, n_entities)
        # Only the members that keep opinions have their labels put in order.
        self.orders = {k: ArrivalOrder(self.waiting, k) for k, n in enumerate(n_opinions) if n}

    def advance(self, events: Events, map_members: Callable[..., Iterable] = map) -> StepResults:
        """Answer the arrivals and learn the labels. `map_members` may be a thread pool's `map`."""
        (is_arrival, y, places, arrivals, *_), waiting = events, self.waiting
        replaced, n_labels = waiting.replace_labels(is_arrival, y, places)
        for stage in self.stages:
            arrivals = stage.count_class(events, replaced, waiting)
            events = Events(is_arrival, y, places, arrivals, *events[4:])
        arrivals = arrivals if len(arrivals) else waiting.rows[:0]
        late = places[~is_arrival] if len(arrivals) < len(y) else _NO_EVENTS
        results = []
        if self.members:
            X = self._row_of_each_event(arrivals, events)
            run = partial(self._run, X, events, replaced, n_labels > 0)
            results = list(map_members(run, range(len(self.members))))
        # Each order holds a late row until its learner has had it, which may be in a later step.
        for number in self.orders:
            if len(late):
                waiting.hold(late)
            if len(finished := results[number][1]):
                waiting.release(finished)
        if len(late):
            waiting.release(late)
        return StepResults(arrivals, replaced, [outcome for outcome, _ in results])

    def _row_of_each_event(self, arrivals: Floats, events: Events) -> Floats:
        """Keep the arrivals that are to wait, and fetch the rows of the late labels."""
        if len(arrivals) == len(events.y):
            X = for_kernel(arrivals.astype(np.float64, copy=False))
        else:
            X = np.empty((len(events.y), arrivals.shape[1]))
            X[events.is_arrival] = arrivals
        exchange_served(X, self.waiting.rows, events.places, events.is_arrival)
        return X

    def _run(
        self, X: Floats, events: Events, replaced: Ints, has_labels: bool, number: int
    ) -> tuple[MemberResults, Ints]:
        """Take one member and its detectors through the events.

        Also returns the places of the late rows that the member's order is done with.
        """
        member = self.members[number]
        started = 0.0 if member.seconds is None else working_seconds()
        if order := self.orders.get(number):
            (proba, chosen), finished = order.advance(
                member.learner, X, events, replaced, has_labels
            )
        else:
            seconds = None if events.times is None else events.times * self._seconds_per_unit
            proba, chosen = member.learner.process_events(X, events.y, events.is_arrival, seconds)
            finished = _NO_EVENTS
        if member.seconds is not None:
            member.seconds += working_seconds() - started
        scores = self.waiting.exchange_answers(
            number, events.is_arrival, events.places, proba, chosen
        )
        alarms = dict.fromkeys(member.detectors, _NO_EVENTS)
        if has_labels:
            for name, detector in member.detectors.items():
                signals = detector.process(X, events.y, chosen, scores)
                alarms[name] = np.flatnonzero(signals == DRIFT)
        return MemberResults(proba, chosen, scores, alarms), finished
