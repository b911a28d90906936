"""The expert "network": a small neural network that replays remembered rows.

Each new row is learned together with a remembered row of the other class, so the network sees both
classes equally often however scarce one is. Its arithmetic is in `layers.py`.
"""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import DerivedFloats, DerivedFloats32, Floats32
from skewstream.jit import entry_kernel, inlined
from skewstream.jit.stack import stack_array
from skewstream.learners.calibration.probabilities import OPINION_SCALE
from skewstream.learners.memory.expert import ScaledMemory, ScaledTurns
from skewstream.learners.memory.layers import (
    AVERAGE,
    N_UNITS,
    Layers,
    add_gradient,
    forward,
    new_layers,
    take_step,
)
from skewstream.random import uniform
from skewstream.schema import UNLABELLED

# The opinions are the network's log odds twice: within a wide bound, and within a narrow one.
FIRST_WEIGHTS = (0.6, 0.0)
_MAX_LOG_ODDS = (8.0, 2.7)

_ROWS_PER_STEP = 20
# A positive row with a probability below this is probably an outlier, and the network should not
# bend round it. But while the class has few rows, each is all that is known of its kind, so the
# threshold rises from zero over the first `_POSITIVES_TO_JUDGE_OUTLIERS`.
_OUTLIER_PROBABILITY, _POSITIVES_TO_JUDGE_OUTLIERS = 0.17, 64
# A value's square, less 1, is never below -1. So this marks a missing value unmistakably.
_SQUARE_OF_MISSING = -2.0


class Network(NamedTuple):
    """The state of the network expert, with a copy of the memory in the form that it replays."""

    layers: Layers
    inputs: DerivedFloats32  # (2, memory_size, 2 * n_features + 1): each class's remembered rows
    weights: DerivedFloats  # (2, memory_size): the sample weights of those rows

    def opine_then_learn(self, batch: ScaledTurns, opinions: Floats32, column: int) -> None:
        _opine_then_learn(self, batch, opinions, column)

    def reload(self, memory: ScaledMemory) -> None:
        _reload(self, memory)


def new_network(n_features: int, memory_size: int, random: np.random.Generator) -> Network:
    n_inputs = 2 * n_features + 1
    return Network(
        layers=new_layers(n_inputs, random),
        inputs=np.zeros((2, memory_size, n_inputs), np.float32),
        weights=np.zeros((2, memory_size)),
    )


@inlined
def _write_inputs(row: Floats32, emphasis: Floats32, inputs: Floats32) -> None:
    """Fill `inputs` with the row's values, their centred squares, and a 1 for the bias.

    With the squares, a single unit can enclose a cluster.

    row, emphasis : (n_features,)
    inputs : (2 * n_features + 1,)
    """
    for j in range(len(row)):
        value = row[j] if row[j] == row[j] else np.float32(0.0)
        # Beyond 2 the parabola goes on along its tangent, so that far values do not dominate.
        square = value * value - 1.0 if abs(value) < 2.0 else 4.0 * abs(value) - 5.0
        inputs[j] = value * emphasis[j]
        inputs[len(row) + j] = (square if row[j] == row[j] else _SQUARE_OF_MISSING) * emphasis[j]
    inputs[2 * len(row)] = 1.0


@inlined
def _write_emphasis(relevance: Floats32, emphasis: Floats32) -> None:
    """Soften the features' weights, since the network can learn for itself which ones matter.

    relevance, emphasis : (n_features,)
    """
    for j in range(len(emphasis)):
        emphasis[j] = np.sqrt(relevance[j])


@entry_kernel
def _reload(network: Network, memory: ScaledMemory) -> None:
    """See `Expert.reload`."""
    emphasis = stack_array(len(memory.relevance), np.float32)
    _write_emphasis(memory.relevance, emphasis)
    for i in range(len(memory.y)):
        _write_inputs(memory.Z[i], emphasis, network.inputs[memory.y[i], memory.places[i]])
        network.weights[memory.y[i], memory.places[i]] = memory.w[i]


@entry_kernel
def _opine_then_learn(
    network: Network, batch: ScaledTurns, opinions: Floats32, column: int
) -> None:
    """See `Expert.opine_then_learn`."""
    memory_size, n_inputs = network.inputs.shape[1:]
    inputs, units = stack_array(n_inputs, np.float32), stack_array(N_UNITS, np.float32)
    emphasis = stack_array(len(batch.relevance), np.float32)
    _write_emphasis(batch.relevance, emphasis)
    turns = batch.turns
    for i in range(len(turns.y)):
        _write_inputs(batch.Z[i], emphasis, inputs)
        if turns.is_asked[i]:
            log_odds = forward(network.layers, AVERAGE, inputs, units)
            for k, bound in enumerate(_MAX_LOG_ODDS):
                opinions[i, column + k] = OPINION_SCALE * min(max(log_odds, -bound), bound)
        label = turns.remembered[i]
        if label == UNLABELLED:
            continue

        n_seen, other = batch.n_seen[i], 1 - label
        n_learned, n_of_other = n_seen[0] + n_seen[1] + 1, n_seen[other]
        if n_of_other:
            maturity = min((n_seen[1] + 1) / _POSITIVES_TO_JUDGE_OUTLIERS, 1.0)
            outlier_probability = _OUTLIER_PROBABILITY * maturity**2
            # Squaring the draw favours recent rows as partners.
            age = int(min(n_of_other, memory_size) * uniform(batch.key, n_learned) ** 2)
            partner = (n_of_other - 1 - age) % memory_size
            add_gradient(network.layers, inputs, label, turns.w[i], outlier_probability)
            add_gradient(
                network.layers,
                network.inputs[other, partner],
                other,
                network.weights[other, partner],
                outlier_probability,
            )
            if n_learned % _ROWS_PER_STEP == 0:
                take_step(network.layers, n_learned // _ROWS_PER_STEP, min(n_seen[0], n_seen[1]))

        place = n_seen[label] % memory_size
        network.weights[label, place] = turns.w[i]
        for j in range(n_inputs):
            network.inputs[label, place, j] = inputs[j]
