"""RLSACP, a cost-sensitive linear model that is fitted by recursive least squares."""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from skewstream.arrays import Bools, Floats, Ints
from skewstream.base.learner import Learner
from skewstream.errors import InputError
from skewstream.jit import entry_kernel, inlined
from skewstream.jit.stack import stack_array
from skewstream.learners.perceptrons.costs import HIGHEST_COST, cost_by_size
from skewstream.online.class_sizes import equal_sizes
from skewstream.online.dense import Densifier, densified, new_densifier
from skewstream.parameters import Choice, Constraints, Number
from skewstream.schema import UNLABELLED, Label, Schema

_FIRST_VARIANCE = 100.0
_REVIEW_PERIOD = 100  # The rows after which the classes' recalls are compared.
_WRONG, _RIGHT = range(2)
_MAX_COLUMNS = 5_000


class _State(NamedTuple):
    """The last of its `n_columns` is a constant 1, for the bias."""

    densifier: Densifier
    weights: Floats  # (n_columns,)
    covariance: Floats  # (n_columns, n_columns): the uncertainty of the weights
    # (n_columns,): whether the column was ever non-zero. Forgetting stops once the covariance's
    # trace is back at its first value, so it must not inflate the entries of unused columns.
    is_used: Bools
    class_sizes: Floats  # (2,)
    minority_cost: Floats  # (1,): for the weighting by recalls
    outcomes: Floats  # (2, 2): the rows since the last review, by class and by _WRONG or _RIGHT


class RLSACP(Learner):
    """The recursive least squares adaptive cost perceptron, for two classes.

    It is a linear model that forgets old rows quickly, and for which errors on the smaller class
    cost more. Every formula and default is our reading, checked against no source.

    Parameters
    ----------
    forgetting : float, default=0.99
        How much of the past is left after each row. At 1 nothing is forgotten.
    weighting : {"sizes", "recalls"}, default="sizes"
        What an error on the smaller class costs, from 1 to 100. With "sizes" it is the ratio of the
        recent class sizes. With "recalls" it moves by 1 every 100 rows: up if that class had the
        lower recall, and otherwise down.
    positive : label, default=None
        The class that matters. By default it is the rarest.

    References
    ----------
    Ghazikhani, Monsefi & Sadoghi Yazdi (2013).

    Examples
    --------
    >>> RLSACP().fit([[0.0], [1.0]] * 9, [0, 1] * 9).predict([[1.0]]).tolist()
    [1]
    """

    _constraints: ClassVar[Constraints] = {
        "forgetting": Number(0.5, 1),
        "weighting": Choice(("sizes", "recalls")),
    }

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
        densifier = new_densifier(schema)
        n_columns = densifier.width + 1
        if n_columns > _MAX_COLUMNS:
            raise InputError(
                f"RLSACP keeps a square matrix, and takes under {_MAX_COLUMNS:,} columns"
            )
        return _State(
            densifier=densifier,
            weights=np.zeros(n_columns),
            covariance=_FIRST_VARIANCE * np.eye(n_columns),
            is_used=np.zeros(n_columns, bool),
            class_sizes=equal_sizes(2),
            minority_cost=np.ones(1),
            outcomes=np.zeros((2, 2)),
        )

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        dense = np.column_stack([densified(self.state_.densifier, X, y), np.ones(len(y))])
        by_recall = self.weighting == "recalls"
        _score_then_learn(self.state_, float(self.forgetting), by_recall, dense, y, w, scores)


@inlined
def _cost_by_recall(state: _State, y: int, is_right: bool) -> float:
    """Count the outcome, review the minority's cost if that is due, and return the row's cost."""
    outcomes = state.outcomes
    minority = 0 if state.class_sizes[0] < state.class_sizes[1] else 1
    majority = 1 - minority
    outcomes[y, _RIGHT if is_right else _WRONG] += 1.0
    n_minority = outcomes[minority, _WRONG] + outcomes[minority, _RIGHT]
    n_majority = outcomes[majority, _WRONG] + outcomes[majority, _RIGHT]
    if n_minority + n_majority >= _REVIEW_PERIOD:
        if n_minority > 0.0 and n_majority > 0.0:
            minority_recall = outcomes[minority, _RIGHT] / n_minority
            step = 1.0 if minority_recall < outcomes[majority, _RIGHT] / n_majority else -1.0
            state.minority_cost[0] = min(max(state.minority_cost[0] + step, 1.0), HIGHEST_COST)
        for c in range(2):
            outcomes[c, _WRONG] = outcomes[c, _RIGHT] = 0.0
    return state.minority_cost[0] if y == minority else 1.0


@entry_kernel
def _score_then_learn(
    state: _State,
    forgetting: float,
    by_recall: bool,
    dense: Floats,
    y: Ints,
    w: Floats,
    scores: Floats,
) -> None:
    """Score each row, and then take a weighted least-squares step towards its target, −1 or 1.

    dense : (n_rows, n_columns)
    y, w : (n_rows,)
    scores : (n_rows, 2)
    """
    covariance, n_columns = state.covariance, dense.shape[1]
    gain = stack_array(n_columns, np.float64)
    for i in range(len(y)):
        x, output = dense[i], 0.0
        for j in range(n_columns):
            output += state.weights[j] * x[j]
        scores[i, 1] = 0.5 + 0.5 * math.tanh(output)
        scores[i, 0] = 1.0 - scores[i, 1]
        if y[i] == UNLABELLED:
            continue
        cost = cost_by_size(state.class_sizes, y[i])
        if by_recall:
            cost = _cost_by_recall(state, y[i], (output > 0.0) == y[i])

        leverage, excess_trace = 0.0, 0.0
        for j in range(n_columns):
            gain[j] = 0.0
            state.is_used[j] |= x[j] != 0.0
        for j in range(n_columns):
            if x[j] != 0.0:  # One-hot columns are mostly zero.
                for k in range(n_columns):
                    gain[k] += covariance[j, k] * x[j]
        for j in range(n_columns):
            leverage += gain[j] * x[j]
            excess_trace += covariance[j, j] - _FIRST_VARIANCE
        scale = 1.0 / (forgetting / (cost * w[i]) + max(leverage, 0.0))
        # Unchecked, forgetting would blow up the covariance in directions that the rows never vary.
        growth = 1.0 if excess_trace > 0.0 else 1.0 / forgetting
        for j in range(n_columns):
            state.weights[j] += scale * gain[j] * (2.0 * y[i] - 1.0 - output)
            if state.is_used[j]:
                for k in range(n_columns):
                    covariance[j, k] = (covariance[j, k] - scale * (gain[j] * gain[k])) * growth
