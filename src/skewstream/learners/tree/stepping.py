"""Taking trees through rows."""

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.jit import entry_kernel, inlined, tight_kernel
from skewstream.jit.stack import stack_array
from skewstream.learners.tree.growing import has_room
from skewstream.learners.tree.layout import Forest, leaf_at, total_weight
from skewstream.learners.tree.leaves import add_vote, bayes_class, learn, trusts_bayes
from skewstream.learners.tree.routing import descend, descend_together
from skewstream.learners.tree.splitting import attempt_split
from skewstream.schema import UNLABELLED

FINISHED = -1
_ROWS_IN_LOCKSTEP = 256


@inlined
def learn_at(forest: Forest, tree: int, node: int, x: Floats, y: int, w: float, pick: int) -> None:
    """Learn a row whose leaf and naive Bayes pick are known from predicting it."""
    leaf = leaf_at(forest, tree, node)
    learn(forest, leaf, x, y, w, pick)
    if total_weight(leaf) - leaf.node["weight_at_attempt"] >= forest.rules[0]["grace_period"]:
        attempt_split(forest, tree, node)


@tight_kernel
def predict_row(forest: Forest, tree: int, x: Floats, proba: Floats) -> None:
    """Fill `proba`, with zeros if the tree abstains."""
    bayes = stack_array(len(proba), np.float64)
    leaf = leaf_at(forest, tree, descend(forest.nodes[tree], np.int64(0), x))
    if trusts_bayes(leaf):
        bayes_class(forest, leaf, x, bayes)
    for c in range(len(proba)):
        proba[c] = 0.0
    add_vote(leaf, bayes, 1.0, proba)


@tight_kernel
def learn_row(forest: Forest, tree: int, x: Floats, y: int, w: float) -> None:
    """The caller sees to it that the tree `has_room`."""
    bayes = stack_array(forest.class_weights.shape[2], np.float64)
    node = descend(forest.nodes[tree], np.int64(0), x)
    learn_at(
        forest, tree, node, x, y, w, bayes_class(forest, leaf_at(forest, tree, node), x, bayes)
    )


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

    `scores` has one layer for all the trees, or one for each. One tree goes through all rows before the next, to stay in the cache. Returns `FINISHED`, or the
    cursor from which to go on once the forest has been enlarged.
    """
    # The same call twice: in the first the compiler knows the number of classes, and unrolls by it.
    if forest.class_weights.shape[2] == 2:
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
    bayes = stack_array(forest.class_weights.shape[2], np.float64)
    reached = stack_array(_ROWS_IN_LOCKSTEP, np.uint32)
    moving = stack_array(_ROWS_IN_LOCKSTEP, np.uint32)
    for member in range(cursor // len(X), len(trees)):
        tree, vote, first_row = trees[member], votes[member], max(cursor - member * len(X), 0)
        nodes, own_scores = forest.nodes[tree], scores[member % len(scores)]
        for start in range(first_row, len(X), _ROWS_IN_LOCKSTEP):
            rows = X[start : start + _ROWS_IN_LOCKSTEP]
            descend_together(nodes, rows, reached, moving)
            for offset in range(len(rows)):
                i, x = start + offset, rows[offset]
                learns = (weights[member, i] > 0.0) & (y[i] != UNLABELLED)
                if not has_room(forest, tree) and learns:
                    return member * len(X) + i
                node = descend(nodes, reached[offset] + 0, x)  # It may have split since.
                leaf = leaf_at(forest, tree, node)
                pick = bayes_class(forest, leaf, x, bayes)
                if vote > 0.0:
                    add_vote(leaf, bayes, vote, own_scores[i])
                if learns:
                    learn_at(forest, tree, node, x, y[i], weights[member, i], pick)
    return FINISHED
