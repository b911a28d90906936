"""What a leaf learns, and its adaptive naive Bayes prediction."""

import math

from skewstream.arrays import Floats
from skewstream.jit import inlined
from skewstream.jit.lane_math import log, maximum, minimum
from skewstream.jit.lanes import WIDTH, lane_sum, load, load_ragged, spread, store, where
from skewstream.learners.tree.layout import (
    CATEGORICAL,
    FIRST_COUNT,
    HIGH,
    LOG_PEAK,
    LOW,
    MEAN,
    N_SEEN,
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
_IMPOSSIBLE = -1e200
_FAINTEST = -500.0  # spares `exp` its slow handling of underflow


@inlined
def _log_likelihood(forest: Forest, leaf: Leaf, c: int, x: Floats) -> float:
    """In logarithms, as a product of densities underflows on wide data."""
    known = leaf.statistics[c]
    terms, start = spread(0.0), 0
    while start < len(x):
        gap = load_ragged(x, start) - load(known[MEAN], start)
        term = load(known[LOG_PEAK], start) - gap * gap * load(known[SHARPNESS], start)
        terms += where(gap == gap, term, 0.0)
        start += WIDTH
    total = lane_sum(terms)
    if len(forest.categoricals):
        total += _categorical_log_likelihood(forest, leaf.counts[c], x)
    return total if leaf.has_seen[c] else -math.inf


@inlined
def _categorical_log_likelihood(forest: Forest, counts: Floats, x: Floats) -> float:
    product, folded = 1.0, 0.0
    for j in forest.categoricals:
        offset = forest.columns[j]["offset"]
        if x[j] >= 0.0 and counts[offset + N_SEEN] > 0.0:
            count = counts[offset + FIRST_COUNT + int(x[j])]
            product *= (count + 1.0) / (counts[offset + TOTAL] + counts[offset + N_SEEN])
            if product < 1e-200:
                product, folded = 1.0, folded + math.log(product)
    return folded + math.log(product)


@inlined
def majority_class(leaf: Leaf) -> int:
    best, weights = 0, leaf.class_weights
    for c in range(1, len(weights)):
        best = c if weights[c] > weights[best] else best
    return best


@inlined
def bayes_class(forest: Forest, leaf: Leaf, x: Floats, bayes: Floats) -> int:
    """Fill `bayes` with the naive Bayes scores, up to a factor, and return the best class."""
    n_classes, highest = len(leaf.class_weights), -math.inf
    for c in range(n_classes):
        bayes[c] = _log_likelihood(forest, leaf, c, x)
        highest = max(highest, bayes[c])
    if highest < _IMPOSSIBLE:
        for c in range(n_classes):
            bayes[c] = 0.0 if leaf.node["has_learned"] else leaf.class_weights[c]
    elif n_classes == 2:  # One `exp` is enough.
        odds = math.exp(max(-abs(bayes[0] - bayes[1]), _FAINTEST))
        for c in range(2):
            bayes[c] = leaf.class_weights[c] * max(odds, bayes[c] == highest)
    else:
        for c in range(n_classes):
            bayes[c] = leaf.class_weights[c] * math.exp(max(bayes[c] - highest, _FAINTEST))
    best, highest = 0, bayes[0]
    for c in range(1, n_classes):
        best, highest = (c, bayes[c]) if bayes[c] > highest else (best, highest)
    return best


@inlined
def trusts_bayes(leaf: Leaf) -> bool:
    return leaf.node["bayes_tally"] >= leaf.node["majority_tally"]


@inlined
def add_vote(leaf: Leaf, bayes: Floats, vote: float, scores: Floats) -> None:
    """Add `vote` times the leaf's probabilities to `scores`. This uses `bayes` up."""
    total = 0.0
    for c in range(len(leaf.class_weights)):
        weight = leaf.class_weights[c]
        bayes[c] = bayes[c] if trusts_bayes(leaf) else weight
        total += bayes[c]
    if total > 0.0:
        for c in range(len(leaf.class_weights)):
            scores[c] += bayes[c] * (vote / total)


@inlined
def learn(forest: Forest, leaf: Leaf, x: Floats, y: int, w: float, bayes_pick: int) -> None:
    node, majority = leaf.node, majority_class(leaf)
    node["majority_tally"] += w * ((majority == y) & (leaf.class_weights[majority] > 0.0))
    node["bayes_tally"] += w * (bayes_pick == y)
    node["has_learned"] = leaf.has_seen[y] = True
    leaf.class_weights[y] += w
    start = 0
    while start < len(x):
        _learn_numbers(leaf.statistics[y], leaf.roles, x, w, start)
        start += WIDTH
    for j in forest.categoricals:
        if leaf.roles[j] == CATEGORICAL and x[j] >= 0.0:
            _learn_category(leaf.counts, forest.columns[j]["offset"], int(x[j]), y, w)


@inlined
def _learn_numbers(known: Floats, roles: Floats, x: Floats, w: float, start: int) -> None:
    """Welford's weighted update of one group of lanes."""
    value, old_mean = load_ragged(x, start), load(known[MEAN], start)
    counts = (value == value) & (load(roles, start) == NUMERIC)
    gap = where(counts, value - old_mean, 0.0)
    weight = load(known[WEIGHT], start) + where(counts, w, 0.0)
    step = where(counts, gap * (w / weight), 0.0)
    squares = load(known[SQUARES], start) + w * gap * (gap - step)
    sharpness = 0.5 * (weight - 1.0) / squares
    varies = (sharpness > 0.0) & (sharpness < _SHARPEST)
    store(known[MEAN], start, old_mean + step)
    store(known[SHARPNESS], start, where(varies, sharpness, where(weight > 0.0, SPIKE, 0.0)))
    store(known[LOG_PEAK], start, where(varies, 0.5 * log(sharpness * (1.0 / math.pi)), 0.0))
    store(known[WEIGHT], start, weight)
    store(known[SQUARES], start, squares)
    value = where(counts, value, math.nan)
    store(known[LOW], start, minimum(value, load(known[LOW], start)))
    store(known[HIGH], start, maximum(value, load(known[HIGH], start)))


@inlined
def _learn_category(counts: Floats, offset: int, category: int, y: int, w: float) -> None:
    slot = offset + FIRST_COUNT + category
    if counts[y, slot] == 0.0:
        is_new = True
        for c in range(len(counts)):
            is_new &= counts[c, slot] == 0.0
        for c in range(len(counts)):
            counts[c, offset + N_SEEN] += is_new
    counts[y, slot] += w
    counts[y, offset + TOTAL] += w
