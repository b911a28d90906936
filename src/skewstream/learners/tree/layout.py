"""How trees lie in memory: a few arrays, indexed by tree and then by node.

The rules follow MOA's Hoeffding tree. A leaf keeps a normal distribution of each numeric feature
and the counts of each categorical one, for each class.
"""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Records
from skewstream.errors import InvalidStateError
from skewstream.jit import inlined, substituted

ROOT = 0

# The criteria by which splits are compared.
INFO_GAIN, HELLINGER, GAUSSIAN_HELLINGER = range(3)

# Here and below, indices are unsigned, which spares Numba the test for counting from the end.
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

# Where a leaf keeps what it knows of one feature, if that is categorical.
COLUMN = np.dtype(
    [
        ("feature", "u4"),
        ("offset", "u4"),  # where its `TOTALS` start in a leaf's totals
        ("first_entry", "u4"),  # where the numbers of its blocks start in a leaf's directory
        ("slots", "u4"),  # how many categories it may have; 0 for a numeric feature
    ]
)

# For one class and one categorical feature of a leaf. N_SEEN is the number of categories that the
# leaf has seen. TOTAL is the class's weight plus N_SEEN less one, so that adding one to it gives
# the denominator of Laplace's smoothing, also before any category has been seen.
TOTAL, N_SEEN = TOTALS = range(2)

# Counts of categories are kept in blocks, which a leaf takes when it first sees one of theirs.
CATEGORIES_PER_BLOCK = 4
NO_BLOCK = 0  # This block stays all zeros, so that reading a count needs no test.

# A tree's blocks. Each block that has been given back holds the number of the one before it.
POOL = np.dtype([("n_used", "i8"), ("n_ever_used", "i8"), ("last_freed", "i8")])

TREE = np.dtype([("n_nodes", "i8"), ("key", "i8")])

# A leaf is its own `first_child` and has an infinite threshold, so routing needs no test for it.
NODE = np.dtype(
    [
        ("threshold", "f8"),
        ("feature", "u4"),
        ("first_child", "u4"),  # The other children follow it.
        ("n_categories", "u4"),  # 0 unless the node splits by category
        ("heaviest_child", "u4"),  # takes missing values and new categories
        ("majority_tally", "f8"),  # the weight that the leaf's commonest class has got right
        ("bayes_tally", "f8"),  # the weight that its naive Bayes has got right
        ("weight_at_attempt", "f8"),  # the leaf's weight when it last tried to split
        ("has_learned", "?"),
    ],
    align=True,
)

# `log_prior` is the log of the weight too, but minus infinity until the leaf itself sees the class.
CLASS = np.dtype([("weight", "f8"), ("log_weight", "f8"), ("log_prior", "f8")])

# What a leaf knows of a numeric feature within a class. The sharpness is 1 / (2 variance), the peak
# is the density at the mean, and the squares are the sum of the squared gaps to the mean.
MEAN, SHARPNESS, LOG_PEAK, WEIGHT, SQUARES, LOW, HIGH = STATISTICS = range(7)

# A feature's role in a leaf. These are floats, so that they can be compared in lanes.
UNWATCHED, NUMERIC, CATEGORICAL = 0.0, 1.0, 2.0


class Forest(NamedTuple):
    """Trees with common rules. Each has addresses for all that it may grow to."""

    rules: Records  # one record of RULES
    columns: Records  # [feature] of COLUMN
    categoricals: Records  # the columns of the categorical features alone
    trees: Records  # [tree] of TREE
    pools: Records  # [tree] of POOL
    nodes: Records  # [tree, node] of NODE
    classes: Records  # [tree, node, class] of CLASS
    statistics: Floats  # [tree, node, class, statistic, feature padded to whole lanes]
    roles: Floats  # [tree, node, feature padded to whole lanes]
    totals: Floats  # [tree, node, class, a column's offset + TOTAL or N_SEEN]
    directories: np.ndarray  # [tree, node, a column's first_entry + category // per block]
    blocks: Floats  # [tree, block, class, category within the block]
    branches: Floats  # [tree, branch, class, lane]: scratch space for the widest split

    def validate(self) -> None:
        """Refuse stored arrays that would lead a kernel outside them, or round in circles."""
        for nodes, size in zip(self.nodes, self.trees["n_nodes"], strict=True):
            used, itself = nodes[:size], np.arange(size)
            first, heaviest = used["first_child"].astype(int), used["heaviest_child"]
            end = first + np.where(used["n_categories"] > 0, used["n_categories"], 2)
            is_leaf = (first == itself) & (heaviest == itself) & (used["threshold"] == np.inf)
            is_split = (first > itself) & (end <= size) & (first <= heaviest) & (heaviest < end)
            is_sound = (is_leaf & (used["n_categories"] == 0)) | is_split
            if not (is_sound & (used["feature"] < len(self.columns))).all():
                raise InvalidStateError("a tree has a broken node")


# The arrays of a forest that have a part for each node.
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
    place = np.uint64(tree), np.uint64(node)
    return Leaf(
        forest.nodes[place],
        forest.classes[place],
        forest.statistics[place],
        forest.roles[place],
        forest.totals[place],
        forest.directories[place],
        forest.blocks[place[0]],
        forest.pools[place[0]],
    )


@inlined
def n_classes_of(forest: Forest) -> int:
    return forest.classes.shape[2]


@inlined
def total_weight(leaf: Leaf) -> float:
    total = 0.0
    for c in range(len(leaf.classes)):
        total += leaf.classes[c]["weight"]
    return total
