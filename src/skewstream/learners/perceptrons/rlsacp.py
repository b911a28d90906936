"""RLSACP."""

import math
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Bools, Floats, Ints
from skewstream.base.learner import Learner
from skewstream.errors import InputError
from skewstream.jit import entry_kernel, inlined
from skewstream.jit.stack import stack_array
from skewstream.learners.perceptrons.costs import HIGHEST_COST, cost_by_size
from skewstream.online.class_sizes import equal_sizes
from skewstream.online.dense import Densifier, densified, new_densifier
from skewstream.parameters import require_choice, require_range
from skewstream.schema import UNLABELLED, Label, Schema

_FIRST_VARIANCE = 100.0
_REVIEW_PERIOD = 100
_MAX_COLUMNS = 5_000


class _State(NamedTuple):
    densifier: Densifier
    weights: Floats
    covariance: Floats
    is_used: Bools  # A column that was never non-zero must not use up the room for forgetting.
    class_sizes: Floats
    minority_cost: Floats
    outcomes: Floats  # [class, wrong or right] since the last review


class RLSACP(Learner):
    """The recursive least squares adaptive cost perceptron (2013), for two classes.

    Errors weigh by class: by the recent class "sizes", or by a cost that follows the two classes'
    "recalls". Every formula and default is our reading, checked against no source.

    >>> RLSACP().fit([[0.0], [1.0]] * 9, [0, 1] * 9).predict([[1.0]]).tolist()
    [1]
    """

    def __init__(
        self,
        forgetting: float = 0.99,
        weighting: str = "sizes",
        positive: Label | None = None,
    ) -> None:
        self.forgetting = forgetting
        self.weighting = weighting
        self.positive = positive

    @property
    def multiclass(self) -> bool:
        return False

    def _new_state(self, schema: Schema) -> _State:
        require_range(self, forgetting=(0.5, 1))
        require_choice(self, weighting=("sizes", "recalls"))
        densifier = new_densifier(schema)
        if (n := densifier.width + 1) > _MAX_COLUMNS:
            raise InputError(
                f"RLSACP keeps a square matrix, and takes under {_MAX_COLUMNS:,} columns"
            )
        covariance, unused = _FIRST_VARIANCE * np.eye(n), np.zeros(n, bool)
        return _State(
            densifier, np.zeros(n), covariance, unused, equal_sizes(2), np.ones(1), np.zeros((2, 2))
        )

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        Z = np.column_stack([densified(self.state_.densifier, X, y), np.ones(len(y))])
        _score_then_learn(
            self.state_, float(self.forgetting), self.weighting == "recalls", Z, y, w, scores
        )


@inlined
def _cost_by_recall(state: _State, y: int, is_right: bool) -> float:
    outcomes, minority = state.outcomes, 0 if state.class_sizes[0] < state.class_sizes[1] else 1
    outcomes[y, 1 if is_right else 0] += 1.0
    n_negative, n_positive = outcomes[0, 0] + outcomes[0, 1], outcomes[1, 0] + outcomes[1, 1]
    if n_negative + n_positive >= _REVIEW_PERIOD:
        lead = (outcomes[1, 1] / n_positive - outcomes[0, 1] / n_negative) * (2 * minority - 1)
        step = 1.0 if lead < 0.0 else -1.0 if lead >= 0.0 else 0.0  # NaN if a class was absent
        state.minority_cost[0] = min(max(state.minority_cost[0] + step, 1.0), HIGHEST_COST)
        outcomes[0, 0] = outcomes[0, 1] = outcomes[1, 0] = outcomes[1, 1] = 0.0
    return state.minority_cost[0] if y == minority else 1.0


@entry_kernel
def _score_then_learn(
    state: _State, forgetting: float, by_recall: bool, Z: Floats, y: Ints, w: Floats, scores: Floats
) -> None:
    P, n = state.covariance, Z.shape[1]
    gain = stack_array(n, np.float64)
    for i in range(len(y)):
        z, output = Z[i], 0.0
        for j in range(n):
            output += state.weights[j] * z[j]
        scores[i, 1] = 0.5 + 0.5 * math.tanh(output)
        scores[i, 0] = 1.0 - scores[i, 1]
        if y[i] == UNLABELLED:
            continue
        cost = cost_by_size(state.class_sizes, y[i])
        if by_recall:
            cost = _cost_by_recall(state, y[i], (output > 0.0) == y[i])

        leverage, excess = 0.0, 0.0
        for j in range(n):
            gain[j] = 0.0
            state.is_used[j] |= z[j] != 0.0
        for j in range(n):
            for k in range(n if z[j] != 0.0 else 0):
                gain[k] += P[j, k] * z[j]
        for j in range(n):
            leverage += gain[j] * z[j]
            excess += P[j, j] - _FIRST_VARIANCE
        scale = 1.0 / (forgetting / (cost * w[i]) + max(leverage, 0.0))
        growth = 1.0 if excess > 0.0 else 1.0 / forgetting
        for j in range(n):
            state.weights[j] += scale * gain[j] * (2.0 * y[i] - 1.0 - output)
            for k in range(n if state.is_used[j] else 0):
                P[j, k] = (P[j, k] - scale * (gain[j] * gain[k])) * growth
