"""MicFoal."""

import math
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Bools, Floats, Ints
from skewstream.base.learner import Learner
from skewstream.jit import entry_kernel, inlined
from skewstream.learners.active import asking
from skewstream.learners.forest import within
from skewstream.learners.forest.arf import ForestState
from skewstream.learners.tree.layout import Forest
from skewstream.learners.watched.members import Rows
from skewstream.online.voting import best_class
from skewstream.parameters import megabytes_of, require_range
from skewstream.random import subkey
from skewstream.schema import UNLABELLED, Label, Schema

_FIRST_THRESHOLD, _BONUS_FOR_NEW_CLASS = 0.9, 0.1


class _Own(NamedTuple):
    asking: asking.Asking
    thresholds: Floats  # of the highest probability, by its class
    commonness: Floats  # 1 for a class with an equal share of the random labels
    is_seen: Bools
    newest: Ints  # one more than the class that has a bonus, or 0


class _State(NamedTuple):
    forest: ForestState
    own: _Own


class MicFoal(Learner):
    """MicFoal (Liu et al. 2023): an `ARF` that learns only from labels that it asks for.

    It asks where it is unsure, and now and then at random. Hard rows and scarce classes weigh more.
    It is given every label like any model, and passes over those that it would not have asked for.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees.
    label_budget : float, default=0.2
        The share of the labels that it may ask for. Those at random come on top if need be.
    random_state : int, default=None
        The seed of its draws.
    positive : label, default=None
        The class that probabilities are about. By default, the rarest.
    max_megabytes : float, default=512
        The bound on all its trees. A tree that has used its part stops splitting, and goes on
        learning in its leaves.

    Examples
    --------
    >>> model = MicFoal(random_state=1).fit([[0.0], [1.0]] * 9, [0, 1] * 9)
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
        n = schema.n_classes
        by_class = np.full(n, _FIRST_THRESHOLD), np.zeros(n), np.zeros(n, bool)
        own = _Own(asking.new_asking(n), *by_class, np.zeros(1, np.int64))
        return _State(
            within.new_forest(self.n_estimators, schema, self.seed_, megabytes_of(self)), own
        )

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        forest, own = self.state_
        inner = within.inner_of(forest, self.schema_, self.seed_)
        _ask(forest.trees.forest, inner, own, float(self.label_budget), Rows(X, y, w, scores))


@entry_kernel
def _ask(forest: Forest, inner: within.Inner, own: _Own, budget: float, rows: Rows) -> None:
    for i in range(len(rows.y)):
        x, y = rows.X[i], rows.y[i]
        within.score(forest, inner, x)
        within.copy_scores(inner, rows.scores[i])
        if y != UNLABELLED:
            key = subkey(inner.key, -1 - own.asking.n_rows[0])
            weight = _weight_if_asked(own, rows.scores[i], y, budget, key)
            if weight > 0.0:
                within.score_then_learn(forest, inner, x, y, weight * rows.w[i])


@inlined
def _weight_if_asked(own: _Own, scores: Floats, y: int, budget: float, key: int) -> float:
    """0 if the label is not asked for."""
    state, total, chosen = own.asking, asking.total_of(scores), best_class(scores)
    state.n_rows[0] += 1
    spare = asking.spare_budget(state, budget + _BONUS_FOR_NEW_CLASS * (own.newest[0] > 0))
    confidence, threshold = scores[chosen] / total if total > 0.0 else 0.0, own.thresholds[chosen]
    is_random = total == 0.0 or asking.asks_at_random(state, key)
    asking.move_window(state, y, is_random)
    if not (is_random or asking.asks_from_doubt(confidence, threshold, spare, key)):
        return 0.0

    state.n_asked[0] += 1
    if not own.is_seen[y] or own.newest[0] != y + 1:
        own.newest[0] = 0 if own.is_seen[y] else y + 1
    own.is_seen[y] = True
    n_random = asking.total_of(state.counts)
    if is_random:
        n_present = _n_nonzero(state.counts)
        for c, count in enumerate(state.counts):
            own.commonness[c] = count * n_present / (n_random + 1.0)
    if spare > 0.0 and confidence <= threshold:
        if y == chosen:
            own.thresholds[chosen] *= asking.SHRINK ** (1 + (own.commonness[y] > asking.COMMON))
    elif y != chosen and not asking.is_starting(state):
        own.thresholds[chosen] = max(_FIRST_THRESHOLD, asking.GROWTH * threshold)

    scarcity = 1.0 / own.commonness[y] if own.commonness[y] > 0.0 else n_random + 1.0
    difficulty = 2.0 * (_n_nonzero(own.is_seen) + 1)
    if y == chosen:
        difficulty = 1.0 + threshold - confidence
    return 1.0 + math.log(1.0 + difficulty + scarcity)


@inlined
def _n_nonzero(values: np.ndarray) -> int:
    count = 0
    for value in values:
        count += value != 0
    return count
