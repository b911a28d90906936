"""One tree and one row at a time, for ensembles whose members depend on each other."""

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.jit import inlined, plain_int, tight_kernel
from skewstream.jit.lanes import WIDTH, store
from skewstream.jit.stack import stack_array
from skewstream.learners.tree.layout import Forest
from skewstream.learners.tree.leaves import IMPOSSIBLE, to_probabilities
from skewstream.learners.tree.stepping import learn_at, predict_at
from skewstream.online.voting import best_class


@inlined
def class_of(logs: Floats) -> int:
    """From a leaf's log scores. One that abstains answers the first class."""
    best = best_class(logs)
    return best if logs[best] > IMPOSSIBLE else 0


@inlined
def padded_to_lanes(count: int) -> int:
    return -(-count // WIDTH) * WIDTH


@tight_kernel
def consult(forest: Forest, x: Floats, opinions: Floats, leaves: Ints, picks: Ints) -> None:
    """Put tree t's probability of class c in `opinions[c * stride + t]`, and note its leaf.

    The stride is the number of trees, padded to whole lanes. `picks` are naive Bayes's classes.
    """
    n_trees = len(forest.trees)
    stride = padded_to_lanes(n_trees)
    for at in range(stride - WIDTH, len(opinions), stride):
        store(opinions, at, 0.0)
    for tree in range(n_trees):
        leaves[tree], picks[tree] = predict_at(
            forest, tree, plain_int(0), x, opinions, tree, stride
        )
    for at in range(0, stride, WIDTH):
        to_probabilities(opinions, at, stride)


@tight_kernel
def answer(forest: Forest, tree: int, node: int, x: Floats) -> tuple[int, int, int]:
    """The class that the leaf under `node` gives a row; that leaf; and naive Bayes's pick there."""
    logs = stack_array(forest.classes.shape[2], np.float64)
    leaf, pick = predict_at(forest, tree, node, x, logs, plain_int(0), plain_int(1))
    return class_of(logs), leaf, pick


@tight_kernel
def teach_at(
    forest: Forest, tree: int, leaf: int, pick: int, x: Floats, y: int, w: float, n_nodes: int
) -> None:
    """`n_nodes` is the tree's size when it was last found to have room, which is for one split."""
    learn_at(forest, tree, leaf, x, y, w, pick, forest.trees[tree]["n_nodes"] == n_nodes)


@inlined
def teach(forest: Forest, tree: int, x: Floats, y: int, w: float, n_nodes: int) -> None:
    """As `teach_at`, for a row that has not been predicted."""
    _, leaf, pick = answer(forest, tree, plain_int(0), x)
    teach_at(forest, tree, leaf, pick, x, y, w, n_nodes)
