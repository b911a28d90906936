"""An expert: a linear model, and a piecewise-linear curve per feature on top of it."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Floats32
from skewstream.jit import entry_kernel, inlined
from skewstream.learners.calibration.runs import teaches
from skewstream.learners.memory.lessons import Lesson, Recollection
from skewstream.online.logistic import balancing_weight, followed_share, sigmoid

_N_KNOTS, _REACH = 8, 2.5
_LINEAR_STEP, _CURVE_STEP = 0.005, 0.2
_FEW_FEATURES = 30  # With more, steps shrink, since each moves the sum that many times over.
_WIDEST_LOG_ODDS = 12.0

FIRST_WEIGHTS = (0.2, 0.4)


class Additive(NamedTuple):
    slopes: Floats  # and then the bias
    knots: Floats  # of shape (n_features, _N_KNOTS + 1); the last stands for a missing value
    share: Floats  # of the class, by which the rows are balanced

    def opine_then_learn(self, lesson: Lesson, opinions: Floats32, column: int) -> None:
        _opine_then_learn(self, lesson, opinions, column)

    def recall(self, memory: Recollection) -> None:
        """It makes no use of remembered rows."""


def new_additive(n_features: int) -> Additive:
    return Additive(np.zeros(n_features + 1), np.zeros((n_features, _N_KNOTS + 1)), np.array([0.5]))


@entry_kernel
def _opine_then_learn(model: Additive, lesson: Lesson, opinions: Floats32, column: int) -> None:
    turns = lesson.turns
    for i in range(len(turns.y)):
        y, z, n_seen = turns.y[i], lesson.Z[i], lesson.n_seen[i]
        linear, curved = _log_odds(model, z, lesson.relevance)
        if turns.is_asked[i]:
            for k, log_odds in enumerate((linear, curved)):
                opinions[i, column + k] = 0.5 * min(
                    max(log_odds, -_WIDEST_LOG_ODDS), _WIDEST_LOG_ODDS
                )
        if teaches(turns, i):
            w = turns.w[i] * balancing_weight(model.share[0], y)
            model.share[0] = followed_share(model.share[0], y, n_seen[0] + n_seen[1])
            _learn(model, z, lesson.relevance, linear, curved, y, w, min(n_seen[0], n_seen[1]))


@inlined
def _between_knots(value: float) -> tuple[int, float]:
    """The knot below, and the part of the way to the next."""
    if value != value:
        return _N_KNOTS - 1, 1.0
    position = min(max((value + _REACH) / (2 * _REACH), 0.0), 0.9999) * (_N_KNOTS - 1)
    return int(position), position - int(position)


@inlined
def _log_odds(model: Additive, z: Floats32, relevance: Floats32) -> tuple[float, float]:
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
def _learn(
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
