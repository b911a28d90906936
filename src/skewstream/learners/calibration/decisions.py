"""Choosing a class for each row, by a threshold that follows the stream."""

import math
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.base.turns import Turns
from skewstream.jit import entry_kernel, inlined
from skewstream.learners.calibration.probabilities import Estimates
from skewstream.learners.calibration.runs import has_usable_label
from skewstream.schema import POSITIVE, UNLABELLED

GMEAN, F1, COST, BUDGET = range(4)  # the objectives

# A recall starts as if `_FIRST_RECALL_ROWS` rows had shown `_FIRST_RECALL`, and in the end follows
# about the last `_ROWS_IN_RECALL` rows of its class. The F1 follows as many positives.
_FIRST_RECALL, _FIRST_RECALL_ROWS, _ROWS_IN_RECALL = 0.7, 10.0, 200.0
_MIN_RECALL = 1e-3  # The G-mean's rule divides by it.
_FIRST_F1_PARTS = (1.0, 4.0)
_FEW_ROWS = 20.0  # A class with about this many rows, or fewer, gets the benefit of the doubt.

# Each alert raises a budget's threshold by a step, and each alert that falls due lowers it by one.
# The excess of alerts is followed over about the last `_ALERTS_IN_EXCESS` that were due. Chance
# explains an excess of `_USUAL_EXCESS`, and beyond that the step grows in proportion.
_BUDGET_STEP, _ALERTS_IN_EXCESS, _USUAL_EXCESS = 0.05, 20.0, 5.0

# `Decider.budget` has the threshold on the risk, the number of alerts due so far, and the excess.
_THRESHOLD, _N_DUE, _EXCESS = range(3)


class Decider(NamedTuple):
    """The running measures from which the thresholds follow."""

    recalls: Floats  # (n_classes,): the recent recall of each class
    n_seen: Ints  # (n_classes,): the number of labels of each class
    # (2,): the F1's decayed numerator, which is twice the true positives, and its denominator,
    # which is the positives plus the alerts
    f1_parts: Floats
    budget: Floats  # (3,): see above
    # (2,): the classes of the latest row and of the one before it, or UNLABELLED while not known
    latest: np.ndarray


def new_decider(n_classes: int) -> Decider:
    return Decider(
        recalls=np.full(n_classes, _FIRST_RECALL),
        n_seen=np.zeros(n_classes, np.int64),
        f1_parts=np.array(_FIRST_F1_PARTS),
        budget=np.zeros(3),
        latest=np.full(2, UNLABELLED, np.int32),
    )


def restart_budget(decider: Decider, threshold: float, usual_share: float) -> None:
    """Flag the rows whose probability exceeds `threshold`, and take large steps from it again."""
    log_odds, usual_log_odds = (math.log(p / (1.0 - p)) for p in (threshold, usual_share))
    decider.budget[_THRESHOLD] = log_odds - usual_log_odds
    decider.budget[_N_DUE] = decider.budget[_EXCESS] = 0.0


@entry_kernel
def find_previous_classes(decider: Decider, turns: Turns, previous: Ints) -> None:
    """Find the class of the row just before each, where that was known when the row arrived.

    previous : (n_turns,), filled with that class or with UNLABELLED
    """
    latest = decider.latest
    for i in range(len(previous)):
        previous[i] = UNLABELLED
        if turns.is_asked[i]:
            previous[i] = latest[0]
        if turns.is_new[i]:
            latest[0], latest[1] = UNLABELLED, latest[0]
        if turns.y[i] != UNLABELLED and turns.is_latest[i]:
            previous[i], latest[0] = latest[1], turns.y[i]


@entry_kernel
def decide(
    decider: Decider, objective: int, level: float, turns: Turns, estimates: Estimates, chosen: Ints
) -> None:
    """Choose a class for each turn, and then let its label move the thresholds.

    For the G-mean, all classes compete. For any other objective, a row is either flagged as
    positive or given the likeliest other class. `level` is the cost ratio or the budget.

    chosen : (n_turns,), filled with the classes
    """
    proba, lifts, risks = estimates
    for i in range(len(chosen)):
        best, highest = 0, -1.0
        for c in range(proba.shape[1]):
            if objective == GMEAN:
                # The G-mean is highest when each class's likelihood is divided by its recall.
                merit = lifts[i, c] / decider.recalls[c] * _benefit_of_doubt(decider.n_seen[c])
            elif c == POSITIVE:
                continue
            else:
                merit = proba[i, c]
            if merit > highest:
                best, highest = c, merit
        if _is_flagged(decider, objective, level, proba[i, POSITIVE], risks[i, POSITIVE]):
            best = POSITIVE
        chosen[i] = best
        if objective == BUDGET and turns.is_new[i]:
            _follow_budget(decider.budget, level, best == POSITIVE)
        if has_usable_label(turns, i):
            _follow_recall(decider, turns.y[i], best)
            if turns.is_complete[i]:
                _follow_f1(decider, turns.y[i], best)


@inlined
def _benefit_of_doubt(n_seen: int) -> float:
    """Return the factor on the likelihood of a class that has had `n_seen` rows.

    A class with few rows has regions that have not been seen yet, so it is likelier than it looks.
    One without any is never chosen.
    """
    if not n_seen:
        return 0.0
    return 1.0 + (_FEW_ROWS / (n_seen + _FEW_ROWS / 2)) ** 2


@inlined
def _is_flagged(
    decider: Decider, objective: int, level: float, probability: float, risk: float
) -> bool:
    if objective == F1:  # The best threshold on a true probability is half the best F1.
        return probability > 0.5 * decider.f1_parts[0] / decider.f1_parts[1]
    if objective == COST:
        return probability * level > 1.0 - probability
    return objective == BUDGET and risk > decider.budget[_THRESHOLD]


@inlined
def _follow_budget(budget: Floats, share: float, is_flagged: bool) -> None:
    """Move the threshold after a new row, so that `share` of the rows are flagged."""
    budget[_N_DUE] += share
    budget[_EXCESS] += is_flagged - share - budget[_EXCESS] * share / _ALERTS_IN_EXCESS
    step = _BUDGET_STEP * max(abs(budget[_EXCESS]) / _USUAL_EXCESS, 1.0)
    early_step = 1.0 / math.sqrt(1.0 + budget[_N_DUE])
    budget[_THRESHOLD] += max(step, early_step) * (is_flagged - share)


@inlined
def _follow_recall(decider: Decider, y: int, chosen: int) -> None:
    decider.n_seen[y] += 1
    rate = 1.0 / min(decider.n_seen[y] + _FIRST_RECALL_ROWS, _ROWS_IN_RECALL)
    recall = decider.recalls[y]
    decider.recalls[y] = max(recall + rate * ((chosen == y) - recall), _MIN_RECALL)


@inlined
def _follow_f1(decider: Decider, y: int, chosen: int) -> None:
    flagged, positive = 1.0 * (chosen == POSITIVE), 1.0 * (y == POSITIVE)
    decay = 1.0 - positive / _ROWS_IN_RECALL
    decider.f1_parts[0] = decay * decider.f1_parts[0] + 2.0 * flagged * positive
    decider.f1_parts[1] = decay * decider.f1_parts[1] + flagged + positive
