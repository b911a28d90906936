"""What a leaf learns, and its adaptive naive Bayes prediction."""

import math

import numpy as np

from skewstream.arrays import Floats
from skewstream.jit import inlined
from skewstream.jit.lane_math import exp, log, maximum, minimum
from skewstream.jit.lanes import (
    WIDTH,
    lane_min,
    lane_sum,
    load,
    load_ragged,
    rounded,
    spread,
    store,
    where,
)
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
SPIKE = 1e300
_SHARPEST = 1e200
IMPOSSIBLE = -1e200


@inlined
def _log(value: float) -> float:
    """Faster here than a call to `math.log`, round which every register must be saved."""
    return lane_min(log(spread(value)))


@inlined
def _bayes_log_score(forest: Forest, leaf: Leaf, c: int, x: Floats) -> float:
    """In logarithms, as a product of densities underflows on wide data."""
    known = leaf.statistics[c]
    terms, start = spread(0.0), 0
    while start < len(x):
        gap = load_ragged(x, start) - load(known[MEAN], start)
        term = load(known[LOG_PEAK], start) - gap * gap * load(known[SHARPNESS], start)
        terms += where(gap == gap, term, 0.0)
        start += WIDTH
    total = lane_sum(terms) + leaf.classes[c]["log_prior"]
    if len(forest.categoricals):
        total += _categorical_log_likelihood(forest, leaf, c, x)
    return total


@inlined
def _categorical_log_likelihood(forest: Forest, leaf: Leaf, c: int, x: Floats) -> float:
    matches, totals, folded, k = 1.0, 1.0, 0.0, 0
    while k < len(forest.categoricals):
        j, k = forest.categoricals[k], k + 1
        if x[j] >= 0.0:
            matches *= count_of(leaf, forest.columns[j], np.uint32(x[j]), c) + 1.0
            totals *= leaf.totals[c, forest.columns[j]["offset"] + TOTAL] + 1.0
            if totals > 1e150:
                matches, totals, folded = 1.0, 1.0, folded + _log(matches / totals)
    return folded + _log(matches / totals)


@inlined
def majority_class(leaf: Leaf) -> int:
    best, highest = 0, leaf.classes[0]["weight"]
    for c in range(1, len(leaf.classes)):
        weight = leaf.classes[c]["weight"]
        best, highest = (c, weight) if weight > highest else (best, highest)
    return best


@inlined
def predict(forest: Forest, leaf: Leaf, x: Floats, logs: Floats, place: int, stride: int) -> int:
    """Put the leaf's log scores in `logs[place + class * stride]`; return naive Bayes's pick."""
    node, best, highest = leaf.node, 0, IMPOSSIBLE
    trusts_bayes = node["bayes_tally"] >= node["majority_tally"]
    for c in range(len(leaf.classes)):
        log_weight = leaf.classes[c]["log_weight"]
        bayes = _bayes_log_score(forest, leaf, c, x)
        bayes = bayes if node["has_learned"] else log_weight
        logs[np.uint64(place + c * stride)] = bayes if trusts_bayes else log_weight
        best, highest = (c, bayes) if bayes > highest else (best, highest)
    return best


@inlined
def to_probabilities(logs: Floats, start: int, stride: int) -> None:
    """Turn the log scores of one group of lanes into probabilities; all zero for an abstention.

    Doing this for many rows at once keeps the slow `exp` off each row's path.
    """
    highest, total = spread(IMPOSSIBLE), spread(0.0)
    for at in range(start, len(logs), stride):
        highest = maximum(load(logs, at), highest)
    for at in range(start, len(logs), stride):
        score = where(
            load(logs, at) > IMPOSSIBLE, exp(maximum(load(logs, at) - highest, -500.0)), 0.0
        )
        store(logs, at, score)
        total += score
    for at in range(start, len(logs), stride):
        store(logs, at, where(total > 0.0, load(logs, at) / total, 0.0))


@inlined
def learn(forest: Forest, leaf: Leaf, x: Floats, y: int, w: float, bayes_pick: int) -> None:
    node, majority = leaf.node, majority_class(leaf)
    node["majority_tally"] += w * ((majority == y) & (leaf.classes[majority]["weight"] > 0.0))
    node["bayes_tally"] += w * (bayes_pick == y)
    node["has_learned"] = True
    own = leaf.classes[y]
    own["weight"] += w
    own["log_weight"] = own["log_prior"] = _log(own["weight"])
    start = 0
    while start < len(x):
        _learn_numbers(leaf.statistics[y], leaf.roles, x, w, start)
        start += WIDTH
    k = 0
    while k < len(forest.categoricals):
        j, k = forest.categoricals[k], k + 1
        if leaf.roles[j] == CATEGORICAL and x[j] >= 0.0:
            max_blocks = forest.rules[0]["max_blocks"]
            learn_category(leaf, forest.columns[j], np.uint32(x[j]), y, w, max_blocks)


@inlined
def _learn_numbers(known: Floats, roles: Floats, x: Floats, w: float, start: int) -> None:
    """Welford's weighted update of one group of lanes."""
    value, old_mean = load_ragged(x, start), load(known[MEAN], start)
    counts = (value == value) & (load(roles, start) == NUMERIC)
    gap = where(counts, value - old_mean, 0.0)
    old_weight = load(known[WEIGHT], start)
    weight = old_weight + where(counts, w, 0.0)
    mean = old_mean + where(old_weight > 0.0, w * gap / weight, gap)
    squares = load(known[SQUARES], start) + rounded(w * gap * where(counts, value - mean, 0.0))
    sharpness = 0.5 * (weight - 1.0) / squares
    varies = (sharpness > 0.0) & (sharpness < _SHARPEST)
    store(known[MEAN], start, mean)
    store(known[SHARPNESS], start, where(varies, sharpness, where(weight > 0.0, SPIKE, 0.0)))
    store(known[LOG_PEAK], start, where(varies, 0.5 * log(sharpness * (1.0 / math.pi)), 0.0))
    store(known[WEIGHT], start, weight)
    store(known[SQUARES], start, squares)
    value = where(counts, value, math.nan)
    store(known[LOW], start, minimum(value, load(known[LOW], start)))
    store(known[HIGH], start, maximum(value, load(known[HIGH], start)))
