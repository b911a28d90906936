"""ONN."""

import math
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.base.learner import Learner
from skewstream.jit import entry_kernel, inlined
from skewstream.jit.stack import stack_array
from skewstream.learners.perceptrons.costs import cost_by_size
from skewstream.online.class_sizes import equal_sizes
from skewstream.online.dense import Densifier, densified, new_densifier, random_column_weights
from skewstream.parameters import require_count, require_range
from skewstream.schema import UNLABELLED, Label, Schema


class _State(NamedTuple):
    densifier: Densifier
    inputs: Floats  # [unit, column and then the bias]
    outputs: Floats  # [unit and then the bias]
    class_sizes: Floats


class ONN(Learner):
    """The online cost-sensitive neural network (2014), for two classes.

    One gradient step per row, on squared error times the class's cost; the constant step stands in
    for the paper's forgetting. Every formula and default is our reading, checked against no source.

    >>> ONN(random_state=1).fit([[0.0], [1.0]] * 200, [0, 1] * 200).predict([[1.0]]).tolist()
    [1]
    """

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
        require_count(self, n_hidden=(1, 2_000))
        require_range(self, learning_rate=(0, 100))
        densifier, random = new_densifier(schema), np.random.default_rng(self.seed_)
        inputs = random_column_weights(densifier, random, 0.5, self.n_hidden, 1)[..., 0].copy()
        return _State(
            densifier, inputs, random.uniform(-0.5, 0.5, self.n_hidden + 1), equal_sizes(2)
        )

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        Z = densified(self.state_.densifier, X, y)
        _score_then_learn(self.state_, float(self.learning_rate), Z, y, w, scores)


@inlined
def _unit(weights: Floats, inputs: Floats) -> float:
    total = weights[len(inputs)]
    for j in range(len(inputs)):
        total += weights[j] * inputs[j]
    return 1.0 / (1.0 + math.exp(min(-total, 500.0)))


@inlined
def _nudge(weights: Floats, inputs: Floats, step: float) -> None:
    weights[len(inputs)] += step
    for j in range(len(inputs)):
        weights[j] += step * inputs[j]


@entry_kernel
def _score_then_learn(
    state: _State, rate: float, Z: Floats, y: Ints, w: Floats, scores: Floats
) -> None:
    hidden = stack_array(len(state.inputs), np.float64)
    for i in range(len(y)):
        for unit in range(len(hidden)):
            hidden[unit] = _unit(state.inputs[unit], Z[i])
        output = _unit(state.outputs, hidden)
        scores[i, 0], scores[i, 1] = 1.0 - output, output
        if y[i] != UNLABELLED:
            cost = cost_by_size(state.class_sizes, y[i]) * w[i]
            step = rate * cost * (y[i] - output) * output * (1.0 - output)
            for unit, activation in enumerate(hidden):
                slope = state.outputs[unit] * activation * (1.0 - activation)
                _nudge(state.inputs[unit], Z[i], step * slope)
            _nudge(state.outputs, hidden, step)
