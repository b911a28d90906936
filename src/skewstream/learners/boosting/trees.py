"""A ring of small regression trees, and fitting one of them to gradients."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Bools, DerivedBools, Floats, Floats32, Ints
from skewstream.errors import InvalidStateError
from skewstream.jit import inlined, kernel
from skewstream.schema import CATEGORY_SLOTS, Schema

# A number falls into one of N_BINS bins, a category into that of its code, and a missing value
# into the last.
N_BINS = 128
MISSING_BIN = CATEGORY_SLOTS

# A tree is complete, with node n's children at 2n + 1 and 2n + 2. A node that does not split sends
# all rows to the left.
NODE = np.dtype([("feature", "u4"), ("threshold", "f4"), ("missing_go_right", "?")], align=True)

# A leaf's value is shrunk as if it had this much more curvature, with no gradient.
_SHRINKAGE = 10.0
_LEAST_CURVATURE_OF_A_SIDE = 0.5
_GRADIENT, _CURVATURE = range(2)


class Trees(NamedTuple):
    nodes: np.ndarray  # of shape (n_trees, 2 ** depth - 1)
    values: Floats  # of shape (n_trees, 2 ** depth): each leaf's log odds
    categories_to_right: Bools  # of shape (n_trees, n_nodes, CATEGORY_SLOTS or, without any, 0)
    is_categorical: DerivedBools  # of shape (n_features,)

    def validate(self, schema: Schema) -> None:
        if (self.nodes["feature"] >= schema.n_features).any():
            raise InvalidStateError("a boosted tree splits on a feature that is not there")


def new_trees(schema: Schema, n_trees: int, depth: int) -> Trees:
    is_categorical, n_nodes = schema.slots > 0, 2**depth - 1
    nodes = np.zeros((n_trees, n_nodes), NODE)
    nodes["threshold"] = np.inf
    masks = np.zeros((n_trees, n_nodes, CATEGORY_SLOTS if is_categorical.any() else 0), bool)
    return Trees(nodes, np.zeros((n_trees, n_nodes + 1)), masks, is_categorical)


@inlined
def find_leaves(trees: Trees, row: Floats32, leaves: np.ndarray) -> float:
    """Fill `leaves` with the row's leaf in each tree, and return the sum of their values.

    All trees take a step before any takes the next, so the processor can work on many at once.
    """
    n_nodes, has_categories = trees.nodes.shape[1], trees.categories_to_right.shape[2] > 0
    for tree in range(len(leaves)):
        leaves[tree] = 0
    while leaves[0] < n_nodes:
        for tree in range(len(leaves)):
            place = leaves[tree]
            node = trees.nodes[tree, place]
            value = row[node["feature"]]
            goes_right = (value > node["threshold"]) | ((value != value) & node["missing_go_right"])
            if has_categories and trees.is_categorical[node["feature"]] and value == value:
                goes_right = trees.categories_to_right[tree, place, np.uint32(value)]
            leaves[tree] = 2 * place + 1 + goes_right
    total = 0.0
    for tree in range(len(leaves)):
        leaves[tree] -= n_nodes
        total += trees.values[tree, leaves[tree]]
    return total


@kernel
def fit_tree(
    trees: Trees,
    tree: int,
    bins: np.ndarray,
    edges: Floats32,
    rows: Ints,
    features: Ints,
    slopes: Floats,
    learning_rate: float,
    leaves: np.ndarray,
) -> None:
    """Grow a tree level by level, in place of the one that was there.

    Parameters
    ----------
    bins : shape (n_features, memory_size)
    edges : shape (n_features, N_BINS - 1)
        The highest value in each bin but the last.
    rows, features
        The samples of each on which splits are searched.
    slopes : shape (n_rows, 2)
        The gradient and the curvature of the loss, for all remembered rows.
    leaves : shape (n_rows,)
        Filled with the leaf of each of those.
    """
    n_nodes, sampled_slopes = trees.nodes.shape[1], slopes[rows]
    leaves[:] = 0  # Until the last level, each row's place within its level.
    width = 1
    while width <= n_nodes:
        places, gains = leaves[rows], np.zeros(width)
        split_features = np.zeros(width, np.int64)
        bins_to_right = np.zeros((width, MISSING_BIN + 1), np.bool_)
        sums = np.empty((width, MISSING_BIN + 1, 2))
        for feature in features:
            sums[:] = 0.0
            own_bins = bins[feature]
            for i in range(len(rows)):
                own_bin = own_bins[np.uint64(rows[i])]
                sums[places[i], own_bin, _GRADIENT] += sampled_slopes[i, _GRADIENT]
                sums[places[i], own_bin, _CURVATURE] += sampled_slopes[i, _CURVATURE]
            for place in range(width):
                is_categorical = trees.is_categorical[feature]
                gain = _best_split(sums[place], is_categorical, gains[place], bins_to_right[place])
                if gain > gains[place]:
                    gains[place], split_features[place] = gain, feature
        for place in range(width):
            _set_node(
                trees, tree, width - 1 + place, split_features[place], bins_to_right[place], edges
            )
        for i in range(len(leaves)):
            place = leaves[i]
            leaves[i] = 2 * place + bins_to_right[place, bins[split_features[place], i]]
        width *= 2

    totals = np.zeros((n_nodes + 1, 2))
    for i in range(len(leaves)):
        totals[leaves[i], _GRADIENT] += slopes[i, _GRADIENT]
        totals[leaves[i], _CURVATURE] += slopes[i, _CURVATURE]
    for leaf in range(n_nodes + 1):
        step = totals[leaf, _GRADIENT] / (totals[leaf, _CURVATURE] + _SHRINKAGE)
        trees.values[tree, leaf] = learning_rate * step


@kernel
def _best_split(sums: Floats, is_categorical: bool, to_beat: float, bins_to_right: Bools) -> float:
    """The highest gain from the `sums` of each bin. If it beats `to_beat`, the split is noted."""
    order = np.flatnonzero(sums[:MISSING_BIN, _CURVATURE] > 0.0)
    if is_categorical:  # The best split is among those of the categories in order of their steps.
        steps = sums[order, _GRADIENT] / (sums[order, _CURVATURE] + _SHRINKAGE)
        order = order[np.argsort(steps, kind="mergesort")]
    gradient, curvature = sums[:, _GRADIENT].sum(), sums[:, _CURVATURE].sum()
    unsplit = gradient**2 / (curvature + _SHRINKAGE)
    best, n_left, missing_go_right = to_beat, -1, False
    for are_right in range(2 if sums[MISSING_BIN, _CURVATURE] > 0.0 else 1):
        left_gradient = sums[MISSING_BIN, _GRADIENT] * (1 - are_right)
        left_curvature = sums[MISSING_BIN, _CURVATURE] * (1 - are_right)
        for k in range(len(order)):
            left_gradient += sums[order[k], _GRADIENT]
            left_curvature += sums[order[k], _CURVATURE]
            if min(left_curvature, curvature - left_curvature) >= _LEAST_CURVATURE_OF_A_SIDE:
                left = left_gradient**2 / (left_curvature + _SHRINKAGE)
                right = (gradient - left_gradient) ** 2 / (curvature - left_curvature + _SHRINKAGE)
                if left + right - unsplit > best:
                    best, n_left, missing_go_right = left + right - unsplit, k + 1, are_right == 1
    if n_left > 0:
        for own_bin in range(MISSING_BIN):
            bins_to_right[own_bin] = not is_categorical and own_bin > order[n_left - 1]
        for k in range(n_left, len(order)):
            bins_to_right[order[k]] = True
        bins_to_right[MISSING_BIN] = missing_go_right
    return best


@inlined
def _set_node(
    trees: Trees, tree: int, place: int, feature: int, bins_to_right: Bools, edges: Floats32
) -> None:
    node = trees.nodes[tree, place]
    node["feature"], node["missing_go_right"] = feature, bins_to_right[MISSING_BIN]
    node["threshold"] = np.inf
    for own_bin in range(N_BINS - 1, 0, -1):
        if bins_to_right[own_bin]:
            node["threshold"] = edges[feature, own_bin - 1]
    for code in range(trees.categories_to_right.shape[2]):
        is_right = trees.is_categorical[feature] and bins_to_right[code]
        trees.categories_to_right[tree, place, code] = is_right
