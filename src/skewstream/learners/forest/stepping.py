"""Taking a forest's members through rows."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.jit import entry_kernel, inlined, plain_int, tight_kernel
from skewstream.jit.lanes import WIDTH, store
from skewstream.jit.stack import stack_array
from skewstream.learners.forest.members import Members, merit, record, train, tree_of
from skewstream.learners.tree.committee import TreeCommittee
from skewstream.learners.tree.growing import enlarged, has_room
from skewstream.learners.tree.layout import Forest
from skewstream.learners.tree.leaves import to_probabilities
from skewstream.learners.tree.single import padded_to_lanes
from skewstream.learners.tree.stepping import predict_at
from skewstream.online.voting import best_class
from skewstream.random import poisson, subkey
from skewstream.schema import UNLABELLED


class Lessons(NamedTuple):
    """Rows, with all that follows from their labels alone."""

    X: Floats
    y: Ints
    w: Floats
    rates: Floats  # of the Poisson draws
    least_counts: Floats  # to which a lower draw is raised
    factors: Floats  # by which the draw is then multiplied
    costs: Floats  # [row, class], from before the row's label; one more for after the last
    scores: Floats

    def take(self, start: int, end: int) -> Lessons:
        return Lessons._make(part[start:end] for part in self)._replace(
            costs=self.costs[start : end + 1]
        )


def plain_lessons(X: Floats, y: Ints, w: Floats, rate: float, scores: Floats) -> Lessons:
    n, n_classes = scores.shape
    return Lessons(
        X,
        y,
        w,
        np.full(n, float(rate)),
        np.zeros(n),
        np.ones(n),
        np.ones((n + 1, n_classes)),
        scores,
    )


def run(
    trees: TreeCommittee,
    members: Members,
    key: int,
    active: Ints,
    n_voters: int,
    lessons: Lessons,
    recording: bool = True,
    until_warning: bool = False,
) -> int:
    """The first `n_voters` of `active` vote, and all learn. Returns how many rows were done."""
    done = 0
    while True:
        arguments = members, key, active, n_voters, lessons, recording, until_warning, done
        done, needs_room = _vote_then_learn(trees.forest, *arguments)
        if not needs_room:
            return done
        trees.forest = enlarged(trees.forest)


@inlined
def _take_opinion(
    opinions: Floats, place: int, costs: Floats, is_shaped: bool, proba: Floats
) -> None:
    """Copy one member's probabilities, after the costs if they are to shape them."""
    stride, total = len(opinions) // len(proba), 0.0
    for c in range(len(proba)):
        proba[c] = opinions[place + c * stride] * (costs[c] if is_shaped else 1.0)
        total += proba[c]
    for c in range(len(proba) if is_shaped and total > 0.0 else 0):
        proba[c] /= total


@inlined
def _vote(
    members: Members, voters: Ints, opinions: Floats, costs: Floats, proba: Floats, scores: Floats
) -> None:
    """By merit or, if that gives nothing, equally."""
    settings = members.settings[0]
    for by_merit in (True, False):
        total = 0.0
        for place, m in enumerate(voters):
            weight = merit(members.tallies[m], settings["weighting"]) if by_merit else 1.0
            _take_opinion(opinions, place, costs, settings["costs_shape_votes"], proba)
            for c in range(len(proba) if weight > 0.0 else 0):
                scores[c] += weight * proba[c]
                total += scores[c]
        if total > 0.0:
            return


@entry_kernel
def _vote_then_learn(
    forest: Forest,
    members: Members,
    key: int,
    active: Ints,
    n_voters: int,
    lessons: Lessons,
    recording: bool,
    until_warning: bool,
    start: int,
) -> tuple[int, bool]:
    return step_through(
        forest, members, key, active, n_voters, lessons, recording, until_warning, start
    )


@tight_kernel
def step_through(
    forest: Forest,
    members: Members,
    key: int,
    active: Ints,
    n_voters: int,
    lessons: Lessons,
    recording: bool,
    until_warning: bool,
    start: int,
) -> tuple[int, bool]:
    """As `run`, but it returns early, and true, if the forest needs room."""
    n_classes, stride = lessons.scores.shape[1], padded_to_lanes(len(active))
    logs, found = stack_array(n_classes * stride, np.float64), stack_array(2 * stride, np.int64)
    proba = stack_array(n_classes, np.float64)
    for at in range(0, len(logs), WIDTH):
        store(logs, at, 0.0)
    for i in range(start, len(lessons.y)):
        x, y = lessons.X[i], lessons.y[i]
        for place, m in enumerate(active):
            if y != UNLABELLED and not (has_room(forest, 2 * m) and has_room(forest, 2 * m + 1)):
                return i, True
            leaf_and_pick = predict_at(
                forest, tree_of(members, m), plain_int(0), x, logs, place, stride
            )
            found[2 * place], found[2 * place + 1] = leaf_and_pick
        for at in range(0, stride, WIDTH):
            to_probabilities(logs, at, stride)
        _vote(members, active[:n_voters], logs, lessons.costs[i], proba, lessons.scores[i])
        if y == UNLABELLED:
            continue

        row_key, warned = subkey(key, members.n_steps[0]), False
        members.n_steps[0] += 1
        for place, m in enumerate(active):
            if recording:
                is_shaped = members.settings[0]["costs_shape_records"]
                _take_opinion(logs, place, lessons.costs[i + 1], is_shaped, proba)
                record(members, m, y, best_class(proba))
            k = max(poisson(lessons.rates[i], row_key, m), lessons.least_counts[i])
            k *= lessons.factors[i]
            if k > 0.0:
                leaf, pick = found[2 * place], found[2 * place + 1]
                train(forest, members, m, leaf, pick, x, y, lessons.w[i], k, proba)
            warned |= members.members[m]["warned"]
        if until_warning and warned:
            return i + 1, False
    return len(lessons.y), False
