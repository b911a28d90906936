"""The drift detection method for online class imbalance."""

import math
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.detectors.base import DRIFT, WARNING, Detector, Outcomes
from skewstream.jit import entry_kernel
from skewstream.online.class_sizes import equal_sizes, take_in
from skewstream.parameters import require_range
from skewstream.schema import Schema

_SIZE_DECAY = 0.99
_WARM_UP = 30


class _State(NamedTuple):
    class_sizes: Floats
    hits: Floats
    counts: Floats
    n_seen: Ints
    best: Floats  # per class: the recall and its deviation, where their sum was highest


class DDMOCI(Detector):
    """DDM-OCI (Wang et al. 2013): fires when the smaller class's recall falls from its best.

    It waits for 30 examples of that class, and smooths the recall within its deviation, so that
    a perfect start does not fire at once. The defaults are not checked against the paper.

    Parameters
    ----------
    decay : float, default=0.995
        How much of a class's past is left after each of its examples.
    warning, drift : float, default=2.0 and 3.0
        How many deviations below its best the recall must be for each signal.

    Examples
    --------
    >>> labels, missed = [0, 0, 0, 1] * 200, [0, 0, 0, 1] * 100 + [0] * 400
    >>> int(DDMOCI().update(labels, missed).max())
    2
    """

    def __init__(self, decay: float = 0.995, warning: float = 2.0, drift: float = 3.0) -> None:
        self.decay = decay
        self.warning = warning
        self.drift = drift

    def _new_state(self, schema: Schema) -> _State:
        require_range(self, decay=(0, 1), warning=(0, 1e6), drift=(0, 1e6))
        zeros = np.zeros(2)
        return _State(equal_sizes(2), zeros, zeros.copy(), np.zeros(2, np.int64), np.zeros((2, 2)))

    def _scan(self, outcomes: Outcomes, signals: Ints) -> int:
        settings = float(self.decay), float(self.warning), float(self.drift)
        return _watch_recall(self.state_, *settings, outcomes, signals)


@entry_kernel
def _watch_recall(
    state: _State, decay: float, warning: float, drift: float, outcomes: Outcomes, signals: Ints
) -> int:
    for i, y in enumerate(outcomes.actual):
        take_in(state.class_sizes, y, _SIZE_DECAY)
        state.hits[y] = decay * state.hits[y] + (outcomes.predicted[i] == y)
        state.counts[y] = decay * state.counts[y] + 1.0
        state.n_seen[y] += 1
        minority = 0 if state.class_sizes[0] < state.class_sizes[1] else 1
        if state.n_seen[minority] < _WARM_UP:
            continue
        hits, count, best = state.hits[minority], state.counts[minority], state.best[minority]
        recall, smoothed = hits / count, (hits + 1.0) / (count + 2.0)
        deviation = math.sqrt(smoothed * (1.0 - smoothed) / count)
        if recall + deviation > best[0] + best[1]:
            best[0], best[1] = recall, deviation
        if recall - deviation <= best[0] - drift * best[1]:
            signals[i] = DRIFT
            return i + 1
        signals[i] = WARNING * (recall - deviation <= best[0] - warning * best[1])
    return len(signals)
