"""Online boosting (Oza & Russell 2001), and its forms for imbalance (Wang & Pineau 2016)."""

import math
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints, Records
from skewstream.jit import entry_kernel, inlined
from skewstream.jit.stack import stack_array
from skewstream.learners.tree.committee import TreeCommittee
from skewstream.learners.tree.layout import Forest
from skewstream.learners.tree.stepping import as_probabilities, batch_size, clear_lanes, take_batch
from skewstream.learners.watched.members import (
    Rows,
    Watch,
    WatchedEnsemble,
    note_errors,
    replace_worst,
    start_batch,
)
from skewstream.online.voting import FAINTEST_VOTE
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
        _boost(trees.forest, watch, tallies, self._rule(), self.seed_, Rows(X, y, w, scores))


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
    max_megabytes : float, default=512
        The bound on all its trees. A tree that has used its part stops splitting, and goes on
        learning in its leaves.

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
        max_megabytes: float = 512,
    ) -> None:
        self.n_estimators = n_estimators
        self.random_state = random_state
        self.positive = positive
        self.max_megabytes = max_megabytes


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
    max_megabytes : float, default=512
        The bound on all its trees. A tree that has used its part stops splitting, and goes on
        learning in its leaves.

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
        max_megabytes: float = 512,
    ) -> None:
        self.n_estimators = n_estimators
        self.negative_cost = negative_cost
        self.random_state = random_state
        self.positive = positive
        self.max_megabytes = max_megabytes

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
    max_megabytes : float, default=512
        The bound on all its trees. A tree that has used its part stops splitting, and goes on
        learning in its leaves.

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
        max_megabytes: float = 512,
    ) -> None:
        self.n_estimators = n_estimators
        self.sampling_rate = sampling_rate
        self.random_state = random_state
        self.positive = positive
        self.max_megabytes = max_megabytes

    @property
    def multiclass(self) -> bool:
        return False

    def _rule(self) -> _Rule:
        require_range(self, sampling_rate=(1e-6, 1e6))
        return _Rule(_UNDERSAMPLING, float(self.sampling_rate))


class _Batch(NamedTuple):
    """A number for each row."""

    keys: Ints
    shares: Floats  # of the positives, so far
    handed: Floats  # the weight that the present member is handed
    received: Floats  # all that it has been handed up to this row
    weights: Floats  # with which it learns
    errors: Floats


@entry_kernel
def _boost(
    forest: Forest, watch: Watch, tallies: _Tallies, rule: _Rule, key: int, rows: Rows
) -> None:
    size, counts, start = batch_size(forest, len(rows.y)), tallies.class_counts, 0
    logs, numbers = stack_array(len(counts) * size, np.float64), stack_array(5 * size, np.float64)
    batch = _Batch(
        stack_array(size, np.int64),
        numbers[:size],
        numbers[size : 2 * size],
        numbers[2 * size : 3 * size],
        numbers[3 * size : 4 * size],
        numbers[4 * size :],
    )
    clear_lanes(logs)
    while start < len(rows.y):
        own = slice(start, start + start_batch(watch, key, rows.y[start:], batch.keys))
        y, has_risen = rows.y[own], False
        for i, label in enumerate(y):
            if label != UNLABELLED:
                counts[label] += 1.0
                batch.shares[i] = counts[POSITIVE] / (counts[NEGATIVE] + counts[POSITIVE])
                batch.handed[i] = 1.0
        for member, tally in enumerate(tallies.members):
            _draw_weights(tally, member, rule, y, rows.w[own], batch)
            take_batch(forest, member, rows.X[own], y, batch.weights, logs, batch.errors)
            _vote_and_hand_on(tally, rule, y, logs, batch, rows.scores[own])
            has_risen |= note_errors(watch, member, y, batch.errors)
        if has_risen:
            replace_worst(forest, watch)
        start += len(y)


@inlined
def _draw_weights(
    tally: np.void, member: int, rule: _Rule, y: Ints, w: Floats, batch: _Batch
) -> None:
    for i, label in enumerate(y):
        if label != UNLABELLED:
            rate = batch.handed[i]
            tally["positive"] += rate * (label == POSITIVE)
            tally["negative"] += rate * (label != POSITIVE)
            batch.received[i] = tally["positive"] + tally["negative"]
            if rule.kind == _UNDERSAMPLING:
                rate = _undersampled(rate, tally, batch.shares[i], label, rule.setting)
            batch.weights[i] = poisson(rate, batch.keys[i], member) * w[i]


@inlined
def _vote_and_hand_on(
    tally: np.void, rule: _Rule, y: Ints, logs: Floats, batch: _Batch, scores: Floats
) -> None:
    n_classes = scores.shape[1]
    stride = as_probabilities(logs, len(y), n_classes)
    for i, label in enumerate(y):
        for c in range(n_classes):
            scores[i, c] += max(tally["vote"], FAINTEST_VOTE) * logs[c * stride + i]
        if label != UNLABELLED and (batch.weights[i] > 0.0 or rule.kind == _UNDERSAMPLING):
            is_wrong, weight = batch.errors[i] > 0.0, batch.handed[i]
            if rule.kind == _COSTS and label == NEGATIVE:
                weight *= rule.setting
            tally["wrong"] += weight * is_wrong
            tally["right"] += weight * (not is_wrong)
            total = batch.received[i] if rule.kind == _COSTS else tally["right"] + tally["wrong"]
            alike = tally["wrong"] if is_wrong else tally["right"]
            if alike > 0.0 and (rule.kind != _PLAIN or tally["wrong"] > 0.0):
                weight = min(weight * total / (2.0 * alike), _GREATEST_WEIGHT)
            batch.handed[i], tally["vote"] = weight, _log_odds(tally, total, n_classes)


@inlined
def _undersampled(weight: float, tally: np.void, share: float, y: int, factor: float) -> float:
    if share in (0.0, 1.0):
        return 1.0
    kept = factor * share / (1.0 - share)
    positive, negative = tally["positive"], tally["negative"]
    scaled = (factor + 1.0) * share * weight * (positive + negative)
    rate = scaled / (positive + kept * negative if y == POSITIVE else negative + positive / kept)
    return min(rate, _GREATEST_WEIGHT)


@inlined
def _log_odds(tally: np.void, total: float, n_classes: int) -> float:
    least = max(_LEAST_PART * total, 1e-300)
    odds = (n_classes - 1) * max(tally["right"], least) / max(tally["wrong"], least)
    return math.log(odds) if odds > 1.0 else 0.0
