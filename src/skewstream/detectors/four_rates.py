"""Linear Four Rates."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skewstream.arrays import Floats, Ints
from skewstream.detectors.base import DRIFT, WARNING, Detector, Outcomes
from skewstream.jit import entry_kernel
from skewstream.parameters import require_range
from skewstream.schema import Schema

_WARM_UP = 50
_RATE_STEPS, _VALUE_STEPS = 200, 1_000


class _State(NamedTuple):
    confusion: Floats  # [actual, predicted]
    statistics: Floats  # [recall or precision, class]


class LinearFourRates(Detector):
    """LFR (Wang & Abraham 2015): fires when a class's recent recall or precision is out of line.

    `warning` and `drift` are the chances, per test, of passing a bound by luck. Those levels, and
    counting the start value into the bounds, are our reading, checked against no source.

    >>> labels, missed = [0, 0, 0, 1] * 200, [0, 0, 0, 1] * 100 + [0] * 400
    >>> int(LinearFourRates().update(labels, missed).max())
    2
    """

    def __init__(self, decay: float = 0.9, warning: float = 0.01, drift: float = 1e-4) -> None:
        self.decay = decay
        self.warning = warning
        self.drift = drift

    def _new_state(self, schema: Schema) -> _State:
        require_range(self, decay=(0.5, 0.99), warning=(1e-12, 0.5), drift=(1e-12, 0.5))
        return _State(np.ones((2, 2)), np.full((2, 2), 0.5))

    def _scan(self, outcomes: Outcomes, signals: Ints) -> int:
        bounds = lower_bounds(self.decay, self.warning, self.drift)
        return _watch_rates(self.state_, float(self.decay), bounds, outcomes, signals)


@cache
def lower_bounds(decay: float, *levels: float) -> Floats:
    """The statistic's quantiles by [denominator, rate, level], from its distribution on a grid."""
    values, rates = np.arange(_VALUE_STEPS + 1), np.linspace(0, 1, _RATE_STEPS + 1)

    def step(correct: int) -> sparse.csr_array:
        whole, part = np.divmod(decay * values + (1 - decay) * correct * _VALUE_STEPS, 1)
        targets = np.minimum(np.r_[whole, whole + 1], _VALUE_STEPS).astype(int)
        entries = np.r_[1 - part, part], (targets, np.r_[values, values])
        return sparse.csr_array(entries, shape=(len(values), len(values)))

    after_miss, after_hit = step(0), step(1)
    mass = np.zeros((len(values), len(rates)))
    mass[_VALUE_STEPS // 2] = 1.0
    bounds = []
    for _ in range(int(np.log(1e-3) / np.log(decay))):  # until the start value is forgotten
        below = mass.cumsum(axis=0)
        bounds.append([((below < level).sum(axis=0) - 1) / _VALUE_STEPS for level in levels])
        mass = after_miss @ mass * (1 - rates) + after_hit @ mass * rates
    return np.ascontiguousarray(np.transpose(bounds, (0, 2, 1)))


@entry_kernel
def _watch_rates(
    state: _State, decay: float, bounds: Floats, outcomes: Outcomes, signals: Ints
) -> int:
    counts = state.confusion
    for i, y in enumerate(outcomes.actual):
        counts[y, outcomes.predicted[i]] += 1.0
        is_warm = counts[0, 0] + counts[0, 1] + counts[1, 0] + counts[1, 1] - 4 > _WARM_UP
        for is_precision, c in enumerate((y, outcomes.predicted[i])):
            statistic = decay * state.statistics[is_precision, c]
            statistic += (1.0 - decay) * (outcomes.predicted[i] == y)
            state.statistics[is_precision, c] = statistic
            n = counts[c, c] + (counts[1 - c, c] if is_precision else counts[c, 1 - c])
            rate = min(max(0.0, counts[c, c] / n), 1.0)
            table = bounds[int(min(max(0.0, n - 2.0), len(bounds) - 1.0))]
            low, mirrored = table[int(rate * _RATE_STEPS)], table[int((1.0 - rate) * _RATE_STEPS)]
            for level, signal in enumerate((WARNING, DRIFT)):
                if is_warm and not low[level] <= statistic <= 1.0 - mirrored[level]:
                    signals[i] = max(signals[i], signal)
        if signals[i] == DRIFT:
            return i + 1
    return len(signals)
