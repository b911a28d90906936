"""Growing one regression tree from histograms of the loss's derivatives.

Here the gradient is that of the log likelihood, so a node's step has the same sign as its gradient.
"""

import math
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Bools, Floats, Floats32, Ints
from skewstream.jit import inlined, kernel
from skewstream.learners.boosting.trees import Trees
from skewstream.random import normal

# A number falls into one of N_BINS bins, and a category into that of its code, with the last two
# codes together. A missing value has the bin after those.
N_BINS = MISSING_BIN = 255

# A node's value is drawn towards its parent's in two ways. It counts with `SHRINKAGE` more
# curvature than it has, and its gradient loses `_SOFT_THRESHOLD` of its standard deviations.
SHRINKAGE, _SOFT_THRESHOLD = 20.0, 0.5
_MIN_CURVATURE_TO_SPLIT, _MIN_CURVATURE_OF_A_SIDE = 1.0, 0.5
GRADIENT, CURVATURE = range(2)  # the last axis of derivatives, and of their histogram


class Sample(NamedTuple):
    """The rows and features on which splits are searched."""

    features: Ints  # (n_sampled_features,)
    bins: np.ndarray  # (n_sampled_features, n_sampled_rows)
    derivatives: Floats32  # (n_sampled_rows, 2)


class Splits(NamedTuple):
    """The split of each inner node of a tree."""

    features: Ints  # (n_nodes,): places among the sample's features
    bins_to_right: Bools  # (n_nodes, N_BINS + 1): all False for a node that does not split


@kernel
def find_splits(
    sample: Sample, is_categorical: Bools, n_nodes: int, key: int, jitter: float
) -> Splits:
    """Grow a tree level by level. Normal noise with the deviation `jitter` is added to each gain.

    is_categorical : (n_features,)
    """
    splits = Splits(np.zeros(n_nodes, np.int64), np.zeros((n_nodes, N_BINS + 1), np.bool_))
    places = np.zeros(len(sample.derivatives), np.uint8)  # of each row's node within the level
    gains, totals = np.zeros(n_nodes), np.empty((n_nodes, 2))
    histograms = np.empty(((n_nodes + 1) // 2, N_BINS + 1, 2), np.float32)
    order = np.empty(N_BINS, np.uint8)
    level_size = 1
    while level_size <= n_nodes:
        for k, feature in enumerate(sample.features):
            histograms[:level_size] = 0.0
            bins = sample.bins[k]
            for i in range(len(places)):
                histograms[places[i], bins[i], GRADIENT] += sample.derivatives[i, GRADIENT]
                histograms[places[i], bins[i], CURVATURE] += sample.derivatives[i, CURVATURE]
            for place in range(level_size):
                node = level_size - 1 + place
                if k == 0:  # Every feature's histogram has the same totals.
                    for part in (GRADIENT, CURVATURE):
                        totals[node, part] = histograms[place, :, part].sum()
                if totals[node, CURVATURE] < _MIN_CURVATURE_TO_SPLIT:
                    continue
                noise = jitter * normal(key, k * n_nodes + node)
                gain = _best_split(
                    histograms[place],
                    totals[node],
                    is_categorical[feature],
                    max(gains[node] - noise, 0.0),
                    order,
                    splits.bins_to_right[node],
                )
                if gain > 0.0:
                    gains[node], splits.features[node] = gain + noise, k
        for i in range(len(places)):
            node = level_size - 1 + places[i]
            row_bin = sample.bins[splits.features[node], i]
            places[i] = 2 * places[i] + splits.bins_to_right[node, row_bin]
        level_size *= 2
    return splits


@kernel
def _best_split(
    histogram: Floats32,
    totals: Floats,
    is_categorical: bool,
    to_beat: float,
    order: np.ndarray,
    bins_to_right: Bools,
) -> float:
    """Return the gain of a node's best split on one feature, or 0 unless it exceeds `to_beat`.

    histogram : (N_BINS + 1, 2), the histogram of the derivatives in each bin
    totals : (2,), their histogram over all bins
    order : (N_BINS,), scratch space for the bins that have rows
    bins_to_right : (N_BINS + 1,), overwritten only if a gain is returned
    """
    curvature, node_step = totals[CURVATURE], totals[GRADIENT] / totals[CURVATURE]
    n_used = np.uint64(0)
    for k in range(N_BINS):
        order[n_used] = k
        n_used += np.uint64(histogram[k, CURVATURE] > 0.0)
    if is_categorical:  # The best split is among those of the categories in order of their steps.
        used = order[:n_used].copy()
        excess = histogram[used, GRADIENT] - node_step * histogram[used, CURVATURE]
        steps = excess / (histogram[used, CURVATURE] + SHRINKAGE / 2)
        order[:n_used] = used[np.argsort(steps, kind="mergesort")]

    # With the node's own step taken out, the two sides' gradients are equal and opposite. So their
    # gains add up to one fraction, which can be compared with the best without a division.
    best, n_left, missing_go_right = to_beat, 0, False
    shrunk_curvature = curvature + 2 * SHRINKAGE
    has_missing = histogram[MISSING_BIN, CURVATURE] > 0.0
    for missing_side in range(2 if has_missing else 1):  # first the left, and then the right
        left_gradient = left_curvature = 0.0
        if missing_side == 0:
            left_gradient += histogram[MISSING_BIN, GRADIENT]
            left_curvature += histogram[MISSING_BIN, CURVATURE]
        for k in range(np.int64(n_used)):
            left_gradient += histogram[order[k], GRADIENT]
            left_curvature += histogram[order[k], CURVATURE]
            right_curvature = curvature - left_curvature
            numerator = (left_gradient - node_step * left_curvature) ** 2 * shrunk_curvature
            denominator = (left_curvature + SHRINKAGE) * (right_curvature + SHRINKAGE)
            if (
                numerator > best * denominator
                and min(left_curvature, right_curvature) >= _MIN_CURVATURE_OF_A_SIDE
            ):
                best, n_left, missing_go_right = numerator / denominator, k + 1, missing_side == 1
    if not n_left:
        return 0.0
    # A bin without rows goes by its value if it is a number's, and to the left if a category's.
    for k in range(N_BINS):
        bins_to_right[k] = not is_categorical and k > order[n_left - 1]
    for k in range(n_left, np.int64(n_used)):
        bins_to_right[order[k]] = True
    bins_to_right[MISSING_BIN] = missing_go_right
    return best


@kernel
def write_splits(
    trees: Trees, tree: int, features: Ints, bins_to_right: Bools, edges: Floats32
) -> None:
    """Write splits into a tree in terms of values, so that they stay valid when the bins move.

    features : (n_nodes,)
    bins_to_right : (n_nodes, N_BINS + 1)
    edges : (n_features, N_BINS), the highest value of each bin
    """
    for place, feature in enumerate(features):
        node, to_right = trees.nodes[tree, place], bins_to_right[place]
        node["feature"], node["missing_go_right"] = feature, to_right[MISSING_BIN]
        node["threshold"] = np.inf
        if trees.is_categorical[feature] and to_right[:N_BINS].any():
            node["threshold"] = np.nan
            for code in range(trees.categories_to_right.shape[2]):
                trees.categories_to_right[tree, place, code] = to_right[min(code, N_BINS - 1)]
        elif to_right[N_BINS - 1]:
            node["threshold"] = edges[feature, np.argmax(to_right) - 1]


@kernel
def leaf_steps(leaves: np.ndarray, derivatives: Floats32, n_leaves: int) -> Floats:
    """Return a Newton step for each leaf, which stays near its parent's unless it has many rows.

    leaves : (n_rows,), each row's leaf
    derivatives : (n_rows, 2)
    """
    totals, steps = np.zeros((2 * n_leaves - 1, 2)), np.zeros(2 * n_leaves - 1)
    of_leaves = totals[n_leaves - 1 :]
    for i in range(len(leaves)):
        of_leaves[leaves[i], GRADIENT] += derivatives[i, GRADIENT]
        of_leaves[leaves[i], CURVATURE] += derivatives[i, CURVATURE]
    for node in range(n_leaves - 2, -1, -1):
        for part in (GRADIENT, CURVATURE):
            totals[node, part] = totals[2 * node + 1, part] + totals[2 * node + 2, part]
    for node in range(len(steps)):
        steps[node] = _step(totals[node], steps[(node - 1) // 2] if node else 0.0)
    return steps[n_leaves - 1 :]


@inlined
def _step(totals: Floats, parent_step: float) -> float:
    """Return the step of a node whose rows' derivatives add up to `totals`."""
    excess = totals[GRADIENT] - parent_step * totals[CURVATURE]
    size = max(abs(excess) - _SOFT_THRESHOLD * math.sqrt(totals[CURVATURE]), 0.0)
    return parent_step + math.copysign(size, excess) / (totals[CURVATURE] + SHRINKAGE)
