"""What these ensembles share: the vote, each member's turn, and the replacing of the worst."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints, Records
from skewstream.base.learner import Learner
from skewstream.jit import inlined, plain_int, substituted, tight_kernel
from skewstream.jit.stack import stack_array
from skewstream.learners.members import default_tree
from skewstream.learners.tree.committee import TreeCommittee
from skewstream.learners.tree.growing import clear_tree
from skewstream.learners.tree.layout import Forest
from skewstream.learners.tree.single import answer, consult, padded_to_lanes, teach_at
from skewstream.online.adwin import WINDOW, change_after, restart, validate_windows
from skewstream.parameters import MAX_MEMBERS, require_count
from skewstream.random import subkey
from skewstream.schema import Schema

DELTA, CHECK_PERIOD = 0.002, 32
NOBODY = -1


class Watch(NamedTuple):
    windows: Records  # of each member's errors
    n_learned: Ints

    def validate(self, schema: Schema) -> None:
        validate_windows(self.windows)


class Rows(NamedTuple):
    X: Floats
    y: Ints
    w: Floats
    scores: Floats


class Turn(NamedTuple):
    """What the members made of the present row."""

    opinions: Floats  # as `consult` leaves them
    leaves: Ints
    picks: Ints
    errors: Floats  # after each member's turn to learn


class WatchedEnsemble(Learner):
    n_estimators: int

    def _new_members(self, schema: Schema) -> tuple[TreeCommittee, Watch]:
        require_count(self, n_estimators=(1, MAX_MEMBERS))
        watch = Watch(np.zeros(self.n_estimators, WINDOW), np.zeros(1, np.int64))
        return default_tree().plant(schema, self.n_estimators, self.seed_), watch

    @property
    def _places(self) -> Floats:
        """Each member's place in the ensemble, from 1 / n to 1."""
        return np.arange(1, self.n_estimators + 1) / self.n_estimators


@substituted
def new_turn(forest: Forest) -> Turn:
    n_members, n_classes = len(forest.trees), forest.classes.shape[2]
    return Turn(
        stack_array(n_classes * padded_to_lanes(n_members), np.float64),
        stack_array(n_members, np.int64),
        stack_array(n_members, np.int64),
        stack_array(n_members, np.float64),
    )


@inlined
def ask_members(forest: Forest, turn: Turn, x: Floats) -> None:
    consult(forest, x, turn.opinions, turn.leaves, turn.picks)


@inlined
def favourite_of(forest: Forest, turn: Turn, member: int) -> tuple[int, float]:
    """The member's likeliest class, and its probability."""
    stride, best = padded_to_lanes(len(forest.trees)), 0
    for c in range(1, forest.classes.shape[2]):
        if turn.opinions[c * stride + member] > turn.opinions[best * stride + member]:
            best = c
    return best, turn.opinions[best * stride + member]


@inlined
def add_vote(turn: Turn, member: int, weight: float, scores: Floats) -> None:
    stride = len(turn.opinions) // len(scores)
    for c in range(len(scores)):
        scores[c] += weight * turn.opinions[c * stride + member]


@inlined
def vote_equally(forest: Forest, turn: Turn, x: Floats, scores: Floats) -> None:
    ask_members(forest, turn, x)
    for member in range(len(forest.trees)):
        add_vote(turn, member, 1.0, scores)


@inlined
def next_key(watch: Watch, key: int) -> int:
    """For the draws of the row that is about to be learned."""
    watch.n_learned[0] += 1
    return subkey(key, watch.n_learned[0])


@tight_kernel
def take_turn(forest: Forest, turn: Turn, member: int, x: Floats, y: int, weight: float) -> None:
    """Have a member learn the row that it was just asked about, and note whether it still errs."""
    if weight > 0.0:
        leaf, n_nodes = turn.leaves[member], forest.trees[member]["n_nodes"]
        teach_at(forest, member, leaf, turn.picks[member], x, y, weight, n_nodes)
        turn.errors[member] = answer(forest, member, leaf, x)[0] != y
    else:
        turn.errors[member] = favourite_of(forest, turn, member)[0] != y


@inlined
def note_error(forest: Forest, turn: Turn, member: int, x: Floats, y: int) -> None:
    """For a member that has learned further rows since its turn."""
    turn.errors[member] = answer(forest, member, plain_int(0), x)[0] != y


@tight_kernel
def replace_worst(forest: Forest, watch: Watch, errors: Floats) -> int:
    """If any member's errors have risen, empty the one that has most. Returns it, or NOBODY."""
    has_risen = False
    for member, window in enumerate(watch.windows):
        has_risen |= change_after(window, errors[member], DELTA, CHECK_PERIOD) > 0.0
    if not has_risen:
        return NOBODY
    worst, highest = 0, -1.0
    for member, window in enumerate(watch.windows):
        if window["total"] / window["width"] > highest:
            worst, highest = member, window["total"] / window["width"]
    clear_tree(forest, worst)
    restart(watch.windows[worst])
    return worst
