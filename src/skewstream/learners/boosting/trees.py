"""A ring of small regression trees, and finding a row's leaves in them."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Bools, DerivedBools, Floats32
from skewstream.errors import InvalidStateError
from skewstream.jit import inlined
from skewstream.schema import CATEGORY_SLOTS, Schema

# A tree is complete, with node n's children at 2n + 1 and 2n + 2. A node that does not split sends
# all rows to the left. One that splits on a category has no threshold, but NaN.
NODE = np.dtype([("threshold", "f4"), ("feature", "u2"), ("missing_go_right", "?")], align=True)


class Trees(NamedTuple):
    nodes: np.ndarray  # of shape (n_trees, 2 ** depth - 1)
    values: Floats32  # of shape (n_trees, 2 ** depth): each leaf's log odds
    categories_to_right: Bools  # of shape (n_trees, n_nodes, CATEGORY_SLOTS or, without any, 0)
    is_categorical: DerivedBools  # of shape (n_features,)

    def validate(self, schema: Schema) -> None:
        features, takes_category = self.nodes["feature"], np.isnan(self.nodes["threshold"])
        if (features >= schema.n_features).any():
            raise InvalidStateError("a boosted tree splits on a feature that is not there")
        if not self.is_categorical[features[takes_category]].all():
            raise InvalidStateError("a boosted tree takes a number for a category")


def new_trees(schema: Schema, n_trees: int, depth: int) -> Trees:
    is_categorical, n_nodes = schema.slots > 0, 2**depth - 1
    nodes = np.zeros((n_trees, n_nodes), NODE)
    nodes["threshold"] = np.inf
    masks = np.zeros((n_trees, n_nodes, CATEGORY_SLOTS if is_categorical.any() else 0), bool)
    return Trees(nodes, np.zeros((n_trees, n_nodes + 1), np.float32), masks, is_categorical)


@inlined
def find_leaves(trees: Trees, row: Floats32, leaves: np.ndarray) -> float:
    """Fill `leaves` with the row's leaf in each tree, and return the sum of their values.

    All trees take a step before any takes the next, so the processor can work on many at once.
    """
    n_nodes, is_plain = trees.nodes.shape[1], trees.categories_to_right.shape[2] == 0
    for value in row:
        is_plain &= value == value
    for tree in range(len(leaves)):
        leaves[tree] = 0
    while leaves[0] < n_nodes:
        for tree in range(len(leaves)):
            place = leaves[tree]
            node = trees.nodes[tree, place]
            value, threshold = row[node["feature"]], node["threshold"]
            goes_right = value > threshold
            if not is_plain:
                if value != value:
                    goes_right = node["missing_go_right"]
                elif threshold != threshold:
                    goes_right = trees.categories_to_right[tree, place, np.uint32(value)]
            leaves[tree] = 2 * place + 1 + goes_right
    total = 0.0
    for tree in range(len(leaves)):
        leaves[tree] -= n_nodes
        total += trees.values[tree, leaves[tree]]
    return total
