"""For ensembles that must have all members' votes on a row before any learns it."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.jit import entry_kernel, inlined, plain_int, substituted
from skewstream.jit.lanes import WIDTH
from skewstream.jit.stack import stack_array
from skewstream.learners.tree.layout import ROOT, Forest, n_classes_of
from skewstream.learners.tree.scores import as_probabilities, class_of, clear_lanes
from skewstream.learners.tree.stepping import errs, predict_at, teach
from skewstream.learners.watched.members import CHECK_PERIOD, DELTA, Watch, replace_worst
from skewstream.online.adwin import change_after
from skewstream.random import subkey

NOBODY = -1


class Turn(NamedTuple):
    """What the members made of the present row."""

    opinions: Floats  # each class's probabilities, in runs of whole lanes
    leaves: Ints
    errors: Floats  # after each member's turn to learn


@substituted
def new_turn(forest: Forest) -> Turn:
    n_members, n_classes = len(forest.trees), n_classes_of(forest)
    return Turn(
        stack_array(n_classes * -(-n_members // WIDTH) * WIDTH, np.float64),
        stack_array(n_members, np.int64),
        stack_array(n_members, np.float64),
    )


@entry_kernel
def ask_members(forest: Forest, turn: Turn, x: Floats) -> None:
    """Have every member predict the row, into `turn`."""
    n_classes, scores = n_classes_of(forest), turn.opinions
    stride = len(scores) // n_classes
    clear_lanes(scores)
    for member in range(len(forest.trees)):
        leaf, _ = predict_at(forest, member, plain_int(ROOT), x, scores, member, stride)
        turn.leaves[member] = leaf
    as_probabilities(scores, len(forest.trees), n_classes)


@inlined
def favourite_of(forest: Forest, turn: Turn, member: int) -> tuple[int, float]:
    """The member's likeliest class, and its probability."""
    n_classes = n_classes_of(forest)
    stride = len(turn.opinions) // n_classes
    best = class_of(turn.opinions, member, stride, n_classes)
    return best, turn.opinions[best * stride + member]


@inlined
def add_vote(turn: Turn, member: int, weight: float, scores: Floats) -> None:
    stride = len(turn.opinions) // len(scores)
    for c in range(len(scores)):
        scores[c] += weight * turn.opinions[c * stride + member]


@inlined
def next_key(watch: Watch, key: int) -> int:
    """For the draws of the row that is about to be learned."""
    watch.n_learned[0] += 1
    return subkey(key, watch.n_learned[0])


@inlined
def take_turn(forest: Forest, turn: Turn, member: int, x: Floats, y: int, weight: float) -> None:
    """Have a member learn the row that it was just asked about, and note whether it still errs."""
    if weight > 0.0:
        teach(forest, member, turn.leaves[member], x, y, weight)
        turn.errors[member] = errs(forest, member, turn.leaves[member], x, y)
    else:
        turn.errors[member] = favourite_of(forest, turn, member)[0] != y


@entry_kernel
def end_turn(forest: Forest, watch: Watch, turn: Turn) -> int:
    """If any member's errors have risen, empty the one that has most. Returns it, or NOBODY."""
    has_risen = False
    for member, window in enumerate(watch.windows):
        has_risen |= change_after(window, turn.errors[member], DELTA, CHECK_PERIOD) > 0.0
    return replace_worst(forest, watch) if has_risen else NOBODY
