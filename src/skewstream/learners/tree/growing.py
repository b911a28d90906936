"""Making nodes, and making room for them."""

import math

import numpy as np

from skewstream.arrays import Floats
from skewstream.jit import inlined, plain_int, tight_kernel
from skewstream.jit.lanes import aligned_zeros
from skewstream.learners.tree.layout import (
    CATEGORICAL,
    HIGH,
    LOW,
    NUMERIC,
    PER_NODE,
    UNWATCHED,
    Forest,
    leaf_at,
    total_weight,
)
from skewstream.random import subkey, uniform


@inlined
def has_room(forest: Forest, tree: int) -> bool:
    """Whether the tree can take any split. A kernel that finds it cannot returns for `enlarged`."""
    rules = forest.rules[0]
    needed = min(forest.trees[tree]["n_nodes"] + rules["max_children"], rules["max_nodes"])
    return needed <= forest.nodes.shape[1]


@inlined
def all_have_room(forest: Forest) -> bool:
    n_cramped = 0
    for tree in range(len(forest.trees)):
        n_cramped += not has_room(forest, tree)
    return n_cramped == 0


def enlarged(forest: Forest) -> Forest:
    rules, capacity = forest.rules[0], forest.nodes.shape[1]
    larger = min(max(2 * capacity, capacity + rules["max_children"], 16), rules["max_nodes"])
    arrays = {}
    for name in PER_NODE:
        old = getattr(forest, name)
        arrays[name] = aligned_zeros((len(old), larger, *old.shape[2:]), old.dtype)
        for tree, n_nodes in enumerate(forest.trees["n_nodes"]):
            # As bytes, since NumPy copies records field by field.
            arrays[name][tree, :n_nodes].view("u1")[...] = old[tree, :n_nodes].view("u1")
    return forest._replace(**arrays)


@tight_kernel
def draw_features(forest: Forest, tree: int, node: int, how_many: int, key: int) -> None:
    """Have a leaf watch a uniformly random subset of the features, by selection sampling."""
    n_features = len(forest.columns)
    for j in range(n_features):
        chosen = uniform(key, j) * (n_features - j) < how_many
        role = CATEGORICAL if forest.columns[j]["slots"] else NUMERIC
        forest.roles[tree, node, j] = role if chosen else UNWATCHED
        how_many -= chosen


@tight_kernel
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
        for slot in range(leaf.counts.shape[1]):
            leaf.counts[c, slot] = 0.0
    if rules["leaf_features"] or node == 0:
        key = subkey(forest.trees[tree]["key"], node)
        draw_features(forest, tree, node, rules["leaf_features"] or len(forest.columns), key)
    else:
        for j in range(len(leaf.roles)):
            leaf.roles[j] = forest.roles[tree, parent, j]


@tight_kernel
def clear_tree(forest: Forest, tree: int) -> None:
    """Leave an empty root, and a new key so that the next tree draws other features."""
    forest.trees[tree]["n_nodes"] = 1
    forest.trees[tree]["key"] = subkey(forest.trees[tree]["key"], 2**62)
    make_leaf(forest, tree, plain_int(0), plain_int(0))


@inlined
def split_leaf(
    forest: Forest, tree: int, node: int, feature: int, threshold: float, branches: Floats
) -> None:
    """Give a leaf a child for each row of `branches`, unless that would break the memory cap."""
    first, parent = forest.trees[tree]["n_nodes"], leaf_at(forest, tree, node)
    if first + len(branches) > forest.rules[0]["max_nodes"]:
        return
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
