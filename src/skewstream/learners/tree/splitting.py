"""The search for a leaf's best split, and Hoeffding's test of whether to make it."""

import math

from skewstream.arrays import Floats
from skewstream.jit import inlined, tight_kernel
from skewstream.learners.tree.growing import split_leaf
from skewstream.learners.tree.layout import (
    GAUSSIAN_HELLINGER,
    HELLINGER,
    INFO_GAIN,
    Forest,
    Leaf,
    leaf_at,
    total_weight,
)
from skewstream.learners.tree.merits import (
    entropy_after,
    gaussian_hellinger_distance,
    has_two_real_branches,
    hellinger_distance,
    variance,
)

_N_THRESHOLDS = 10
_NO_OFFER = math.nan


@tight_kernel
def attempt_split(forest: Forest, tree: int, node: int) -> None:
    rules, leaf, branches = forest.rules[0], leaf_at(forest, tree, node), forest.branches
    leaf.node["weight_at_attempt"] = total_weight(leaf)
    n_present = 0
    for c in range(len(leaf.classes)):
        n_present += leaf.classes[c]["weight"] > 0.0
    if n_present < 2 or forest.trees[tree]["n_nodes"] + 2 > rules["max_nodes"]:
        return

    best = second = 0.0 if rules["criterion"] == HELLINGER else -math.inf  # "no split"
    best_column, best_threshold = -1, 0.0
    for k in range(len(forest.columns)):
        merit, threshold = _best_offer(forest, leaf, k, branches)
        if merit >= best:
            best, second, best_column, best_threshold = merit, best, k, threshold
        elif merit > second:
            second = merit

    merit_range = math.log2(n_present)
    bound = merit_range * math.sqrt(rules["log_inverse_delta"] / (2.0 * total_weight(leaf)))
    if best_column >= 0 and (best - second > bound or bound < rules["tie_threshold"]):
        n_children = _deal(forest, leaf, best_column, best_threshold, branches)
        split_leaf(forest, tree, node, best_column, best_threshold, branches[:n_children])


@inlined
def _best_offer(forest: Forest, leaf: Leaf, k: int, branches: Floats) -> tuple[float, float]:
    """The merit and threshold of column k's best split."""
    criterion, statistics = forest.rules[0]["criterion"], leaf.statistics
    if criterion != INFO_GAIN and min(statistics[0, k]["weight"], statistics[1, k]["weight"]) == 0:
        return _NO_OFFER, 0.0

    if forest.columns[k]["slots"] > 0:
        if statistics[0, k]["high"] < 2:
            return _NO_OFFER, 0.0
        dealt = branches[: _deal_categories(forest, leaf, k, branches)]
        if criterion != HELLINGER and not has_two_real_branches(dealt):
            return -math.inf, 0.0
        return -entropy_after(dealt) if criterion == INFO_GAIN else hellinger_distance(dealt), 0.0

    low, high = math.inf, -math.inf
    for c in range(len(statistics)):
        low, high = min(low, statistics[c, k]["low"]), max(high, statistics[c, k]["high"])
    best, best_threshold, sides = _NO_OFFER, 0.0, branches[:2]
    for i in range(1, _N_THRESHOLDS + 1):
        threshold = low + (high - low) / (_N_THRESHOLDS + 1) * i
        if low < threshold < high:
            _deal_numbers(leaf, k, threshold, sides)
            if criterion != INFO_GAIN:
                merit = hellinger_distance(sides)
            else:
                merit = -entropy_after(sides) if has_two_real_branches(sides) else -math.inf
            if not merit <= best:
                best, best_threshold = merit, threshold
    if criterion == GAUSSIAN_HELLINGER and best == best:
        best = gaussian_hellinger_distance(statistics[0, k], statistics[1, k])
    return best, best_threshold


@inlined
def _deal(forest: Forest, leaf: Leaf, k: int, threshold: float, branches: Floats) -> int:
    if forest.columns[k]["slots"] > 0:
        return _deal_categories(forest, leaf, k, branches)
    _deal_numbers(leaf, k, threshold, branches)
    return 2


@inlined
def _deal_numbers(leaf: Leaf, k: int, threshold: float, sides: Floats) -> None:
    for c in range(len(leaf.classes)):
        statistic = leaf.statistics[c, k]
        if threshold < statistic["low"]:
            left = 0.0
        elif threshold >= statistic["high"]:
            left = 1.0
        elif variance(statistic) > 0.0:
            left = 0.5 * math.erfc((statistic["mean"] - threshold) * statistic["sharpness"] ** 0.5)
        else:
            left = 1.0 if threshold >= statistic["mean"] else 0.0
        sides[0, c] = statistic["weight"] * left
        sides[1, c] = statistic["weight"] - sides[0, c]


@inlined
def _deal_categories(forest: Forest, leaf: Leaf, k: int, branches: Floats) -> int:
    """One branch per category, up to the last that the leaf has seen."""
    column, n_branches, n_seen = forest.columns[k], 0, 0
    while n_seen < leaf.statistics[0, k]["high"] and n_branches < column["slots"]:
        seen = False
        for c in range(len(leaf.classes)):
            branches[n_branches, c] = leaf.counts[c, column["offset"] + n_branches]
            seen |= branches[n_branches, c] > 0.0
        n_branches += 1
        n_seen += seen
    return n_branches
