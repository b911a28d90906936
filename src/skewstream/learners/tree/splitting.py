"""The search for a leaf's best split, and Hoeffding's test of whether to make it."""

import math

import numpy as np

from skewstream.arrays import Floats
from skewstream.jit import entry_kernel, inlined
from skewstream.jit.lane_math import erfc, maximum, minimum
from skewstream.jit.lanes import Lanes, lane_min, lane_sum, rounded, sqrt, where
from skewstream.jit.narrow_lanes import WIDTH, load, spread, store
from skewstream.jit.stack import stack_array
from skewstream.learners.tree import merits
from skewstream.learners.tree.categories import count_of
from skewstream.learners.tree.growing import may_grow, split_leaf
from skewstream.learners.tree.layout import (
    GAUSSIAN_HELLINGER,
    HELLINGER,
    HIGH,
    INFO_GAIN,
    LOW,
    MEAN,
    N_SEEN,
    SHARPNESS,
    WEIGHT,
    Forest,
    Leaf,
    leaf_at,
    total_weight,
)

_N_THRESHOLDS = 10  # evenly spaced between a feature's lowest and highest value, as in MOA
_NO_SPLIT = math.nan  # the merit of a feature on which the leaf cannot be split
_ALL_LANES = -1


@entry_kernel
def attempt_split(forest: Forest, tree: int, node: int) -> None:
    """Split the leaf if its best feature clearly leads, or if the leaders are sure to be tied.

    Numeric features are judged a group of lanes at a time. `branches[branch, class, lane]` holds
    the weight that the split in each lane would send down each branch.
    """
    rules, leaf, branches = forest.rules[0], leaf_at(forest, tree, node), forest.branches[tree]
    leaf.node["weight_at_attempt"] = total_weight(leaf)
    n_present = 0
    for c in range(len(leaf.classes)):
        n_present += leaf.classes[c]["weight"] > 0.0
    if n_present < 2 or not may_grow(forest, tree, 2):
        return

    criterion = rules["criterion"]
    group_merits, thresholds = stack_array(WIDTH, np.float64), stack_array(WIDTH, np.float64)
    best = second = 0.0 if criterion == HELLINGER else -math.inf  # the merit of not splitting
    feature, threshold = -1, 0.0
    for j in range(len(forest.columns)):
        lane = j % WIDTH
        if lane == 0:
            _judge_numbers(criterion, leaf.statistics, j, branches[:2], group_merits, thresholds)
        merit = group_merits[lane]
        if forest.columns[j]["slots"]:
            n_branches = _divide_by_category(leaf, forest.columns[j], branches)
            merit = (
                _categorical_merit(criterion, branches[:n_branches]) if n_branches else _NO_SPLIT
            )
        if merit >= best:
            best, second, feature, threshold = merit, best, j, thresholds[lane]
        elif merit > second:
            second = merit

    merit_range = math.log2(n_present)
    bound = merit_range * math.sqrt(rules["log_inverse_delta"] / (2.0 * total_weight(leaf)))
    if feature >= 0 and (best - second > bound or bound < rules["tie_threshold"]):
        lane, n_branches = feature % WIDTH, 2
        if forest.columns[feature]["slots"]:
            n_branches = _divide_by_category(leaf, forest.columns[feature], branches)
        else:
            _divide_by_threshold(leaf.statistics, feature - lane, spread(threshold), branches, lane)
        split_leaf(forest, tree, node, feature, threshold, branches[:n_branches, :, lane])


@inlined
def _judge_numbers(
    criterion: int,
    statistics: Floats,
    start: int,
    sides: Floats,
    best_merits: Floats,
    best_thresholds: Floats,
) -> None:
    """Find the best threshold of each feature in the group of lanes from `start` on.

    statistics : (n_classes, n_statistics, n_features)
    sides : (2, n_classes, WIDTH), scratch space
    best_merits, best_thresholds : (WIDTH,), get the result
    """
    low, high = spread(math.inf), spread(-math.inf)
    for c in range(len(statistics)):
        low = minimum(low, load(statistics[c, LOW], start))
        high = maximum(high, load(statistics[c, HIGH], start))
    best, best_cut = spread(_NO_SPLIT), spread(0.0)
    if lane_sum(where(low < high, 1.0, 0.0)) > 0.0:
        for step in range(1, _N_THRESHOLDS + 1):
            cut = low + rounded((high - low) / (_N_THRESHOLDS + 1) * step)
            _divide_by_threshold(statistics, start, cut, sides, _ALL_LANES)
            if criterion == INFO_GAIN:
                merit = merits.unless_lopsided(merits.information_gain(sides), sides)
            else:
                merit = merits.hellinger_distance(sides)
            # The test is put this way round so that any merit beats `_NO_SPLIT`.
            keeps = where((low < cut) & (cut < high), where(merit <= best, 1.0, 0.0), 1.0) > 0.0
            best, best_cut = where(keeps, best, merit), where(keeps, best_cut, cut)
    if criterion == GAUSSIAN_HELLINGER:
        best = where(best == best, merits.gaussian_hellinger_distance(statistics, start), best)
    store(best_merits, 0, best)
    store(best_thresholds, 0, best_cut)


@inlined
def _divide_by_threshold(
    statistics: Floats, start: int, cut: Lanes, sides: Floats, only_lane: int
) -> None:
    """Put in `sides[side, class]` the weight of each normal distribution either side of `cut`.

    Unless `only_lane` is `_ALL_LANES`, only that lane is right.
    """
    for c in range(len(statistics)):
        of_class = statistics[c]
        gap = load(of_class[MEAN], start) - cut
        if only_lane == _ALL_LANES:
            left = 0.5 * erfc(gap * sqrt(load(of_class[SHARPNESS], start)))
        else:
            # The last bit of a child's weight decides whether it tries to split after 200 rows or
            # 201. So the split that is made gets the exact function, which keeps us close to MOA.
            store(sides[0, c], 0, gap / sqrt(merits.variance(of_class, start)) * 0.5**0.5)
            left = spread(0.5 * math.erfc(sides[0, c, only_lane]))
        left = where(cut >= load(of_class[HIGH], start), 1.0, left)
        left = where(cut < load(of_class[LOW], start), 0.0, left)
        weight = load(of_class[WEIGHT], start)
        store(sides[0, c], 0, rounded(weight * left))
        store(sides[1, c], 0, weight - load(sides[0, c], 0))


@inlined
def _categorical_merit(criterion: int, branches: Floats) -> float:
    """All lanes of `branches` hold the same split."""
    if criterion == INFO_GAIN:
        merit = merits.unless_lopsided(merits.information_gain(branches), branches)
    else:
        merit = merits.hellinger_distance(branches)
        if criterion == GAUSSIAN_HELLINGER:
            merit = where(merit == merit, merits.unless_lopsided(merit, branches), _NO_SPLIT)
    return lane_min(merit)


@inlined
def _divide_by_category(leaf: Leaf, column: np.void, branches: Floats) -> int:
    """Put each category's counts in all lanes of its branch. Returns the number of branches.

    There is one for each category up to the last that the leaf has seen, or none if it has seen
    fewer than two.
    """
    n_to_come, n_branches = leaf.totals[0, column["offset"] + N_SEEN], 0
    if n_to_come < 2.0:
        return 0
    while n_to_come > 0.0 and n_branches < column["slots"]:
        is_seen = False
        for c in range(len(leaf.classes)):
            count = count_of(leaf, column, np.uint32(n_branches), c)
            store(branches[n_branches, c], 0, count)
            is_seen |= count > 0.0
        n_branches += 1
        n_to_come -= is_seen
    return n_branches
