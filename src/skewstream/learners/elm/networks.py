"""Any number of ELM networks in a few arrays, and the kernels that run them.

H stands for the hidden layer's outputs, with a row for each example, and T for the one-hot targets.
The hidden units are padded for SIMD: to `n_units` in float32 arrays, and to `width` in float64.
"""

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

_ROWS_AT_ONCE = 8
_SOFTMAX_STEEPNESS = 4.0
_SMALLEST_SINGULAR_VALUE = 1e-5
# The method was tuned on five features within ±1. Standardised rows are shrunk to that length, or
# wide ones would saturate every unit.
_ROW_LENGTH = 2.0


class Networks(NamedTuple):
    """Networks of one size. The hidden layer is float32 for speed; least squares needs float64."""

    inputs: Floats32  # (n_networks, n_columns + 1, n_units): fixed weights, with the biases last
    outputs: Floats  # (n_networks, n_classes, width): the weights that are learned
    inverses: Floats  # (n_networks, width * width): the pseudo-inverse of HᵀH, flattened

    @property
    def n_hidden(self) -> int:
        """The number of real units, which differ from the padding in having weights."""
        return int(self.inputs[0].any(axis=0).sum())

    def stored_parts(self) -> dict[str, np.ndarray]:
        units, width = slice(self.n_hidden), self.outputs.shape[2]
        return {
            "inputs": self.inputs[..., units],
            "outputs": self.outputs[..., units],
            "inverses": self.inverses.reshape(-1, width, width)[:, units, units],
        }

    def first(self, n_networks: int) -> Networks:
        """Return a view of the first networks."""
        first = slice(n_networks)
        return Networks(self.inputs[first], self.outputs[first], self.inverses[first])

    def assign(self, network: int, source: Networks, source_network: int) -> None:
        """Overwrite one of these networks with a copy of one from `source`."""
        self.inputs[network] = source.inputs[source_network]
        self.outputs[network] = source.outputs[source_network]
        self.inverses[network] = source.inverses[source_network]

    def hidden(self, network: int, dense: Floats) -> Floats:
        """Return H, of shape (n_rows, n_hidden)."""
        hidden = np.empty((len(dense), self.inputs.shape[2]), np.float32)
        _hidden_rows(self.inputs[network], _sparse(dense), hidden.reshape(-1))
        return hidden[:, : self.n_hidden].astype(np.float64)

    def solve(self, network: int, gram: Floats, targets: Floats) -> None:
        """Fit the output weights from `gram`, which is HᵀH, and `targets`, which is HᵀT."""
        values, vectors = np.linalg.eigh(gram)  # SciPy's `pinvh` takes ten times as long.
        kept = values > _SMALLEST_SINGULAR_VALUE
        root = vectors[:, kept] / np.sqrt(values[kept])
        inverse = root @ root.T
        units, width = slice(len(gram)), self.outputs.shape[2]
        self.inverses[network].reshape(width, width)[units, units] = inverse
        self.outputs[network, :, units] = (inverse @ targets).T

    def fit(self, network: int, dense: Floats, y: Ints, w: Floats) -> None:
        """Fit the output weights to these rows alone, by weighted least squares."""
        hidden, targets = self.hidden(network, dense), np.eye(self.outputs.shape[1])[y]
        weighted = hidden.T * w
        self.solve(network, weighted @ hidden, weighted @ targets)

    def run(self, dense: Floats, y: Ints | None = None, weights: Floats | None = None) -> Floats:
        """Return the raw outputs, of shape (n_networks, n_rows, n_classes).

        Given `y`, and `weights` of shape (n_networks, n_rows), each network learns each row after
        it has answered it.
        """
        answers = np.empty((len(self.inputs), len(dense), self.outputs.shape[1]))
        if y is None or weights is None:
            y, weights = np.zeros(len(dense), np.int64), np.zeros(answers.shape[:2])
        _predict_then_learn(self, _sparse(dense), y, weights, answers)
        return answers


def new_networks(
    n_networks: int,
    n_hidden: int,
    densifier: Densifier,
    n_classes: int,
    random: np.random.Generator,
) -> Networks:
    """Return networks with random hidden activations, which have yet to be fitted."""
    n_units, width = padded(n_hidden, WIDTH_32), padded(n_hidden)
    inputs = aligned_zeros((n_networks, densifier.width + 1, n_units), np.float32)
    inputs[..., :n_hidden] = random_column_weights(densifier, random, 1.0, n_networks, n_hidden)
    inputs[:, :-1] *= _ROW_LENGTH / np.sqrt(len(densifier.one_hot))
    outputs = aligned_zeros((n_networks, n_classes, width))
    return Networks(inputs, outputs, aligned_zeros((n_networks, width * width)))


def as_scores(outputs: Floats) -> Floats:
    """Turn raw outputs, of shape (n_rows, n_classes), into the unnormalised scores of a softmax."""
    return np.exp(_SOFTMAX_STEEPNESS * (outputs - outputs.max(axis=1, keepdims=True)))


class _SparseRows(NamedTuple):
    """Rows without their zeros, of which one-hot categories are mostly made."""

    values: Floats32
    columns: np.ndarray  # the column of each value
    ends: np.ndarray  # (n_rows + 1,): row i has the values from ends[i] up to ends[i + 1]


def _sparse(dense: Floats) -> _SparseRows:
    rows = _SparseRows(
        np.empty(dense.size + 1, np.float32),
        np.empty(dense.size + 1, np.uint32),
        np.zeros(len(dense) + 1, np.uint32),
    )
    _drop_zeros(dense, rows)
    return rows


@entry_kernel
def _drop_zeros(dense: Floats, rows: _SparseRows) -> None:
    """Fill `rows`. To spare a branch, each zero is written too, and then overwritten."""
    end = 0
    for i in range(len(dense)):
        for j in range(dense.shape[1]):
            rows.values[end], rows.columns[end] = dense[i, j], j
            end += dense[i, j] != 0.0
        rows.ends[i + 1] = end


@inlined
def _activate(inputs: Floats32, rows: _SparseRows, first: int, hidden: Floats32) -> None:
    """Fill `hidden` for the rows from `first` on.

    The sums and the sigmoids are separate sweeps, so that the processor can overlap their steps.

    inputs : (n_columns + 1, n_units)
    hidden : (n_rows * n_units,)
    """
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
def _dot(left: Floats, right: Floats) -> float:
    """Return the dot product over the length of `left`, which must be whole lanes."""
    total = spread(0.0)
    start = 0
    while start < len(left):
        total += load(left, start) * load(right, start)
        start += WIDTH
    return lane_sum(total)


@entry_kernel
def _predict_then_learn(
    networks: Networks, rows: _SparseRows, y: Ints, weights: Floats, answers: Floats
) -> None:
    """Have each network answer each row, and then learn it if it has a weight.

    One network goes through all rows before the next starts, so that its inverse stays in the
    cache.

    y : (n_rows,)
    weights : (n_networks, n_rows)
    answers : (n_networks, n_rows, n_classes)
    """
    n_units = networks.inputs.shape[2]
    activations = stack_array(_ROWS_AT_ONCE * n_units, np.float32)
    width = networks.outputs.shape[2]
    widened, gain = stack_array(_ROWS_AT_ONCE * width, np.float64), stack_array(width, np.float64)
    for network in range(len(networks.inputs)):
        outputs, inverse = networks.outputs[network], networks.inverses[network]
        for first in range(0, len(y), _ROWS_AT_ONCE):
            n_rows = min(_ROWS_AT_ONCE, len(y) - first)
            _activate(networks.inputs[network], rows, first, activations[: n_rows * n_units])
            for i in range(n_rows):
                for start in range(0, width, WIDTH):
                    store(
                        widened, i * width + start, load_widened(activations, i * n_units + start)
                    )
            for i in range(first, first + n_rows):
                hidden = widened[(i - first) * width :]
                answer, w = answers[network, i], weights[network, i]
                for c in range(len(outputs)):
                    answer[c] = _dot(outputs[c], hidden)
                if w > 0.0:
                    _least_squares_step(outputs, inverse, hidden, gain, answer, y[i], w)


@inlined
def _least_squares_step(
    outputs: Floats, inverse: Floats, hidden: Floats, gain: Floats, answer: Floats, y: int, w: float
) -> None:
    """Update a network's output weights and inverse for one row, by the Sherman-Morrison formula.

    outputs : (n_classes, width)
    inverse : (width * width,), which is flat to spare the inner loops their index arithmetic
    hidden : at least (width,), the row's hidden outputs
    gain : (width,), scratch space
    answer : (n_classes,), the network's outputs for the row
    """
    width = len(gain)
    # gain = inverse @ hidden. The inverse is symmetric, so its rows serve as its columns. Four
    # separate sums let the additions overlap.
    for start in range(0, width, WIDTH):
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
            residual = (label == y) - answer[label]
            store(outputs[label], start, load(outputs[label], start) + residual * step)
