"""The Page-Hinkley test on prequential AUC."""

from typing import ClassVar, NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints, Records
from skewstream.detectors.base import DRIFT, WARNING, Detector, Outcomes
from skewstream.jit import entry_kernel, inlined
from skewstream.parameters import SHARE, Constraints, Count, Number
from skewstream.schema import Schema

_WARM_UP = 30  # values of the AUC

_SUMS = np.dtype(
    [
        ("positives", "f8"),  # the positive rows in the window
        ("ordered_pairs", "f8"),  # its pairs whose positive has the higher score; a tie is half
        ("n_inputs", "f8"),  # the values of the AUC so far
        ("mean", "f8"),  # their mean
        ("sum", "f8"),  # the Page-Hinkley sum of their gaps to the mean
        ("highest", "f8"),  # the highest that this sum has been
    ]
)


class _Settings(NamedTuple):
    warning: float
    drift: float
    tolerance: float
    forgetting: float


class _State(NamedTuple):
    scores: Floats  # (2, window): a ring by class, with NaN where the row is of the other class
    n_rows: Ints  # (1,)
    sums: Records  # (1,) of _SUMS


class PAUCPageHinkley(Detector):
    """A detector that fires when the ROC AUC of the latest rows sinks.

    It applies the Page-Hinkley test, which sums the AUC's gaps to its own mean and watches how far
    that sum falls from its peak. Give it the model's probabilities as `scores`. In our reading,
    tied scores count half, and a window that lacks a class is skipped.

    Parameters
    ----------
    window : int, default=1_000
        The number of rows over which the AUC is taken. It should hold several positives.
    warning : float, default=60.0
        The fall of the sum at which it warns.
    drift : float, default=100.0
        The fall of the sum at which it declares a drift.
    tolerance : float, default=0.1
        How far the AUC may lie below its mean without making the sum fall.
    forgetting : float, default=1.0
        How much of the sum is left after each row.

    References
    ----------
    Brzezinski & Stefanowski (2017), "Prequential AUC: properties of the area under the ROC curve
    for data streams with concept drift", Knowledge and Information Systems 52.

    Examples
    --------
    From row 1,000 on, the model gets every row wrong.

    >>> labels, predicted = [0, 1] * 1_000, [0, 1] * 500 + [1, 0] * 500
    >>> signals = PAUCPageHinkley().update(labels, predicted)
    >>> int(signals[:1_000].max()), int(signals[1_000:].max())
    (0, 2)
    """

    _constraints: ClassVar[Constraints] = {
        "window": Count(2, 10**6),
        "warning": Number(0, 1e9),
        "drift": Number(0, 1e9),
        "tolerance": SHARE,
        "forgetting": SHARE,
    }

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
        return _State(np.full((2, self.window), np.nan), np.zeros(1, np.int64), np.zeros(1, _SUMS))

    def _scan(self, outcomes: Outcomes, signals: Ints) -> int:
        settings = map(float, (self.warning, self.drift, self.tolerance, self.forgetting))
        return _watch_auc(self.state_, _Settings(*settings), outcomes, signals)


@inlined
def _ordered_pairs(scores: Floats, y: int, score: float) -> float:
    """Return against how many rows of the other class this score is in the right order.

    A tie counts half, and an empty place, being NaN, counts nothing.

    scores : (2, window)
    """
    sign, halves = 2.0 * y - 1.0, 0
    for place in range(scores.shape[1]):
        gap = sign * (score - scores[1 - y, place])
        halves += (gap > 0.0) + (gap >= 0.0)
    return halves / 2


@entry_kernel
def _watch_auc(state: _State, settings: _Settings, outcomes: Outcomes, signals: Ints) -> int:
    """Move the window on by each row, update its AUC, and give that to the Page-Hinkley test."""
    warning, drift, tolerance, forgetting = settings
    scores, sums, window = state.scores, state.sums[0], state.scores.shape[1]
    for i, y in enumerate(outcomes.actual):
        place = state.n_rows[0] % window
        for c in range(2):
            if not np.isnan(scores[c, place]):  # This is the row that leaves the window.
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
        if fall > drift:
            signals[i] = DRIFT
            return i + 1
        if fall > warning:
            signals[i] = WARNING
    return len(signals)
