"""How trees lie in memory: a few arrays, indexed by tree and then by node."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Records
from skewstream.errors import InvalidStateError
from skewstream.jit import inlined, substituted

INFO_GAIN, HELLINGER, GAUSSIAN_HELLINGER = range(3)

# Indices are unsigned, which spares Numba the test for counting from the end.
RULES = np.dtype(
    [
        ("grace_period", "f8"),
        ("log_inverse_delta", "f8"),
        ("tie_threshold", "f8"),
        ("criterion", "u4"),
        ("leaf_features", "u4"),  # how many a new leaf draws; 0 to keep those of its parent
        ("max_nodes", "u4"),
        ("max_blocks", "u4"),
    ],
    align=True,
)

# One per feature. A categorical one has `slots` > 0. From `offset` on, a leaf's totals have each
# class's smoothed total less one, and how many categories the leaf has seen. From `first_entry` on,
# its directory has the number of the block that counts each run of so many categories.
COLUMN = np.dtype([("offset", "u4"), ("first_entry", "u4"), ("slots", "u4")])
TOTAL, N_SEEN = TOTALS = range(2)
CATEGORIES_PER_BLOCK = 4
NO_BLOCK = 0  # This one stays all zeros, so that reading needs no test.

# A tree's blocks. Those that have been given back are chained, through their first number.
POOL = np.dtype([("n_used", "i8"), ("n_ever_used", "i8"), ("last_freed", "i8")])

TREE = np.dtype([("n_nodes", "i8"), ("key", "i8")])

# A leaf is its own `first_child` and has an infinite threshold, so routing needs no test for it.
NODE = np.dtype(
    [
        ("threshold", "f8"),
        ("feature", "u4"),
        ("first_child", "u4"),
        ("n_categories", "u4"),  # 0 unless the node splits by category
        ("heaviest_child", "u4"),  # takes missing values and new categories
        ("majority_tally", "f8"),
        ("bayes_tally", "f8"),
        ("weight_at_attempt", "f8"),
        ("has_learned", "?"),
    ],
    align=True,
)

# `log_prior` is the log of the weight too, but minus infinity until the leaf itself sees the class.
CLASS = np.dtype([("weight", "f8"), ("log_weight", "f8"), ("log_prior", "f8")])

# What a leaf knows of a numeric feature within a class. Sharpness is 1 / (2 variance), and the peak
# is the density at the mean.
MEAN, SHARPNESS, LOG_PEAK, WEIGHT, SQUARES, LOW, HIGH = STATISTICS = range(7)

# A feature's role in a leaf.
UNWATCHED, NUMERIC, CATEGORICAL = 0.0, 1.0, 2.0


class Forest(NamedTuple):
    """Trees with common rules. Each has addresses for all that it may grow to."""

    rules: Records  # one record
    columns: Records
    categoricals: Records  # the index of each categorical feature
    trees: Records
    pools: Records
    nodes: Records  # [tree, node]
    classes: Records  # [tree, node, class]
    statistics: Floats  # [tree, node, class, statistic, feature padded to whole lanes]
    roles: Floats  # [tree, node, feature padded to whole lanes]
    totals: Floats  # [tree, node, class, offset + …]
    directories: np.ndarray  # [tree, node, first_entry + …]
    blocks: Floats  # [tree, block, class, category within the block]
    branches: Floats  # [tree, branch, class, lane]: scratch space for the widest split

    def validate(self) -> None:
        """Refuse stored arrays that would lead a kernel outside them, or round in circles."""
        for nodes, size in zip(self.nodes, self.trees["n_nodes"], strict=True):
            used, own = nodes[:size], np.arange(size)
            first, heaviest = used["first_child"].astype(int), used["heaviest_child"]
            end = first + np.where(used["n_categories"] > 0, used["n_categories"], 2)
            is_leaf = (first == own) & (heaviest == own) & (used["threshold"] == np.inf)
            is_split = (first > own) & (end <= size) & (first <= heaviest) & (heaviest < end)
            sound = (is_leaf & (used["n_categories"] == 0)) | is_split
            if not (sound & (used["feature"] < len(self.columns))).all():
                raise InvalidStateError("a tree has a broken node")


PER_NODE = ("nodes", "classes", "statistics", "roles", "totals", "directories")


class Leaf(NamedTuple):
    """Views of what a forest holds on one node."""

    node: np.void
    classes: Records
    statistics: Floats
    roles: Floats
    totals: Floats
    directory: np.ndarray
    blocks: Floats  # of the whole tree
    pool: np.void


@substituted
def leaf_at(forest: Forest, tree: int, node: int) -> Leaf:
    return Leaf(
        forest.nodes[tree, node],
        forest.classes[tree, node],
        forest.statistics[tree, node],
        forest.roles[tree, node],
        forest.totals[tree, node],
        forest.directories[tree, node],
        forest.blocks[tree],
        forest.pools[tree],
    )


@inlined
def total_weight(leaf: Leaf) -> float:
    total = 0.0
    for c in range(len(leaf.classes)):
        total += leaf.classes[c]["weight"]
    return total
