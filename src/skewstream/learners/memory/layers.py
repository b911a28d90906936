"""The arithmetic of a small ReLU network with two hidden layers, both of which feed the output.

The first layer is four SIMD values wide and the second two. The kernels hold those values in the
variables `a` to `d`, so that they stay in registers.
"""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats32
from skewstream.jit import inlined, tight_kernel
from skewstream.jit.lane_math import maximum
from skewstream.jit.lanes import WIDTH_32 as W
from skewstream.jit.lanes import aligned_zeros, lane_sum, load, spread, sqrt, store, where
from skewstream.jit.stack import stack_array
from skewstream.online.logistic import sigmoid

_N_FIRST, _N_SECOND = 4 * W, 2 * W
N_UNITS = _N_FIRST + _N_SECOND

# Four planes of numbers are kept for each layer. The network learns with the current weights, and
# predicts with their running average, which is steadier. RMSprop needs the gradient since its last
# step, and the running mean of the gradient's square.
CURRENT, AVERAGE, GRADIENT, _SQUARES = range(4)
_N_PLANES = 4

# The first layer's initial weights have a deviation of `_FIRST_GAIN / sqrt(n_inputs + _DAMPING)`.
_FIRST_GAIN, _DAMPING = 0.5, 5
# The sizes of the initial output weights of the two layers. Their signs alternate.
_FIRST_OUTPUT_WEIGHTS = (0.05, 0.3)

_STEP, _WEIGHT_DECAY = 0.008, 0.016
_MIN_SQUARES_RATE, _MIN_AVERAGING_RATE = 0.01, 0.025
_SCARCE_ROWS_TO_HALVE_AVERAGING = 4.0
_NEGLIGIBLE_ERROR = 1e-3  # A row with a smaller error is not worth the time of a backward pass.
# These keep the numbers of idle weights out of the subnormal range, where arithmetic is very slow.
_SQUARE_FLOOR, _WEIGHT_NUDGE = 1e-8, 1e-12


class Layers(NamedTuple):
    """The network's weights. Each array is indexed by plane, input and unit."""

    first: Floats32  # (_N_PLANES, n_inputs, _N_FIRST)
    second: Floats32  # (_N_PLANES, _N_FIRST + 1, _N_SECOND): the last input is the bias
    output: Floats32  # (_N_PLANES, 1, N_UNITS): a weight for each unit of both layers


def new_layers(n_inputs: int, random: np.random.Generator) -> Layers:
    first = aligned_zeros((_N_PLANES, n_inputs, _N_FIRST), np.float32)
    second = aligned_zeros((_N_PLANES, _N_FIRST + 1, _N_SECOND), np.float32)
    output = aligned_zeros((_N_PLANES, 1, N_UNITS), np.float32)
    both = [CURRENT, AVERAGE]
    first[both] = random.normal(0, _FIRST_GAIN / np.sqrt(n_inputs + _DAMPING), (n_inputs, _N_FIRST))
    second[both, :-1] = random.normal(0, 1 / np.sqrt(_N_FIRST), (_N_FIRST, _N_SECOND))
    signs = np.resize([1, -1], N_UNITS)
    output[both] = signs * np.repeat(_FIRST_OUTPUT_WEIGHTS, [_N_FIRST, _N_SECOND])
    return Layers(first, second, output)


@inlined
def forward(layers: Layers, plane: int, inputs: Floats32, units: Floats32) -> float:
    """Return the log odds under the `CURRENT` or the `AVERAGE` weights.

    inputs : (n_inputs,)
    units : (N_UNITS,), filled with the activations of both hidden layers
    """
    first, second, output = layers.first[plane], layers.second[plane], layers.output[plane, 0]
    zero = spread(np.float32(0.0))
    a, b, c, d = zero, zero, zero, zero
    j = 0
    while j < len(inputs):
        row, value = first[j], inputs[j]
        a, b = a + value * load(row, 0), b + value * load(row, W)
        c, d = c + value * load(row, 2 * W), d + value * load(row, 3 * W)
        j += 1
    for part, total in enumerate((a, b, c, d)):
        store(units, part * W, maximum(total, 0.0))

    # Even and odd inputs have separate sums, so that the processor works on four sums at once.
    a, b, c, d = load(second[_N_FIRST], 0), load(second[_N_FIRST], W), zero, zero
    for j in range(0, _N_FIRST, 2):
        a, b = a + units[j] * load(second[j], 0), b + units[j] * load(second[j], W)
        c, d = c + units[j + 1] * load(second[j + 1], 0), d + units[j + 1] * load(second[j + 1], W)
    store(units, _N_FIRST, maximum(a + c, 0.0))
    store(units, _N_FIRST + W, maximum(b + d, 0.0))

    log_odds = zero
    for start in range(0, N_UNITS, W):
        log_odds += load(units, start) * load(output, start)
    return float(lane_sum(log_odds))


@tight_kernel
def add_gradient(
    layers: Layers, inputs: Floats32, y: int, w: float, outlier_probability: float
) -> None:
    """Add the gradient of a row's log likelihood to the `GRADIENT` plane, by backpropagation.

    A positive row counts half if the network gives it `outlier_probability`, and less below that.

    inputs : (n_inputs,)
    """
    units, deltas = stack_array(N_UNITS, np.float32), stack_array(N_UNITS, np.float32)
    p = sigmoid(forward(layers, CURRENT, inputs, units))
    error = w * ((1.0 - p) * p / (p + outlier_probability) if y else -p)
    if abs(error) < _NEGLIGIBLE_ERROR * w:
        return
    gradient, output = layers.output[GRADIENT, 0], layers.output[CURRENT, 0]
    for start in range(0, N_UNITS, W):
        store(gradient, start, load(gradient, start) + error * load(units, start))
        store(deltas, start, where(load(units, start) > 0.0, error * load(output, start), 0.0))

    second = layers.second
    a, b = load(deltas, _N_FIRST), load(deltas, _N_FIRST + W)
    for j in range(_N_FIRST + 1):
        value = units[j] if j < _N_FIRST else np.float32(1.0)
        row = second[GRADIENT, j]
        store(row, 0, load(row, 0) + value * a)
        store(row, W, load(row, W) + value * b)
    for j in range(_N_FIRST):
        via_second = lane_sum(a * load(second[CURRENT, j], 0) + b * load(second[CURRENT, j], W))
        deltas[j] += via_second * (units[j] > 0.0)  # A branch here would often be mispredicted.

    a, b, c, d = load(deltas, 0), load(deltas, W), load(deltas, 2 * W), load(deltas, 3 * W)
    j = 0
    while j < len(inputs):
        row = layers.first[GRADIENT, j]
        for part, delta in enumerate((a, b, c, d)):
            store(row, part * W, load(row, part * W) + inputs[j] * delta)
        j += 1


@tight_kernel
def take_step(layers: Layers, n_steps: int, n_scarce: int) -> None:
    """Take a step of RMSprop with weight decay, on the gradient gathered since the last one.

    `n_scarce` is the number of rows that the scarcer class has had. While they are few, each one
    changes a lot, so the averaged weights follow the current ones quickly.
    """
    squares_rate = max(_MIN_SQUARES_RATE, 1.0 / n_steps)
    early_rate = _SCARCE_ROWS_TO_HALVE_AVERAGING / (n_scarce + _SCARCE_ROWS_TO_HALVE_AVERAGING)
    averaging_rate = max(_MIN_AVERAGING_RATE, early_rate)
    for layer in (layers.first, layers.second, layers.output):
        for j in range(layer.shape[1]):
            for start in range(0, layer.shape[2], W):
                gradient = load(layer[GRADIENT, j], start)
                squares = load(layer[_SQUARES, j], start)
                squares += squares_rate * (gradient * gradient + _SQUARE_FLOOR - squares)
                weights = load(layer[CURRENT, j], start)
                weights = weights * (1.0 - _STEP * _WEIGHT_DECAY) + _WEIGHT_NUDGE
                weights += _STEP * gradient / sqrt(squares)
                average = load(layer[AVERAGE, j], start)
                store(layer[CURRENT, j], start, weights)
                store(layer[AVERAGE, j], start, average + averaging_rate * (weights - average))
                store(layer[GRADIENT, j], start, 0.0)
                store(layer[_SQUARES, j], start, squares)
