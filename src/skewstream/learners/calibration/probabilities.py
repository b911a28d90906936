"""From a model's scores to likelihood ratios, and from those to probabilities at the true rate."""

import math
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.jit import entry_kernel, inlined
from skewstream.jit.stack import stack_array
from skewstream.online.logistic import (
    Logistic,
    balancing_weight,
    followed_share,
    log_odds_of,
    new_logistic,
    sigmoid,
    update,
)
from skewstream.schema import UNLABELLED


class Calibrator(NamedTuple):
    """For one class against the others.

    Two fits are needed since each is accurate only where its rows weigh most: the balanced one near
    the best G-mean's threshold, the plain one among the rows that are likely positive.
    """

    balanced: Logistic
    plain: Logistic
    share: Floats
    n_seen: Ints


def new_calibrator(is_balanced: bool) -> Calibrator:
    """If the scores already are those of balanced classes, the first fit leaves them alone."""
    fixed = new_logistic([1, 0, 0], [0, 0, 0], variance=0)
    balanced = fixed if is_balanced else new_logistic([0, 1, 0], [1e-6, 1e-4, 1e-3])
    plain = new_logistic([1, 0, 0], [1e-6, 1e-6, 1e-5])
    return Calibrator(balanced, plain, np.array([0.5]), np.zeros(1, np.int64))


@entry_kernel
def calibrate(
    calibrator: Calibrator, c: int, scores: Floats, y: Ints, w: Floats, proba: Floats, lifts: Floats
) -> None:
    """Fill column c of `proba`, and of `lifts` with how much likelier than usual the class is."""
    raw, ratio = stack_array(3, np.float64), stack_array(3, np.float64)
    for i in range(len(y)):
        others = 0.0
        for other in range(scores.shape[1]):
            others += scores[i, other] * (other != c)
        _bend(math.log((scores[i, c] + 1e-13) / (others + 1e-13)), raw)
        share, log_ratio = calibrator.share[0], log_odds_of(calibrator.balanced, raw)
        _bend(log_ratio, ratio)
        log_odds = log_odds_of(calibrator.plain, ratio) + math.log(share / (1.0 - share))
        proba[i, c] = sigmoid(log_odds)
        likelihood = sigmoid(log_ratio)
        usual = share * likelihood + (1.0 - share) * (1.0 - likelihood)
        lifts[i, c] = likelihood / usual
        if scores.shape[1] == 2:
            proba[i, 0], lifts[i, 0] = 1.0 - proba[i, c], (1.0 - likelihood) / usual
        if y[i] != UNLABELLED:
            label = 1 if y[i] == c else 0
            update(
                calibrator.balanced, raw, log_ratio, label, w[i] * balancing_weight(share, label)
            )
            update(calibrator.plain, ratio, log_odds, label, w[i])
            calibrator.share[0] = followed_share(share, label, calibrator.n_seen[0])
            calibrator.n_seen[0] += 1


@inlined
def _bend(log_odds: float, inputs: Floats) -> None:
    """Platt's inputs, and one that levels off, as trees' log odds are far too large at the ends."""
    inputs[0], inputs[1], inputs[2] = log_odds, 3.0 * log_odds / (3.0 + abs(log_odds)), 1.0
