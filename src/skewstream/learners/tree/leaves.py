"""What a leaf learns, and how it predicts.

It answers by naive Bayes or by its class weights alone, whichever has been right more often.
"""

import math

import numpy as np

from skewstream.arrays import Floats
from skewstream.jit import inlined
from skewstream.jit.hints import choose
from skewstream.jit.lane_math import log, log_of_number, maximum, minimum
from skewstream.jit.lanes import Lanes, lane_sum, rounded, where
from skewstream.jit.narrow_lanes import WIDTH, load, load_ragged, spread, store
from skewstream.learners.tree.categories import count_of, learn_category
from skewstream.learners.tree.layout import (
    CATEGORICAL,
    HIGH,
    LOG_PEAK,
    LOW,
    MEAN,
    NUMERIC,
    SHARPNESS,
    SQUARES,
    TOTAL,
    WEIGHT,
    Forest,
    Leaf,
)

# The sharpness of a feature without variance, whose density is 1 at its mean and 0 elsewhere.
_SPIKE = 1e300
_SHARPEST = 1e200  # A sharper feature counts as having no variance.
IMPOSSIBLE = -1e200  # A class with a lower log score is ruled out.
_LARGEST_PRODUCT = 1e150  # One more factor could overflow.


@inlined
def predict(
    forest: Forest, leaf: Leaf, x: Floats, log_scores: Floats, place: int, stride: int
) -> int:
    """Put each class's score in `log_scores[place + class * stride]`. Returns naive Bayes's class.

    Scores are logarithms, as a product of densities underflows on wide data. Classes go in pairs,
    which share the work of reading the row. An odd class out is paired with itself.
    """
    node, n_classes = leaf.node, len(leaf.classes)
    trusts_bayes = node["bayes_tally"] >= node["majority_tally"]
    best, highest = 0, IMPOSSIBLE
    for first in range(0, n_classes, 2):
        pair = first, min(first + 1, n_classes - 1)
        of_numbers = _numeric_log_likelihoods(leaf.statistics[pair[0]], leaf.statistics[pair[1]], x)
        of_categories = _categorical_log_likelihoods(forest, leaf, pair[0], pair[1], x)
        for side in range(2):
            c = pair[side]
            by_weight = leaf.classes[c]["log_weight"]
            by_bayes = of_numbers[side] + leaf.classes[c]["log_prior"] + of_categories[side]
            by_bayes = by_bayes if node["has_learned"] else by_weight
            log_scores[np.uint64(place + c * stride)] = by_bayes if trusts_bayes else by_weight
            best, highest = choose(by_bayes > highest, c, best), max(highest, by_bayes)
    return best


@inlined
def _numeric_log_likelihoods(one: Floats, other: Floats, x: Floats) -> tuple[float, float]:
    """`one` and `other` are two classes' statistics, of shape (n_statistics, n_features)."""
    one_sum, other_sum, start = spread(0.0), spread(0.0), 0
    while start < len(x):
        values = load_ragged(x, start)
        one_sum += _log_densities(one, values, start)
        other_sum += _log_densities(other, values, start)
        start += WIDTH
    return lane_sum(one_sum), lane_sum(other_sum)


@inlined
def _log_densities(statistics: Floats, values: Lanes, start: int) -> Lanes:
    """Missing values give 0, and so do the features that the leaf does not watch as numbers."""
    gap = values - load(statistics[MEAN], start)
    density = load(statistics[LOG_PEAK], start) - gap * gap * load(statistics[SHARPNESS], start)
    return where(values == values, density, 0.0)


@inlined
def _categorical_log_likelihoods(
    forest: Forest, leaf: Leaf, one: int, other: int, x: Floats
) -> tuple[float, float]:
    """For two classes. The smoothed shares are multiplied, so that one logarithm serves many."""
    one_log, other_log, n_done = 0.0, 0.0, 0
    while n_done < len(forest.categoricals):
        one_counts, one_totals, other_counts, other_totals = 1.0, 1.0, 1.0, 1.0
        while (
            n_done < len(forest.categoricals) and max(one_totals, other_totals) < _LARGEST_PRODUCT
        ):
            column = forest.categoricals[np.uint32(n_done)]
            category = x[column["feature"]]
            if category >= 0.0:  # It is not missing.
                one_counts *= count_of(leaf, column, np.uint32(category), one) + 1.0
                other_counts *= count_of(leaf, column, np.uint32(category), other) + 1.0
                one_totals *= leaf.totals[one, column["offset"] + TOTAL] + 1.0
                other_totals *= leaf.totals[other, column["offset"] + TOTAL] + 1.0
            n_done += 1
        one_log += log_of_number(one_counts / one_totals)
        other_log += log_of_number(other_counts / other_totals)
    return one_log, other_log


@inlined
def _majority_class(leaf: Leaf) -> int:
    best, highest = 0, leaf.classes[0]["weight"]
    for c in range(1, len(leaf.classes)):
        weight = leaf.classes[c]["weight"]
        best, highest = (c, weight) if weight > highest else (best, highest)
    return best


@inlined
def learn(forest: Forest, leaf: Leaf, x: Floats, y: int, w: float, bayes_class: int) -> None:
    """Take in one row. `bayes_class` is what `predict` has just returned for it."""
    node, majority = leaf.node, _majority_class(leaf)
    is_majority_right = (majority == y) & (leaf.classes[majority]["weight"] > 0.0)
    node["majority_tally"] += w * is_majority_right
    node["bayes_tally"] += w * (bayes_class == y)
    node["has_learned"] = True
    of_class = leaf.classes[y]
    of_class["weight"] += w
    of_class["log_weight"] = of_class["log_prior"] = log_of_number(of_class["weight"])

    start = 0
    while start < len(x):
        is_numeric = load(leaf.roles, start) == NUMERIC
        if lane_sum(where(is_numeric, 1.0, 0.0)) > 0.0:
            values = where(is_numeric, load_ragged(x, start), math.nan)
            _learn_numbers(leaf.statistics[y], values, w, start)
        start += WIDTH

    n_done, max_blocks = 0, forest.rules[0]["max_blocks"]
    while n_done < len(forest.categoricals):
        column = forest.categoricals[np.uint32(n_done)]
        category = x[column["feature"]]
        if leaf.roles[column["feature"]] == CATEGORICAL and category >= 0.0:
            learn_category(leaf, column, np.uint32(category), y, w, max_blocks)
        n_done += 1


@inlined
def _learn_numbers(statistics: Floats, values: Lanes, w: float, start: int) -> None:
    """Welford's weighted update of the features from `start` on. NaN leaves one as it is."""
    is_given = values == values
    old_mean, old_weight = load(statistics[MEAN], start), load(statistics[WEIGHT], start)
    gap = where(is_given, values - old_mean, 0.0)
    weight = old_weight + where(is_given, w, 0.0)
    mean = old_mean + where(old_weight > 0.0, w * gap / weight, gap)
    new_gap = where(is_given, values - mean, 0.0)
    squares = load(statistics[SQUARES], start) + rounded(w * gap * new_gap)
    sharpness = 0.5 * (weight - 1.0) / squares
    varies = (sharpness > 0.0) & (sharpness < _SHARPEST)
    store(statistics[MEAN], start, mean)
    store(statistics[SHARPNESS], start, where(varies, sharpness, where(weight > 0.0, _SPIKE, 0.0)))
    store(statistics[LOG_PEAK], start, where(varies, 0.5 * log(sharpness * (1.0 / math.pi)), 0.0))
    store(statistics[WEIGHT], start, weight)
    store(statistics[SQUARES], start, squares)
    # Without `rounded`, the compiler makes masked stores of these, which are slow on AMD's AVX2.
    store(statistics[LOW], start, rounded(minimum(values, load(statistics[LOW], start))))
    store(statistics[HIGH], start, rounded(maximum(values, load(statistics[HIGH], start))))
