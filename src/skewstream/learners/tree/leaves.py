"""What a leaf learns, and its adaptive naive Bayes prediction.

Scores are logarithms, as products of densities underflow on wide data. Long products are folded
into the logarithm only when they near the ends of the float range, which saves a `log` per feature.
"""

import math

from skewstream.arrays import Floats
from skewstream.jit import inlined
from skewstream.learners.tree.layout import Forest, Leaf

# The sharpness of a feature without variance, whose density is 1 at its mean and 0 elsewhere.
_SPIKE = 1e300
_SHARPEST = 1e100
_OFF_THE_SPIKE = 1e200
_FOLD_ABOVE = 1e100


@inlined
def _squared_peak(sharpness: float) -> float:
    """The square of a normal density at its mean, or 1 where there is no such density."""
    return sharpness * (1.0 / math.pi) if 0.0 < sharpness < _SPIKE else 1.0


@inlined
def _times(product: float, folded: float, factor: float) -> tuple[float, float]:
    product *= factor
    if 1.0 / _FOLD_ABOVE < product < _FOLD_ABOVE:
        return product, folded
    return 1.0, folded + math.log(product)


@inlined
def _numeric_log_score(forest: Forest, leaf: Leaf, c: int, x: Floats) -> float:
    statistics, n_numeric = leaf.statistics[c], forest.rules[0]["n_numeric"]
    exponent = 0.0
    for k in range(n_numeric):
        gap = x[forest.columns[k]["feature"]] - statistics[k]["mean"]
        exponent += gap * gap * statistics[k]["sharpness"]
    if exponent != exponent:
        # Some value is missing: start again without it, and take its peak out of the cached scale.
        exponent, peaks, folded = 0.0, 1.0, 0.0
        for k in range(n_numeric):
            gap = x[forest.columns[k]["feature"]] - statistics[k]["mean"]
            sharpness = statistics[k]["sharpness"]
            exponent += gap * gap * sharpness if gap == gap else 0.0
            peaks, folded = _times(peaks, folded, 1.0 if gap == gap else _squared_peak(sharpness))
        exponent += 0.5 * (folded + math.log(peaks))
    return leaf.classes[c]["log_scale"] - exponent if exponent < _OFF_THE_SPIKE else -math.inf


@inlined
def _categorical_log_score(forest: Forest, leaf: Leaf, c: int, x: Floats) -> float:
    likelihood, folded = 1.0, 0.0
    for k in range(forest.rules[0]["n_numeric"], len(forest.columns)):
        column, statistic = forest.columns[k], leaf.statistics[c, k]
        value = x[column["feature"]]
        if value == value and statistic["high"] > 0.0:
            count = leaf.counts[c, column["offset"] + int(value)]
            smoothed = (count + 1.0) / (statistic["weight"] + statistic["high"])
            likelihood, folded = _times(likelihood, folded, smoothed)
    return folded + math.log(likelihood)


@inlined
def majority_class(leaf: Leaf) -> int:
    best = 0
    for c in range(1, len(leaf.classes)):
        best = c if leaf.classes[c]["weight"] > leaf.classes[best]["weight"] else best
    return best


@inlined
def bayes_class(forest: Forest, leaf: Leaf, x: Floats, log_scores: Floats) -> int:
    """Fill `log_scores`, and return the class that naive Bayes picks."""
    best, highest = 0, -math.inf
    for c in range(len(leaf.classes)):
        log_score = _numeric_log_score(forest, leaf, c, x)
        if forest.rules[0]["n_numeric"] < len(forest.columns):
            log_score += _categorical_log_score(forest, leaf, c, x)
        log_scores[c] = log_score
        best, highest = (c, log_score) if log_score > highest else (best, highest)
    return best if leaf.node["has_learned"] else majority_class(leaf)


@inlined
def trusts_bayes(leaf: Leaf) -> bool:
    node = leaf.node
    return node["has_learned"] and node["bayes_tally"] >= node["majority_tally"]


@inlined
def add_vote(leaf: Leaf, log_scores: Floats, best: int, vote: float, scores: Floats) -> None:
    """Add `vote` times the leaf's probabilities to `scores`, using up `bayes_class`'s results."""
    n_classes, total = len(leaf.classes), 0.0
    if not trusts_bayes(leaf):
        for c in range(n_classes):
            log_scores[c] = leaf.classes[c]["weight"]
            total += log_scores[c]
    elif log_scores[best] > -math.inf:
        highest, total = log_scores[best], 1.0
        for other in range(n_classes - 1):
            c = other + (other >= best)
            log_scores[c] = math.exp(max(log_scores[c] - highest, -500.0))
            total += log_scores[c]
        log_scores[best] = 1.0
    if total > 0.0:
        for c in range(n_classes):
            scores[c] += log_scores[c] * (vote / total)


@inlined
def learn(forest: Forest, leaf: Leaf, x: Floats, y: int, w: float, bayes_pick: int) -> None:
    node, majority = leaf.node, majority_class(leaf)
    node["majority_tally"] += w * ((majority == y) & (leaf.classes[majority]["weight"] > 0.0))
    node["bayes_tally"] += w * (bayes_pick == y)
    node["has_learned"] = True
    own, statistics = leaf.classes[y], leaf.statistics[y]
    own["weight"] += w

    n_numeric = forest.rules[0]["n_numeric"]
    scale, folded = _times(1.0, 0.0, own["weight"] * own["weight"])
    for k in range(n_numeric):
        statistic, value = statistics[k], x[forest.columns[k]["feature"]]
        if leaf.watched[k] and value == value:
            weight, gap = statistic["weight"] + w, value - statistic["mean"]
            mean = statistic["mean"] + gap * (w / weight)
            squares = statistic["squares"] + w * gap * (value - mean)
            sharpness = 0.5 * (weight - 1.0) / squares
            statistic["sharpness"] = sharpness if 0.0 < sharpness < _SHARPEST else _SPIKE
            statistic["weight"], statistic["mean"], statistic["squares"] = weight, mean, squares
            statistic["low"] = min(statistic["low"], value)
            statistic["high"] = max(statistic["high"], value)
        scale, folded = _times(scale, folded, _squared_peak(statistic["sharpness"]))
    own["log_scale"] = 0.5 * (folded + math.log(scale))

    for k in range(n_numeric, len(forest.columns)):
        value = x[forest.columns[k]["feature"]]
        if leaf.watched[k] and value == value:
            slot = forest.columns[k]["offset"] + int(value)
            if leaf.counts[y, slot] == 0.0:
                _note_category(leaf, k, slot)
            leaf.counts[y, slot] += w
            statistics[k]["weight"] += w


@inlined
def _note_category(leaf: Leaf, k: int, slot: int) -> None:
    for c in range(len(leaf.classes)):
        if leaf.counts[c, slot] > 0.0:
            return
    for c in range(len(leaf.classes)):
        leaf.statistics[c, k]["high"] += 1.0
