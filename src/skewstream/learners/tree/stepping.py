"""Taking trees through rows."""

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.jit import entry_kernel, inlined, plain_int, row_kernel, tight_kernel
from skewstream.jit.lanes import WIDTH, store
from skewstream.jit.stack import stack_array
from skewstream.learners.tree.growing import has_room
from skewstream.learners.tree.layout import Forest, leaf_at, total_weight
from skewstream.learners.tree.leaves import learn, predict, to_probabilities
from skewstream.learners.tree.routing import descend, descend_together
from skewstream.learners.tree.splitting import attempt_split
from skewstream.schema import UNLABELLED

FINISHED = -1
_ROWS_IN_LOCKSTEP = 256


@inlined
def learn_at(
    forest: Forest,
    tree: int,
    node: int,
    x: Floats,
    y: int,
    w: float,
    pick: int,
    may_split: bool = True,
) -> None:
    """Learn a row whose leaf and naive Bayes pick are known from predicting it."""
    leaf = leaf_at(forest, tree, node)
    learn(forest, leaf, x, y, w, pick)
    weight_since_attempt = total_weight(leaf) - leaf.node["weight_at_attempt"]
    if weight_since_attempt >= forest.rules[0]["grace_period"] and may_split:
        attempt_split(forest, tree, node)


@tight_kernel
def predict_at(
    forest: Forest, tree: int, node: int, x: Floats, logs: Floats, place: int, stride: int
) -> tuple[int, int]:
    """As `predict`, from the leaf under `node`. Returns that leaf, and naive Bayes's pick."""
    node = descend(forest.nodes[tree], node, x)
    return node, predict(forest, leaf_at(forest, tree, node), x, logs, place, stride)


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
def learn_row(forest: Forest, x: Floats, y: int, w: float) -> bool:
    """Have the first tree learn a row. False if it first needs room."""
    root, logs = plain_int(0), stack_array(forest.classes.shape[2], np.float64)
    if not has_room(forest, root):
        return False
    node, pick = predict_at(forest, root, root, x, logs, root, plain_int(1))
    learn_at(forest, root, node, x, y, w, pick)
    return True


@entry_kernel
def vote_then_learn(
    forest: Forest,
    trees: Ints,
    votes: Floats,
    X: Floats,
    y: Ints,
    weights: Floats,
    scores: Floats,
    cursor: int,
) -> int:
    """Each of `trees` adds its vote on a row to `scores`, then learns it with its row of `weights`.

    `scores` has one layer for all the trees, or one for each. One tree goes through all rows before
    the next, to stay in the cache. Returns `FINISHED`, or the cursor from which to go on once the
    forest has been enlarged.
    """
    # The same call twice: in the first the compiler knows the number of classes, and unrolls by it.
    if forest.classes.shape[2] == 2:
        return _vote_then_learn(forest, trees, votes, X, y, weights, scores, cursor)
    return _vote_then_learn(forest, trees, votes, X, y, weights, scores, cursor)


@inlined
def _vote_then_learn(
    forest: Forest,
    trees: Ints,
    votes: Floats,
    X: Floats,
    y: Ints,
    weights: Floats,
    scores: Floats,
    cursor: int,
) -> int:
    n_classes = forest.classes.shape[2]
    batch = _ROWS_IN_LOCKSTEP if n_classes <= 8 else WIDTH
    logs = stack_array(n_classes * batch, np.float64)
    reached, moving = stack_array(batch, np.uint32), stack_array(batch, np.uint32)
    for at in range(0, len(logs), WIDTH):
        store(logs, at, 0.0)
    for member in range(cursor // len(X), len(trees)):
        tree, vote, first_row = trees[member], votes[member], max(cursor - member * len(X), 0)
        nodes, own_scores = forest.nodes[tree], scores[member % len(scores)]
        for start in range(first_row, len(X), batch):
            rows, labels, own_weights = X[start : start + batch], y[start:], weights[member, start:]
            descend_together(nodes, rows, reached, moving)
            n_nodes, n_done = forest.trees[tree]["n_nodes"], len(rows)
            for i in range(len(rows)):
                node = reached[i] + 0
                learns = (own_weights[i] > 0.0) & (labels[i] != UNLABELLED)
                # A leaf may have split since the rows were routed.
                if i == 0 or forest.trees[tree]["n_nodes"] > n_nodes:
                    node = descend(nodes, node, rows[i])
                    if not has_room(forest, tree):
                        n_done = i
                        break
                pick = predict(forest, leaf_at(forest, tree, node), rows[i], logs, i, batch)
                if learns:
                    learn_at(forest, tree, node, rows[i], labels[i], own_weights[i], pick)
            if vote > 0.0:
                _add_votes(logs, batch, vote, own_scores[start : start + n_done])
            if n_done < len(rows):
                return member * len(X) + start + n_done
    return FINISHED


@inlined
def _add_votes(logs: Floats, stride: int, vote: float, scores: Floats) -> None:
    for start in range(0, len(scores), WIDTH):
        to_probabilities(logs, start, stride)
    for c in range(scores.shape[1]):
        own = logs[c * stride :]
        for i in range(len(scores)):
            scores[i, c] += vote * own[i]
