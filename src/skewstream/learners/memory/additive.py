"""The expert "additive": a linear model, and a piecewise-linear curve per feature on top of it.

Both learn by gradient steps on the log loss, with the classes weighted to count alike. The linear
model moves slowly and the curves move quickly, so the curves catch short-lived effects.
"""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Floats32
from skewstream.jit import entry_kernel, inlined
from skewstream.learners.calibration.probabilities import OPINION_SCALE
from skewstream.learners.calibration.runs import has_usable_label
from skewstream.learners.memory.expert import ScaledMemory, ScaledTurns
from skewstream.online.logistic import balancing_weight, followed_share, sigmoid

# The opinions are the log odds of the linear model alone, and those with the curves added.
FIRST_WEIGHTS = (0.2, 0.4)
_MAX_LOG_ODDS = 12.0

# The knots are evenly spaced between minus and plus `_KNOT_RANGE` standard deviations.
_N_KNOTS, _KNOT_RANGE = 8, 2.5
_ALMOST_ONE = 0.9999  # keeps the highest values within the last segment of a curve

_SLOPE_STEP, _CURVE_STEP = 0.005, 0.2
_BIAS_STEP = 3 * _SLOPE_STEP
# The slopes start with a step of `_EARLY_STEP_SCALE / _EARLY_STEP_ROWS`, which falls to
# `_SLOPE_STEP` as rows of the scarcer class come in.
_EARLY_STEP_SCALE, _EARLY_STEP_ROWS = 1.5, 30
# Every feature's step moves the log odds, so with more features than this the steps are shortened.
_FEATURES_AT_FULL_STEP = 30
_MAX_ROW_WEIGHT = 10.0  # A heavier row would make its step overshoot.


class Additive(NamedTuple):
    """The state of the additive expert."""

    slopes: Floats  # (n_features + 1,): the linear model, with its bias last
    knots: Floats  # (n_features, _N_KNOTS + 1): each curve's heights, then that of a missing value
    share: Floats  # (1,): the recent share of the class, by which rows are balanced

    def opine_then_learn(self, batch: ScaledTurns, opinions: Floats32, column: int) -> None:
        _opine_then_learn(self, batch, opinions, column)

    def reload(self, memory: ScaledMemory) -> None:
        """Do nothing, since this expert uses no remembered rows."""


def new_additive(n_features: int) -> Additive:
    return Additive(
        slopes=np.zeros(n_features + 1),
        knots=np.zeros((n_features, _N_KNOTS + 1)),
        share=np.array([0.5]),
    )


@entry_kernel
def _opine_then_learn(model: Additive, batch: ScaledTurns, opinions: Floats32, column: int) -> None:
    """See `Expert.opine_then_learn`."""
    turns = batch.turns
    for i in range(len(turns.y)):
        y, row, n_seen = turns.y[i], batch.Z[i], batch.n_seen[i]
        linear, curved = _log_odds(model, row, batch.relevance)
        if turns.is_asked[i]:
            for k, log_odds in enumerate((linear, curved)):
                bounded = min(max(log_odds, -_MAX_LOG_ODDS), _MAX_LOG_ODDS)
                opinions[i, column + k] = OPINION_SCALE * bounded
        if has_usable_label(turns, i):
            w = turns.w[i] * balancing_weight(model.share[0], y)
            model.share[0] = followed_share(model.share[0], y, n_seen[0] + n_seen[1])
            _learn(model, row, batch.relevance, linear, curved, y, w, min(n_seen[0], n_seen[1]))


@inlined
def _between_knots(value: float) -> tuple[int, float]:
    """Return the knot below a value, and the fraction of the way from there to the next one."""
    if value != value:  # All the weight goes to the extra knot, which is for missing values.
        return _N_KNOTS - 1, 1.0
    fraction_of_range = min(max((value + _KNOT_RANGE) / (2 * _KNOT_RANGE), 0.0), _ALMOST_ONE)
    position = fraction_of_range * (_N_KNOTS - 1)
    return int(position), position - int(position)


@inlined
def _log_odds(model: Additive, row: Floats32, relevance: Floats32) -> tuple[float, float]:
    """Return the log odds of the linear model alone, and those with the curves added.

    row, relevance : (n_features,)
    """
    linear, of_curves = model.slopes[len(row)], 0.0
    for j in range(len(row)):
        if not relevance[j]:
            continue
        knot, fraction = _between_knots(row[j])
        linear += model.slopes[j] * row[j] if row[j] == row[j] else 0.0
        of_curves += model.knots[j, knot] * (1.0 - fraction) + model.knots[j, knot + 1] * fraction
    return linear, linear + of_curves


@inlined
def _learn(
    model: Additive,
    row: Floats32,
    relevance: Floats32,
    linear: float,
    curved: float,
    y: int,
    w: float,
    n_scarce: int,
) -> None:
    """Take one gradient step on a row for which `_log_odds` gave `linear` and `curved`.

    `n_scarce` is the number of rows that the scarcer class has had.

    row, relevance : (n_features,)
    """
    n_in_use = 0
    for j in range(len(row)):
        n_in_use += relevance[j] > 0.0
    w = min(w, _MAX_ROW_WEIGHT) * min(_FEATURES_AT_FULL_STEP / max(n_in_use, 1), 1.0)
    linear_error = w * (y - sigmoid(linear))
    slope_step = max(_SLOPE_STEP, _EARLY_STEP_SCALE / (n_scarce + _EARLY_STEP_ROWS)) * linear_error
    curve_step = _CURVE_STEP * w * (y - sigmoid(curved))
    model.slopes[len(row)] += _BIAS_STEP * linear_error
    for j in range(len(row)):
        if not relevance[j]:
            continue
        knot, fraction = _between_knots(row[j])
        model.slopes[j] += slope_step * row[j] if row[j] == row[j] else 0.0
        model.knots[j, knot] += curve_step * (1.0 - fraction)
        model.knots[j, knot + 1] += curve_step * fraction
