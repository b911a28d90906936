"""A detector that watches the minority itself, as Brzezinski et al. (2021) proposed."""

import math
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints, Records
from skewstream.detectors.base import DRIFT, Detector, Outcomes
from skewstream.errors import InputError
from skewstream.jit import entry_kernel, inlined
from skewstream.online.adwin import WINDOW, change_after, validate_windows
from skewstream.online.dense import Densifier, densified, new_densifier
from skewstream.parameters import require_count, require_range
from skewstream.schema import POSITIVE, Schema

_SHARE, _TYPES, _POSITION = range(3)


class _State(NamedTuple):
    densifier: Densifier
    reference: Floats  # [class, row, column]
    n_seen: Ints  # per class
    inverse_variances: Floats
    usual_distance: Floats  # from a reference minority row to its nearest fellow
    windows: Records

    def validate(self, schema: Schema) -> None:
        validate_windows(self.windows)


class MinorityWatch(Detector):
    """Fires when the minority's share, types or position change, whatever any model makes of it.

    It keeps the first `n_reference` rows of each class. An ADWIN window watches the labels. Two
    more watch each later minority row: whether its nearest reference row is of the majority (its
    type, whatever the class ratio), and whether it lies unusually far from the reference minority.

    >>> labels = [0, 1] * 1_000
    >>> X = np.random.default_rng(0).normal(labels * np.repeat([3, -3], 1_000))[:, None]
    >>> int(MinorityWatch().update(labels, labels, X=X).argmax()) // 100
    10
    """

    def __init__(self, delta: float = 1e-6, n_reference: int = 100) -> None:
        self.delta = delta
        self.n_reference = n_reference

    def _new_state(self, schema: Schema) -> _State:
        require_range(self, delta=(1e-300, 1))
        require_count(self, n_reference=(2, 10_000))
        if not schema.features:
            raise InputError("MinorityWatch needs the rows' features, X")
        densifier = new_densifier(schema, standardise=False)
        reference = np.zeros((2, self.n_reference, densifier.width))
        counts, scales = np.zeros(2, np.int64), np.zeros(densifier.width)
        return _State(densifier, reference, counts, scales, np.zeros(1), np.zeros(3, WINDOW))

    def _scan(self, outcomes: Outcomes, signals: Ints) -> int:
        rows = densified(self.state_.densifier, outcomes.X, outcomes.actual)
        return _watch_minority(self.state_, float(self.delta), rows, outcomes.actual, signals)


@inlined
def _nearest(state: _State, c: int, x: Floats, skip: int) -> float:
    nearest = math.inf
    for r in range(state.reference.shape[1]):
        distance = 0.0
        for j in range(len(x)):
            distance += (x[j] - state.reference[c, r, j]) ** 2 * state.inverse_variances[j]
        nearest = min(nearest, distance) if r != skip else nearest
    return math.sqrt(nearest)


@inlined
def _settle_reference(state: _State) -> None:
    reference, n = state.reference, state.reference.shape[1]
    for j in range(reference.shape[2]):
        total, squares = 0.0, 0.0
        for c in range(2):
            for r in range(n):
                gap = reference[c, r, j] - reference[0, 0, j]
                total, squares = total + gap, squares + gap * gap
        variance = squares / (2 * n) - (total / (2 * n)) ** 2
        state.inverse_variances[j] = 1.0 / variance if variance > 1e-200 else 1.0
    for r in range(n):
        state.usual_distance[0] += _nearest(state, POSITIVE, reference[POSITIVE, r], r) / n


@entry_kernel
def _watch_minority(state: _State, delta: float, rows: Floats, y: Ints, signals: Ints) -> int:
    windows, size = state.windows, state.reference.shape[1]
    for i in range(len(y)):
        c, x = y[i], rows[i]
        changed = change_after(windows[_SHARE], 1.0 * c, delta, 32) != 0.0
        if state.n_seen[c] < size:
            for j in range(len(x)):
                state.reference[c, state.n_seen[c], j] = x[j]
            state.n_seen[c] += 1
            if min(state.n_seen[0], state.n_seen[1]) == size:
                _settle_reference(state)
        elif c == POSITIVE and state.n_seen[0] == size:
            own, other = _nearest(state, POSITIVE, x, -1), _nearest(state, 0, x, -1)
            remoteness = own * own / (own * own + state.usual_distance[0] ** 2 + 1e-300)
            changed |= change_after(windows[_TYPES], 1.0 * (other < own), delta, 4) != 0.0
            changed |= change_after(windows[_POSITION], remoteness, delta, 4) != 0.0
        if changed:
            signals[i] = DRIFT
            return i + 1
    return len(signals)
