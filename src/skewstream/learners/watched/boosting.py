"""Online boosting (Oza & Russell 2001), and its forms for imbalance (Wang & Pineau 2016)."""

import math
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints, Records
from skewstream.jit import entry_kernel, inlined
from skewstream.learners.tree.committee import TreeCommittee
from skewstream.learners.tree.growing import all_have_room
from skewstream.learners.tree.layout import Forest
from skewstream.learners.tree.stepping import FINISHED
from skewstream.learners.watched.members import (
    Rows,
    Turn,
    Watch,
    WatchedEnsemble,
    add_vote,
    ask_members,
    new_turn,
    next_key,
    replace_worst,
    take_turn,
)
from skewstream.parameters import require_range
from skewstream.random import poisson
from skewstream.schema import NEGATIVE, POSITIVE, UNLABELLED, Label, Schema

_PLAIN, _COSTS, _UNDERSAMPLING = range(3)
_LEAST_PART = 1e-6  # of a member's weight, that counts as right and as wrong
_GREATEST_WEIGHT = 1e9

# The weight that a member has been handed with rows that it got right and wrong, and of each side.
_TALLY = np.dtype([(name, "f8") for name in ("right", "wrong", "negative", "positive", "vote")])


class _Rule(NamedTuple):
    kind: int
    setting: float  # a negative's cost, or the negatives that are learned for each positive


class _Tallies(NamedTuple):
    members: Records
    class_counts: Floats


class _State(NamedTuple):
    trees: TreeCommittee
    watch: Watch
    tallies: _Tallies


class _Boosting(WatchedEnsemble):
    def _rule(self) -> _Rule:
        return _Rule(_PLAIN, 1.0)

    def _new_state(self, schema: Schema) -> _State:
        trees, watch = self._new_members(schema)
        self._rule()
        tallies = _Tallies(np.zeros(self.n_estimators, _TALLY), np.zeros(schema.n_classes))
        return _State(trees, watch, tallies)

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        trees, watch, tallies = self.state_
        trees.run(_boost, watch, tallies, self._rule(), self.seed_, Rows(X, y, w, scores))


class OnlineAdaBoost(_Boosting):
    """Online AdaBoost: a row weighs more for each tree, the more the trees before it got it wrong.

    The worst tree is replaced as in `LeveragingBagging`, and keeps its tallies. A tree votes with
    the log odds of being right, which is our reading. It learns a row once with a Poisson weight,
    where the paper repeats the row.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees.
    random_state : int, default=None
        The seed of its draws.
    positive : label, default=None
        The class that probabilities are about. By default, the rarest.

    Examples
    --------
    >>> model = OnlineAdaBoost(random_state=1).fit([[0.0], [1.0]] * 9, [0, 1] * 9)
    >>> model.predict([[1.0]]).tolist()
    [1]
    """

    def __init__(
        self,
        n_estimators: int = 10,
        random_state: int | None = None,
        positive: Label | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.random_state = random_state
        self.positive = positive


class OnlineAdaC2(_Boosting):
    """Online AdaC2, for two classes: `OnlineAdaBoost` in which negatives lose weight at each tree.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees.
    negative_cost : float, default=0.1
        The cost of a negative row, where that of a positive one is 1.
    random_state : int, default=None
        The seed of its draws.
    positive : label, default=None
        The class that probabilities are about. By default, the rarest.

    Examples
    --------
    >>> model = OnlineAdaC2(random_state=1).fit([[0.0], [1.0]] * 9, [0, 1] * 9)
    >>> model.predict([[1.0]]).tolist()
    [1]
    """

    def __init__(
        self,
        n_estimators: int = 10,
        negative_cost: float = 0.1,
        random_state: int | None = None,
        positive: Label | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.negative_cost = negative_cost
        self.random_state = random_state
        self.positive = positive

    @property
    def multiclass(self) -> bool:
        return False

    def _rule(self) -> _Rule:
        require_range(self, negative_cost=(1e-6, 1))
        return _Rule(_COSTS, float(self.negative_cost))


class OnlineRUSBoost(_Boosting):
    """Online RUSBoost, for two classes: `OnlineAdaBoost` in which each tree undersamples negatives.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees.
    sampling_rate : float, default=3.0
        How many negatives a tree learns for each positive.
    random_state : int, default=None
        The seed of its draws.
    positive : label, default=None
        The class that probabilities are about. By default, the rarest.

    Examples
    --------
    >>> model = OnlineRUSBoost(random_state=1).fit([[0.0], [1.0]] * 9, [0, 1] * 9)
    >>> model.predict([[1.0]]).tolist()
    [1]
    """

    def __init__(
        self,
        n_estimators: int = 10,
        sampling_rate: float = 3.0,
        random_state: int | None = None,
        positive: Label | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.sampling_rate = sampling_rate
        self.random_state = random_state
        self.positive = positive

    @property
    def multiclass(self) -> bool:
        return False

    def _rule(self) -> _Rule:
        require_range(self, sampling_rate=(1e-6, 1e6))
        return _Rule(_UNDERSAMPLING, float(self.sampling_rate))


@entry_kernel
def _boost(
    forest: Forest, watch: Watch, tallies: _Tallies, rule: _Rule, key: int, rows: Rows, start: int
) -> int:
    turn, n_classes = new_turn(forest), len(tallies.class_counts)
    for i in range(start, len(rows.y)):
        x, y = rows.X[i], rows.y[i]
        if y != UNLABELLED and not all_have_room(forest):
            return i
        ask_members(forest, turn, x)
        _vote(turn, tallies.members, rows.scores[i])
        if y == UNLABELLED:
            continue
        row_key, weight = next_key(watch, key), 1.0
        tallies.class_counts[y] += 1.0
        cost = rule.setting if rule.kind == _COSTS and y == NEGATIVE else 1.0
        for member, tally in enumerate(tallies.members):
            tally["positive"] += weight * (y == POSITIVE)
            tally["negative"] += weight * (y != POSITIVE)
            rate = weight
            if rule.kind == _UNDERSAMPLING:
                rate = _undersampled(weight, tally, tallies.class_counts, y, rule.setting)
            count = poisson(rate, row_key, member)
            take_turn(forest, turn, member, x, y, count * rows.w[i])
            if count > 0.0 or rule.kind == _UNDERSAMPLING:
                weight = _handed_on(tally, rule.kind, cost * weight, turn.errors[member] > 0.0)
                tally["vote"] = _log_odds(tally, rule.kind, n_classes)
        replace_worst(forest, watch, turn.errors)
    return FINISHED


@inlined
def _vote(turn: Turn, tallies: Records, scores: Floats) -> None:
    """Equally, while no member is better than guessing."""
    total = 0.0
    for tally in tallies:
        total += tally["vote"]
    for member, tally in enumerate(tallies):
        add_vote(turn, member, tally["vote"] if total > 0.0 else 1.0, scores)


@inlined
def _undersampled(weight: float, tally: np.void, counts: Floats, y: int, factor: float) -> float:
    if min(counts[NEGATIVE], counts[POSITIVE]) == 0.0:
        return 1.0
    share = counts[POSITIVE] / (counts[NEGATIVE] + counts[POSITIVE])
    kept = factor * share / (1.0 - share)
    positive, negative = tally["positive"], tally["negative"]
    scaled = (factor + 1.0) * share * weight * (positive + negative)
    rate = scaled / (positive + kept * negative if y == POSITIVE else negative + positive / kept)
    return min(rate, _GREATEST_WEIGHT)


@inlined
def _received(tally: np.void, kind: int) -> float:
    if kind == _COSTS:
        return tally["positive"] + tally["negative"]
    return tally["right"] + tally["wrong"]


@inlined
def _handed_on(tally: np.void, kind: int, weight: float, is_wrong: bool) -> float:
    """Count a row, and return its weight for the next member."""
    tally["wrong"] += weight * is_wrong
    tally["right"] += weight * (not is_wrong)
    own = tally["wrong"] if is_wrong else tally["right"]
    if own == 0.0 or (kind == _PLAIN and tally["wrong"] == 0.0):
        return weight
    return min(weight * _received(tally, kind) / (2.0 * own), _GREATEST_WEIGHT)


@inlined
def _log_odds(tally: np.void, kind: int, n_classes: int) -> float:
    least = max(_LEAST_PART * _received(tally, kind), 1e-300)
    odds = (n_classes - 1) * max(tally["right"], least) / max(tally["wrong"], least)
    return math.log(max(odds, 1.0))
