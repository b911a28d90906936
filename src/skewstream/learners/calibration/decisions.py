"""Choosing a class for each row, by a threshold that follows the stream."""

import math
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.jit import entry_kernel, inlined
from skewstream.schema import POSITIVE, UNLABELLED

OBJECTIVES = ("gmean", "f1", "cost", "budget")
_GMEAN, _F1, _COST, _BUDGET = range(len(OBJECTIVES))

_MEMORY = 200.0  # rows of a class over which its recall is taken
_BUDGET_STEP = 0.05


class Decider(NamedTuple):
    recalls: Floats
    n_seen: Ints  # per class
    f1_parts: Floats  # decayed: twice the true positives, and the positives plus the alerts
    budget: Floats  # the threshold on log lift, and the alerts that were due so far


def new_decider(n_classes: int) -> Decider:
    return Decider(
        np.full(n_classes, 0.7), np.zeros(n_classes, np.int64), np.array([1.0, 4.0]), np.zeros(2)
    )


@inlined
def _is_flagged(decider: Decider, objective: int, level: float, p: float, lift: float) -> bool:
    if objective == _F1:  # The best threshold on a true probability is half the best F1.
        return p > 0.5 * decider.f1_parts[0] / decider.f1_parts[1]
    if objective == _COST:
        return p * level > 1.0 - p
    return lift > math.exp(decider.budget[0])


@entry_kernel
def decide(
    decider: Decider,
    objective: int,
    level: float,
    proba: Floats,
    lifts: Floats,
    y: Ints,
    chosen: Ints,
) -> None:
    """`level` is the cost ratio or the budget."""
    for i in range(len(y)):
        best, highest = 0, -1.0
        for c in range(proba.shape[1]):
            # G-mean is at its best when each class's likelihood counts by one over its recall.
            worth = lifts[i, c] / decider.recalls[c] if objective == _GMEAN else proba[i, c]
            if worth > highest and (objective == _GMEAN or c != POSITIVE):
                best, highest = c, worth
        lift = lifts[i, POSITIVE] / max(lifts[i, best], 1e-300)
        if objective != _GMEAN and _is_flagged(decider, objective, level, proba[i, POSITIVE], lift):
            best = POSITIVE
        chosen[i] = best
        if y[i] != UNLABELLED:
            _take_in(decider, objective, level, y[i], best)


@inlined
def _take_in(decider: Decider, objective: int, level: float, y: int, chosen: int) -> None:
    decider.n_seen[y] += 1
    rate = 1.0 / min(decider.n_seen[y] + 10.0, _MEMORY)
    decider.recalls[y] = max(decider.recalls[y] + rate * ((chosen == y) - decider.recalls[y]), 1e-3)
    flagged, positive = 1.0 * (chosen == POSITIVE), 1.0 * (y == POSITIVE)
    decay = 1.0 - positive / _MEMORY
    decider.f1_parts[0] = decay * decider.f1_parts[0] + 2.0 * flagged * positive
    decider.f1_parts[1] = decay * decider.f1_parts[1] + flagged + positive
    if objective == _BUDGET:  # Each alert raises the bar, and it sinks by as much per alert due.
        decider.budget[1] += level
        decider.budget[0] += max(_BUDGET_STEP, 1.0 / math.sqrt(1.0 + decider.budget[1])) * (
            flagged - level
        )
