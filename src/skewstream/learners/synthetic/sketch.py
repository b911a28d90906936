"""The sketch: a Hoeffding adaptive tree whose leaves summarise rows and make synthetic ones.

The tree is that of Bifet & Gavaldà (2009). When the errors under a node rise, an alternative
subtree starts to learn there, and replaces the node if it proves better. In our reading, an
alternative gets no alternatives of its own until then. Alternatives take their nodes from the same
arrays as the tree, which are compacted whenever a subtree is dropped.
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
    n_classes_of,
)
from skewstream.learners.tree.routing import child_for
from skewstream.learners.tree.stepping import errs, teach
from skewstream.learners.watched.members import CHECK_PERIOD, DELTA
from skewstream.online.adwin import WINDOW, change_after, restart, validate_windows
from skewstream.random import normal, poisson, subkey, uniform
from skewstream.schema import Schema

_MOST_NODES, _MEGABYTES = 256, 32
# A node and its alternative are compared once both windows have more rows than this.
_MIN_ROWS_TO_COMPARE = 300
_LOG_INVERSE_RISK = math.log(40)  # ln(2 / δ), for a risk δ of 5 % that a lead is only chance
_MIN_LEAF_WEIGHT = 100  # A leaf makes rows of a class once it has seen this much of it.
_NO_ALTERNATIVE = 0  # The root is nobody's alternative, so its number is free.
_UNREACHED, _REACHED = -1, 0
_LARGEST_CONCENTRATION = 1e12  # Beyond it, a Beta distribution is as good as its mean.

_NOTE = np.dtype(
    [
        ("seen", "f8", 2),  # the weight of each class that the node has itself learned
        ("alternative", "i8"),  # the root of its alternative, or _NO_ALTERNATIVE
        ("is_alternative", "?"),  # whether it lies within an alternative
    ],
    align=True,
)


class Sketch(NamedTuple):
    """A `SketchState` in the form that kernels take, with their scratch space."""

    forest: Forest  # of one tree
    notes: Records  # (max_nodes,): a _NOTE for each node
    windows: Records  # (max_nodes,): an ADWIN window on the errors under each node
    new_places: DerivedInts  # (max_nodes,): where each node goes when the arrays are compacted
    made: DerivedFloats  # (n_features,): the latest synthetic row


@dataclass
class SketchState:
    """The part of a `Sketch` that is saved with a model."""

    tree: TreeCommittee
    notes: Records
    windows: Records

    def validate(self, schema: Schema) -> None:
        validate_windows(self.windows)
        n_nodes = self.tree.forest.trees[0]["n_nodes"]
        alternatives = self.notes["alternative"][:n_nodes]
        is_later = (alternatives > np.arange(len(alternatives))) & (alternatives < n_nodes)
        if n_nodes > len(self.notes) or not (is_later | (alternatives == _NO_ALTERNATIVE)).all():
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
    """Learn a row along its path from the root, and start, adopt or drop alternatives on the way.

    x : (n_features,)
    """
    node, has_lost_nodes = plain_int(0), False
    error = 1.0 * errs(sketch.forest, 0, node, x, y)
    while True:
        has_risen = change_after(sketch.windows[node], error, DELTA, CHECK_PERIOD) > 0.0
        if _is_leaf(sketch, node):
            _learn_at_leaf(sketch, node, x, y, w, key)
            break
        if has_risen and _n_nodes(sketch) < len(sketch.notes):
            has_lost_nodes |= sketch.notes[node]["alternative"] != _NO_ALTERNATIVE
            _start_alternative(sketch, node)
        alternative = sketch.notes[node]["alternative"]
        if alternative != _NO_ALTERNATIVE:
            _teach_alternative(sketch, alternative, x, y, w, subkey(key, node + 1))
            lead = _clear_lead(sketch.windows[alternative], sketch.windows[node])
            if lead != 0.0:
                sketch.notes[node]["alternative"], has_lost_nodes = _NO_ALTERNATIVE, True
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
    note["alternative"], note["is_alternative"] = _NO_ALTERNATIVE, is_alternative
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
    """Learn a row in the alternative whose root is `node`, and note any error along its path."""
    error = 1.0 * errs(sketch.forest, 0, node, x, y)
    change_after(sketch.windows[node], error, DELTA, CHECK_PERIOD)
    while not _is_leaf(sketch, node):
        node = _child_of(sketch, node, x)
        change_after(sketch.windows[node], error, DELTA, CHECK_PERIOD)
    _learn_at_leaf(sketch, node, x, y, w, key)


@inlined
def _clear_lead(alternative: np.void, current: np.void) -> float:
    """Return how much lower the alternative window's error rate is, or 0 if that may be chance."""
    if min(alternative["width"], current["width"]) <= _MIN_ROWS_TO_COMPARE:
        return 0.0
    rate = current["total"] / current["width"]
    lead = rate - alternative["total"] / alternative["width"]
    variance = rate * (1.0 - rate) * (1.0 / alternative["width"] + 1.0 / current["width"])
    return lead if lead * lead > 2.0 * _LOG_INVERSE_RISK * variance else 0.0


@entry_kernel
def _move_node(sketch: Sketch, old: int, new: int, is_leaf: bool) -> None:
    """Move a node and its statistics to another place. Its blocks of category counts go with it."""
    forest = sketch.forest
    forest.nodes[0, new] = forest.nodes[0, old]
    sketch.notes[new], sketch.windows[new] = sketch.notes[old], sketch.windows[old]
    if is_leaf:
        forest.nodes[0, new]["first_child"] = forest.nodes[0, new]["heaviest_child"] = new
    for j in range(forest.roles.shape[2]):
        forest.roles[0, new, j] = forest.roles[0, old, j]
    for entry, block in enumerate(forest.directories[0, old]):
        forest.directories[0, old, entry], forest.directories[0, new, entry] = NO_BLOCK, block
    for c in range(n_classes_of(forest)):
        forest.classes[0, new, c] = forest.classes[0, old, c]
        for place in range(forest.totals.shape[3]):
            forest.totals[0, new, c, place] = forest.totals[0, old, c, place]
        for row in range(forest.statistics.shape[3]):
            for j in range(forest.roles.shape[2]):
                forest.statistics[0, new, c, row, j] = forest.statistics[0, old, c, row, j]


@entry_kernel
def _drop_unreachable(sketch: Sketch) -> None:
    """Free the nodes that the root no longer leads to, and close the gaps.

    Children and alternatives lie after their node, so one pass finds all that are in use.
    """
    nodes, notes, new_places, n_kept = sketch.forest.nodes[0], sketch.notes, sketch.new_places, 0
    for node in range(_n_nodes(sketch)):
        new_places[node] = _UNREACHED
    new_places[0] = _REACHED
    notes[0]["is_alternative"] = False
    for node in range(_n_nodes(sketch)):
        if new_places[node] == _UNREACHED:
            give_back_blocks(leaf_at(sketch.forest, 0, node))
            continue
        new_places[node], n_kept = n_kept, n_kept + 1
        first = np.int64(nodes[node]["first_child"])
        if first != node:
            n_children = np.int64(nodes[node]["n_categories"]) or 2  # A number splits in two.
            for child in range(first, first + n_children):
                new_places[child] = _REACHED
                notes[child]["is_alternative"] = notes[node]["is_alternative"]
        if notes[node]["alternative"] != _NO_ALTERNATIVE:
            new_places[notes[node]["alternative"]] = _REACHED
    for node in range(_n_nodes(sketch)):
        new = new_places[node]
        if new != _UNREACHED:
            is_leaf = _is_leaf(sketch, node)
            if not is_leaf:
                nodes[node]["first_child"] = new_places[nodes[node]["first_child"]]
                nodes[node]["heaviest_child"] = new_places[nodes[node]["heaviest_child"]]
                notes[node]["alternative"] = new_places[notes[node]["alternative"]]
            if new < node:
                _move_node(sketch, node, new, is_leaf)
    sketch.forest.trees[0]["n_nodes"] = n_kept


@inlined
def _weight_to_make_from(sketch: Sketch, node: int, y: int) -> float:
    seen = sketch.notes[node]["seen"][y]
    is_in_use = _is_leaf(sketch, node) and not sketch.notes[node]["is_alternative"]
    return seen if is_in_use and seen >= _MIN_LEAF_WEIGHT else 0.0


@entry_kernel
def make_row(sketch: Sketch, y: int, key: int) -> bool:
    """Fill `made` with a row of class `y`, or return False if no leaf has seen enough of it.

    The leaf is picked in proportion to the weight that it has seen, by reservoir sampling.
    """
    forest, total, leaf = sketch.forest, 0.0, -1
    for node in range(_n_nodes(sketch)):
        weight = _weight_to_make_from(sketch, node, y)
        total += weight
        if weight > 0.0 and uniform(key, node) * total < weight:
            leaf = node
    if leaf < 0:
        return False
    for j in range(len(sketch.made)):
        if forest.columns[j]["slots"]:
            sketch.made[j] = _mode(leaf_at(forest, 0, leaf), forest.columns[j], y)
        else:
            feature_key = subkey(key, _MOST_NODES + j)
            sketch.made[j] = _draw_number(forest.statistics[0, leaf, y], j, feature_key)
    return True


@inlined
def _mode(leaf: Leaf, column: np.void, y: int) -> float:
    """Return the commonest category of class `y` at the leaf, or NaN if it has seen none."""
    mode, most = math.nan, 0.0
    for category in range(column["slots"]):
        count = count_of(leaf, column, np.uint32(category), y)
        if count > most:
            mode, most = category, count
    return mode


@inlined
def _draw_number(statistics: Floats, j: int, key: int) -> float:
    """Draw feature `j` from the Beta distribution with its range, mean and variance.

    If there is no such distribution, the mean itself serves.

    statistics : (n_statistics, n_features), of one class at one leaf
    """
    low, width = statistics[LOW, j], statistics[HIGH, j] - statistics[LOW, j]
    if not width > 0.0:
        return statistics[MEAN, j] if statistics[WEIGHT, j] > 0.0 else math.nan
    mean = (statistics[MEAN, j] - low) / width
    variance = statistics[SQUARES, j] / (statistics[WEIGHT, j] - 1.0) / width / width
    concentration = mean * (1.0 - mean) / variance - 1.0
    if not (0.0 < concentration < _LARGEST_CONCENTRATION and variance > 0.0):
        return statistics[MEAN, j]
    below = _draw_gamma(mean * concentration, subkey(key, 0))
    above = _draw_gamma((1.0 - mean) * concentration, subkey(key, 1))
    return low + width * below / (below + above) if below + above > 0.0 else statistics[MEAN, j]


@tight_kernel
def _draw_gamma(shape: float, key: int) -> float:
    """Draw from a Gamma distribution, by the method of Marsaglia & Tsang (2000), in its letters."""
    factor, counter = 1.0, plain_int(0)
    if shape < 1.0:
        factor, shape = uniform(key, counter) ** (1.0 / shape), shape + 1.0
    d = shape - 1.0 / 3.0
    while True:
        counter += 2
        z = normal(key, counter)
        v = (1.0 + z / math.sqrt(9.0 * d)) ** 3
        if v > 0.0:
            log_acceptance = z * z / 2 + d * (1 - v + math.log(v))
            if math.log(1.0 - uniform(key, counter + 1)) < log_acceptance:
                return factor * d * v
