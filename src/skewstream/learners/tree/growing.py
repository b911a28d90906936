"""Making leaves, emptying trees and splitting leaves."""

import math

import numpy as np

from skewstream.arrays import Floats
from skewstream.jit import entry_kernel, inlined
from skewstream.learners.tree.categories import give_back_blocks
from skewstream.learners.tree.layout import (
    CATEGORICAL,
    HIGH,
    LOW,
    NO_BLOCK,
    NUMERIC,
    ROOT,
    UNWATCHED,
    Forest,
    leaf_at,
    total_weight,
)
from skewstream.random import subkey, uniform

# A tree stops growing once it has used this share of its blocks, and leaves the rest to its leaves.
_BLOCKS_TO_GROW_WITH = 0.75
_NEXT_TREE = 2**62  # a counter for `subkey` that is the number of no node


@inlined
def may_grow(forest: Forest, tree: int, n_new_nodes: int) -> bool:
    rules = forest.rules[0]
    has_blocks = forest.pools[tree]["n_used"] <= _BLOCKS_TO_GROW_WITH * rules["max_blocks"]
    return has_blocks and forest.trees[tree]["n_nodes"] + n_new_nodes <= rules["max_nodes"]


@entry_kernel
def draw_features(forest: Forest, tree: int, node: int, how_many: int, key: int) -> None:
    """Have a leaf watch a uniformly random subset of the features, by selection sampling."""
    n_features = len(forest.columns)
    for j in range(n_features):
        chosen = uniform(key, j) * (n_features - j) < how_many
        role = CATEGORICAL if forest.columns[j]["slots"] else NUMERIC
        forest.roles[tree, node, j] = role if chosen else UNWATCHED
        how_many -= chosen


@entry_kernel
def make_leaf(forest: Forest, tree: int, node: int, parent: int) -> None:
    """Make a node an empty leaf. It draws its own features, or watches those of its parent."""
    leaf, rules = leaf_at(forest, tree, node), forest.rules[0]
    record = leaf.node
    record["threshold"], record["feature"], record["n_categories"] = math.inf, 0, 0
    record["first_child"] = record["heaviest_child"] = node
    record["majority_tally"] = record["bayes_tally"] = record["weight_at_attempt"] = 0.0
    record["has_learned"] = False
    for c in range(len(leaf.classes)):
        own = leaf.classes[c]
        own["weight"], own["log_weight"], own["log_prior"] = 0.0, -math.inf, -math.inf
        for j in range(len(leaf.roles)):
            for statistic in range(leaf.statistics.shape[1]):
                leaf.statistics[c, statistic, j] = 0.0
            leaf.statistics[c, LOW, j], leaf.statistics[c, HIGH, j] = math.inf, -math.inf
        for place in range(leaf.totals.shape[1]):
            leaf.totals[c, place] = 0.0
    for entry in range(len(leaf.directory)):
        leaf.directory[entry] = NO_BLOCK
    if rules["leaf_features"] or node == ROOT:
        key = subkey(forest.trees[tree]["key"], node)
        draw_features(forest, tree, node, rules["leaf_features"] or len(forest.columns), key)
    else:
        for j in range(len(leaf.roles)):
            leaf.roles[j] = forest.roles[tree, parent, j]


@entry_kernel
def clear_tree(forest: Forest, tree: int) -> None:
    """Leave an empty root, and a new key so that the next tree draws other features."""
    forest.trees[tree]["n_nodes"] = 1
    forest.trees[tree]["key"] = subkey(forest.trees[tree]["key"], _NEXT_TREE)
    pool = forest.pools[tree]
    pool["n_used"], pool["n_ever_used"], pool["last_freed"] = 0, 0, NO_BLOCK
    make_leaf(forest, tree, ROOT, ROOT)


@inlined
def split_leaf(
    forest: Forest, tree: int, node: int, feature: int, threshold: float, branches: Floats
) -> None:
    """Give a leaf its children, unless the tree has no room for them.

    branches : (n_children, n_classes), the weights with which they start
    """
    first, parent = forest.trees[tree]["n_nodes"], leaf_at(forest, tree, node)
    if not may_grow(forest, tree, len(branches)):
        return
    give_back_blocks(parent)
    forest.trees[tree]["n_nodes"] += len(branches)
    record, heaviest = parent.node, -1.0
    for branch in range(len(branches)):
        make_leaf(forest, tree, first + branch, node)
        child = leaf_at(forest, tree, first + branch)
        for c in range(len(child.classes)):
            child.classes[c]["weight"] = branches[branch, c]
        weight = total_weight(child)
        if weight > heaviest:
            record["heaviest_child"], heaviest = first + branch, weight
        if weight == 0.0:  # A category that the parent has not seen takes its class shares.
            for c in range(len(child.classes)):
                child.classes[c]["weight"] = parent.classes[c]["weight"] / total_weight(parent)
        for c in range(len(child.classes)):
            child.classes[c]["log_weight"] = np.log(child.classes[c]["weight"])
        child.node["weight_at_attempt"] = total_weight(child)
    record["feature"], record["threshold"], record["first_child"] = feature, threshold, first
    record["n_categories"] = len(branches) if forest.columns[feature]["slots"] else 0
