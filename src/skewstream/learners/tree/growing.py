"""Making nodes."""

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
    UNWATCHED,
    Forest,
    leaf_at,
    total_weight,
)
from skewstream.random import subkey, uniform

# The rest of a tree's blocks are left for the leaves that it has by then.
_BLOCKS_TO_GROW_WITH = 0.75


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
    leaf, rules = leaf_at(forest, tree, node), forest.rules[0]
    record = leaf.node
    record["threshold"], record["feature"], record["n_categories"] = math.inf, 0, 0
    record["first_child"] = record["heaviest_child"] = node
    record["majority_tally"] = record["bayes_tally"] = record["weight_at_attempt"] = 0.0
    record["has_learned"] = False
    for c in range(len(leaf.classes)):
        own = leaf.classes[c]
        own["weight"], own["log_weight"], own["log_prior"] = 0.0, -math.inf, -math.inf
        for row in range(leaf.statistics.shape[1]):
            empty = math.inf if row == LOW else -math.inf if row == HIGH else 0.0
            for j in range(len(leaf.roles)):
                leaf.statistics[c, row, j] = empty
        for place in range(leaf.totals.shape[1]):
            leaf.totals[c, place] = 0.0
    for entry in range(len(leaf.directory)):
        leaf.directory[entry] = NO_BLOCK
    if rules["leaf_features"] or node == 0:
        key = subkey(forest.trees[tree]["key"], node)
        draw_features(forest, tree, node, rules["leaf_features"] or len(forest.columns), key)
    else:
        for j in range(len(leaf.roles)):
            leaf.roles[j] = forest.roles[tree, parent, j]


@entry_kernel
def clear_tree(forest: Forest, tree: int) -> None:
    """Leave an empty root, and a new key so that the next tree draws other features."""
    forest.trees[tree]["n_nodes"] = 1
    forest.trees[tree]["key"] = subkey(forest.trees[tree]["key"], 2**62)
    pool = forest.pools[tree]
    pool["n_used"], pool["n_ever_used"], pool["last_freed"] = 0, 0, NO_BLOCK
    make_leaf(forest, tree, 0, 0)


@inlined
def split_leaf(
    forest: Forest, tree: int, node: int, feature: int, threshold: float, branches: Floats
) -> None:
    """Give a leaf a child for each row of `branches`, unless that would break the memory cap."""
    first, parent = forest.trees[tree]["n_nodes"], leaf_at(forest, tree, node)
    if not may_grow(forest, tree, len(branches)):
        return
    give_back_blocks(parent)
    forest.trees[tree]["n_nodes"] += len(branches)
    record, heaviest = parent.node, -1.0
    for b in range(len(branches)):
        make_leaf(forest, tree, first + b, node)
        child = leaf_at(forest, tree, first + b)
        for c in range(len(child.classes)):
            child.classes[c]["weight"] = branches[b, c]
        weight = total_weight(child)
        if weight > heaviest:
            record["heaviest_child"], heaviest = first + b, weight
        if weight == 0.0:  # A category that the parent has not seen takes its class shares.
            for c in range(len(child.classes)):
                child.classes[c]["weight"] = parent.classes[c]["weight"] / total_weight(parent)
        for c in range(len(child.classes)):
            child.classes[c]["log_weight"] = np.log(child.classes[c]["weight"])
        child.node["weight_at_attempt"] = total_weight(child)
    record["feature"], record["threshold"], record["first_child"] = feature, threshold, first
    record["n_categories"] = len(branches) if forest.columns[feature]["slots"] else 0
