"""CALMID."""

import math
from typing import NamedTuple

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
    end_turn,
    new_turn,
    next_key,
    take_turn,
)
from skewstream.learners.watched.members import Rows, Watch, WatchedEnsemble
from skewstream.online.recent import require_encoded
from skewstream.online.voting import best_class
from skewstream.parameters import require_range
from skewstream.random import poisson, subkey
from skewstream.schema import UNLABELLED, Label, Schema

_RATE, _FIRST_THRESHOLD, _N_REPLAYED = 6.0, 0.5, 50


class _Buffers(NamedTuple):
    """A ring of the latest labelled rows of each class."""

    X: Floats  # [class, place, feature]
    difficulties: Floats  # NaN for one of the first rows
    arrivals: Ints  # counted from 1; 0 is an empty place
    n_seen: Ints

    def validate(self, schema: Schema) -> None:
        require_encoded(self.X, np.zeros(0, np.int64), schema)


class _Own(NamedTuple):
    asking: asking.Asking
    thresholds: Floats  # of the margin, by the likeliest class and the next
    buffers: _Buffers


class _State(NamedTuple):
    trees: TreeCommittee
    watch: Watch
    own: _Own


class CALMID(WatchedEnsemble):
    """CALMID (Liu et al. 2021): Leveraging Bagging that learns only from labels that it asks for.

    It asks where its two likeliest classes are close, and now and then at random. Hard rows and
    scarce classes weigh more, and a tree that is emptied learns each class's latest rows again.
    It is given every label like any model, and passes over those that it would not have asked for.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees.
    label_budget : float, default=0.2
        The share of the labels that it may ask for.
    random_state : int, default=None
        The seed of its draws.
    positive : label, default=None
        The class that probabilities are about. By default, the rarest.
    max_megabytes : float, default=512
        The bound on all its trees. A tree that has used its part stops splitting, and goes on
        learning in its leaves.

    Examples
    --------
    >>> model = CALMID(random_state=1).fit([[0.0], [1.0]] * 9, [0, 1] * 9)
    >>> model.predict([[1.0]]).tolist()
    [1]
    """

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
        """How many labels it has used."""
        return int(self.state_.own.asking.n_asked[0])

    def _new_state(self, schema: Schema) -> _State:
        require_range(self, label_budget=(0, 1))
        n_classes = schema.n_classes
        ring = n_classes, math.ceil(_N_REPLAYED / n_classes)
        X, n_seen = np.zeros((*ring, schema.n_features)), np.zeros(n_classes, np.int64)
        buffers = _Buffers(X, np.zeros(ring), np.zeros(ring, np.int64), n_seen)
        thresholds = np.full((n_classes, n_classes), _FIRST_THRESHOLD)
        own = _Own(asking.new_asking(n_classes), thresholds, buffers)
        return _State(*self._new_members(schema), own)

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        trees, watch, own = self.state_
        _ask(trees.forest, watch, own, float(self.label_budget), self.seed_, Rows(X, y, w, scores))


@entry_kernel
def _ask(forest: Forest, watch: Watch, own: _Own, budget: float, key: int, rows: Rows) -> None:
    turn = new_turn(forest)
    for i in range(len(rows.y)):
        x, y = rows.X[i], rows.y[i]
        ask_members(forest, turn, x)
        for member in range(len(forest.trees)):
            add_vote(turn, member, 1.0, rows.scores[i])
        if y == UNLABELLED:
            continue
        row_key = next_key(watch, key)
        is_asked, difficulty = _decide(own, rows.scores[i], y, budget, row_key)
        if is_asked:
            weight = rows.w[i] * (1.0 + _extra_weight(own.asking, y, difficulty))
            for member in range(len(forest.trees)):
                take_turn(forest, turn, member, x, y, weight * poisson(_RATE, row_key, member))
            _remember(own.buffers, x, y, difficulty, own.asking.n_rows[0])
            emptied = end_turn(forest, watch, turn)
            if emptied != NOBODY:
                _replay(forest, emptied, own, subkey(row_key, len(forest.trees)))


@inlined
def _decide(own: _Own, scores: Floats, y: int, budget: float, key: int) -> tuple[bool, float]:
    """Whether the label is asked for, and how hard the row was."""
    state = own.asking
    state.n_rows[0] += 1
    spare, is_starting = asking.spare_budget(state, budget), asking.is_starting(state)
    if spare <= 0.0 and not is_starting:
        return False, 0.0
    first, second, margin = _two_likeliest(scores)
    threshold, is_random = own.thresholds[first, second], asking.asks_at_random(state, key)
    is_asked = is_random or asking.asks_from_doubt(margin, threshold, spare, key)
    asking.move_window(state, y, is_random)
    state.n_asked[0] += is_asked
    if is_starting:
        return True, math.nan
    if margin < threshold:
        threshold *= asking.SHRINK if y == first else 1.0
        if y in (first, second) and _commonness(state, y) > asking.COMMON:
            threshold *= asking.SHRINK
    elif is_asked and y == second:
        threshold = max(_FIRST_THRESHOLD, asking.GROWTH * threshold)
    own.thresholds[first, second] = threshold
    if y == first:
        return is_asked, 1.0 - margin
    return is_asked, (1.0 + margin) * (math.e if y == second else math.e**2)


@inlined
def _two_likeliest(scores: Floats) -> tuple[int, int, float]:
    first = best_class(scores)
    second = 0 if first else 1
    for c in range(len(scores)):
        if c != first and scores[c] > scores[second]:
            second = c
    total = asking.total_of(scores)
    return first, second, (scores[first] - scores[second]) / total if total > 0.0 else 0.0


@inlined
def _commonness(state: asking.Asking, y: int) -> float:
    """1 for a class with an equal share."""
    return len(state.counts) * max(state.counts[y], 1.0) / max(asking.total_of(state.counts), 1.0)


@inlined
def _extra_weight(state: asking.Asking, y: int, difficulty: float) -> float:
    if math.isnan(difficulty):
        return 0.0
    return math.log(1.0 + difficulty + 1.0 / _commonness(state, y))


@inlined
def _remember(buffers: _Buffers, x: Floats, y: int, difficulty: float, arrival: int) -> None:
    place = buffers.n_seen[y] % buffers.arrivals.shape[1]
    for j in range(len(x)):
        buffers.X[y, place, j] = x[j]
    buffers.difficulties[y, place], buffers.arrivals[y, place] = difficulty, arrival
    buffers.n_seen[y] += 1


@inlined
def _replay(forest: Forest, member: int, own: _Own, key: int) -> None:
    """In the order in which the rows came. The older a row, the less extra weight it has."""
    buffers, now, last = own.buffers, own.asking.n_rows[0], 0
    while last < now:
        y, place, earliest = plain_int(0), plain_int(0), now + 1
        for c in range(len(buffers.arrivals)):
            for at, arrival in enumerate(buffers.arrivals[c]):
                if last < arrival < earliest:
                    y, place, earliest = c, at, arrival
        last = earliest
        extra = _extra_weight(own.asking, y, buffers.difficulties[y, place])
        extra *= math.exp((last - now) / asking.WINDOW_ROWS)
        weight = poisson(_RATE, key, last) * (1.0 + extra)
        if weight > 0.0:
            teach(forest, member, 0, buffers.X[y, place], y, weight)
