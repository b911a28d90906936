"""Taking trees through rows."""

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.jit import entry_kernel, inlined, plain_int, row_kernel
from skewstream.jit.lanes import WIDTH, store
from skewstream.jit.stack import stack_array
from skewstream.learners.tree.layout import Forest, leaf_at, total_weight
from skewstream.learners.tree.leaves import IMPOSSIBLE, learn, predict, to_probabilities
from skewstream.learners.tree.routing import descend, descend_together
from skewstream.learners.tree.splitting import attempt_split
from skewstream.schema import UNLABELLED

MOST_IN_BATCH = 256  # rows, which are routed in lockstep


@inlined
def batch_size(forest: Forest, n_rows: int) -> int:
    """Whole lanes, and few enough for their scores to fit on the stack."""
    return min(
        -(-n_rows // WIDTH) * WIDTH, MOST_IN_BATCH if forest.classes.shape[2] <= 32 else WIDTH
    )


@inlined
def clear_lanes(logs: Floats) -> None:
    """What the stack happens to hold in unused lanes could be slow to compute with."""
    for at in range(0, len(logs), WIDTH):
        store(logs, at, 0.0)


@inlined
def class_of(logs: Floats, place: int, stride: int, n_classes: int) -> int:
    """From a leaf's log scores. One that abstains answers the first class."""
    best, highest = 0, IMPOSSIBLE
    for c in range(n_classes):
        score = logs[np.uint64(place + c * stride)]
        best, highest = (c, score) if score > highest else (best, highest)
    return best


@inlined
def learn_at(forest: Forest, tree: int, node: int, x: Floats, y: int, w: float, pick: int) -> None:
    """Learn a row whose leaf and naive Bayes pick are known from predicting it."""
    leaf = leaf_at(forest, tree, node)
    learn(forest, leaf, x, y, w, pick)
    if total_weight(leaf) - leaf.node["weight_at_attempt"] >= forest.rules[0]["grace_period"]:
        attempt_split(forest, tree, node)


@inlined
def predict_at(
    forest: Forest, tree: int, node: int, x: Floats, logs: Floats, place: int, stride: int
) -> tuple[int, int]:
    """As `predict`, from the leaf under `node`. Returns that leaf, and naive Bayes's pick."""
    node = descend(forest.nodes[tree], node, x)
    return node, predict(forest, leaf_at(forest, tree, node), x, logs, place, stride)


@inlined
def errs_at(forest: Forest, tree: int, node: int, x: Floats, y: int, scratch: Floats) -> bool:
    """`scratch` has a place for each class."""
    zero, one = plain_int(0), plain_int(1)
    predict_at(forest, tree, node, x, scratch, zero, one)
    return class_of(scratch, zero, one, forest.classes.shape[2]) != y


@row_kernel
def predict_binary_row(forest: Forest, x: Floats) -> tuple[float, float]:
    """The first tree's two probabilities."""
    root, logs = plain_int(0), stack_array(2 * WIDTH, np.float64)
    predict_at(forest, root, root, x, logs, root, plain_int(WIDTH))
    for at in (0, WIDTH):
        store(logs, at, logs[at])
    to_probabilities(logs, 0, WIDTH)
    return logs[0], logs[WIDTH]


@row_kernel
def teach(forest: Forest, tree: int, node: int, x: Floats, y: int, w: float) -> int:
    """Have the leaf under `node` learn one row. Returns that leaf."""
    logs = stack_array(forest.classes.shape[2], np.float64)
    node, pick = predict_at(forest, tree, node, x, logs, plain_int(0), plain_int(1))
    learn_at(forest, tree, node, x, y, w, pick)
    return node


@entry_kernel
def errs(forest: Forest, tree: int, node: int, x: Floats, y: int) -> bool:
    """Whether the leaf under `node` gets a row wrong."""
    return errs_at(forest, tree, node, x, y, stack_array(forest.classes.shape[2], np.float64))


@entry_kernel
def take_batch(
    forest: Forest, tree: int, X: Floats, y: Ints, weights: Floats, logs: Floats, errors: Floats
) -> None:
    """A tree predicts each row and then learns it with its weight.

    Its log scores go to `logs`, a class at a time, in runs of whole lanes. Unless `errors` is
    empty, it gets 1 for each row that the tree still gets wrong after learning it, and otherwise 0.
    """
    # The same call twice: in the first the compiler knows the number of classes, and unrolls by it.
    if forest.classes.shape[2] == 2:
        return _take_batch(forest, tree, X, y, weights, logs, errors)
    return _take_batch(forest, tree, X, y, weights, logs, errors)


@inlined
def _take_batch(
    forest: Forest, tree: int, X: Floats, y: Ints, weights: Floats, logs: Floats, errors: Floats
) -> None:
    n_classes = forest.classes.shape[2]
    stride, scratch = len(logs) // n_classes, stack_array(n_classes, np.float64)
    reached, moving = stack_array(len(X), np.uint32), stack_array(len(X), np.uint32)
    descend_together(forest.nodes[tree], X, reached, moving)
    n_nodes = forest.trees[tree]["n_nodes"]
    for i in range(len(X)):
        node = plain_int(reached[i])
        if forest.trees[tree]["n_nodes"] > n_nodes:  # A leaf has split since the rows were routed.
            node = descend(forest.nodes[tree], node, X[i])
        pick = predict(forest, leaf_at(forest, tree, node), X[i], logs, i, stride)
        if (weights[i] > 0.0) & (y[i] != UNLABELLED):
            learn_at(forest, tree, node, X[i], y[i], weights[i], pick)
            if len(errors):
                errors[i] = errs_at(forest, tree, node, X[i], y[i], scratch)
        elif len(errors):
            errors[i] = class_of(logs, i, stride, n_classes) != y[i]


@entry_kernel
def vote_then_learn(
    forest: Forest, trees: Ints, votes: Floats, X: Floats, y: Ints, weights: Floats, scores: Floats
) -> None:
    """Each of `trees` adds its vote on a row to `scores`, then learns it with its row of `weights`.

    `scores` has one layer for all the trees, or one for each. One tree goes through all rows before
    the next, to stay in the cache.
    """
    batch = batch_size(forest, len(X))
    logs = stack_array(forest.classes.shape[2] * batch, np.float64)
    clear_lanes(logs)
    for member, tree in enumerate(trees):
        for start in range(0, len(X), batch):
            rows = slice(start, start + batch)
            take_batch(forest, tree, X[rows], y[rows], weights[member][rows], logs, logs[:0])
            if votes[member] > 0.0:
                add_votes(logs, votes[member], scores[member % len(scores)][rows])


@inlined
def as_probabilities(logs: Floats, n_rows: int, n_classes: int) -> int:
    """Of a batch's log scores. Returns the stride from one class to the next."""
    stride = len(logs) // n_classes
    for start in range(0, n_rows, WIDTH):
        to_probabilities(logs, start, stride)
    return stride


@entry_kernel
def add_votes(logs: Floats, vote: float, scores: Floats) -> None:
    stride = as_probabilities(logs, len(scores), scores.shape[1])
    for c in range(scores.shape[1]):
        own = logs[c * stride :]
        for i in range(len(scores)):
            scores[i, c] += vote * own[i]
