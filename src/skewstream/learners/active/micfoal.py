"""MicFoal, an active learner built on the adaptive random forest."""

import math
from typing import ClassVar, NamedTuple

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
from skewstream.parameters import MEGABYTES, N_MEMBERS, SHARE, Constraints
from skewstream.random import subkey
from skewstream.schema import UNLABELLED, Label, Schema

_FIRST_THRESHOLD = 0.9
# From the first label of a class until one of another known class, the budget is this much higher.
_BONUS_FOR_NEW_CLASS = 0.1
_NO_NEW_CLASS = 0


class _ActiveState(NamedTuple):
    """What MicFoal keeps besides its forest."""

    asking: asking.Asking
    thresholds: Floats  # (n_classes,): the probability under which it asks, by the predicted class
    commonness: Floats  # (n_classes,): the share of the random labels, over an equal share
    is_seen: Bools  # (n_classes,): whether a label of the class was ever asked for
    newest: Ints  # (1,): the class that earns the bonus plus 1, or _NO_NEW_CLASS


class _State(NamedTuple):
    forest: ForestState
    own: _ActiveState


class MicFoal(Learner):
    """An adaptive random forest that learns only from the labels that it asks for.

    It asks when it is unsure, and now and then at random. Hard rows and scarce classes weigh more.
    You give it every label, as with any model, and it ignores those that it would not have asked
    for.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees.
    label_budget : float, default=0.2
        The share of the labels up to which it asks when it is unsure. Whatever the budget, it asks
        for the first 499, and for a tenth of the others at random.
    random_state : int, default=None
        The seed of the forest and of the decisions to ask.
    positive : label, default=None
        The class that matters. By default it is the rarest.
    max_megabytes : float, default=512
        The bound on the memory of all trees together. At it, trees stop splitting and their
        leaves go on learning.

    References
    ----------
    Liu et al. (2023).

    Examples
    --------
    >>> model = MicFoal(random_state=1).fit([[0.0], [1.0]] * 2_500, [0, 1] * 2_500)
    >>> model.predict([[1.0]]).tolist(), model.n_asked_ < 1_250
    ([1], True)
    """

    _constraints: ClassVar[Constraints] = {
        "n_estimators": N_MEMBERS,
        "label_budget": SHARE,
        "max_megabytes": MEGABYTES,
    }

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
        active = _ActiveState(
            asking=asking.new_asking(n_classes),
            thresholds=np.full(n_classes, _FIRST_THRESHOLD),
            commonness=np.zeros(n_classes),
            is_seen=np.zeros(n_classes, bool),
            newest=np.zeros(1, np.int64),
        )
        forest = within.new_forest(self.n_estimators, schema, self.seed_, float(self.max_megabytes))
        return _State(forest, active)

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        forest, active = self.state_
        inner, rows = within.inner_of(forest, self.schema_, self.seed_), Rows(X, y, w, scores)
        _score_then_learn(forest.trees.forest, inner, active, float(self.label_budget), rows)


@entry_kernel
def _score_then_learn(
    forest: Forest, inner: within.Inner, active: _ActiveState, budget: float, rows: Rows
) -> None:
    """Score each row, and learn it if its label is asked for."""
    for i in range(len(rows.y)):
        x, y = rows.X[i], rows.y[i]
        within.score(forest, inner, x)
        within.copy_scores(inner, rows.scores[i])
        if y != UNLABELLED:
            key = subkey(inner.key, -1 - active.asking.n_rows[0])  # The forest's are positive.
            weight = _weight_if_asked(active, rows.scores[i], y, budget, key)
            if weight > 0.0:
                within.score_then_learn(forest, inner, x, y, weight * rows.w[i])


@inlined
def _weight_if_asked(
    active: _ActiveState, scores: Floats, y: int, budget: float, key: int
) -> float:
    """Return the row's weight, or 0 if its label is not asked for, and adapt the threshold.

    scores : (n_classes,)
    """
    state, total, predicted = active.asking, asking.total_of(scores), best_class(scores)
    state.n_rows[0] += 1
    bonus = 0.0 if active.newest[0] == _NO_NEW_CLASS else _BONUS_FOR_NEW_CLASS
    spare = asking.spare_budget(state, budget + bonus)
    confidence = scores[predicted] / total if total > 0.0 else 0.0
    threshold = active.thresholds[predicted]
    is_random = total == 0.0 or asking.asks_at_random(state, key)
    asking.move_window(state, y, is_random)
    if not (is_random or asking.asks_from_doubt(confidence, threshold, spare, key)):
        return 0.0

    state.n_asked[0] += 1
    if not active.is_seen[y]:
        active.is_seen[y], active.newest[0] = True, y + 1
    elif active.newest[0] != y + 1:
        active.newest[0] = _NO_NEW_CLASS

    n_random = asking.total_of(state.counts)
    if is_random:
        n_present = _n_nonzero(state.counts)
        for c, count in enumerate(state.counts):
            active.commonness[c] = count * n_present / (n_random + 1.0)

    if spare > 0.0 and confidence <= threshold:
        if y == predicted:  # It need not have asked.
            n_shrinks = 2 if active.commonness[y] > asking.COMMON else 1
            active.thresholds[predicted] *= asking.THRESHOLD_SHRINK**n_shrinks
    elif y != predicted and not asking.is_warming_up(state):
        active.thresholds[predicted] = max(_FIRST_THRESHOLD, asking.THRESHOLD_GROWTH * threshold)

    scarcity = 1.0 / active.commonness[y] if active.commonness[y] > 0.0 else n_random + 1.0
    if y == predicted:
        difficulty = 1.0 + threshold - confidence
    else:
        difficulty = 2.0 * (_n_nonzero(active.is_seen) + 1)
    return 1.0 + math.log(1.0 + difficulty + scarcity)


@inlined
def _n_nonzero(values: np.ndarray) -> int:
    count = 0
    for value in values:
        count += value != 0
    return count
