"""Finding the leaf that takes a row."""

import numpy as np

from skewstream.arrays import Floats, Records
from skewstream.jit import inlined, plain_int
from skewstream.jit.hints import choose
from skewstream.learners.tree.layout import ROOT, Forest

_ROWS_IN_LOCKSTEP = 8


@inlined
def _child_by_number(node: np.void, x: Floats) -> int:
    value = x[node["feature"]]
    child = np.uint32(node["first_child"] + (value > node["threshold"]))
    return choose(value == value, child, node["heaviest_child"])


@inlined
def child_for(node: np.void, x: Floats) -> int:
    """The child that takes the row. A missing value or a new category goes to the heaviest one."""
    value, n_categories = x[node["feature"]], node["n_categories"]
    is_known = (value >= 0.0) & (value < n_categories)
    by_category = np.uint32(node["first_child"] + int(choose(is_known, value, 0.0)))
    by_category = choose(is_known, by_category, node["heaviest_child"])
    return choose(n_categories == 0, _child_by_number(node, x), by_category)


@inlined
def descend(nodes: Records, node: int, x: Floats) -> int:
    """The leaf under `node` that takes the row. `nodes` are those of one tree."""
    while nodes[np.uint32(node)]["first_child"] != node:
        node = np.int64(child_for(nodes[np.uint32(node)], x))  # type: ignore[assignment]
    return node


@inlined
def find_leaves(forest: Forest, tree: int, X: Floats, leaves: np.ndarray) -> None:
    """Find the leaf of each row.

    Rows go down in groups, in lockstep. The processor overlaps their steps, and guesses wrong only
    once for a group where the descent ends.

    X : (n_rows, n_features)
    leaves : (n_rows,) or longer, gets the result
    """
    nodes, has_categories = forest.nodes[tree], len(forest.categoricals) > 0
    n_grouped = len(X) - len(X) % _ROWS_IN_LOCKSTEP
    for i in range(n_grouped):
        leaves[i] = 0
    for first in range(0, n_grouped, _ROWS_IN_LOCKSTEP):
        has_moved = forest.trees[tree]["n_nodes"] > 1
        while has_moved:
            has_moved = False
            for place in range(_ROWS_IN_LOCKSTEP):
                row = np.uint64(first + place)
                node, x = nodes[leaves[row]], X[row]
                child = child_for(node, x) if has_categories else _child_by_number(node, x)
                has_moved |= child != leaves[row]
                leaves[row] = child
    for i in range(n_grouped, len(X)):
        leaves[i] = descend(nodes, plain_int(ROOT), X[i])
