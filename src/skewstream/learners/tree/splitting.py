"""The search for a leaf's best split, and Hoeffding's test of whether to make it."""

import math

import numpy as np

from skewstream.arrays import Floats
from skewstream.jit import entry_kernel, inlined
from skewstream.jit.lane_math import erfc, maximum, minimum
from skewstream.jit.lanes import Lanes, lane_min, rounded, sqrt, where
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

_N_THRESHOLDS = 10
_NO_OFFER = math.nan


@entry_kernel
def attempt_split(forest: Forest, tree: int, node: int) -> None:
    rules, leaf, branches = forest.rules[0], leaf_at(forest, tree, node), forest.branches[tree]
    leaf.node["weight_at_attempt"] = total_weight(leaf)
    n_present = 0
    for c in range(len(leaf.classes)):
        n_present += leaf.classes[c]["weight"] > 0.0
    if n_present < 2 or not may_grow(forest, tree, 2):
        return

    criterion = rules["criterion"]
    offers, thresholds = stack_array(2 * WIDTH, np.float64), stack_array(WIDTH, np.float64)
    best = second = 0.0 if criterion == HELLINGER else -math.inf  # the merit of not splitting
    feature, threshold = -1, 0.0
    for j in range(len(forest.columns)):
        lane = j % WIDTH
        if lane == 0:
            _offer_numbers(criterion, leaf.statistics, j, branches[:2], offers, thresholds)
        merit = offers[lane]
        if forest.columns[j]["slots"]:
            n_branches = _deal_categories(leaf, forest.columns[j], branches)
            store(offers, WIDTH, _categorical_merit(criterion, branches[:n_branches]))
            merit = offers[WIDTH] if n_branches else _NO_OFFER
        if merit >= best:
            best, second, feature, threshold = merit, best, j, thresholds[lane]
        elif merit > second:
            second = merit

    merit_range = math.log2(n_present)
    bound = merit_range * math.sqrt(rules["log_inverse_delta"] / (2.0 * total_weight(leaf)))
    if feature >= 0 and (best - second > bound or bound < rules["tie_threshold"]):
        lane, n_branches = feature % WIDTH, 2
        if forest.columns[feature]["slots"]:
            n_branches = _deal_categories(leaf, forest.columns[feature], branches)
        else:
            _deal_numbers(leaf.statistics, feature - lane, spread(threshold), branches, lane)
        split_leaf(forest, tree, node, feature, threshold, branches[:n_branches, :, lane])


@inlined
def _offer_numbers(
    criterion: int, statistics: Floats, start: int, sides: Floats, offers: Floats, cuts: Floats
) -> None:
    """Store the best merit and threshold of each feature in one group of lanes."""
    low, high = spread(math.inf), spread(-math.inf)
    for c in range(len(statistics)):
        low = minimum(low, load(statistics[c, LOW], start))
        high = maximum(high, load(statistics[c, HIGH], start))
    best, best_cut = spread(_NO_OFFER), spread(0.0)
    has_numbers = lane_min(where(low < high, 0.0, 1.0)) == 0.0
    for i in range(1, _N_THRESHOLDS + 1 if has_numbers else 0):
        cut = low + rounded((high - low) / (_N_THRESHOLDS + 1) * i)
        _deal_numbers(statistics, start, cut, sides, -1)
        if criterion == INFO_GAIN:
            merit = merits.unless_lopsided(merits.information_gain(sides), sides)
        else:
            merit = merits.hellinger_distance(sides)
        keeps = where((low < cut) & (cut < high), where(merit <= best, 1.0, 0.0), 1.0) > 0.0
        best, best_cut = where(keeps, best, merit), where(keeps, best_cut, cut)
    if criterion == GAUSSIAN_HELLINGER:
        best = where(best == best, merits.gaussian_hellinger_distance(statistics, start), best)
    store(offers, 0, best)
    store(cuts, 0, best_cut)


@inlined
def _deal_numbers(statistics: Floats, start: int, cut: Lanes, sides: Floats, chosen: int) -> None:
    for c in range(len(statistics)):
        known = statistics[c]
        z = (load(known[MEAN], start) - cut) * sqrt(load(known[SHARPNESS], start))
        left = 0.5 * erfc(z)
        if chosen >= 0:
            # The last bit of a child's weight decides whether it tries to split after 200 rows or
            # 201. So the split that is made gets the exact function, which keeps us close to MOA.
            store(
                sides[0, c],
                0,
                (load(known[MEAN], start) - cut) / sqrt(merits.variance(known, start)) * 0.5**0.5,
            )
            left = spread(0.5 * math.erfc(sides[0, c, chosen]))
        left = where(cut >= load(known[HIGH], start), 1.0, left)
        left = where(cut < load(known[LOW], start), 0.0, left)
        weight = load(known[WEIGHT], start)
        store(sides[0, c], 0, rounded(weight * left))
        store(sides[1, c], 0, weight - load(sides[0, c], 0))


@inlined
def _categorical_merit(criterion: int, branches: Floats) -> Lanes:
    if criterion == INFO_GAIN:
        return merits.unless_lopsided(merits.information_gain(branches), branches)
    merit = merits.hellinger_distance(branches)
    if criterion == HELLINGER:
        return merit
    return where(merit == merit, merits.unless_lopsided(merit, branches), _NO_OFFER)


@inlined
def _deal_categories(leaf: Leaf, column: np.void, branches: Floats) -> int:
    """A branch per category up to the last that the leaf has seen; none if it has seen just one."""
    n_seen, n_branches = leaf.totals[0, column["offset"] + N_SEEN], 0
    n_left = n_seen if n_seen > 1.0 else 0.0
    while n_left > 0.0 and n_branches < column["slots"]:
        seen = False
        for c in range(len(leaf.classes)):
            count = count_of(leaf, column, np.uint32(n_branches), c)
            store(branches[n_branches, c], 0, count)
            seen |= count > 0.0
        n_branches += 1
        n_left -= seen
    return n_branches
