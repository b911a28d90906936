"""A fixed number of small regression trees, and finding a row's leaves in them."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Bools, DerivedBools, Floats32
from skewstream.errors import InvalidStateError
from skewstream.jit import inlined
from skewstream.schema import CATEGORY_SLOTS, Schema

# A tree is complete, with node n's children at 2n + 1 and 2n + 2. A node that does not split sends
# all rows to the left, by an infinite threshold. One that splits on a category has NaN there.
NODE = np.dtype([("threshold", "f4"), ("feature", "u2"), ("missing_go_right", "?")], align=True)


class Trees(NamedTuple):
    """The trees of one booster. Each has `n_nodes = 2**depth - 1` inner nodes."""

    nodes: np.ndarray  # (n_trees, n_nodes) of NODE
    values: Floats32  # (n_trees, n_nodes + 1): what each leaf adds to the log odds
    # (n_trees, n_nodes, CATEGORY_SLOTS). The last axis is empty if no feature is categorical.
    categories_to_right: Bools
    is_categorical: DerivedBools  # (n_features,)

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
    n_slots = CATEGORY_SLOTS if is_categorical.any() else 0
    return Trees(
        nodes=nodes,
        values=np.zeros((n_trees, n_nodes + 1), np.float32),
        categories_to_right=np.zeros((n_trees, n_nodes, n_slots), bool),
        is_categorical=is_categorical,
    )


@inlined
def find_leaves(trees: Trees, row: Floats32, leaves: np.ndarray) -> float:
    """Fill `leaves` with the row's leaf in each tree, and return the sum of their values.

    All trees take a step before any takes the next, so the processor can work on many at once.

    row : (n_features,)
    leaves : (n_trees,)
    """
    n_nodes, has_only_numbers = trees.nodes.shape[1], trees.categories_to_right.shape[2] == 0
    for value in row:
        has_only_numbers &= value == value
    for tree in range(len(leaves)):
        leaves[tree] = 0
    while leaves[0] < n_nodes:
        for tree in range(len(leaves)):
            place = leaves[tree]
            node = trees.nodes[tree, place]
            value, threshold = row[node["feature"]], node["threshold"]
            goes_right = value > threshold
            if not has_only_numbers:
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
