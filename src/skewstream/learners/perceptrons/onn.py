"""ONN, a small cost-sensitive network that learns by gradient descent."""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.base.learner import Learner
from skewstream.jit import entry_kernel, inlined
from skewstream.jit.stack import stack_array
from skewstream.learners.perceptrons.costs import cost_by_size
from skewstream.online.class_sizes import equal_sizes
from skewstream.online.dense import Densifier, densified, new_densifier, random_column_weights
from skewstream.parameters import Constraints, Count, Number
from skewstream.schema import UNLABELLED, Label, Schema

_LARGEST_FIRST_WEIGHT = 0.5
_LARGEST_EXPONENT = 500.0  # `exp` overflows a little above 700.


class _State(NamedTuple):
    densifier: Densifier
    inputs: Floats  # (n_hidden, n_columns + 1): the hidden units' weights, with the bias last
    outputs: Floats  # (n_hidden + 1,): the output unit's weights, with the bias last
    class_sizes: Floats  # (2,)


class ONN(Learner):
    """The online cost-sensitive neural network, for two classes.

    It has one hidden layer of sigmoid units. Each row makes one gradient step on its squared
    error, times how much scarcer its class is than the other. The constant step size stands in for
    the paper's forgetting. Every formula and default is our reading, checked against no source.

    Parameters
    ----------
    n_hidden : int, default=10
        The number of hidden units.
    learning_rate : float, default=0.1
        The size of each gradient step.
    random_state : int, default=None
        The seed of the first weights.
    positive : label, default=None
        The class that matters. By default it is the rarest.

    References
    ----------
    Ghazikhani, Monsefi & Sadoghi Yazdi (2014).

    Examples
    --------
    >>> ONN(random_state=1).fit([[0.0], [1.0]] * 200, [0, 1] * 200).predict([[1.0]]).tolist()
    [1]
    """

    _constraints: ClassVar[Constraints] = {
        "n_hidden": Count(1, 2_000),
        "learning_rate": Number(0, 100),
    }

    def __init__(
        self,
        n_hidden: int = 10,
        learning_rate: float = 0.1,
        random_state: int | None = None,
        positive: Label | None = None,
    ) -> None:
        self.n_hidden = n_hidden
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.positive = positive

    @property
    def multiclass(self) -> bool:
        return False

    def _new_state(self, schema: Schema) -> _State:
        densifier, random = new_densifier(schema), np.random.default_rng(self.seed_)
        inputs = random_column_weights(densifier, random, _LARGEST_FIRST_WEIGHT, self.n_hidden, 1)
        outputs = random.uniform(-_LARGEST_FIRST_WEIGHT, _LARGEST_FIRST_WEIGHT, self.n_hidden + 1)
        return _State(densifier, inputs[..., 0].copy(), outputs, equal_sizes(2))

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        dense = densified(self.state_.densifier, X, y)
        _score_then_learn(self.state_, float(self.learning_rate), dense, y, w, scores)


@inlined
def _activation(weights: Floats, inputs: Floats) -> float:
    """Return a sigmoid unit's output. Its last weight is the bias."""
    total = weights[len(inputs)]
    for j in range(len(inputs)):
        total += weights[j] * inputs[j]
    return 1.0 / (1.0 + math.exp(min(-total, _LARGEST_EXPONENT)))


@inlined
def _step_weights(weights: Floats, inputs: Floats, step: float) -> None:
    weights[len(inputs)] += step
    for j in range(len(inputs)):
        weights[j] += step * inputs[j]


@entry_kernel
def _score_then_learn(
    state: _State, rate: float, dense: Floats, y: Ints, w: Floats, scores: Floats
) -> None:
    """Score each row, and then take a gradient step on it by backpropagation.

    dense : (n_rows, n_columns)
    y, w : (n_rows,)
    scores : (n_rows, 2)
    """
    hidden = stack_array(len(state.inputs), np.float64)
    for i in range(len(y)):
        for unit in range(len(hidden)):
            hidden[unit] = _activation(state.inputs[unit], dense[i])
        output = _activation(state.outputs, hidden)
        scores[i, 0], scores[i, 1] = 1.0 - output, output
        if y[i] != UNLABELLED:
            cost = cost_by_size(state.class_sizes, y[i]) * w[i]
            step = rate * cost * (y[i] - output) * output * (1.0 - output)
            for unit, activation in enumerate(hidden):
                slope = state.outputs[unit] * activation * (1.0 - activation)
                _step_weights(state.inputs[unit], dense[i], step * slope)
            _step_weights(state.outputs, hidden, step)
