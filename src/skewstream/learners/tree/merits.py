"""How good a split is. `branches[b, c]` is the weight of class c that it sends down branch b."""

import math

from skewstream.arrays import Floats, Records
from skewstream.jit import inlined

_SMALLEST_BRANCH = 0.01


@inlined
def x_log_x(weight: float) -> float:
    return weight * math.log(weight) if weight > 0.0 else 0.0


@inlined
def branch_weight(branches: Floats, b: int) -> float:
    weight = 0.0
    for c in range(branches.shape[1]):
        weight += branches[b, c]
    return weight


@inlined
def has_two_real_branches(branches: Floats) -> bool:
    total, n_real = 0.0, 0
    for b in range(len(branches)):
        total += branch_weight(branches, b)
    for b in range(len(branches)):
        n_real += branch_weight(branches, b) / total > _SMALLEST_BRANCH
    return n_real >= 2


@inlined
def entropy_after(branches: Floats) -> float:
    """In bits. Only differences of merit matter, so the entropy before the split is left out."""
    total, entropy = 0.0, 0.0
    for b in range(len(branches)):
        weight = branch_weight(branches, b)
        total += weight
        entropy += x_log_x(weight)
        for c in range(branches.shape[1]):
            entropy -= x_log_x(branches[b, c])
    return entropy / (total * math.log(2.0))


@inlined
def hellinger_distance(branches: Floats) -> float:
    """Between the two classes' distributions over the branches."""
    negatives, positives, squares = 0.0, 0.0, 0.0
    for b in range(len(branches)):
        negatives += branches[b, 0]
        positives += branches[b, 1]
    for b in range(len(branches)):
        gap = math.sqrt(branches[b, 0] / negatives) - math.sqrt(branches[b, 1] / positives)
        squares += gap * gap
    return math.sqrt(squares)


@inlined
def variance(statistic: Records) -> float:
    weight = statistic["weight"]
    return max(statistic["squares"], 0.0) / (weight - 1.0) if weight > 1.0 else 0.0


@inlined
def gaussian_hellinger_distance(negative: Records, positive: Records) -> float:
    spread, gap = variance(negative) + variance(positive), negative["mean"] - positive["mean"]
    if spread == 0.0:
        return 1.0 if gap != 0.0 else 0.0
    deviations = math.sqrt(variance(negative)) * math.sqrt(variance(positive))
    overlap = math.sqrt(2.0 * deviations / spread) * math.exp(-gap * gap / (4.0 * spread))
    return math.sqrt(max(1.0 - overlap, 0.0))
