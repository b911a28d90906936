"""Taking trees through rows: one row at a time, or a batch of them.

`node` is where a row's descent starts. That is the root, or else a leaf that the row is known to
have reached, which may have split since. `scores.py` says how `log_scores` are laid out.
"""

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.jit import entry_kernel, inlined, plain_int, row_kernel
from skewstream.jit.lanes import WIDTH
from skewstream.jit.stack import stack_array
from skewstream.learners.tree.layout import ROOT, Forest, leaf_at, n_classes_of, total_weight
from skewstream.learners.tree.leaves import learn, predict
from skewstream.learners.tree.routing import descend, find_leaves
from skewstream.learners.tree.scores import (
    add_batch_votes,
    as_probabilities,
    batch_size,
    class_of,
    clear_lanes,
)
from skewstream.learners.tree.splitting import attempt_split
from skewstream.schema import UNLABELLED


@inlined
def predict_at(
    forest: Forest, tree: int, node: int, x: Floats, log_scores: Floats, place: int, stride: int
) -> tuple[int, int]:
    """Have the leaf under `node` score a row. Returns that leaf, and its naive Bayes's class."""
    node = descend(forest.nodes[tree], node, x)
    return node, predict(forest, leaf_at(forest, tree, node), x, log_scores, place, stride)


@inlined
def learn_at(
    forest: Forest, tree: int, node: int, x: Floats, y: int, w: float, bayes_class: int
) -> None:
    """Learn a row whose leaf and naive Bayes class are known from predicting it."""
    leaf = leaf_at(forest, tree, node)
    learn(forest, leaf, x, y, w, bayes_class)
    if total_weight(leaf) - leaf.node["weight_at_attempt"] >= forest.rules[0]["grace_period"]:
        attempt_split(forest, tree, node)


@inlined
def teach_at(
    forest: Forest, tree: int, node: int, x: Floats, y: int, w: float, scratch: Floats
) -> int:
    """As `teach`, within a loop. `scratch` has a place for each class."""
    node, bayes_class = predict_at(forest, tree, node, x, scratch, plain_int(0), plain_int(1))
    learn_at(forest, tree, node, x, y, w, bayes_class)
    return node


@inlined
def errs_at(forest: Forest, tree: int, node: int, x: Floats, y: int, scratch: Floats) -> bool:
    """As `errs`, within a loop. `scratch` has a place for each class."""
    place, stride = plain_int(0), plain_int(1)
    predict_at(forest, tree, node, x, scratch, place, stride)
    return class_of(scratch, place, stride, n_classes_of(forest)) != y


@row_kernel
def teach(forest: Forest, tree: int, node: int, x: Floats, y: int, w: float) -> int:
    """Have the leaf under `node` learn one row. Returns that leaf."""
    return teach_at(forest, tree, node, x, y, w, stack_array(n_classes_of(forest), np.float64))


@entry_kernel
def errs(forest: Forest, tree: int, node: int, x: Floats, y: int) -> bool:
    """Whether the leaf under `node` gets a row wrong."""
    return errs_at(forest, tree, node, x, y, stack_array(n_classes_of(forest), np.float64))


@row_kernel
def predict_binary_row(forest: Forest, x: Floats) -> tuple[float, float]:
    """The two probabilities of a forest's only tree."""
    tree, place, scores = plain_int(0), plain_int(0), stack_array(2 * WIDTH, np.float64)
    clear_lanes(scores)
    predict_at(forest, tree, plain_int(ROOT), x, scores, place, plain_int(WIDTH))
    as_probabilities(scores, 1, 2)
    return scores[0], scores[WIDTH]


@entry_kernel
def take_batch(
    forest: Forest,
    tree: int,
    X: Floats,
    y: Ints,
    weights: Floats,
    log_scores: Floats,
    errors: Floats,
) -> None:
    """Have a tree predict each row, and then learn it with its weight.

    X : (n_rows, n_features), with at most `batch_size` rows
    y, weights : (n_rows,)
    log_scores : (n_classes * stride,), gets the predictions
    errors : (n_rows,) or empty, gets 1 for a row that the tree has wrong even after learning it
    """
    # The same call twice: in the first the compiler knows the number of classes, and unrolls by it.
    if n_classes_of(forest) == 2:
        return _take_batch(forest, tree, X, y, weights, log_scores, errors)
    return _take_batch(forest, tree, X, y, weights, log_scores, errors)


@inlined
def _take_batch(
    forest: Forest,
    tree: int,
    X: Floats,
    y: Ints,
    weights: Floats,
    log_scores: Floats,
    errors: Floats,
) -> None:
    n_classes = n_classes_of(forest)
    stride, scratch = len(log_scores) // n_classes, stack_array(n_classes, np.float64)
    leaves = stack_array(len(X), np.uint32)
    find_leaves(forest, tree, X, leaves)
    for i in range(len(X)):
        start = plain_int(leaves[i])
        leaf, bayes_class = predict_at(forest, tree, start, X[i], log_scores, i, stride)
        if (weights[i] > 0.0) & (y[i] != UNLABELLED):
            learn_at(forest, tree, leaf, X[i], y[i], weights[i], bayes_class)
            if len(errors):
                errors[i] = errs_at(forest, tree, leaf, X[i], y[i], scratch)
        elif len(errors):
            errors[i] = class_of(log_scores, i, stride, n_classes) != y[i]


@entry_kernel
def vote_then_learn(
    forest: Forest, trees: Ints, votes: Floats, X: Floats, y: Ints, weights: Floats, scores: Floats
) -> None:
    """Each of `trees` adds its probabilities for a row, times its vote, and then learns the row.

    One tree goes through all the rows before the next, so that it stays in the cache.

    trees, votes : (n_members,)
    X : (n_rows, n_features)
    y : (n_rows,)
    weights : (n_members or 1, n_rows)
    scores : (n_members or 1, n_rows, n_classes)
    """
    size = batch_size(forest, len(X))
    log_scores = stack_array(n_classes_of(forest) * size, np.float64)
    clear_lanes(log_scores)
    no_errors = log_scores[:0]
    for member, tree in enumerate(trees):
        own_weights, own_scores = weights[member % len(weights)], scores[member % len(scores)]
        for start in range(0, len(X), size):
            rows = slice(start, start + size)
            take_batch(forest, tree, X[rows], y[rows], own_weights[rows], log_scores, no_errors)
            if votes[member] > 0.0:
                add_batch_votes(log_scores, votes[member], own_scores[rows])
