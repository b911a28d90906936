"""The Page-Hinkley test on prequential AUC."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints, Records
from skewstream.detectors.base import DRIFT, WARNING, Detector, Outcomes
from skewstream.jit import entry_kernel, inlined
from skewstream.parameters import require_count, require_range
from skewstream.schema import Schema

_WARM_UP = 30

_SUMS = np.dtype(
    [(name, "f8") for name in ("positives", "ordered_pairs", "n_inputs", "mean", "sum", "highest")]
)


class _Settings(NamedTuple):
    warning: float
    drift: float
    tolerance: float
    forgetting: float


class _State(NamedTuple):
    scores: Floats  # [class, place in the window]; NaN where the row is of the other class
    n_rows: Ints
    sums: Records


class PAUCPageHinkley(Detector):
    """PAUC-PH (Brzezinski & Stefanowski 2017): fires when the AUC of the last `window` rows sinks.

    That tied scores count half, and that a window with one class gives no input, is our reading.

    Parameters
    ----------
    window : int, default=1_000
        The rows over which the AUC is taken.
    warning, drift : float, default=60.0 and 100.0
        How far the sum of the AUC's gaps to its mean must fall for each signal.
    tolerance : float, default=0.1
        A gap that is smaller than this adds nothing to the fall.
    forgetting : float, default=1.0
        The factor by which the sum fades with each row.

    Examples
    --------
    >>> labels, scores = [0, 1] * 1_000, [0, 1] * 500 + [1, 0] * 500
    >>> int(PAUCPageHinkley().update(labels, scores).max())
    2
    """

    def __init__(
        self,
        window: int = 1_000,
        warning: float = 60.0,
        drift: float = 100.0,
        tolerance: float = 0.1,
        forgetting: float = 1.0,
    ) -> None:
        self.window = window
        self.warning = warning
        self.drift = drift
        self.tolerance = tolerance
        self.forgetting = forgetting

    def _new_state(self, schema: Schema) -> _State:
        require_count(self, window=(2, 10**6))
        require_range(self, warning=(0, 1e9), drift=(0, 1e9), tolerance=(0, 1), forgetting=(0, 1))
        return _State(np.full((2, self.window), np.nan), np.zeros(1, np.int64), np.zeros(1, _SUMS))

    def _scan(self, outcomes: Outcomes, signals: Ints) -> int:
        settings = map(float, (self.warning, self.drift, self.tolerance, self.forgetting))
        return _watch_auc(self.state_, _Settings(*settings), outcomes, signals)


@inlined
def _ordered_pairs(scores: Floats, y: int, score: float) -> float:
    """With how many rows of the other class this one is rightly ordered."""
    sign, halves = 2.0 * y - 1.0, 0
    for place in range(scores.shape[1]):
        gap = sign * (score - scores[1 - y, place])
        halves += (gap > 0.0) + (gap >= 0.0)
    return halves / 2


@entry_kernel
def _watch_auc(state: _State, settings: _Settings, outcomes: Outcomes, signals: Ints) -> int:
    warning, drift, tolerance, forgetting = settings
    scores, sums, window = state.scores, state.sums[0], state.scores.shape[1]
    for i, y in enumerate(outcomes.actual):
        place = state.n_rows[0] % window
        for c in range(2):
            if scores[c, place] == scores[c, place]:
                sums["ordered_pairs"] -= _ordered_pairs(scores, c, scores[c, place])
                sums["positives"] -= c
                scores[c, place] = np.nan
        scores[y, place] = outcomes.scores[i]
        sums["ordered_pairs"] += _ordered_pairs(scores, y, outcomes.scores[i])
        sums["positives"] += y
        state.n_rows[0] += 1
        n_pairs = sums["positives"] * (min(state.n_rows[0], window) - sums["positives"])
        if n_pairs == 0.0:
            continue
        auc = sums["ordered_pairs"] / n_pairs
        sums["n_inputs"] += 1.0
        sums["mean"] += (auc - sums["mean"]) / sums["n_inputs"]
        sums["sum"] = forgetting * sums["sum"] + auc - sums["mean"] + tolerance
        sums["highest"] = max(sums["highest"], sums["sum"])
        fall = sums["highest"] - sums["sum"] if sums["n_inputs"] > _WARM_UP else 0.0
        signals[i] = DRIFT if fall > drift else WARNING * (fall > warning)
        if signals[i] == DRIFT:
            return i + 1
    return len(signals)
