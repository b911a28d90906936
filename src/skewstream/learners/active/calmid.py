"""CALMID, an active learner built on Leveraging Bagging."""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.jit import entry_kernel, inlined, plain_int
from skewstream.learners.active import asking
from skewstream.learners.tree.committee import TreeCommittee
from skewstream.learners.tree.layout import Forest
from skewstream.learners.tree.stepping import teach
from skewstream.learners.watched.by_rows import (
    NOBODY,
    add_vote,
    ask_members,
    end_row,
    new_ballot,
    next_key,
    teach_member,
)
from skewstream.learners.watched.members import ErrorWindows, Rows, WatchedEnsemble
from skewstream.online.recent import require_encoded
from skewstream.online.voting import best_class
from skewstream.parameters import SHARE, Constraints
from skewstream.random import poisson, subkey
from skewstream.schema import UNLABELLED, Label, Schema

_POISSON_RATE = 6.0
_FIRST_THRESHOLD = 0.5
_N_REPLAYED = 50  # The classes share these rows equally.


class _ReplayBuffers(NamedTuple):
    """A ring of the latest labelled rows of each class, for an emptied tree to learn again."""

    X: Floats  # (n_classes, n_places, n_features)
    difficulties: Floats  # (n_classes, n_places): NaN for a row of the warm-up
    arrivals: Ints  # (n_classes, n_places): the row's number from 1, or 0 for an empty place
    n_seen: Ints  # (n_classes,): the rows that were ever added

    def validate(self, schema: Schema) -> None:
        require_encoded(self.X, np.zeros(0, np.int64), schema)


class _ActiveState(NamedTuple):
    """What CALMID keeps besides its trees."""

    asking: asking.Asking
    # (n_classes, n_classes): the margin under which it asks, by the likeliest class and the next
    thresholds: Floats
    buffers: _ReplayBuffers


class _State(NamedTuple):
    trees: TreeCommittee
    watch: ErrorWindows
    own: _ActiveState


class CALMID(WatchedEnsemble):
    """Leveraging Bagging that learns only from the labels that it asks for.

    It asks when its two likeliest classes are close, and now and then at random. Hard rows and
    scarce classes weigh more, and a tree that is emptied learns each class's latest rows again.
    You give it every label, as with any model, and it ignores those that it would not have asked
    for.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees.
    label_budget : float, default=0.2
        The share of the labels that it may ask for. It asks for the first 499 whatever the budget.
    random_state : int, default=None
        The seed of the Poisson weights and of the decisions to ask.
    positive : label, default=None
        The class that matters. By default it is the rarest.
    max_megabytes : float, default=512
        The bound on the memory of all trees together. At it, trees stop splitting and their
        leaves go on learning.

    References
    ----------
    Liu et al. (2021), "A comprehensive active learning method for multiclass imbalanced data
    streams with concept drift", Knowledge-Based Systems.

    Examples
    --------
    >>> model = CALMID(random_state=1).fit([[0.0], [1.0]] * 2_500, [0, 1] * 2_500)
    >>> model.predict([[1.0]]).tolist(), model.n_asked_ <= 1_001
    ([1], True)
    """

    _constraints: ClassVar[Constraints] = {"label_budget": SHARE}

    def __init__(
        self,
        n_estimators: int = 10,
        label_budget: float = 0.2,
        random_state: int | None = None,
        positive: Label | None = None,
        max_megabytes: float = 512,
    ) -> None:
        self.n_estimators = n_estimators
        self.label_budget = label_budget
        self.random_state = random_state
        self.positive = positive
        self.max_megabytes = max_megabytes

    @property
    def n_asked_(self) -> int:
        """The number of labels that it has asked for."""
        return int(self.state_.own.asking.n_asked[0])

    def _new_state(self, schema: Schema) -> _State:
        n_classes = schema.n_classes
        places = n_classes, math.ceil(_N_REPLAYED / n_classes)
        buffers = _ReplayBuffers(
            X=np.zeros((*places, schema.n_features)),
            difficulties=np.zeros(places),
            arrivals=np.zeros(places, np.int64),
            n_seen=np.zeros(n_classes, np.int64),
        )
        thresholds = np.full((n_classes, n_classes), _FIRST_THRESHOLD)
        active = _ActiveState(asking.new_asking(n_classes), thresholds, buffers)
        return _State(*self._new_members(schema), active)

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        trees, watch, active = self.state_
        rows = Rows(X, y, w, scores)
        _score_then_learn(trees.forest, watch, active, float(self.label_budget), self.seed_, rows)


@entry_kernel
def _score_then_learn(
    forest: Forest, watch: ErrorWindows, active: _ActiveState, budget: float, key: int, rows: Rows
) -> None:
    """Score each row, and learn it if its label is asked for."""
    ballot = new_ballot(forest)
    for i in range(len(rows.y)):
        x, y = rows.X[i], rows.y[i]
        ask_members(forest, ballot, x)
        for member in range(len(forest.trees)):
            add_vote(ballot, member, 1.0, rows.scores[i])
        if y == UNLABELLED:
            continue
        row_key = next_key(watch, key)
        is_asked, difficulty = _decide_to_ask(active, rows.scores[i], y, budget, row_key)
        if is_asked:
            weight = rows.w[i] * (1.0 + _extra_weight(active.asking, y, difficulty))
            for member in range(len(forest.trees)):
                n_copies = poisson(_POISSON_RATE, row_key, member)
                teach_member(forest, ballot, member, x, y, weight * n_copies)
            _remember(active.buffers, x, y, difficulty, active.asking.n_rows[0])
            emptied = end_row(forest, watch, ballot)
            if emptied != NOBODY:
                _replay(forest, emptied, active, subkey(row_key, len(forest.trees)))


@inlined
def _decide_to_ask(
    active: _ActiveState, scores: Floats, y: int, budget: float, key: int
) -> tuple[bool, float]:
    """Return whether the label is asked for and how hard the row was, and adapt the threshold.

    scores : (n_classes,)
    """
    state = active.asking
    state.n_rows[0] += 1
    spare, is_warming_up = asking.spare_budget(state, budget), asking.is_warming_up(state)
    if spare <= 0.0 and not is_warming_up:
        return False, 0.0
    first, second, margin = _two_likeliest(scores)
    threshold, is_random = active.thresholds[first, second], asking.asks_at_random(state, key)
    is_asked = is_random or asking.asks_from_doubt(margin, threshold, spare, key)
    asking.move_window(state, y, is_random)
    state.n_asked[0] += is_asked
    if is_warming_up:
        return True, math.nan

    if margin < threshold:  # Ask less often where the label was no surprise, or of a common class.
        if y == first:
            threshold *= asking.THRESHOLD_SHRINK
        if y in (first, second) and _commonness(state, y) > asking.COMMON:
            threshold *= asking.THRESHOLD_SHRINK
    elif is_asked and y == second:  # It was sure and wrong, so it should ask more often.
        threshold = max(_FIRST_THRESHOLD, asking.THRESHOLD_GROWTH * threshold)
    active.thresholds[first, second] = threshold

    if y == first:
        return is_asked, 1.0 - margin
    return is_asked, (1.0 + margin) * (math.e if y == second else math.e**2)


@inlined
def _two_likeliest(scores: Floats) -> tuple[int, int, float]:
    """Return the likeliest class, the next, and the margin between their probabilities."""
    first = best_class(scores)
    second = 1 if first == 0 else 0
    for c in range(len(scores)):
        if c != first and scores[c] > scores[second]:
            second = c
    total = asking.total_of(scores)
    margin = (scores[first] - scores[second]) / total if total > 0.0 else 0.0
    return first, second, margin


@inlined
def _commonness(state: asking.Asking, y: int) -> float:
    """Return the class's share of the random labels, over an equal share."""
    return len(state.counts) * max(state.counts[y], 1.0) / max(asking.total_of(state.counts), 1.0)


@inlined
def _extra_weight(state: asking.Asking, y: int, difficulty: float) -> float:
    """Return what a row weighs beyond 1, for being hard and for being of a scarce class."""
    if math.isnan(difficulty):
        return 0.0
    return math.log(1.0 + difficulty + 1.0 / _commonness(state, y))


@inlined
def _remember(buffers: _ReplayBuffers, x: Floats, y: int, difficulty: float, arrival: int) -> None:
    place = buffers.n_seen[y] % buffers.arrivals.shape[1]
    for j in range(len(x)):
        buffers.X[y, place, j] = x[j]
    buffers.difficulties[y, place], buffers.arrivals[y, place] = difficulty, arrival
    buffers.n_seen[y] += 1


@inlined
def _replay(forest: Forest, member: int, active: _ActiveState, key: int) -> None:
    """Teach an emptied tree the buffered rows, in the order in which they came.

    The older a row is, the less extra weight it has.
    """
    buffers, now, arrival = active.buffers, active.asking.n_rows[0], 0
    while arrival < now:  # The present row is in the buffers, so it ends the loop.
        y, place, earliest = plain_int(0), plain_int(0), now + 1
        for c in range(len(buffers.arrivals)):
            for at, candidate in enumerate(buffers.arrivals[c]):
                if arrival < candidate < earliest:
                    y, place, earliest = c, at, candidate
        arrival = earliest
        extra = _extra_weight(active.asking, y, buffers.difficulties[y, place])
        extra *= math.exp((arrival - now) / asking.WINDOW_ROWS)
        weight = poisson(_POISSON_RATE, key, arrival) * (1.0 + extra)
        if weight > 0.0:
            teach(forest, member, 0, buffers.X[y, place], y, weight)
