"""Weighing the opinions on a row into a likelihood ratio and a probability at the true rate."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Bools, Floats, Floats32, Ints
from skewstream.base.turns import Turns
from skewstream.jit import entry_kernel, inlined
from skewstream.jit.stack import stack_array
from skewstream.learners.calibration.runs import has_usable_label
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

# Scorers multiply their log odds by this, which brings them to the size of the other opinions.
OPINION_SCALE = 0.5

# For each regression: the variance that a weight starts with, and how much it gains with each row.
_BALANCED_VARIANCE, _BALANCED_DRIFT, _BALANCED_BIAS_DRIFT = 0.3, 1e-5, 3e-4
_PLAIN_VARIANCE, _PLAIN_DRIFT, _PLAIN_BIAS_DRIFT = 0.02, 3e-7, 3e-6
_STREAK_VARIANCE, _STREAK_DRIFT = 0.3, 1e-4
# A model may be asked about many rows after its last label, so that label's effect is bounded.
_MAX_STREAK_WEIGHT = 2.0
# A row is easy if a regression had it right by these log odds. To save time, only one in several
# easy rows is learned, with the weight of them all.
_EASY_LOG_ODDS, _EASY_ROWS_PER_STEP = 4.0, 7
_FIRST_USUAL_SHARE = 0.1  # This is the class's probability before any label has come.
_SCARCE_ROWS_TO_SETTLE = 100  # After these, the usual share moves only if the true rate does.
_SQUASHED_BOUND = 3.0

# The plain regression's inputs are these three, and then the opinions.
_LOG_RATIO, _SQUASHED_LOG_RATIO, _BIAS = range(3)
_N_OWN_INPUTS = 3


class Calibrator(NamedTuple):
    """Online logistic regressions on the opinions, for one class against the others.

    There are two main ones, since each is accurate only where its rows weigh most. The balanced one
    weighs both sides alike, and gives a log likelihood ratio that is best near the G-mean's
    threshold. The plain one gives the probability, and is best at the top of the ranking.
    """

    balanced: Logistic  # on the opinions and a 1
    plain: Logistic  # on the inputs listed above
    streak: Logistic  # one weight: what is added to the log ratio if the row before had this class
    share: Floats  # (1,): the class's share of the recent labels
    usual_share: Floats  # (1,): its share over a far longer time, where labels were nearly complete
    n_seen: Ints  # (1,): the number of labels learned

    def withdraw(self, is_withdrawn: Bools) -> None:
        """Zero the weights of some opinions, and let the others make up for them."""
        withdraw(self.balanced, np.r_[is_withdrawn, False], _PLAIN_VARIANCE)
        withdraw(self.plain, np.r_[np.zeros(_N_OWN_INPUTS, bool), is_withdrawn], _PLAIN_VARIANCE)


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
        usual_share=np.array([_FIRST_USUAL_SHARE]),
        n_seen=np.zeros(1, np.int64),
    )


class Estimates(NamedTuple):
    """What the calibrators make of some turns. Each array has shape (n_turns, n_classes)."""

    proba: Floats  # the probability of each class
    lifts: Floats  # how many times likelier the class is for this row than among recent rows
    risks: Floats  # the log odds of `proba`, less those of the usual share; budgets go by these


@entry_kernel
def calibrate(
    calibrator: Calibrator,
    code: int,
    turns: Turns,
    opinions: Floats32,
    first_column: int,
    previous: Ints,
    estimates: Estimates,
) -> None:
    """For each turn in order, fill in the estimates for the class `code`, and learn the label.

    opinions : (n_turns, n_opinions), of which those on this class start at `first_column`
    previous : (n_turns,), as from `find_previous_classes`
    """
    proba, lifts, risks = estimates
    n_opinions = len(calibrator.balanced.weights) - 1
    balanced_inputs, one = stack_array(n_opinions + 1, np.float64), stack_array(1, np.float64)
    plain_inputs = stack_array(_N_OWN_INPUTS + n_opinions, np.float64)
    balanced_inputs[n_opinions] = plain_inputs[_BIAS] = one[0] = 1.0
    for i in range(len(opinions)):
        for k in range(n_opinions):
            balanced_inputs[k] = plain_inputs[_N_OWN_INPUTS + k] = opinions[i, first_column + k]
        share = calibrator.share[0]
        log_ratio = log_odds_of(calibrator.balanced, balanced_inputs)
        plain_inputs[_LOG_RATIO], plain_inputs[_SQUASHED_LOG_RATIO] = log_ratio, squashed(log_ratio)
        risks[i, code] = log_odds_of(calibrator.plain, plain_inputs)
        log_odds = risks[i, code] + logit(calibrator.usual_share[0])
        proba[i, code] = sigmoid(log_odds)

        with_streak = log_ratio + calibrator.streak.weights[0] * (previous[i] == code)
        likelihood = sigmoid(with_streak)
        marginal = share * likelihood + (1.0 - share) * (1.0 - likelihood)
        lifts[i, code] = likelihood / marginal
        if proba.shape[1] == 2:  # The negative class has no calibrator of its own.
            proba[i, 0], lifts[i, 0] = 1.0 - proba[i, code], (1.0 - likelihood) / marginal
        if not has_usable_label(turns, i):
            continue

        label = 1 if turns.y[i] == code else 0
        n_seen = calibrator.n_seen[0]
        balanced_weight = turns.w[i] * balancing_weight(share, label)
        _learn(calibrator.balanced, balanced_inputs, log_ratio, label, balanced_weight, n_seen)
        if turns.is_complete[i]:
            _follow_usual_share(calibrator, label)
        else:  # Partial labels have a share of their own, but still show what marks the class.
            log_odds = risks[i, code] + logit(share)
        _learn(calibrator.plain, plain_inputs, log_odds, label, turns.w[i], n_seen)
        if previous[i] == code:
            update(calibrator.streak, one, with_streak, label, balanced_weight)
            weights = calibrator.streak.weights
            weights[0] = min(max(weights[0], 0.0), _MAX_STREAK_WEIGHT)
        calibrator.share[0] = followed_share(share, label, n_seen)
        calibrator.n_seen[0] += 1


@inlined
def _follow_usual_share(calibrator: Calibrator, y: int) -> None:
    before, n_seen = calibrator.usual_share[0], calibrator.n_seen[0]
    calibrator.usual_share[0] = slowly_followed_share(before, y, n_seen)
    # The regression's bias has already adapted to any change of the rate. What the share now takes
    # over is removed from the bias, or the two together would overshoot.
    if n_seen * min(before, 1.0 - before) > _SCARCE_ROWS_TO_SETTLE:
        calibrator.plain.weights[_BIAS] -= logit(calibrator.usual_share[0]) - logit(before)


@inlined
def _learn(model: Logistic, inputs: Floats, log_odds: float, y: int, w: float, n_seen: int) -> None:
    """Update a regression on a row, but skip most of the easy ones."""
    is_easy = (log_odds if y else -log_odds) > _EASY_LOG_ODDS
    if not is_easy or n_seen % _EASY_ROWS_PER_STEP == 0:
        update(model, inputs, log_odds, y, w * _EASY_ROWS_PER_STEP if is_easy else w)


@inlined
def squashed(log_odds: float) -> float:
    """Bound log odds smoothly, since those of trees are far too large at both ends."""
    return _SQUASHED_BOUND * log_odds / (_SQUASHED_BOUND + abs(log_odds))
