"""From opinions on a row to a likelihood ratio, and to a probability at the true class rate."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Bools, Floats, Floats32, Ints
from skewstream.base.turns import Turns
from skewstream.jit import entry_kernel, inlined
from skewstream.jit.stack import stack_array
from skewstream.learners.calibration.runs import teaches
from skewstream.online.logistic import (
    Logistic,
    balancing_weight,
    followed_share,
    log_odds_of,
    logit,
    new_logistic,
    sigmoid,
    slowly_followed_share,
    update,
    withdraw,
)

# The variance that each weight starts with, and how much it gains with each row.
_BALANCED_VARIANCE, _BALANCED_DRIFT, _BALANCED_BIAS_DRIFT = 0.3, 1e-5, 3e-4
_PLAIN_VARIANCE, _PLAIN_DRIFT, _PLAIN_BIAS_DRIFT = 0.02, 3e-7, 3e-6
_STREAK_VARIANCE, _STREAK_DRIFT = 0.3, 1e-4
# A model may be asked about many rows after its last label, so that label's say is bounded.
_LARGEST_STREAK_WEIGHT = 2.0
# Of the rows that a fit got right by such log odds, one stands for several, to save time.
_EASY_LOG_ODDS, _EASY_ROWS_PER_STEP = 4.0, 7
# What is taken for the class's share before any label has come.
_FIRST_SHARE = 0.1
_SCARCE_ROWS_TO_SETTLE = 100

# The plain fit's inputs are the likelihood ratio, that ratio levelled off, a 1, and the opinions.
_BIAS, _N_OWN_INPUTS = 2, 3


class Calibrator(NamedTuple):
    """Two logistic regressions on the opinions, for one class against the others.

    Each is accurate only where its rows weigh most: the balanced one near the best G-mean's
    threshold, and the plain one at the top of the ranking.
    """

    balanced: Logistic  # on the opinions and a 1
    plain: Logistic
    streak: Logistic  # what it adds to the ratio that the row before was of this class
    share: Floats  # of the class among recent labels, of shape (1,)
    usual_share: Floats  # over a far longer time, where labels were nearly complete
    n_seen: Ints

    def withdraw(self, opinions: Bools) -> None:
        """Have the other opinions stand in for these, whose weights start again from zero."""
        withdraw(self.balanced, np.r_[opinions, False], _PLAIN_VARIANCE)
        withdraw(self.plain, np.r_[np.zeros(_N_OWN_INPUTS, bool), opinions], _PLAIN_VARIANCE)


def new_calibrator(first_weights: Sequence[float]) -> Calibrator:
    drifts = [*(_BALANCED_DRIFT for _ in first_weights), _BALANCED_BIAS_DRIFT]
    plain_weights = np.r_[np.zeros(_N_OWN_INPUTS), first_weights]
    plain_drifts = np.full(len(plain_weights), _PLAIN_DRIFT)
    plain_drifts[_BIAS] = _PLAIN_BIAS_DRIFT
    return Calibrator(
        balanced=new_logistic([*first_weights, 0.0], drifts, _BALANCED_VARIANCE),
        plain=new_logistic(plain_weights, plain_drifts, _PLAIN_VARIANCE),
        streak=new_logistic([0.0], [_STREAK_DRIFT], _STREAK_VARIANCE),
        share=np.array([0.5]),
        usual_share=np.array([_FIRST_SHARE]),
        n_seen=np.zeros(1, np.int64),
    )


class Estimates(NamedTuple):
    """For each turn."""

    proba: Floats  # of shape (n_turns, n_classes)
    lifts: Floats  # of the same shape: how much likelier than usual each class is
    risks: Floats  # of shape (n_turns, n_classes): the log odds, less those of the usual share


@entry_kernel
def calibrate(
    calibrator: Calibrator,
    c: int,
    turns: Turns,
    opinions: Floats32,
    first: int,
    previous: Ints,
    estimates: Estimates,
) -> None:
    """Fill column `c` of the estimates, and learn the labels.

    Parameters
    ----------
    opinions : shape (n_turns, n_opinions)
        Those about class `c` start at the column `first`.
    previous : shape (n_turns,)
        The class of the row just before each, if that was known when the row arrived.
    """
    n_opinions, (proba, lifts, risks) = len(calibrator.balanced.weights) - 1, estimates
    balanced_inputs, one = stack_array(n_opinions + 1, np.float64), stack_array(1, np.float64)
    plain_inputs = stack_array(_N_OWN_INPUTS + n_opinions, np.float64)
    balanced_inputs[n_opinions] = plain_inputs[_BIAS] = one[0] = 1.0
    for i in range(len(opinions)):
        for k in range(n_opinions):
            balanced_inputs[k] = plain_inputs[_N_OWN_INPUTS + k] = opinions[i, first + k]
        share = calibrator.share[0]
        log_ratio = log_odds_of(calibrator.balanced, balanced_inputs)
        plain_inputs[0], plain_inputs[1] = log_ratio, levelled(log_ratio)
        risks[i, c] = log_odds_of(calibrator.plain, plain_inputs)
        log_odds = risks[i, c] + logit(calibrator.usual_share[0])
        proba[i, c] = sigmoid(log_odds)

        with_streak = log_ratio + calibrator.streak.weights[0] * (previous[i] == c)
        likelihood = sigmoid(with_streak)
        usual = share * likelihood + (1.0 - share) * (1.0 - likelihood)
        lifts[i, c] = likelihood / usual
        if proba.shape[1] == 2:
            proba[i, 0], lifts[i, 0] = 1.0 - proba[i, c], (1.0 - likelihood) / usual
        if not teaches(turns, i):
            continue

        label, n_seen = 1 if turns.y[i] == c else 0, calibrator.n_seen[0]
        balanced_weight = turns.w[i] * balancing_weight(share, label)
        _learn(calibrator.balanced, balanced_inputs, log_ratio, label, balanced_weight, n_seen)
        if turns.is_complete[i]:
            _follow_usual_share(calibrator, label)
        else:  # Partial labels have a share of their own, but still show what marks the class.
            log_odds = risks[i, c] + logit(share)
        _learn(calibrator.plain, plain_inputs, log_odds, label, turns.w[i], n_seen)
        if previous[i] == c:
            update(calibrator.streak, one, with_streak, label, balanced_weight)
            weights = calibrator.streak.weights
            weights[0] = min(max(weights[0], 0.0), _LARGEST_STREAK_WEIGHT)
        calibrator.share[0] = followed_share(share, label, n_seen)
        calibrator.n_seen[0] += 1


@inlined
def _follow_usual_share(calibrator: Calibrator, y: int) -> None:
    before, n_seen = calibrator.usual_share[0], calibrator.n_seen[0]
    calibrator.usual_share[0] = slowly_followed_share(before, y, n_seen)
    # The fit has met a change of the rate by itself already, and the two together would overshoot.
    if n_seen * min(before, 1.0 - before) > _SCARCE_ROWS_TO_SETTLE:
        calibrator.plain.weights[_BIAS] -= logit(calibrator.usual_share[0]) - logit(before)


@inlined
def _learn(fit: Logistic, inputs: Floats, log_odds: float, y: int, w: float, n_seen: int) -> None:
    is_easy = (log_odds if y else -log_odds) > _EASY_LOG_ODDS
    if not is_easy or n_seen % _EASY_ROWS_PER_STEP == 0:
        update(fit, inputs, log_odds, y, w * _EASY_ROWS_PER_STEP if is_easy else w)


@inlined
def levelled(log_odds: float) -> float:
    """Log odds that level off, since those of trees are far too large at both ends."""
    return 3.0 * log_odds / (3.0 + abs(log_odds))
