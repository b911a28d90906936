"""Choosing a class for each row, by a threshold that follows the stream."""

import math
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.base.turns import Turns
from skewstream.jit import entry_kernel, inlined
from skewstream.learners.calibration.probabilities import Estimates
from skewstream.learners.calibration.runs import teaches
from skewstream.schema import POSITIVE, UNLABELLED

OBJECTIVES = ("gmean", "f1", "cost", "budget")
_GMEAN, _F1, _COST, _BUDGET = range(len(OBJECTIVES))

_ROWS_IN_RECALL = 200.0
_FIRST_RECALL = 0.7
_FEW_ROWS = 20.0

# Each alert raises a budget's threshold by a step, and each alert that is due lowers it by one. The
# step grows once the alerts are off by more than chance, among about so many that were due.
_BUDGET_STEP, _ALERTS_IN_EXCESS, _USUAL_EXCESS = 0.05, 20.0, 5.0
_THRESHOLD, _N_DUE, _EXCESS = range(3)


class Decider(NamedTuple):
    recalls: Floats
    n_seen: Ints  # per class
    f1_parts: Floats  # decayed: twice the true positives, and the positives plus the alerts
    budget: Floats  # the threshold on the risk, the alerts due so far, and the recent excess
    # The classes of the latest row and of the one before it, or UNLABELLED while not known.
    latest: np.ndarray


def new_decider(n_classes: int) -> Decider:
    return Decider(
        recalls=np.full(n_classes, _FIRST_RECALL),
        n_seen=np.zeros(n_classes, np.int64),
        f1_parts=np.array([1.0, 4.0]),
        budget=np.zeros(3),
        latest=np.full(2, UNLABELLED, np.int32),
    )


def restart_budget(decider: Decider, score: float, usual_share: float) -> None:
    """Flag the rows whose probabilities exceed `score`, and let the threshold move freely again."""
    log_odds, usual_log_odds = (math.log(p / (1.0 - p)) for p in (score, usual_share))
    decider.budget[:] = log_odds - usual_log_odds, 0.0, 0.0


@entry_kernel
def find_previous_classes(decider: Decider, turns: Turns, previous: Ints) -> None:
    """Fill in the class of the row just before each, if that was known when the row arrived."""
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
    """Fill in the class chosen at each turn. `level` is the cost ratio or the budget."""
    proba, lifts, risks = estimates
    for i in range(len(chosen)):
        best, highest = 0, -1.0
        for c in range(proba.shape[1]):
            # G-mean is at its best when each class's likelihood counts by one over its recall.
            worth = lifts[i, c] / decider.recalls[c] * _allowance(decider.n_seen[c])
            worth = worth if objective == _GMEAN else proba[i, c]
            if worth > highest and (objective == _GMEAN or c != POSITIVE):
                best, highest = c, worth
        if _is_flagged(decider, objective, level, proba[i, POSITIVE], risks[i, POSITIVE]):
            best = POSITIVE
        chosen[i] = best
        if objective == _BUDGET and turns.is_new[i]:
            _spend(decider.budget, level, best == POSITIVE)
        if teaches(turns, i):
            _follow_recall(decider, turns.y[i], best)
            if turns.is_complete[i]:
                _follow_f1(decider, turns.y[i], best)


@inlined
def _allowance(n_seen: int) -> float:
    """A class of few rows has parts that have not been seen, so it is likelier than it looks."""
    return 1.0 + (_FEW_ROWS / (n_seen + _FEW_ROWS / 2)) ** 2 if n_seen else 0.0


@inlined
def _is_flagged(decider: Decider, objective: int, level: float, p: float, risk: float) -> bool:
    if objective == _F1:  # The best threshold on a true probability is half the best F1.
        return p > 0.5 * decider.f1_parts[0] / decider.f1_parts[1]
    if objective == _COST:
        return p * level > 1.0 - p
    return objective == _BUDGET and risk > decider.budget[_THRESHOLD]


@inlined
def _spend(budget: Floats, level: float, is_flagged: bool) -> None:
    budget[_N_DUE] += level
    budget[_EXCESS] += is_flagged - level - budget[_EXCESS] * level / _ALERTS_IN_EXCESS
    step = _BUDGET_STEP * max(abs(budget[_EXCESS]) / _USUAL_EXCESS, 1.0)
    budget[_THRESHOLD] += max(step, 1.0 / math.sqrt(1.0 + budget[_N_DUE])) * (is_flagged - level)


@inlined
def _follow_recall(decider: Decider, y: int, chosen: int) -> None:
    decider.n_seen[y] += 1
    rate = 1.0 / min(decider.n_seen[y] + 10.0, _ROWS_IN_RECALL)
    decider.recalls[y] = max(decider.recalls[y] + rate * ((chosen == y) - decider.recalls[y]), 1e-3)


@inlined
def _follow_f1(decider: Decider, y: int, chosen: int) -> None:
    flagged, positive = 1.0 * (chosen == POSITIVE), 1.0 * (y == POSITIVE)
    decay = 1.0 - positive / _ROWS_IN_RECALL
    decider.f1_parts[0] = decay * decider.f1_parts[0] + 2.0 * flagged * positive
    decider.f1_parts[1] = decay * decider.f1_parts[1] + flagged + positive
