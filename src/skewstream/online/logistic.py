"""Online logistic regression on a few inputs, and a running class share to weigh its rows by."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skewstream.arrays import Bools, DerivedFloats, Floats
from skewstream.jit import inlined

_MAX_VARIANCE = 0.1  # A weight that is this uncertain gains no further variance by drift.
_MIN_CURVATURE = 0.01  # keeps the step after a confident mistake from being huge
_MAX_LOG_ODDS = 30.0  # keeps probabilities away from exactly 0 and 1

# A running share is the plain mean of the first labels, with its start counting as two more rows.
# Later it follows about the last 50 rows of the scarcer class or, if it is the slow one, 4,096.
_FIRST_ROWS = 3.0  # those two, and the new row
_RATE_PER_SCARCE_ROW, _SCARCE_ROWS_IN_SLOW_SHARE = 0.02, 4_096
_MIN_RATE, _MIN_SHARE = 1e-4, 1e-6


class Logistic(NamedTuple):
    """A logistic regression whose weights are tracked by an extended Kalman filter.

    So it has no step size. How quickly it adapts follows from how far each weight may drift.
    """

    weights: Floats  # (n_inputs,)
    covariance: Floats  # (n_inputs, n_inputs): the uncertainty of the weights
    drifts: DerivedFloats  # (n_inputs,): the variance that each weight gains with a row
    gain: DerivedFloats  # (n_inputs,): scratch space


def new_logistic(weights: ArrayLike, drifts: ArrayLike, variance: float) -> Logistic:
    """Return a regression that starts from these weights, each of which has this variance."""
    first_weights = np.array(weights, np.float64)
    return Logistic(
        weights=first_weights,
        covariance=variance * np.eye(len(first_weights)),
        drifts=np.array(drifts, np.float64),
        gain=np.zeros(len(first_weights)),
    )


@inlined
def sigmoid(log_odds: float) -> float:
    return 1.0 / (1.0 + math.exp(-min(max(log_odds, -_MAX_LOG_ODDS), _MAX_LOG_ODDS)))


@inlined
def logit(share: float) -> float:
    return math.log(share / (1.0 - share))


@inlined
def log_odds_of(model: Logistic, inputs: Floats) -> float:
    total = 0.0
    for k in range(len(inputs)):
        total += model.weights[k] * inputs[k]
    return total


@inlined
def update(model: Logistic, inputs: Floats, log_odds: float, y: int, w: float) -> None:
    """Learn a row for which the model gave `log_odds`.

    inputs : (n_inputs,)
    """
    covariance, gain, p = model.covariance, model.gain, sigmoid(log_odds)
    curvature, leverage = w * max(p * (1.0 - p), _MIN_CURVATURE), 0.0
    for k in range(len(inputs)):
        total = 0.0
        for other in range(len(inputs)):
            total += covariance[k, other] * inputs[other]
        gain[k] = total
        leverage += total * inputs[k]
    scale = 1.0 / (1.0 + curvature * leverage)
    for k in range(len(inputs)):
        model.weights[k] += gain[k] * (w * (y - p) * scale)
        for other in range(len(inputs)):
            covariance[k, other] -= gain[k] * gain[other] * (curvature * scale)
        if covariance[k, k] < _MAX_VARIANCE:
            covariance[k, k] += model.drifts[k] * min(w, 1.0)


def withdraw(model: Logistic, is_withdrawn: Bools, variance: float) -> None:
    """Set some inputs' weights to zero, and move the others to the best that they can do alone.

    The withdrawn weights get this `variance`, so that they can be learned again.
    """
    weights, covariance = model.weights, model.covariance
    block = np.ix_(is_withdrawn, is_withdrawn)
    shift = np.linalg.lstsq(covariance[block], weights[is_withdrawn])[0]
    weights -= covariance[:, is_withdrawn] @ shift
    weights[is_withdrawn] = covariance[is_withdrawn] = covariance[:, is_withdrawn] = 0.0
    covariance[block] = variance * np.eye(len(shift))


@inlined
def slowly_followed_share(share: float, y: int, n_seen: int) -> float:
    """Return the long-run share of positives after one more label, `y`, which follows `n_seen`.

    A quicker one would learn of a burst from its late labels just when the burst was over.
    """
    rate = max(min(share, 1.0 - share) / _SCARCE_ROWS_IN_SLOW_SHARE, 1.0 / (n_seen + _FIRST_ROWS))
    return share + rate * (y - share)


@inlined
def followed_share(share: float, y: int, n_seen: int) -> float:
    """Return the recent share of positives after one more label, `y`, which follows `n_seen`."""
    scarcer_share = min(share, 1.0 - share)
    rate = max(_RATE_PER_SCARCE_ROW * scarcer_share, 1.0 / (n_seen + _FIRST_ROWS), _MIN_RATE)
    return min(max(share + rate * (y - share), _MIN_SHARE), 1.0 - _MIN_SHARE)


@inlined
def balancing_weight(share: float, y: int) -> float:
    """Return the weight that makes both classes count alike: 1 for the scarcer, and else less."""
    return min(share, 1.0 - share) / (share if y else 1.0 - share)
