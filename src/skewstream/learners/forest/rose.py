"""ROSE."""

import math
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.base.learner import Learner
from skewstream.errors import InvalidStateError
from skewstream.jit import entry_kernel
from skewstream.learners.forest.members import BY_KAPPA, Members, merit, new_members, renew
from skewstream.learners.forest.stepping import Lessons, plain_lessons, run, step_until_warning
from skewstream.learners.tree.committee import TreeCommittee
from skewstream.learners.tree.estimator import HoeffdingTree
from skewstream.online.class_sizes import equal_sizes, take_in
from skewstream.online.recent import end_after, require_encoded
from skewstream.parameters import MAX_MEMBERS, megabytes_of, require_count, require_range
from skewstream.schema import UNLABELLED, Label, Schema

_SIZE_DECAY = 0.99
_SETTINGS = {
    "warning_delta": 1e-4,
    "drift_delta": 1e-5,
    "weighting": BY_KAPPA,
    "background_is_weighted": True,
}


class _Buffers(NamedTuple):
    """A ring of the latest rows of each class."""

    X: Floats
    w: Floats
    arrivals: Ints  # counted from 1; 0 is an empty place
    n_seen: Ints


class _State(NamedTuple):
    trees: TreeCommittee
    members: Members
    lineup: Ints  # the members, and then the challengers
    contest_left: Ints  # rows to go; 0 between contests
    class_sizes: Floats
    buffers: _Buffers

    def validate(self, schema: Schema) -> None:
        require_encoded(self.buffers.X, np.zeros(0, np.int64), schema)
        if sorted(self.lineup) != list(range(len(self.lineup))):
            raise InvalidStateError("the members are not all in the line-up")


class ROSE(Learner):
    """The robust online self-adjusting ensemble (Cano & Krawczyk 2022), as in its reference code.

    Each member keeps a random set of features, and scarce classes are learned more often. A warning
    starts a contest: new members learn each class's latest rows, and after `window` rows the best
    by kappa times accuracy stay.

    >>> ROSE(random_state=1).fit([[0.0], [1.0]] * 9, [0, 1] * 9).predict([[1.0]]).tolist()
    [1]
    """

    def __init__(
        self,
        n_estimators: int = 10,
        rate: float = 6.0,
        window: int = 500,
        random_state: int | None = None,
        positive: Label | None = None,
        max_megabytes: float = 512,
    ) -> None:
        self.n_estimators = n_estimators
        self.rate = rate
        self.window = window
        self.random_state = random_state
        self.positive = positive
        self.max_megabytes = max_megabytes

    def _new_state(self, schema: Schema) -> _State:
        require_count(self, n_estimators=(1, MAX_MEMBERS), window=(2, 10**6))
        require_range(self, rate=(0, 1e6))
        n_seats, n_classes = 2 * self.n_estimators, schema.n_classes
        ring = (n_classes, max(self.window // n_classes, 1))
        X, counts = np.zeros((*ring, schema.n_features)), np.zeros(n_classes, np.int64)
        state = _State(
            HoeffdingTree().plant(schema, 2 * n_seats, self.seed_, megabytes_of(self)),
            new_members(n_seats, n_classes, self.window, **_SETTINGS),
            np.arange(n_seats),
            np.array([self.window]),  # The first contest has empty challengers.
            equal_sizes(n_classes),
            _Buffers(X, np.zeros(ring), np.zeros(ring, np.int64), counts),
        )
        self._renew(state, state.lineup)
        return state

    def _renew(self, state: _State, seats: Ints) -> None:
        random = np.random.default_rng([self.seed_, state.members.n_steps[0]])
        half = self.schema_.n_features // 2
        for seat in seats:
            n_features = int(random.integers(half + 1, max(2 * half, 1) + 1))
            renew(
                state.trees.forest,
                state.members,
                int(seat),
                n_features,
                int(random.integers(2**62)),
            )

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        state, n, done = self.state_, int(self.n_estimators), 0
        lessons = plain_lessons(X, y, w, self.rate, scores)
        _raise_rates(state.class_sizes, lessons)
        while done < len(y):
            left = int(state.contest_left[0])
            part = lessons.take(done, end_after(y, done, left) if left else len(y))
            if left:
                self._run(state.lineup, n, part)
            else:
                active = state.lineup[:n]
                part = part.take(
                    0,
                    step_until_warning(state.trees.forest, state.members, self.seed_, active, part),
                )
            n_done = len(part.y)
            _remember(state.buffers, part)
            done += n_done
            if left:
                state.contest_left[0] -= np.count_nonzero(part.y != UNLABELLED)
                if not state.contest_left[0]:
                    self._end_contest()
            elif part.y[-1] != UNLABELLED and state.members.members["warned"][active].any():
                self._start_contest(part.take(n_done - 1, n_done))

    def _run(self, active: Ints, n_voters: int, lessons: Lessons, recording: bool = True) -> None:
        state = self.state_
        run(state.trees, state.members, self.seed_, active, n_voters, lessons, recording)

    def _start_contest(self, latest: Lessons) -> None:
        state = self.state_
        challengers, buffers = state.lineup[self.n_estimators :], state.buffers
        self._renew(state, challengers)
        y, places = np.nonzero(buffers.arrivals)
        order = buffers.arrivals[y, places].argsort()
        y, places = y[order], places[order]
        scores = np.zeros((len(y), len(buffers.X)))
        replay = plain_lessons(buffers.X[y, places], y, buffers.w[y, places], self.rate, scores)
        self._run(challengers, 0, replay, recording=False)
        self._run(challengers, 0, latest._replace(scores=scores[:1]))
        state.contest_left[0] = self.window

    def _end_contest(self) -> None:
        lineup, tallies = self.state_.lineup, self.state_.members.tallies
        merits = np.nan_to_num([merit(tallies[seat], BY_KAPPA) for seat in lineup], nan=-np.inf)
        lineup[:] = np.roll(lineup[merits.argsort(kind="stable")], self.n_estimators)


@entry_kernel
def _raise_rates(sizes: Floats, lessons: Lessons) -> None:
    for i, y in enumerate(lessons.y):
        if y != UNLABELLED:
            largest = take_in(sizes, y, _SIZE_DECAY)[1]
            lessons.rates[i] *= 1.0 + math.log(largest / sizes[y])


@entry_kernel
def _remember(buffers: _Buffers, lessons: Lessons) -> None:
    arrival = 0
    for count in buffers.n_seen:
        arrival += count
    for i, y in enumerate(lessons.y):
        if y != UNLABELLED:
            place, arrival = buffers.n_seen[y] % buffers.w.shape[1], arrival + 1
            for j in range(lessons.X.shape[1]):
                buffers.X[y, place, j] = lessons.X[i, j]
            buffers.w[y, place], buffers.arrivals[y, place] = lessons.w[i], arrival
            buffers.n_seen[y] += 1
