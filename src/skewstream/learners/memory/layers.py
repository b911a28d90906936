"""A small ReLU network, with two hidden layers that both reach the output."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats32
from skewstream.jit import inlined, tight_kernel
from skewstream.jit.lane_math import maximum
from skewstream.jit.lanes import WIDTH_32 as W
from skewstream.jit.lanes import aligned_zeros, lane_sum, load, spread, sqrt, store, where
from skewstream.jit.stack import stack_array
from skewstream.online.logistic import sigmoid

_FIRST, _SECOND = 4 * W, 2 * W
N_UNITS = _FIRST + _SECOND

# It learns with the current weights, and predicts with their running average, which is steadier.
CURRENT, AVERAGE, _GRADIENT, _SQUARES = range(4)

_STEP, _WEIGHT_DECAY, _AVERAGING = 0.008, 0.016, 0.025


class Layers(NamedTuple):
    """Each layer is indexed by CURRENT or its like, input, and unit."""

    first: Floats32
    second: Floats32  # its last input is the bias
    output: Floats32


def new_layers(n_inputs: int, random: np.random.Generator) -> Layers:
    shapes = (n_inputs, _FIRST), (_FIRST + 1, _SECOND), (1, N_UNITS)
    layers = Layers(*(aligned_zeros((4, *shape), np.float32) for shape in shapes))
    layers.first[:2] = random.normal(0, 0.5 / np.sqrt(n_inputs + 5), shapes[0])
    layers.second[:2, :-1] = random.normal(0, 1 / np.sqrt(_FIRST), (_FIRST, _SECOND))
    layers.output[:2] = np.resize([1, -1], N_UNITS) * np.repeat([0.05, 0.3], [_FIRST, _SECOND])
    return layers


@inlined
def forward(layers: Layers, version: int, inputs: Floats32, units: Floats32) -> float:
    """The log odds. `units` is filled with the hidden layers' activations."""
    first, second, output = (
        layers.first[version],
        layers.second[version],
        layers.output[version, 0],
    )
    zero = spread(np.float32(0.0))
    a, b, c, d, j = zero, zero, zero, zero, 0
    while j < len(inputs):
        row, value = first[j], inputs[j]
        a, b = a + value * load(row, 0), b + value * load(row, W)
        c, d = c + value * load(row, 2 * W), d + value * load(row, 3 * W)
        j += 1
    for part, total in enumerate((a, b, c, d)):
        store(units, part * W, maximum(total, 0.0))

    a, b, c, d = load(second[_FIRST], 0), load(second[_FIRST], W), zero, zero
    for j in range(0, _FIRST, 2):
        a, b = a + units[j] * load(second[j], 0), b + units[j] * load(second[j], W)
        c, d = c + units[j + 1] * load(second[j + 1], 0), d + units[j + 1] * load(second[j + 1], W)
    store(units, _FIRST, maximum(a + c, 0.0))
    store(units, _FIRST + W, maximum(b + d, 0.0))

    for start in range(0, N_UNITS, W):
        zero += load(units, start) * load(output, start)
    return float(lane_sum(zero))


@tight_kernel
def add_gradient(layers: Layers, inputs: Floats32, y: int, w: float, stray: float) -> None:
    """A positive whose probability is below `stray` counts less, as it may be a stray one."""
    units, blame = stack_array(N_UNITS, np.float32), stack_array(N_UNITS, np.float32)
    p = sigmoid(forward(layers, CURRENT, inputs, units))
    error = w * ((1.0 - p) * p / (p + stray) if y else -p)
    if abs(error) < 1e-3 * w:
        return
    gradient, output = layers.output[_GRADIENT, 0], layers.output[CURRENT, 0]
    for start in range(0, N_UNITS, W):
        store(gradient, start, load(gradient, start) + error * load(units, start))
        store(blame, start, where(load(units, start) > 0.0, error * load(output, start), 0.0))

    second, a, b = layers.second, load(blame, _FIRST), load(blame, _FIRST + W)
    for j in range(_FIRST + 1):
        value = units[j] if j < _FIRST else np.float32(1.0)
        row = second[_GRADIENT, j]
        store(row, 0, load(row, 0) + value * a)
        store(row, W, load(row, W) + value * b)
    for j in range(_FIRST):
        through = lane_sum(a * load(second[CURRENT, j], 0) + b * load(second[CURRENT, j], W))
        blame[j] += through * (units[j] > 0.0)

    a, b, c, d, j = load(blame, 0), load(blame, W), load(blame, 2 * W), load(blame, 3 * W), 0
    while j < len(inputs):
        row = layers.first[_GRADIENT, j]
        for part, own in enumerate((a, b, c, d)):
            store(row, part * W, load(row, part * W) + inputs[j] * own)
        j += 1


@tight_kernel
def take_step(layers: Layers, n_steps: int, n_scarce: int) -> None:
    """RMSprop with weight decay, on the gradient gathered since the last step.

    While the scarcer class has few rows, `n_scarce`, the average follows quickly, as each is news.
    """
    tracking, averaging = max(0.01, 1.0 / n_steps), max(_AVERAGING, 4.0 / (n_scarce + 4.0))
    for layer in (layers.first, layers.second, layers.output):
        for j in range(layer.shape[1]):
            for start in range(0, layer.shape[2], W):
                gradient, squares = (
                    load(layer[_GRADIENT, j], start),
                    load(layer[_SQUARES, j], start),
                )
                # The small terms keep idle weights out of the subnormal range, which is very slow.
                squares += tracking * (gradient * gradient + 1e-8 - squares)
                weights = load(layer[CURRENT, j], start) * (1.0 - _STEP * _WEIGHT_DECAY) + 1e-12
                weights += _STEP * gradient / sqrt(squares)
                average = load(layer[AVERAGE, j], start)
                store(layer[CURRENT, j], start, weights)
                store(layer[AVERAGE, j], start, average + averaging * (weights - average))
                store(layer[_GRADIENT, j], start, 0.0)
                store(layer[_SQUARES, j], start, squares)
