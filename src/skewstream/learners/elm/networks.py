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
from skewstream.online.dense import Densifier, random_column_weights

MAX_HIDDEN = 2_000

_ROWS_AT_ONCE = 8
_SMALLEST_SINGULAR_VALUE = 1e-5
# The method was tuned on five features within ±1. Standardised rows are shrunk to that length, or
# wide ones would saturate every unit.
_ROW_LENGTH = 2.0


class Networks(NamedTuple):
    """The hidden layer is float32, for speed; least squares needs float64."""

    inputs: Floats32  # [network, input or bias, unit padded to whole lanes]
    outputs: Floats  # [network, class, unit]
    inverses: Floats  # [network, unit and unit]: of HᵀH

    @property
    def n_hidden(self) -> int:
        """The padding has no weights."""
        return int(self.inputs[0].any(axis=0).sum())

    def stored_parts(self) -> dict[str, np.ndarray]:
        units, width = slice(self.n_hidden), self.outputs.shape[2]
        return {
            "inputs": self.inputs[..., units],
            "outputs": self.outputs[..., units],
            "inverses": self.inverses.reshape(-1, width, width)[:, units, units],
        }

    def copy(self, source: Networks, network: int, to: int) -> None:
        for name in self._fields:
            getattr(self, name)[to] = getattr(source, name)[network]

    def hidden(self, network: int, Z: Floats) -> Floats:
        H = np.empty((len(Z), self.inputs.shape[2]), np.float32)
        _hidden_rows(self.inputs[network], _sparse(Z), H.reshape(-1))
        return H[:, : self.n_hidden].astype(np.float64)

    def solve(self, network: int, gram: Floats, targets: Floats) -> None:
        """Fit the outputs from HᵀH and HᵀT."""
        values, vectors = np.linalg.eigh(gram)  # SciPy's `pinvh` takes ten times as long.
        kept = values > _SMALLEST_SINGULAR_VALUE
        root = vectors[:, kept] / np.sqrt(values[kept])
        inverse = root @ root.T
        self.inverses[network].reshape(self.outputs.shape[2], -1)[: len(gram), : len(gram)] = (
            inverse
        )
        self.outputs[network, :, : len(gram)] = (inverse @ targets).T

    def fit(self, network: int, Z: Floats, y: Ints, w: Floats) -> None:
        H, targets = self.hidden(network, Z), np.eye(self.outputs.shape[1])[y]
        self.solve(network, (H.T * w) @ H, (H.T * w) @ targets)

    def run(self, Z: Floats, y: Ints | None = None, weights: Floats | None = None) -> Floats:
        """Each network's raw outputs for each row, before it learns the row by its weight."""
        outputs = np.empty((len(self.inputs), len(Z), self.outputs.shape[1]))
        if y is None or weights is None:
            y, weights = np.zeros(len(Z), np.int64), np.zeros(outputs.shape[:2])
        _predict_then_learn(self, _sparse(Z), y, weights, outputs)
        return outputs


def new_networks(
    count: int, n_hidden: int, densifier: Densifier, n_classes: int, random: np.random.Generator
) -> Networks:
    inputs = aligned_zeros((count, densifier.width + 1, padded(n_hidden, WIDTH_32)), np.float32)
    inputs[..., :n_hidden] = random_column_weights(densifier, random, 1.0, count, n_hidden)
    inputs[:, :-1] *= _ROW_LENGTH / np.sqrt(len(densifier.one_hot))
    width = padded(n_hidden)
    return Networks(
        inputs, aligned_zeros((count, n_classes, width)), aligned_zeros((count, width * width))
    )


def as_scores(outputs: Floats) -> Floats:
    """A softmax whose slope at an even chance is that of the outputs themselves."""
    return np.exp(4.0 * (outputs - outputs.max(axis=1, keepdims=True)))


class _SparseRows(NamedTuple):
    """Without the zeros, of which one-hot categories are mostly made."""

    values: Floats32
    columns: np.ndarray
    ends: np.ndarray  # of each row, after a first zero


def _sparse(Z: Floats) -> _SparseRows:
    rows = _SparseRows(
        np.empty(Z.size + 1, np.float32),
        np.empty(Z.size + 1, np.uint32),
        np.zeros(len(Z) + 1, np.uint32),
    )
    _drop_zeros(Z, rows)
    return rows


@entry_kernel
def _drop_zeros(Z: Floats, rows: _SparseRows) -> None:
    end = 0
    for i in range(len(Z)):
        for j in range(Z.shape[1]):
            rows.values[end], rows.columns[end] = Z[i, j], j
            end += Z[i, j] != 0.0
        rows.ends[i + 1] = end


@inlined
def _activate(inputs: Floats32, rows: _SparseRows, first: int, hidden: Floats32) -> None:
    """Fill `hidden` for the rows from `first` on, in two sweeps that keep the processor busy."""
    n_units = inputs.shape[1]
    for i in range(len(hidden) // n_units):
        for start in range(0, n_units, WIDTH_32):
            total, k = load(inputs[len(inputs) - 1], start), rows.ends[first + i] + np.uint64(0)
            while k < rows.ends[first + i + 1]:
                total += rows.values[k] * load(inputs[rows.columns[k]], start)
                k += np.uint64(1)
            store(hidden, i * n_units + start, total)
    for start in range(0, len(hidden), WIDTH_32):
        store(hidden, start, sigmoid(load(hidden, start)))


@entry_kernel
def _hidden_rows(inputs: Floats32, rows: _SparseRows, hidden: Floats32) -> None:
    _activate(inputs, rows, 0, hidden)


@inlined
def _dot(a: Floats, b: Floats) -> float:
    total = spread(0.0)
    start = 0
    while start < len(a):
        total += load(a, start) * load(b, start)
        start += WIDTH
    return lane_sum(total)


@entry_kernel
def _predict_then_learn(
    networks: Networks, rows: _SparseRows, y: Ints, weights: Floats, out: Floats
) -> None:
    """One network goes through all rows before the next, so that its inverse stays in the cache."""
    n_units = networks.inputs.shape[2]
    layers = stack_array(_ROWS_AT_ONCE * n_units, np.float32)
    width = networks.outputs.shape[2]
    hiddens, gain = stack_array(_ROWS_AT_ONCE * width, np.float64), stack_array(width, np.float64)
    for network in range(len(networks.inputs)):
        outputs, inverse = networks.outputs[network], networks.inverses[network]
        for first in range(0, len(y), _ROWS_AT_ONCE):
            n_rows = min(_ROWS_AT_ONCE, len(y) - first)
            _activate(networks.inputs[network], rows, first, layers[: n_rows * n_units])
            for i in range(n_rows):
                for start in range(0, width, WIDTH):
                    store(hiddens, i * width + start, load_widened(layers, i * n_units + start))
            for i in range(first, first + n_rows):
                hidden, got, w = (
                    hiddens[(i - first) * width :],
                    out[network, i],
                    weights[network, i],
                )
                for c in range(len(outputs)):
                    got[c] = _dot(outputs[c], hidden)
                if w > 0.0:
                    _least_squares_step(outputs, inverse, hidden, gain, got, y[i], w)


@inlined
def _least_squares_step(
    outputs: Floats, inverse: Floats, hidden: Floats, gain: Floats, got: Floats, y: int, w: float
) -> None:
    """`inverse` is flat, which spares the inner loops their index arithmetic."""
    width = len(gain)
    for start in range(0, width, WIDTH):  # Down the columns, which are also the rows.
        a, b, c, d = spread(0.0), spread(0.0), spread(0.0), spread(0.0)
        for quarter in range(width // 4):
            unit, at = 4 * quarter, 4 * quarter * width + start
            a += hidden[unit] * load(inverse, at)
            b += hidden[unit + 1] * load(inverse, at + width)
            c += hidden[unit + 2] * load(inverse, at + 2 * width)
            d += hidden[unit + 3] * load(inverse, at + 3 * width)
        store(gain, start, a + b + c + d)
    leverage = _dot(gain, hidden)
    if not leverage >= 0.0:  # Rounding has cost the inverse its definiteness in this direction.
        return
    for start in range(0, width, WIDTH):
        step = load(gain, start) / (1.0 / w + leverage)
        for unit in range(width):
            at = unit * width + start
            store(inverse, at, load(inverse, at) - gain[unit] * step)
        for label in range(len(outputs)):
            store(
                outputs[label],
                start,
                load(outputs[label], start) + ((label == y) - got[label]) * step,
            )
