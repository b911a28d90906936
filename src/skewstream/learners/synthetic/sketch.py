"""A Hoeffding adaptive tree (Bifet & Gavaldà 2009), whose leaves summarise rows and make new ones.

When the errors under a node rise, an alternative subtree starts there, and may later take over.
That an alternative has none of its own until then is our reading.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skewstream.arrays import DerivedFloats, DerivedInts, Floats, Records
from skewstream.errors import InvalidStateError
from skewstream.jit import entry_kernel, inlined, plain_int, tight_kernel
from skewstream.learners.tree.categories import count_of, give_back_blocks
from skewstream.learners.tree.committee import TreeCommittee
from skewstream.learners.tree.estimator import HoeffdingTree
from skewstream.learners.tree.growing import make_leaf
from skewstream.learners.tree.layout import (
    HIGH,
    LOW,
    MEAN,
    NO_BLOCK,
    SQUARES,
    WEIGHT,
    Forest,
    Leaf,
    leaf_at,
)
from skewstream.learners.tree.routing import child_for
from skewstream.learners.tree.stepping import errs, teach
from skewstream.learners.watched.members import CHECK_PERIOD, DELTA
from skewstream.online.adwin import WINDOW, change_after, restart, validate_windows
from skewstream.random import normal, poisson, subkey, uniform
from skewstream.schema import Schema

_MOST_NODES, _MEGABYTES = 256, 32
_FEWEST_TO_COMPARE, _LOG_INVERSE_RISK = 300, math.log(40)
_LEAST_WEIGHT_TO_MAKE_FROM = 100
_NONE = 0  # The root is nobody's alternative.

_NOTE = np.dtype([("seen", "f8", 2), ("alternative", "i8"), ("is_alternative", "?")], align=True)


class Sketch(NamedTuple):
    """For kernels. Its forest has one tree."""

    forest: Forest
    notes: Records  # [node]
    windows: Records  # [node], of the errors under it
    moves: DerivedInts  # [node]
    made: DerivedFloats  # room for one new row


@dataclass
class SketchState:
    tree: TreeCommittee
    notes: Records
    windows: Records

    def validate(self, schema: Schema) -> None:
        validate_windows(self.windows)
        n_nodes = self.tree.forest.trees[0]["n_nodes"]
        alternatives = self.notes["alternative"][:n_nodes]
        is_later = (alternatives > np.arange(len(alternatives))) & (alternatives < n_nodes)
        if n_nodes > len(self.notes) or not (is_later | (alternatives == _NONE)).all():
            raise InvalidStateError("the sketch has a broken node")

    def for_kernels(self) -> Sketch:
        scratch = np.empty(len(self.notes), np.int64), np.empty(len(self.tree.forest.columns))
        return Sketch(self.tree.forest, self.notes, self.windows, *scratch)


def new_sketch(schema: Schema, key: int) -> SketchState:
    tree = HoeffdingTree(max_nodes=_MOST_NODES).plant(schema, 1, key, _MEGABYTES)
    n_nodes = tree.forest.rules[0]["max_nodes"]
    return SketchState(tree, np.zeros(n_nodes, _NOTE), np.zeros(n_nodes, WINDOW))


@inlined
def _n_nodes(sketch: Sketch) -> int:
    return sketch.forest.trees[0]["n_nodes"]


@inlined
def _is_leaf(sketch: Sketch, node: int) -> bool:
    return sketch.forest.nodes[0, node]["first_child"] == node


@inlined
def _child_of(sketch: Sketch, node: int, x: Floats) -> int:
    return int(np.int64(child_for(sketch.forest.nodes[0, node], x)))


@entry_kernel
def learn(sketch: Sketch, x: Floats, y: int, w: float, key: int) -> None:
    node, has_lost_nodes = plain_int(0), False
    error = 1.0 * errs(sketch.forest, 0, node, x, y)
    while True:
        has_risen = change_after(sketch.windows[node], error, DELTA, CHECK_PERIOD) > 0.0
        if _is_leaf(sketch, node):
            _learn_at_leaf(sketch, node, x, y, w, key)
            break
        if has_risen and _n_nodes(sketch) < len(sketch.notes):
            has_lost_nodes |= sketch.notes[node]["alternative"] != _NONE
            _start_alternative(sketch, node)
        alternative = sketch.notes[node]["alternative"]
        if alternative != _NONE:
            _teach_alternative(sketch, alternative, x, y, w, subkey(key, node + 1))
            lead = _clear_lead(sketch.windows[alternative], sketch.windows[node])
            if lead != 0.0:
                sketch.notes[node]["alternative"], has_lost_nodes = _NONE, True
            if lead > 0.0:
                _move_node(sketch, alternative, node, _is_leaf(sketch, alternative))
                break
        node = _child_of(sketch, node, x)
    if has_lost_nodes:
        _drop_unreachable(sketch)


@inlined
def _note_new_node(sketch: Sketch, node: int, is_alternative: bool) -> None:
    note = sketch.notes[node]
    note["seen"][0] = note["seen"][1] = 0.0
    note["alternative"], note["is_alternative"] = _NONE, is_alternative
    restart(sketch.windows[node])


@inlined
def _learn_at_leaf(sketch: Sketch, leaf: int, x: Floats, y: int, w: float, key: int) -> None:
    n_nodes, weight = _n_nodes(sketch), w * max(poisson(1.0, key, plain_int(0)), 1.0)
    sketch.notes[leaf]["seen"][y] += weight
    teach(sketch.forest, 0, leaf, x, y, weight)
    for child in range(n_nodes, _n_nodes(sketch)):
        _note_new_node(sketch, child, sketch.notes[leaf]["is_alternative"])


@inlined
def _start_alternative(sketch: Sketch, node: int) -> None:
    new = _n_nodes(sketch)
    sketch.forest.trees[0]["n_nodes"] += 1
    make_leaf(sketch.forest, plain_int(0), new, node)
    _note_new_node(sketch, new, True)
    sketch.notes[node]["alternative"] = new


@inlined
def _teach_alternative(sketch: Sketch, node: int, x: Floats, y: int, w: float, key: int) -> None:
    error = 1.0 * errs(sketch.forest, 0, node, x, y)
    change_after(sketch.windows[node], error, DELTA, CHECK_PERIOD)
    while not _is_leaf(sketch, node):
        node = _child_of(sketch, node, x)
        change_after(sketch.windows[node], error, DELTA, CHECK_PERIOD)
    _learn_at_leaf(sketch, node, x, y, w, key)


@inlined
def _clear_lead(alternative: np.void, own: np.void) -> float:
    """How much lower the alternative's error rate is, or 0 if the gap may be chance."""
    if min(alternative["width"], own["width"]) <= _FEWEST_TO_COMPARE:
        return 0.0
    rate = own["total"] / own["width"]
    lead = rate - alternative["total"] / alternative["width"]
    spread = rate * (1.0 - rate) * (1.0 / alternative["width"] + 1.0 / own["width"])
    return lead if lead * lead > 2.0 * _LOG_INVERSE_RISK * spread else 0.0


@entry_kernel
def _move_node(sketch: Sketch, old: int, new: int, is_leaf: bool) -> None:
    forest = sketch.forest
    forest.nodes[0, new] = forest.nodes[0, old]
    sketch.notes[new], sketch.windows[new] = sketch.notes[old], sketch.windows[old]
    if is_leaf:
        forest.nodes[0, new]["first_child"] = forest.nodes[0, new]["heaviest_child"] = new
    for j in range(forest.roles.shape[2]):
        forest.roles[0, new, j] = forest.roles[0, old, j]
    for entry, block in enumerate(forest.directories[0, old]):
        forest.directories[0, old, entry], forest.directories[0, new, entry] = NO_BLOCK, block
    for c in range(forest.classes.shape[2]):
        forest.classes[0, new, c] = forest.classes[0, old, c]
        for place in range(forest.totals.shape[3]):
            forest.totals[0, new, c, place] = forest.totals[0, old, c, place]
        for row in range(forest.statistics.shape[3]):
            for j in range(forest.roles.shape[2]):
                forest.statistics[0, new, c, row, j] = forest.statistics[0, old, c, row, j]


@entry_kernel
def _drop_unreachable(sketch: Sketch) -> None:
    """Children and alternatives lie after their node, so one pass finds all that is in use."""
    nodes, notes, moves, n_kept = sketch.forest.nodes[0], sketch.notes, sketch.moves, 0
    for node in range(_n_nodes(sketch)):
        moves[node] = -1 if node else 0
    notes[0]["is_alternative"] = False
    for node in range(_n_nodes(sketch)):
        if moves[node] < 0:
            give_back_blocks(leaf_at(sketch.forest, 0, node))
            continue
        moves[node], n_kept = n_kept, n_kept + 1
        first = np.int64(nodes[node]["first_child"])
        if first != node:
            for child in range(first, first + (np.int64(nodes[node]["n_categories"]) or 2)):
                moves[child], notes[child]["is_alternative"] = 0, notes[node]["is_alternative"]
        if notes[node]["alternative"] != _NONE:
            moves[notes[node]["alternative"]] = 0
    for node in range(_n_nodes(sketch)):
        new = moves[node]
        if new >= 0:
            is_leaf = _is_leaf(sketch, node)
            if not is_leaf:
                nodes[node]["first_child"] = moves[nodes[node]["first_child"]]
                nodes[node]["heaviest_child"] = moves[nodes[node]["heaviest_child"]]
                notes[node]["alternative"] = moves[notes[node]["alternative"]]
            if new < node:
                _move_node(sketch, node, new, is_leaf)
    sketch.forest.trees[0]["n_nodes"] = n_kept


@inlined
def _weight_to_make_from(sketch: Sketch, node: int, y: int) -> float:
    seen = sketch.notes[node]["seen"][y]
    is_in_use = _is_leaf(sketch, node) and not sketch.notes[node]["is_alternative"]
    return seen if is_in_use and seen >= _LEAST_WEIGHT_TO_MAKE_FROM else 0.0


@entry_kernel
def make_row(sketch: Sketch, y: int, key: int) -> bool:
    """Fill `made` with a row of class y, from a leaf that has seen enough. False if none has."""
    forest, total, leaf = sketch.forest, 0.0, -1
    for node in range(_n_nodes(sketch)):
        weight = _weight_to_make_from(sketch, node, y)
        total += weight
        if weight > 0.0 and uniform(key, node) * total < weight:
            leaf = node
    for j in range(len(sketch.made) if leaf >= 0 else 0):
        if forest.columns[j]["slots"]:
            sketch.made[j] = _mode(leaf_at(forest, 0, leaf), forest.columns[j], y)
        else:
            sketch.made[j] = _draw_number(
                forest.statistics[0, leaf, y], j, subkey(key, _MOST_NODES + j)
            )
    return leaf >= 0


@inlined
def _mode(leaf: Leaf, column: np.void, y: int) -> float:
    mode, most = math.nan, 0.0
    for category in range(column["slots"]):
        count = count_of(leaf, column, np.uint32(category), y)
        if count > most:
            mode, most = category, count
    return mode


@inlined
def _draw_number(known: Floats, j: int, key: int) -> float:
    """From the Beta distribution on the feature's range that has its mean and its variance."""
    low, width = known[LOW, j], known[HIGH, j] - known[LOW, j]
    if not width > 0.0:
        return known[MEAN, j] if known[WEIGHT, j] > 0.0 else math.nan
    mean = (known[MEAN, j] - low) / width
    variance = known[SQUARES, j] / (known[WEIGHT, j] - 1.0) / width / width
    size = mean * (1.0 - mean) / variance - 1.0
    if not (0.0 < size < 1e12 and variance > 0.0):
        return known[MEAN, j]
    below, above = _gamma(mean * size, subkey(key, 0)), _gamma((1.0 - mean) * size, subkey(key, 1))
    return low + width * below / (below + above) if below + above > 0.0 else known[MEAN, j]


@tight_kernel
def _gamma(shape: float, key: int) -> float:
    """By the method of Marsaglia & Tsang (2000)."""
    factor, counter = 1.0, plain_int(0)
    if shape < 1.0:
        factor, shape = uniform(key, counter) ** (1.0 / shape), shape + 1.0
    d = shape - 1.0 / 3.0
    while True:
        counter += 2
        z = normal(key, counter)
        v = (1.0 + z / math.sqrt(9.0 * d)) ** 3
        if v > 0.0 and math.log(1.0 - uniform(key, counter + 1)) < z * z / 2 + d * (
            1 - v + math.log(v)
        ):
            return factor * d * v
