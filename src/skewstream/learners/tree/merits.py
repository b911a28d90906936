"""How good splits are, one split to a lane.

`branches[branch, class]` holds the weight of the class that each split sends down the branch.
"""

import math

from skewstream.arrays import Floats
from skewstream.jit import inlined
from skewstream.jit.lane_math import exp, log, maximum
from skewstream.jit.lanes import Lanes, sqrt, where
from skewstream.jit.narrow_lanes import load, spread
from skewstream.learners.tree.layout import MEAN, SQUARES, WEIGHT

_SMALLEST_BRANCH = 0.01  # as a share of the weight


@inlined
def _x_log_x(weight: Lanes) -> Lanes:
    return weight * log(maximum(weight, 1e-300))


@inlined
def _branch_weight(branches: Floats, branch: int) -> Lanes:
    weight = spread(0.0)
    for c in range(branches.shape[1]):
        weight += load(branches[branch, c], 0)
    return weight


@inlined
def unless_lopsided(merit: Lanes, branches: Floats) -> Lanes:
    """The merit, or minus infinity for a split that lacks two branches of some size."""
    total, n_real = spread(0.0), spread(0.0)
    for branch in range(len(branches)):
        total += _branch_weight(branches, branch)
    for branch in range(len(branches)):
        n_real += where(_branch_weight(branches, branch) / total > _SMALLEST_BRANCH, 1.0, 0.0)
    return where(n_real >= 2.0, merit, -math.inf)


@inlined
def information_gain(branches: Floats) -> Lanes:
    """In bits, less the entropy before the split, since only differences of merit matter."""
    total, gain = spread(0.0), spread(0.0)
    for branch in range(len(branches)):
        weight = _branch_weight(branches, branch)
        total += weight
        gain -= _x_log_x(weight)
        for c in range(branches.shape[1]):
            gain += _x_log_x(load(branches[branch, c], 0))
    return gain / (total * math.log(2.0))


@inlined
def hellinger_distance(branches: Floats) -> Lanes:
    """The mean over the pairs of classes that are present; NaN if there is no pair."""
    total, n_pairs = spread(0.0), spread(0.0)
    for one in range(branches.shape[1]):
        for other in range(one + 1, branches.shape[1]):
            distance = _hellinger_between(branches, one, other)
            total += where(distance == distance, distance, 0.0)
            n_pairs += where(distance == distance, 1.0, 0.0)
    return total / n_pairs


@inlined
def _hellinger_between(branches: Floats, one: int, other: int) -> Lanes:
    """Between two classes' distributions over the branches; NaN if one is absent."""
    ones, others, squares = spread(0.0), spread(0.0), spread(0.0)
    for branch in range(len(branches)):
        ones += load(branches[branch, one], 0)
        others += load(branches[branch, other], 0)
    for branch in range(len(branches)):
        gap = sqrt(load(branches[branch, one], 0) / ones) - sqrt(
            load(branches[branch, other], 0) / others
        )
        squares += gap * gap
    return sqrt(squares)


@inlined
def variance(statistics: Floats, start: int) -> Lanes:
    """One class's sample variance of the features from `start` on."""
    weight = load(statistics[WEIGHT], start)
    return where(weight > 1.0, maximum(load(statistics[SQUARES], start), 0.0) / (weight - 1.0), 0.0)


@inlined
def gaussian_hellinger_distance(statistics: Floats, start: int) -> Lanes:
    """The mean over the pairs of classes that are present, for the features from `start` on."""
    total, n_pairs = spread(0.0), spread(0.0)
    for one in range(len(statistics)):
        for other in range(one + 1, len(statistics)):
            weights = load(statistics[one, WEIGHT], start) * load(statistics[other, WEIGHT], start)
            distance = _between_normals(statistics[one], statistics[other], start)
            total += where(weights > 0.0, distance, 0.0)
            n_pairs += where(weights > 0.0, 1.0, 0.0)
    return total / n_pairs


@inlined
def _between_normals(one: Floats, other: Floats, start: int) -> Lanes:
    """The Hellinger distance between two classes' normal distributions."""
    first, second = variance(one, start), variance(other, start)
    both, gap = first + second, load(one[MEAN], start) - load(other[MEAN], start)
    overlap = sqrt(2.0 * sqrt(first) * sqrt(second) / both) * exp(gap * gap / (-4.0 * both))
    return where(both > 0.0, sqrt(maximum(1.0 - overlap, 0.0)), where(gap == 0.0, 0.0, 1.0))
