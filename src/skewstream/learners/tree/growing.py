"""Making nodes, and making room for them."""

import math

import numpy as np

from skewstream.arrays import Bools, Floats
from skewstream.jit import inlined, tight_kernel
from skewstream.learners.tree.layout import PER_NODE, Forest, leaf_at, total_weight
from skewstream.learners.tree.merits import branch_weight
from skewstream.random import subkey, uniform


@inlined
def has_room(forest: Forest, tree: int) -> bool:
    """Whether the tree can take any split. A kernel that finds it cannot returns for `enlarged`."""
    rules = forest.rules[0]
    needed = min(forest.trees[tree]["n_nodes"] + rules["max_children"], rules["max_nodes"])
    return needed <= forest.nodes.shape[1]


def enlarged(forest: Forest) -> Forest:
    rules, capacity = forest.rules[0], forest.nodes.shape[1]
    larger = min(max(2 * capacity, capacity + rules["max_children"], 16), rules["max_nodes"])
    arrays = {}
    for name in PER_NODE:
        old = getattr(forest, name)
        arrays[name] = np.zeros((len(old), larger, *old.shape[2:]), old.dtype)
        for tree, n_nodes in enumerate(forest.trees["n_nodes"]):
            # As bytes, since NumPy copies records field by field.
            arrays[name][tree, :n_nodes].view("u1")[...] = old[tree, :n_nodes].view("u1")
    return forest._replace(**arrays)


@tight_kernel
def draw_features(watched: Bools, how_many: int, key: int) -> None:
    """Mark a uniformly random subset, by selection sampling."""
    for k in range(len(watched)):
        watched[k] = uniform(key, k) * (len(watched) - k) < how_many
        how_many -= watched[k]


@tight_kernel
def _make_leaf(forest: Forest, tree: int, node: int, parent: int) -> None:
    leaf, rules = leaf_at(forest, tree, node), forest.rules[0]
    record = leaf.node
    record["threshold"], record["feature"], record["n_categories"] = math.inf, 0, 0
    record["first_child"] = record["heaviest_child"] = node
    record["majority_tally"] = record["bayes_tally"] = record["weight_at_attempt"] = 0.0
    record["has_learned"] = False
    for c in range(len(leaf.classes)):
        leaf.classes[c]["weight"], leaf.classes[c]["log_scale"] = 0.0, -math.inf
        for k in range(len(forest.columns)):
            statistic = leaf.statistics[c, k]
            statistic["mean"] = statistic["sharpness"] = 0.0
            statistic["weight"] = statistic["squares"] = 0.0
            statistic["low"] = math.inf
            statistic["high"] = -math.inf if k < rules["n_numeric"] else 0.0
        for slot in range(leaf.counts.shape[1]):
            leaf.counts[c, slot] = 0.0
    if rules["leaf_features"] > 0:
        draw_features(leaf.watched, rules["leaf_features"], subkey(forest.trees[tree]["key"], node))
    else:
        for k in range(len(forest.columns)):
            leaf.watched[k] = node == 0 or forest.watched[tree, parent, k]


@tight_kernel
def clear_tree(forest: Forest, tree: int) -> None:
    """Leave an empty root, and a new key so that the next tree draws other features."""
    forest.trees[tree]["n_nodes"] = 1
    forest.trees[tree]["key"] = subkey(forest.trees[tree]["key"], -1)
    _make_leaf(forest, tree, np.int64(0), np.int64(0))


@inlined
def split_leaf(
    forest: Forest, tree: int, node: int, k: int, threshold: float, branches: Floats
) -> None:
    """Give a leaf one child per branch, unless that would break the memory cap."""
    first, parent = forest.trees[tree]["n_nodes"], leaf_at(forest, tree, node)
    if first + len(branches) > forest.rules[0]["max_nodes"]:
        return
    forest.trees[tree]["n_nodes"] += len(branches)
    heaviest = 0
    for b in range(len(branches)):
        _make_leaf(forest, tree, first + b, node)
        child = leaf_at(forest, tree, first + b)
        for c in range(len(child.classes)):
            # A category that the parent has not seen starts from the parent's class shares.
            share = parent.classes[c]["weight"] / total_weight(parent)
            child.classes[c]["weight"] = branches[b, c] if branch_weight(branches, b) else share
        child.node["weight_at_attempt"] = total_weight(child)
        heaviest = b if branch_weight(branches, b) > branch_weight(branches, heaviest) else heaviest
    record, column = parent.node, forest.columns[k]
    record["feature"], record["threshold"] = column["feature"], threshold
    record["n_categories"] = len(branches) if column["slots"] > 0 else 0
    record["first_child"], record["heaviest_child"] = first, first + heaviest
