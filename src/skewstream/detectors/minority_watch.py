"""A detector that watches the minority itself, as Brzezinski et al. (2021) proposed."""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints, Records
from skewstream.detectors.base import DRIFT, Detector, Outcomes
from skewstream.errors import InputError
from skewstream.jit import entry_kernel, inlined
from skewstream.online.adwin import WINDOW, change_after, validate_windows
from skewstream.online.dense import Densifier, densified, new_densifier
from skewstream.parameters import CONFIDENCE, Constraints, Count
from skewstream.schema import NEGATIVE, POSITIVE, Schema

_SHARE, _TYPES, _POSITION = range(3)
# A window looks for a change after this many inputs. Those that get only minority rows look sooner.
_CHECK_PERIOD, _MINORITY_CHECK_PERIOD = 32, 4
_SMALLEST_VARIANCE = 1e-200  # A column with less is constant, and is left unscaled.
_TINY = 1e-300  # It keeps a denominator above zero.
_NO_ROW = -1


class _State(NamedTuple):
    densifier: Densifier
    reference: Floats  # (2, n_reference, n_columns): the first rows of each class
    n_seen: Ints  # (2,): how many of those have come
    inverse_variances: Floats  # (n_columns,): of the reference rows, to scale distances
    usual_distance: Floats  # (1,): the mean from a positive reference row to the nearest other
    windows: Records  # (3,): the ADWIN windows on the minority's _SHARE, _TYPES and _POSITION

    def validate(self, schema: Schema) -> None:
        validate_windows(self.windows)


class MinorityWatch(Detector):
    """A detector that fires when the minority's share, example types or position change.

    It ignores the model's answers, and needs the rows' features. It keeps the first rows of each
    class as a reference. One ADWIN window watches the labels. For each later positive row, a second
    watches whether its nearest reference row is negative, which shows its type whatever the class
    ratio, and a third how far it lies from the positive reference rows. It gives no warnings.

    Parameters
    ----------
    delta : float, default=1e-6
        ADWIN's bound on the chance of a false alarm. A lower one makes alarms rarer and later.
    n_reference : int, default=100
        The number of reference rows of each class. Until it has them, only the share is watched.

    References
    ----------
    Brzezinski, Minku, Pewinski, Stefanowski & Szumaczuk (2021), "The impact of data difficulty
    factors on classification of imbalanced and concept drifting data streams", Knowledge and
    Information Systems 63. They propose to watch these factors; the method is ours.

    Examples
    --------
    At row 1,000 the positive class moves, and the alarm comes within 100 rows.

    >>> labels = [0, 1] * 1_000
    >>> X = np.random.default_rng(0).normal(labels * np.repeat([3, -3], 1_000))[:, None]
    >>> 1_000 <= int(MinorityWatch().update(labels, labels, X=X).argmax()) < 1_100
    True
    """

    _constraints: ClassVar[Constraints] = {
        "delta": CONFIDENCE,
        "n_reference": Count(2, 10_000),
    }

    def __init__(self, delta: float = 1e-6, n_reference: int = 100) -> None:
        self.delta = delta
        self.n_reference = n_reference

    def _new_state(self, schema: Schema) -> _State:
        if not schema.features:
            raise InputError("MinorityWatch needs the rows' features, X")
        densifier = new_densifier(schema, standardise=False)
        return _State(
            densifier=densifier,
            reference=np.zeros((2, self.n_reference, densifier.width)),
            n_seen=np.zeros(2, np.int64),
            inverse_variances=np.zeros(densifier.width),
            usual_distance=np.zeros(1),
            windows=np.zeros(3, WINDOW),
        )

    def _scan(self, outcomes: Outcomes, signals: Ints) -> int:
        rows = densified(self.state_.densifier, outcomes.X, outcomes.actual)
        return _watch_minority(self.state_, float(self.delta), rows, outcomes.actual, signals)


@inlined
def _distance_to_class(state: _State, label: int, x: Floats, skipped: int) -> float:
    """Return the distance to the class's nearest reference row, leaving out row `skipped`."""
    nearest = math.inf
    for row in range(state.reference.shape[1]):
        distance = 0.0
        for j in range(len(x)):
            distance += (x[j] - state.reference[label, row, j]) ** 2 * state.inverse_variances[j]
        if row != skipped:
            nearest = min(nearest, distance)
    return math.sqrt(nearest)


@inlined
def _measure_reference(state: _State) -> None:
    """Work out the columns' scales and the usual distance, once the reference is complete."""
    reference, size = state.reference, state.reference.shape[1]
    for j in range(reference.shape[2]):
        total, squares = 0.0, 0.0
        for c in range(2):
            for row in range(size):
                gap = reference[c, row, j] - reference[0, 0, j]  # The shift keeps the precision.
                total, squares = total + gap, squares + gap * gap
        variance = squares / (2 * size) - (total / (2 * size)) ** 2
        state.inverse_variances[j] = 1.0 / variance if variance > _SMALLEST_VARIANCE else 1.0
    for row in range(size):
        distance = _distance_to_class(state, POSITIVE, reference[POSITIVE, row], row)
        state.usual_distance[0] += distance / size


@inlined
def _has_changed(window: np.void, value: float, delta: float, period: int) -> bool:
    return change_after(window, value, delta, period) != 0.0


@entry_kernel
def _watch_minority(state: _State, delta: float, rows: Floats, y: Ints, signals: Ints) -> int:
    """Add each row to the reference or compare it with that, until any window finds a change.

    rows : (n_rows, n_columns)
    y, signals : (n_rows,)
    """
    windows, size = state.windows, state.reference.shape[1]
    for i in range(len(y)):
        label, x = y[i], rows[i]
        changed = _has_changed(windows[_SHARE], 1.0 * label, delta, _CHECK_PERIOD)
        if state.n_seen[label] < size:
            for j in range(len(x)):
                state.reference[label, state.n_seen[label], j] = x[j]
            state.n_seen[label] += 1
            if min(state.n_seen[NEGATIVE], state.n_seen[POSITIVE]) == size:
                _measure_reference(state)
        elif label == POSITIVE and state.n_seen[NEGATIVE] == size:
            distance = _distance_to_class(state, POSITIVE, x, _NO_ROW)
            is_unsafe = _distance_to_class(state, NEGATIVE, x, _NO_ROW) < distance
            # ADWIN takes values from 0 to 1. This is one half at the usual distance.
            square = distance * distance
            remoteness = square / (square + state.usual_distance[0] ** 2 + _TINY)
            changed |= _has_changed(windows[_TYPES], 1.0 * is_unsafe, delta, _MINORITY_CHECK_PERIOD)
            changed |= _has_changed(windows[_POSITION], remoteness, delta, _MINORITY_CHECK_PERIOD)
        if changed:
            signals[i] = DRIFT
            return i + 1
    return len(signals)
