"""A bank of networks, and the kernels that run them."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Floats32, Ints
from skewstream.jit import entry_kernel, inlined
from skewstream.jit.lane_math import sigmoid
from skewstream.jit.lanes import (
    WIDTH,
    WIDTH_32,
    aligned_zeros,
    lane_sum,
    load,
    load_widened,
    padded,
    spread,
    store,
)
from skewstream.jit.stack import stack_array

MAX_HIDDEN = 2_000

_SMALLEST_SINGULAR_VALUE = 1e-5
# The method was tuned on five features within ±1. Standardised rows are shrunk to that length, or
# wide ones would saturate every unit.
_ROW_LENGTH = 2.0


class Networks(NamedTuple):
    """The hidden layer is float32, for speed; least squares needs float64."""

    inputs: Floats32  # [network, input or bias, unit padded to whole lanes]
    outputs: Floats  # [network, class, unit]
    inverses: Floats  # [network, unit, unit]: of HᵀH

    def copy(self, source: "Networks", network: int, to: int) -> None:
        for own, other in zip(self, source, strict=True):
            own[to] = other[network]

    def hidden(self, network: int, Z: Floats) -> Floats:
        H = np.empty((len(Z), self.inputs.shape[2]), np.float32)
        _hidden_rows(self.inputs[network], Z, H)
        return H[:, : self.inverses.shape[1]].astype(np.float64)

    def solve(self, network: int, gram: Floats, targets: Floats) -> None:
        """Fit the outputs from HᵀH and HᵀT."""
        values, vectors = np.linalg.eigh(gram)  # SciPy's `pinvh` takes ten times as long.
        kept = values > _SMALLEST_SINGULAR_VALUE
        root = vectors[:, kept] / np.sqrt(values[kept])
        inverse = root @ root.T
        self.inverses[network, :, : len(gram)] = inverse
        self.outputs[network, :, : len(gram)] = (inverse @ targets).T

    def fit(self, network: int, Z: Floats, y: Ints, w: Floats) -> None:
        H, targets = self.hidden(network, Z), np.eye(self.outputs.shape[1])[y]
        self.solve(network, (H.T * w) @ H, (H.T * w) @ targets)

    def run(self, Z: Floats, y: Ints | None = None, weights: Floats | None = None) -> Floats:
        """Each network's raw outputs for each row, before it learns the row by its weight."""
        outputs = np.empty((len(self.inputs), len(Z), self.outputs.shape[1]))
        if y is None or weights is None:
            y, weights = np.zeros(len(Z), np.int64), np.zeros(outputs.shape[:2])
        _predict_then_learn(self, Z, y, weights, outputs)
        return outputs


def new_networks(
    count: int,
    n_hidden: int,
    n_inputs: int,
    n_features: int,
    n_classes: int,
    random: np.random.Generator,
) -> Networks:
    inputs = aligned_zeros((count, n_inputs + 1, padded(n_hidden, WIDTH_32)), np.float32)
    inputs[..., :n_hidden] = random.uniform(-1, 1, (count, n_inputs + 1, n_hidden))
    inputs[:, :n_inputs] *= _ROW_LENGTH / np.sqrt(n_features)
    width = padded(n_hidden)
    return Networks(
        inputs, aligned_zeros((count, n_classes, width)), aligned_zeros((count, n_hidden, width))
    )


def as_scores(outputs: Floats) -> Floats:
    """A softmax whose slope at an even chance is that of the outputs themselves."""
    return np.exp(4.0 * (outputs - outputs.max(axis=1, keepdims=True)))


@inlined
def _activate(inputs: Floats32, z: Floats, hidden: Floats32) -> None:
    for start in range(0, inputs.shape[1], WIDTH_32):
        total, j = load(inputs[len(z)], start), 0
        while j < len(z):
            total += z[j] * load(inputs[j], start)
            j += 1
        store(hidden, start, sigmoid(total))


@entry_kernel
def _hidden_rows(inputs: Floats32, Z: Floats, H: Floats32) -> None:
    for i in range(len(Z)):
        _activate(inputs, Z[i], H[i])


@inlined
def _dot(weights: Floats, hidden: Floats32) -> float:
    total = spread(0.0)
    for start in range(0, len(weights), WIDTH):
        total += load(weights, start) * load_widened(hidden, start)
    return lane_sum(total)


@entry_kernel
def _predict_then_learn(
    networks: Networks, Z: Floats, y: Ints, weights: Floats, out: Floats
) -> None:
    """One network goes through all rows before the next, so that its inverse stays in the cache."""
    hidden = stack_array(networks.inputs.shape[2], np.float32)
    gain = stack_array(networks.outputs.shape[2], np.float64)
    for network in range(len(networks.inputs)):
        outputs, inverse = networks.outputs[network], networks.inverses[network]
        for i in range(len(Z)):
            _activate(networks.inputs[network], Z[i], hidden)
            for c in range(len(outputs)):
                out[network, i, c] = _dot(outputs[c], hidden)
            if weights[network, i] > 0.0:
                _least_squares_step(
                    outputs, inverse, hidden, gain, out[network, i], y[i], weights[network, i]
                )


@inlined
def _least_squares_step(
    outputs: Floats, inverse: Floats, hidden: Floats32, gain: Floats, got: Floats, y: int, w: float
) -> None:
    store(gain, len(gain) - WIDTH, 0.0)
    for unit in range(len(inverse)):
        gain[unit] = _dot(inverse[unit], hidden)
    leverage = _dot(gain, hidden)
    if not leverage >= 0.0:  # Rounding has cost the inverse its definiteness in this direction.
        return
    scale = 1.0 / (1.0 / w + leverage)
    for unit in range(len(inverse)):
        _add_scaled(inverse[unit], gain, -scale * gain[unit])
    for c in range(len(outputs)):
        _add_scaled(outputs[c], gain, scale * ((c == y) - got[c]))


@inlined
def _add_scaled(target: Floats, source: Floats, factor: float) -> None:
    for start in range(0, len(target), WIDTH):
        store(target, start, load(target, start) + factor * load(source, start))
