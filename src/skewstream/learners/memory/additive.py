"""The third expert: a linear model, and a piecewise-linear curve per feature on top of it."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Floats32
from skewstream.jit import inlined
from skewstream.online.logistic import sigmoid

_N_KNOTS, _REACH = 8, 2.5
_LINEAR_STEP, _CURVE_STEP = 0.003, 0.03
_FEW_FEATURES = 30  # With more, steps shrink, since each moves the sum that many times over.


class Additive(NamedTuple):
    slopes: Floats  # and then the bias
    knots: Floats  # [feature, knot]; the last stands for a missing value


def new_additive(n_features: int) -> Additive:
    return Additive(np.zeros(n_features + 1), np.zeros((n_features, _N_KNOTS + 1)))


@inlined
def _between_knots(value: float) -> tuple[int, float]:
    """The knot below, and the part of the way to the next."""
    if value != value:
        return _N_KNOTS - 1, 1.0
    position = min(max((value + _REACH) / (2 * _REACH), 0.0), 0.9999) * (_N_KNOTS - 1)
    return int(position), position - int(position)


@inlined
def additive_log_odds(model: Additive, z: Floats32, relevance: Floats32) -> tuple[float, float]:
    """Of the linear model, and with the curves."""
    linear, curved = model.slopes[len(z)], 0.0
    for j in range(len(z)):
        if not relevance[j]:
            continue
        knot, part = _between_knots(z[j])
        linear += model.slopes[j] * z[j] if z[j] == z[j] else 0.0
        curved += model.knots[j, knot] * (1.0 - part) + model.knots[j, knot + 1] * part
    return linear, linear + curved


@inlined
def learn_additive(
    model: Additive,
    z: Floats32,
    relevance: Floats32,
    linear: float,
    curved: float,
    y: int,
    w: float,
    n_scarce: int,
) -> None:
    n_in_use = 0
    for j in range(len(z)):
        n_in_use += relevance[j] > 0.0
    w = min(w, 10.0) * min(_FEW_FEATURES / max(n_in_use, 1), 1.0)
    linear_error, curved_step = w * (y - sigmoid(linear)), _CURVE_STEP * w * (y - sigmoid(curved))
    linear_step = max(_LINEAR_STEP, 1.5 / (n_scarce + 30)) * linear_error
    model.slopes[len(z)] += 3 * _LINEAR_STEP * linear_error
    for j in range(len(z)):
        if not relevance[j]:
            continue
        knot, part = _between_knots(z[j])
        model.slopes[j] += linear_step * z[j] if z[j] == z[j] else 0.0
        model.knots[j, knot] += curved_step * (1.0 - part)
        model.knots[j, knot + 1] += curved_step * part
