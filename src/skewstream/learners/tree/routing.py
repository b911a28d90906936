"""From a row to its leaf."""

from typing import Any

import numpy as np

from skewstream.arrays import Floats, Records
from skewstream.jit import inlined


@inlined
def child_for(node: np.void, x: Floats) -> int:
    value = x[node["feature"]]
    if node["n_categories"] == 0 and value == value:
        return node["first_child"] + (value > node["threshold"])
    if 0 <= value < node["n_categories"]:
        return node["first_child"] + int(value)
    return node["heaviest_child"] + 0


@inlined
def descend(nodes: Records, node: int, x: Floats) -> int:
    """The leaf under `node` that takes `x`."""
    while nodes[node]["first_child"] != node:
        node = child_for(nodes[node], x)
    return node


@inlined
def descend_together(nodes: Records, X: Floats, reached: np.ndarray, moving: np.ndarray) -> None:
    """Route rows in lockstep, which avoids the mispredicted branch that ends each lone descent."""
    for i in range(len(X)):
        reached[i], moving[i] = 0, i
    n_moving = len(X)
    while n_moving:
        still_moving: Any = np.uint32(0)
        for place in range(n_moving):
            i = moving[place]
            child = np.uint32(child_for(nodes[reached[i]], X[i]))
            reached[i], moving[still_moving] = child, i
            still_moving = np.uint32(still_moving + (nodes[child]["first_child"] != child))
        n_moving = still_moving
