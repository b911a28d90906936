"""Online logistic regression on a few inputs, and a running class share to weigh its rows by."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skewstream.arrays import Bools, DerivedFloats, Floats
from skewstream.jit import inlined

_FIRST_VARIANCE = 0.1
_LEAST_CURVATURE = 0.01
_SCARCE_ROWS_IN_SLOW_SHARE = 4_096


class Logistic(NamedTuple):
    """A Kalman filter over the weights, so there is no step size, only how far each may wander."""

    weights: Floats
    covariance: Floats
    wander: DerivedFloats  # variance per row of weight one
    gain: DerivedFloats  # scratch space


def new_logistic(
    weights: ArrayLike, wander: ArrayLike, variance: float = _FIRST_VARIANCE
) -> Logistic:
    start = np.array(weights, np.float64)
    return Logistic(start, variance * np.eye(len(start)), np.array(wander, np.float64), 0 * start)


@inlined
def sigmoid(log_odds: float) -> float:
    return 1.0 / (1.0 + math.exp(-min(max(log_odds, -30.0), 30.0)))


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
    """Learn a row for which the model gave `log_odds`."""
    covariance, gain, p = model.covariance, model.gain, sigmoid(log_odds)
    curvature, leverage = w * max(p * (1.0 - p), _LEAST_CURVATURE), 0.0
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
        covariance[k, k] += model.wander[k] * min(w, 1.0) * (covariance[k, k] < _FIRST_VARIANCE)


def withdraw(model: Logistic, inputs: Bools, variance: float) -> None:
    """Set some inputs' weights to zero, and move the others to the best that they can do alone."""
    own = np.ix_(inputs, inputs)
    shift = np.linalg.lstsq(model.covariance[own], model.weights[inputs])[0]
    model.weights[:] -= model.covariance[:, inputs] @ shift
    model.weights[inputs] = model.covariance[inputs] = model.covariance[:, inputs] = 0.0
    model.covariance[own] = variance * np.eye(len(shift))


@inlined
def slowly_followed_share(share: float, y: int, n_seen: int) -> float:
    """The positive share after one more label: over some thousand rows of the scarcer class.

    A quicker one would learn of a burst from its late labels just when the burst was over.
    """
    rate = max(min(share, 1.0 - share) / _SCARCE_ROWS_IN_SLOW_SHARE, 1.0 / (n_seen + 3.0))
    return share + rate * (y - share)


@inlined
def followed_share(share: float, y: int, n_seen: int) -> float:
    """The positive share after one more label: over about the last 50 rows of the scarcer class."""
    rate = max(0.02 * min(share, 1.0 - share), 1.0 / (n_seen + 3.0), 1e-4)
    return min(max(share + rate * (y - share), 1e-6), 1.0 - 1e-6)


@inlined
def balancing_weight(share: float, y: int) -> float:
    """1 for the scarcer class; for the other, what makes both weigh the same in all."""
    return min(share, 1.0 - share) / (share if y else 1.0 - share)
