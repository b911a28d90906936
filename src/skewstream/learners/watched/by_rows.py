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
from skewstream.learners.watched.members import CHECK_PERIOD, DELTA, ErrorWindows, replace_worst
from skewstream.online.adwin import change_after
from skewstream.random import subkey

NOBODY = -1


class Ballot(NamedTuple):
    """What the members made of the present row."""

    opinions: Floats  # laid out as in `tree/scores.py`, with a member in place of a row
    leaves: Ints  # [member]
    errors: Floats  # [member], after it has learned the row


@substituted
def new_ballot(forest: Forest) -> Ballot:
    n_members, n_classes = len(forest.trees), n_classes_of(forest)
    return Ballot(
        stack_array(n_classes * -(-n_members // WIDTH) * WIDTH, np.float64),
        stack_array(n_members, np.int64),
        stack_array(n_members, np.float64),
    )


@entry_kernel
def ask_members(forest: Forest, ballot: Ballot, x: Floats) -> None:
    """Have every member predict the row, into `ballot`."""
    n_classes, scores = n_classes_of(forest), ballot.opinions
    stride = len(scores) // n_classes
    clear_lanes(scores)
    for member in range(len(forest.trees)):
        leaf, _ = predict_at(forest, member, plain_int(ROOT), x, scores, member, stride)
        ballot.leaves[member] = leaf
    as_probabilities(scores, len(forest.trees), n_classes)


@inlined
def favourite_of(forest: Forest, ballot: Ballot, member: int) -> tuple[int, float]:
    """The member's likeliest class, and its probability."""
    n_classes = n_classes_of(forest)
    stride = len(ballot.opinions) // n_classes
    best = class_of(ballot.opinions, member, stride, n_classes)
    return best, ballot.opinions[best * stride + member]


@inlined
def add_vote(ballot: Ballot, member: int, weight: float, scores: Floats) -> None:
    stride = len(ballot.opinions) // len(scores)
    for c in range(len(scores)):
        scores[c] += weight * ballot.opinions[c * stride + member]


@inlined
def next_key(watch: ErrorWindows, key: int) -> int:
    """For the draws of the row that is about to be learned."""
    watch.n_learned[0] += 1
    return subkey(key, watch.n_learned[0])


@inlined
def teach_member(
    forest: Forest, ballot: Ballot, member: int, x: Floats, y: int, weight: float
) -> None:
    """Have a member learn the row that it was just asked about, and note whether it still errs."""
    if weight > 0.0:
        teach(forest, member, ballot.leaves[member], x, y, weight)
        ballot.errors[member] = errs(forest, member, ballot.leaves[member], x, y)
    else:
        ballot.errors[member] = favourite_of(forest, ballot, member)[0] != y


@entry_kernel
def end_row(forest: Forest, watch: ErrorWindows, ballot: Ballot) -> int:
    """If any member's errors have risen, empty the one that has most. Returns it, or NOBODY."""
    has_risen = False
    for member, window in enumerate(watch.windows):
        has_risen |= change_after(window, ballot.errors[member], DELTA, CHECK_PERIOD) > 0.0
    return replace_worst(forest, watch) if has_risen else NOBODY
