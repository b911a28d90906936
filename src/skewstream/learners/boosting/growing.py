"""Growing one tree on the gradients of binned rows."""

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

# A node's value is drawn towards its parent's as if it had this much more curvature, and its
# gradient loses this many of its own standard deviations.
SHRINKAGE, _SOFT_THRESHOLD = 20.0, 0.5
_LEAST_CURVATURE_TO_SPLIT, _LEAST_CURVATURE_OF_A_SIDE = 1.0, 0.5
GRADIENT, CURVATURE = range(2)


class Sample(NamedTuple):
    """The rows and features on which splits are searched."""

    features: Ints
    bins: np.ndarray  # of shape (len(features), n_sampled)
    slopes: Floats32  # of shape (n_sampled, 2): the gradient and the curvature of the loss


class Splits(NamedTuple):
    features: Ints  # of shape (n_nodes,): places among the sample's features
    bins_to_right: Bools  # of shape (n_nodes, N_BINS + 1)


@kernel
def find_splits(
    sample: Sample, is_categorical: Bools, n_nodes: int, key: int, jitter: float
) -> Splits:
    """Grow a tree level by level. Each gain is blurred by `jitter` times a normal draw."""
    splits = Splits(np.zeros(n_nodes, np.int64), np.zeros((n_nodes, N_BINS + 1), np.bool_))
    places, gains = np.zeros(len(sample.slopes), np.uint8), np.zeros(n_nodes)
    sums = np.empty(((n_nodes + 1) // 2, N_BINS + 1, 2), np.float32)
    order = np.empty(N_BINS, np.uint8)  # scratch space
    totals, width = np.empty((n_nodes, 2)), 1
    while width <= n_nodes:
        for k, feature in enumerate(sample.features):
            sums[:width], bins = 0.0, sample.bins[k]
            for i in range(len(places)):
                sums[places[i], bins[i], GRADIENT] += sample.slopes[i, GRADIENT]
                sums[places[i], bins[i], CURVATURE] += sample.slopes[i, CURVATURE]
            for place in range(width):
                node = width - 1 + place
                if not k:
                    for part in (GRADIENT, CURVATURE):
                        totals[node, part] = sums[place, :, part].sum()
                if totals[node, CURVATURE] < _LEAST_CURVATURE_TO_SPLIT:
                    continue
                blur = jitter * normal(key, k * n_nodes + node)
                gain = _best_split(
                    sums[place],
                    totals[node],
                    is_categorical[feature],
                    max(gains[node] - blur, 0.0),
                    order,
                    splits.bins_to_right[node],
                )
                if gain > 0.0:
                    gains[node], splits.features[node] = gain + blur, k
        for i in range(len(places)):
            node = width - 1 + places[i]
            own_bin = sample.bins[splits.features[node], i]
            places[i] = 2 * places[i] + splits.bins_to_right[node, own_bin]
        width *= 2
    return splits


@kernel
def _best_split(
    sums: Floats32,
    totals: Floats,
    is_categorical: bool,
    to_beat: float,
    order: np.ndarray,
    bins_to_right: Bools,
) -> float:
    """If a split of the bins' `sums` beats `to_beat`, note it and return its gain; or else 0."""
    curvature, own_step = totals[CURVATURE], totals[GRADIENT] / totals[CURVATURE]
    n_used = np.uint64(0)
    for own_bin in range(N_BINS):
        order[n_used] = own_bin
        n_used += np.uint64(sums[own_bin, CURVATURE] > 0.0)
    if is_categorical:  # The best split is among those of the categories in order of their steps.
        used = order[:n_used].copy()
        excess = sums[used, GRADIENT] - own_step * sums[used, CURVATURE]
        order[:n_used] = used[
            np.argsort(excess / (sums[used, CURVATURE] + SHRINKAGE / 2), kind="mergesort")
        ]

    # With the node's own step taken out, the two sides' gradients are equal and opposite.
    best, n_left, missing_go_right, both = to_beat, 0, False, curvature + 2 * SHRINKAGE
    for are_right in range(2 if sums[MISSING_BIN, CURVATURE] > 0.0 else 1):
        left_gradient = float(sums[MISSING_BIN, GRADIENT]) * (1 - are_right)
        left = float(sums[MISSING_BIN, CURVATURE]) * (1 - are_right)
        for k in range(np.int64(n_used)):
            left_gradient += sums[order[k], GRADIENT]
            left += sums[order[k], CURVATURE]
            squared = (left_gradient - own_step * left) ** 2 * both
            product = (left + SHRINKAGE) * (curvature - left + SHRINKAGE)
            if (
                squared > best * product
                and min(left, curvature - left) >= _LEAST_CURVATURE_OF_A_SIDE
            ):
                best, n_left, missing_go_right = squared / product, k + 1, are_right == 1
    if not n_left:
        return 0.0
    for own_bin in range(N_BINS):
        bins_to_right[own_bin] = not is_categorical and own_bin > order[n_left - 1]
    for k in range(n_left, np.int64(n_used)):
        bins_to_right[order[k]] = True
    bins_to_right[MISSING_BIN] = missing_go_right
    return best


@kernel
def plant(trees: Trees, tree: int, features: Ints, bins_to_right: Bools, edges: Floats32) -> None:
    """Write each node's split into a tree. `edges` has the highest value of each bin."""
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
def leaf_steps(leaves: np.ndarray, slopes: Floats32, n_leaves: int) -> Floats:
    """A Newton step for each leaf, which stays near its parent's unless it has many rows."""
    totals, steps = np.zeros((2 * n_leaves - 1, 2)), np.zeros(2 * n_leaves - 1)
    of_leaves = totals[n_leaves - 1 :]
    for i in range(len(leaves)):
        of_leaves[leaves[i], GRADIENT] += slopes[i, GRADIENT]
        of_leaves[leaves[i], CURVATURE] += slopes[i, CURVATURE]
    for node in range(n_leaves - 2, -1, -1):
        for part in (GRADIENT, CURVATURE):
            totals[node, part] = totals[2 * node + 1, part] + totals[2 * node + 2, part]
    for node in range(len(steps)):
        steps[node] = _step(totals[node], steps[(node - 1) // 2] if node else 0.0)
    return steps[n_leaves - 1 :]


@inlined
def _step(totals: Floats, parents: float) -> float:
    excess = totals[GRADIENT] - parents * totals[CURVATURE]
    size = max(abs(excess) - _SOFT_THRESHOLD * math.sqrt(totals[CURVATURE]), 0.0)
    return parents + math.copysign(size, excess) / (totals[CURVATURE] + SHRINKAGE)
