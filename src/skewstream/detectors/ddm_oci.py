"""The drift detection method for online class imbalance."""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.detectors.base import DRIFT, WARNING, Detector, Outcomes
from skewstream.jit import entry_kernel
from skewstream.online.class_sizes import count_class, equal_sizes
from skewstream.parameters import SHARE, Constraints, Number
from skewstream.schema import Schema

_RECALL, _DEVIATION = range(2)
_SIZE_DECAY = 0.99
_WARM_UP = 30  # rows of the smaller class


class _State(NamedTuple):
    class_sizes: Floats  # (2,)
    hits: Floats  # (2,): each class's faded count of right answers
    counts: Floats  # (2,): its faded count of rows
    n_seen: Ints  # (2,): its plain count of rows
    best: Floats  # (2, 2): its recall and that recall's deviation, when their sum was highest


class DDMOCI(Detector):
    """A detector that fires when the recall of the smaller class falls from its best.

    It waits for 30 rows of that class. It also smooths the recall from which it works out the
    standard deviation, so that a perfect start does not fire at the first miss. The defaults are
    not checked against the paper.

    Parameters
    ----------
    decay : float, default=0.995
        How much of a class's past is left after each of its rows.
    warning : float, default=2.0
        It warns when the recall, less its deviation, is this many deviations below the best.
    drift : float, default=3.0
        The number of deviations at which it declares a drift.

    References
    ----------
    Wang et al. (2013), "Concept drift detection for online class imbalance learning",
    International Joint Conference on Neural Networks.

    Examples
    --------
    From row 400 on, the model misses every positive.

    >>> labels, predicted = [0, 0, 0, 1] * 200, [0, 0, 0, 1] * 100 + [0] * 400
    >>> signals = DDMOCI().update(labels, predicted)
    >>> int(signals[:400].max()), int(signals[400:].max())
    (0, 2)
    """

    _constraints: ClassVar[Constraints] = {
        "decay": SHARE,
        "warning": Number(0, 1e6),
        "drift": Number(0, 1e6),
    }

    def __init__(self, decay: float = 0.995, warning: float = 2.0, drift: float = 3.0) -> None:
        self.decay = decay
        self.warning = warning
        self.drift = drift

    def _new_state(self, schema: Schema) -> _State:
        return _State(
            class_sizes=equal_sizes(2),
            hits=np.zeros(2),
            counts=np.zeros(2),
            n_seen=np.zeros(2, np.int64),
            best=np.zeros((2, 2)),
        )

    def _scan(self, outcomes: Outcomes, signals: Ints) -> int:
        settings = float(self.decay), float(self.warning), float(self.drift)
        return _watch_recall(self.state_, *settings, outcomes, signals)


@entry_kernel
def _watch_recall(
    state: _State, decay: float, warning: float, drift: float, outcomes: Outcomes, signals: Ints
) -> int:
    for i, y in enumerate(outcomes.actual):
        count_class(state.class_sizes, y, _SIZE_DECAY)
        state.hits[y] = decay * state.hits[y] + (outcomes.predicted[i] == y)
        state.counts[y] = decay * state.counts[y] + 1.0
        state.n_seen[y] += 1
        minority = 0 if state.class_sizes[0] < state.class_sizes[1] else 1
        if state.n_seen[minority] < _WARM_UP:
            continue
        hits, count, best = state.hits[minority], state.counts[minority], state.best[minority]
        recall, smoothed = hits / count, (hits + 1.0) / (count + 2.0)
        deviation = math.sqrt(smoothed * (1.0 - smoothed) / count)
        if recall + deviation > best[_RECALL] + best[_DEVIATION]:
            best[_RECALL], best[_DEVIATION] = recall, deviation
        if recall - deviation <= best[_RECALL] - drift * best[_DEVIATION]:
            signals[i] = DRIFT
            return i + 1
        if recall - deviation <= best[_RECALL] - warning * best[_DEVIATION]:
            signals[i] = WARNING
    return len(signals)
