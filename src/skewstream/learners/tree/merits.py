"""How good splits are, one split to a lane.

`branches[b, c]` holds the weight of class c that each split sends down branch b.
"""

import math

from skewstream.arrays import Floats
from skewstream.jit import inlined
from skewstream.jit.lane_math import exp, log, maximum
from skewstream.jit.lanes import Lanes, load, spread, sqrt, where
from skewstream.learners.tree.layout import MEAN, SQUARES, WEIGHT

_SMALLEST_BRANCH = 0.01


@inlined
def _x_log_x(weight: Lanes) -> Lanes:
    return weight * log(maximum(weight, 1e-300))


@inlined
def _branch_weight(branches: Floats, b: int) -> Lanes:
    weight = spread(0.0)
    for c in range(branches.shape[1]):
        weight += load(branches[b, c], 0)
    return weight


@inlined
def unless_lopsided(merit: Lanes, branches: Floats) -> Lanes:
    """Minus infinity for a split without two branches of over 1 % of the weight."""
    total, n_real = spread(0.0), spread(0.0)
    for b in range(len(branches)):
        total += _branch_weight(branches, b)
    for b in range(len(branches)):
        n_real += where(_branch_weight(branches, b) / total > _SMALLEST_BRANCH, 1.0, 0.0)
    return where(n_real >= 2.0, merit, -math.inf)


@inlined
def information_gain(branches: Floats) -> Lanes:
    """In bits, less the entropy before the split, since only differences of merit matter."""
    total, gain = spread(0.0), spread(0.0)
    for b in range(len(branches)):
        weight = _branch_weight(branches, b)
        total += weight
        gain -= _x_log_x(weight)
        for c in range(branches.shape[1]):
            gain += _x_log_x(load(branches[b, c], 0))
    return gain / (total * math.log(2.0))


@inlined
def hellinger_distance(branches: Floats) -> Lanes:
    """Between the two classes' distributions over the branches; NaN if a class is absent."""
    negatives, positives, squares = spread(0.0), spread(0.0), spread(0.0)
    for b in range(len(branches)):
        negatives += load(branches[b, 0], 0)
        positives += load(branches[b, 1], 0)
    for b in range(len(branches)):
        gap = sqrt(load(branches[b, 0], 0) / negatives) - sqrt(load(branches[b, 1], 0) / positives)
        squares += gap * gap
    return sqrt(squares)


@inlined
def variance(known: Floats, start: int) -> Lanes:
    weight = load(known[WEIGHT], start)
    return where(weight > 1.0, maximum(load(known[SQUARES], start), 0.0) / (weight - 1.0), 0.0)


@inlined
def gaussian_hellinger_distance(statistics: Floats, start: int) -> Lanes:
    """Between the two classes' normal distributions, for the features from `start` on."""
    negative, positive = variance(statistics[0], start), variance(statistics[1], start)
    both = negative + positive
    gap = load(statistics[0, MEAN], start) - load(statistics[1, MEAN], start)
    overlap = sqrt(2.0 * sqrt(negative) * sqrt(positive) / both) * exp(gap * gap / (-4.0 * both))
    return where(both > 0.0, sqrt(maximum(1.0 - overlap, 0.0)), where(gap == 0.0, 0.0, 1.0))
