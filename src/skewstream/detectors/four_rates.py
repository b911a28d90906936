"""Linear Four Rates, a test on the recall and the precision of both classes."""

from functools import cache
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from skewstream.arrays import Floats, Ints
from skewstream.detectors.base import DRIFT, WARNING, Detector, Outcomes
from skewstream.jit import entry_kernel
from skewstream.parameters import Constraints, Number
from skewstream.schema import Schema

_WARM_UP = 50  # rows
# The bounds are tabulated on these grids of the true rate and of the statistic's value, and for as
# many rows as it takes the statistic's first value to fade to this weight.
_RATE_STEPS, _VALUE_STEPS = 200, 1_000
_FORGOTTEN = 1e-3


class _State(NamedTuple):
    confusion: Floats  # (2, 2): the rows by actual and predicted class, each counted from 1
    statistics: Floats  # (2, 2): the faded recall of each class, and then its faded precision


class LinearFourRates(Detector):
    """A detector that fires when a class's recent recall or precision is out of line with its past.

    Each of the four rates has a fading mean. That is compared with the range that it would keep to
    if the rate since the last drift still held, so an improvement is a drift too. The default
    levels, and counting the mean's first value into its range, are our reading, checked against no
    source.

    Parameters
    ----------
    decay : float, default=0.9
        How much of a fading mean is left after each row that counts for it.
    warning : float, default=0.01
        The chance that one test passes a warning bound by luck, on each side.
    drift : float, default=1e-4
        The same chance for the bounds at which it declares a drift.

    References
    ----------
    Wang & Abraham (2015), "Concept drift detection for streaming data", International Joint
    Conference on Neural Networks.

    Examples
    --------
    From row 400 on, the model misses every positive.

    >>> labels, predicted = [0, 0, 0, 1] * 200, [0, 0, 0, 1] * 100 + [0] * 400
    >>> int(LinearFourRates().update(labels, predicted)[400:].max())
    2
    """

    _constraints: ClassVar[Constraints] = {
        "decay": Number(0.5, 0.99),
        "warning": Number(1e-12, 0.5),
        "drift": Number(1e-12, 0.5),
    }

    def __init__(self, decay: float = 0.9, warning: float = 0.01, drift: float = 1e-4) -> None:
        self.decay = decay
        self.warning = warning
        self.drift = drift

    def _new_state(self, schema: Schema) -> _State:
        return _State(np.ones((2, 2)), np.full((2, 2), 0.5))

    def _scan(self, outcomes: Outcomes, signals: Ints) -> int:
        bounds = lower_bounds(self.decay, self.warning, self.drift)
        return _watch_rates(self.state_, float(self.decay), bounds, outcomes, signals)


@cache
def lower_bounds(decay: float, *levels: float) -> Floats:
    """Return a fading mean's quantiles, of shape (n_rows_seen, _RATE_STEPS + 1, n_levels).

    They come from its distribution on a grid, which is moved on row by row for every true rate.
    """
    rates = np.linspace(0, 1, _RATE_STEPS + 1)
    after_miss, after_hit = _transitions(decay, outcome=0), _transitions(decay, outcome=1)
    mass = np.zeros((_VALUE_STEPS + 1, len(rates)))
    mass[_VALUE_STEPS // 2] = 1.0
    bounds = []
    for _ in range(int(np.log(_FORGOTTEN) / np.log(decay))):
        below = mass.cumsum(axis=0)
        bounds.append([((below < level).sum(axis=0) - 1) / _VALUE_STEPS for level in levels])
        mass = after_miss @ mass * (1 - rates) + after_hit @ mass * rates
    return np.ascontiguousarray(np.transpose(bounds, (0, 2, 1)))


def _transitions(decay: float, outcome: int) -> sparse.csr_array:
    """Return the matrix that shares each grid value's mass between the two nearest to its next."""
    values = np.arange(_VALUE_STEPS + 1)
    whole, part = np.divmod(decay * values + (1 - decay) * outcome * _VALUE_STEPS, 1)
    targets = np.minimum(np.r_[whole, whole + 1], _VALUE_STEPS).astype(int)
    entries = np.r_[1 - part, part], (targets, np.r_[values, values])
    return sparse.csr_array(entries, shape=(len(values), len(values)))


@entry_kernel
def _watch_rates(
    state: _State, decay: float, bounds: Floats, outcomes: Outcomes, signals: Ints
) -> int:
    """Test the recall of each row's class, and the precision of its predicted class.

    bounds : (n_rows_seen, _RATE_STEPS + 1, 2), from `lower_bounds`
    signals : (n_rows,)
    """
    counts = state.confusion
    for i, y in enumerate(outcomes.actual):
        counts[y, outcomes.predicted[i]] += 1.0
        n_rows = counts[0, 0] + counts[0, 1] + counts[1, 0] + counts[1, 1] - counts.size
        is_warm = n_rows > _WARM_UP
        for is_precision, c in enumerate((y, outcomes.predicted[i])):
            statistic = decay * state.statistics[is_precision, c]
            statistic += (1.0 - decay) * (outcomes.predicted[i] == y)
            state.statistics[is_precision, c] = statistic
            n = counts[c, c] + (counts[1 - c, c] if is_precision else counts[c, 1 - c])
            rate = min(max(0.0, counts[c, c] / n), 1.0)
            by_rate = bounds[int(min(max(0.0, n - 2.0), len(bounds) - 1.0))]  # n started at 2.
            low = by_rate[int(rate * _RATE_STEPS)]
            # The upper bound on the hits is one less the lower bound on the misses.
            mirrored = by_rate[int((1.0 - rate) * _RATE_STEPS)]
            for level, signal in enumerate((WARNING, DRIFT)):
                if is_warm and not low[level] <= statistic <= 1.0 - mirrored[level]:
                    signals[i] = max(signals[i], signal)
        if signals[i] == DRIFT:
            return i + 1
    return len(signals)
