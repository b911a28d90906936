"""ROSE, a forest in which new members compete with the old ones after each warning."""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.base.learner import Learner
from skewstream.errors import InvalidStateError
from skewstream.jit import entry_kernel
from skewstream.learners.forest.members import BY_KAPPA, Members, merit, new_members, renew
from skewstream.learners.forest.plans import PlannedRows, plain_plan
from skewstream.learners.forest.stepping import run_members, step_until_warning
from skewstream.learners.tree.committee import TreeCommittee
from skewstream.learners.tree.estimator import HoeffdingTree
from skewstream.online.class_sizes import count_class, equal_sizes
from skewstream.online.recent import end_after, require_encoded
from skewstream.parameters import MEGABYTES, N_MEMBERS, RATE, Constraints, Count
from skewstream.schema import UNLABELLED, Label, Schema

_CLASS_SIZE_DECAY = 0.99
_SETTINGS = {
    "warning_delta": 1e-4,
    "drift_delta": 1e-5,
    "weighting": BY_KAPPA,
    "background_is_weighted": True,
}


class _Buffers(NamedTuple):
    """A ring of the latest rows of each class."""

    X: Floats  # [class, place, feature]
    w: Floats  # [class, place]
    arrivals: Ints  # [class, place]: the row's number in the stream, from 1; 0 if empty
    n_seen: Ints  # [class]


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
    """The robust online self-adjusting ensemble, as its authors' code behaves.

    Each member keeps a random set of features, and scarce classes are learned more often. A warning
    starts a contest: new members learn each class's latest rows, and after `window` more rows the
    best of the old and the new stay, by kappa times accuracy.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees.
    rate : float, default=6.0
        The mean of the Poisson weight with which a tree learns a row of the commonest class.
    window : int, default=500
        The length of a contest, of the record by which a member is weighed, and of the store of
        latest rows, which the classes share equally.
    random_state : int, default=None
        The seed of its random draws.
    positive : label, default=None
        The class that matters. By default it is the rarest.
    max_megabytes : float, default=512
        The bound on the memory of all its trees together. At it, trees stop splitting and their
        leaves go on learning.

    References
    ----------
    Cano & Krawczyk (2022), "ROSE: robust online self-adjusting ensemble for continual learning on
    imbalanced drifting data streams", Machine Learning 111.

    Examples
    --------
    >>> model = ROSE(random_state=1).fit([[0.0], [1.0]] * 9, [0, 1] * 9)
    >>> model.predict([[0.0], [1.0]]).tolist()
    [0, 1]
    """

    _constraints: ClassVar[Constraints] = {
        "n_estimators": N_MEMBERS,
        "rate": RATE,
        "window": Count(2, 10**6),
        "max_megabytes": MEGABYTES,
    }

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
        n_seats, n_classes = 2 * self.n_estimators, schema.n_classes
        ring = (n_classes, max(self.window // n_classes, 1))
        X, counts = np.zeros((*ring, schema.n_features)), np.zeros(n_classes, np.int64)
        state = _State(
            HoeffdingTree().plant(schema, 2 * n_seats, self.seed_, self.max_megabytes),
            new_members(n_seats, n_classes, record_length=self.window, **_SETTINGS),
            np.arange(n_seats),
            np.array([self.window]),  # The first contest has empty challengers.
            equal_sizes(n_classes),
            _Buffers(X, np.zeros(ring), np.zeros(ring, np.int64), counts),
        )
        self._renew(state, state.lineup)
        return state

    def _renew(self, state: _State, seats: Ints) -> None:
        """Put new members in these seats, each of which sees more than half of the features."""
        random = np.random.default_rng([self.seed_, state.members.n_steps[0]])
        half = self.schema_.n_features // 2
        for seat in seats:
            n_features = int(random.integers(half + 1, max(2 * half, 1) + 1))
            key = int(random.integers(2**62))
            renew(state.trees.forest, state.members, int(seat), n_features, key)

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        rows, n_done = plain_plan(X, y, w, self.rate, scores), 0
        _raise_rates(self.state_.class_sizes, rows)
        while n_done < len(y):
            rest = rows.part(n_done, len(y))
            if self.state_.contest_left[0]:
                n_done += self._go_on_with_contest(rest)
            else:
                n_done += self._go_on_until_warning(rest)

    def _go_on_until_warning(self, rows: PlannedRows) -> int:
        """Returns the number of rows done."""
        state = self.state_
        voters = state.lineup[: self.n_estimators]
        n_done = step_until_warning(state.trees.forest, state.members, self.seed_, voters, rows)
        _remember(state.buffers, rows.part(0, n_done))
        if rows.y[n_done - 1] != UNLABELLED and state.members.members["warned"][voters].any():
            self._start_contest(rows.part(n_done - 1, n_done))
        return n_done

    def _start_contest(self, latest: PlannedRows) -> None:
        """New challengers learn the remembered rows in their order, and then the latest again."""
        state = self.state_
        challengers, buffers = state.lineup[self.n_estimators :], state.buffers
        self._renew(state, challengers)
        y, places = np.nonzero(buffers.arrivals)
        order = buffers.arrivals[y, places].argsort()
        y, places = y[order], places[order]
        unread = np.zeros((len(y), len(buffers.X)))
        replay = plain_plan(buffers.X[y, places], y, buffers.w[y, places], self.rate, unread)
        self._run(challengers, replay, n_voters=0, keeps_records=False)
        self._run(challengers, latest._replace(scores=unread[:1]), n_voters=0)
        state.contest_left[0] = self.window

    def _go_on_with_contest(self, rows: PlannedRows) -> int:
        """Returns the number of rows done."""
        state = self.state_
        rows = rows.part(0, end_after(rows.y, 0, int(state.contest_left[0])))
        self._run(state.lineup, rows, n_voters=self.n_estimators)
        _remember(state.buffers, rows)
        state.contest_left[0] -= np.count_nonzero(rows.y != UNLABELLED)
        if not state.contest_left[0]:
            self._end_contest()
        return len(rows.y)

    def _end_contest(self) -> None:
        """Move the better half of the line-up to its front."""
        lineup, tallies = self.state_.lineup, self.state_.members.tallies
        merits = np.nan_to_num([merit(tallies[seat], BY_KAPPA) for seat in lineup], nan=-np.inf)
        lineup[:] = np.roll(lineup[merits.argsort(kind="stable")], self.n_estimators)

    def _run(
        self, active: Ints, rows: PlannedRows, *, n_voters: int, keeps_records: bool = True
    ) -> None:
        forest, members = self.state_.trees.forest, self.state_.members
        run_members(
            forest, members, self.seed_, active, n_voters, rows, keeps_records=keeps_records
        )


@entry_kernel
def _raise_rates(class_sizes: Floats, rows: PlannedRows) -> None:
    """Raise each row's rate with the logarithm of its class's recent scarcity."""
    for i, y in enumerate(rows.y):
        if y != UNLABELLED:
            _, largest = count_class(class_sizes, y, _CLASS_SIZE_DECAY)
            rows.rates[i] *= 1.0 + math.log(largest / class_sizes[y])


@entry_kernel
def _remember(buffers: _Buffers, rows: PlannedRows) -> None:
    arrival = 0
    for count in buffers.n_seen:
        arrival += count
    for i, y in enumerate(rows.y):
        if y != UNLABELLED:
            place, arrival = buffers.n_seen[y] % buffers.w.shape[1], arrival + 1
            for j in range(rows.X.shape[1]):
                buffers.X[y, place, j] = rows.X[i, j]
            buffers.w[y, place], buffers.arrivals[y, place] = rows.w[i], arrival
            buffers.n_seen[y] += 1
