"""An expert: a small network that learns each row together with a remembered one."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import DerivedFloats, DerivedFloats32, Floats32
from skewstream.jit import entry_kernel, inlined
from skewstream.jit.stack import stack_array
from skewstream.learners.memory.layers import (
    AVERAGE,
    N_UNITS,
    Layers,
    add_gradient,
    forward,
    new_layers,
    take_step,
)
from skewstream.learners.memory.lessons import Lesson, Recollection
from skewstream.random import uniform
from skewstream.schema import UNLABELLED

_ROWS_PER_STEP = 20
# The network should not bend round a positive that is far from all others. But while the class has
# few rows, each is all that is known of its kind.
_STRAY_PROBABILITY, _ROWS_TO_TELL_STRAYS = 0.17, 64
_WIDEST_LOG_ODDS = (8.0, 2.7)  # one opinion is bounded by each
_SQUARE_OF_MISSING = -2.0  # lower than that of any value

FIRST_WEIGHTS = (0.6, 0.0)


class Network(NamedTuple):
    layers: Layers
    # The memory's rows, as the layers take them.
    inputs: DerivedFloats32  # of shape (2, memory_size, 2 * n_features + 1)
    weights: DerivedFloats  # of shape (2, memory_size)

    def opine_then_learn(self, lesson: Lesson, opinions: Floats32, column: int) -> None:
        _opine_then_learn(self, lesson, opinions, column)

    def recall(self, memory: Recollection) -> None:
        _recall(self, memory)


def new_network(n_features: int, size: int, random: np.random.Generator) -> Network:
    n_inputs = 2 * n_features + 1
    inputs = np.zeros((2, size, n_inputs), np.float32)
    return Network(new_layers(n_inputs, random), inputs, np.zeros((2, size)))


@inlined
def _write_inputs(z: Floats32, emphasis: Floats32, inputs: Floats32) -> None:
    """The values, their squares, and a 1. With squares, one unit can close round a cluster."""
    for j in range(len(z)):
        value = z[j] if z[j] == z[j] else np.float32(0.0)
        # Beyond 2, the square goes on as a straight line.
        square = value * value - 1.0 if abs(value) < 2.0 else 4.0 * abs(value) - 5.0
        inputs[j] = value * emphasis[j]
        inputs[len(z) + j] = (square if z[j] == z[j] else _SQUARE_OF_MISSING) * emphasis[j]
    inputs[2 * len(z)] = 1.0


@entry_kernel
def _recall(network: Network, memory: Recollection) -> None:
    emphasis = stack_array(len(memory.relevance), np.float32)
    for j in range(len(emphasis)):
        emphasis[j] = np.sqrt(memory.relevance[j])
    for i in range(len(memory.y)):
        _write_inputs(memory.Z[i], emphasis, network.inputs[memory.y[i], memory.places[i]])
        network.weights[memory.y[i], memory.places[i]] = memory.w[i]


@entry_kernel
def _opine_then_learn(network: Network, lesson: Lesson, opinions: Floats32, column: int) -> None:
    size, n_inputs = network.inputs.shape[1:]
    inputs, units = stack_array(n_inputs, np.float32), stack_array(N_UNITS, np.float32)
    emphasis = stack_array(len(lesson.relevance), np.float32)
    for j in range(len(emphasis)):
        emphasis[j] = np.sqrt(lesson.relevance[j])
    turns = lesson.turns
    for i in range(len(turns.y)):
        _write_inputs(lesson.Z[i], emphasis, inputs)
        if turns.is_asked[i]:
            log_odds = forward(network.layers, AVERAGE, inputs, units)
            for k, widest in enumerate(_WIDEST_LOG_ODDS):
                opinions[i, column + k] = 0.5 * min(max(log_odds, -widest), widest)
        c = turns.remembered[i]
        if c == UNLABELLED:
            continue

        n_seen = lesson.n_seen[i]
        n_learned, n_other = n_seen[0] + n_seen[1] + 1, n_seen[1 - c]
        if n_other:  # The row is paired with one of the other class, mostly a recent one.
            stray = _STRAY_PROBABILITY * min((n_seen[1] + 1) / _ROWS_TO_TELL_STRAYS, 1.0) ** 2
            age = int(min(n_other, size) * uniform(lesson.key, n_learned) ** 2)
            other = (n_other - 1 - age) % size
            add_gradient(network.layers, inputs, c, turns.w[i], stray)
            add_gradient(
                network.layers,
                network.inputs[1 - c, other],
                1 - c,
                network.weights[1 - c, other],
                stray,
            )
            if n_learned % _ROWS_PER_STEP == 0:
                take_step(network.layers, n_learned // _ROWS_PER_STEP, min(n_seen[0], n_seen[1]))

        place = n_seen[c] % size
        network.weights[c, place] = turns.w[i]
        for j in range(n_inputs):
            network.inputs[c, place, j] = inputs[j]
