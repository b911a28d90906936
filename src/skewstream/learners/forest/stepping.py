"""Taking a forest's members through rows."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.jit import entry_kernel, inlined
from skewstream.jit.stack import stack_array
from skewstream.learners.forest.members import Members, merit, record, train, tree_of
from skewstream.learners.tree.committee import TreeCommittee
from skewstream.learners.tree.growing import enlarged, has_room
from skewstream.learners.tree.layout import Forest
from skewstream.learners.tree.stepping import predict_row
from skewstream.learners.voting import best_class
from skewstream.random import poisson, subkey
from skewstream.schema import UNLABELLED


class Lessons(NamedTuple):
    """Rows, with all that follows from their labels alone."""

    X: Floats
    y: Ints
    w: Floats
    rates: Floats  # of the Poisson draws
    least_counts: Floats  # to which a lower draw is raised
    costs: Floats  # [row, class], from before the row's label; one more for after the last
    scores: Floats

    def take(self, start: int, end: int) -> "Lessons":
        return Lessons._make(part[start:end] for part in self)._replace(
            costs=self.costs[start : end + 1]
        )


def plain_lessons(X: Floats, y: Ints, w: Floats, rate: float, scores: Floats) -> Lessons:
    n, n_classes = scores.shape
    return Lessons(
        X, y, w, np.full(n, float(rate)), np.zeros(n), np.ones((n + 1, n_classes)), scores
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
def _apply_costs(proba: Floats, costs: Floats) -> None:
    total = 0.0
    for c in range(len(proba)):
        proba[c] *= costs[c]
        total += proba[c]
    for c in range(len(proba)):
        proba[c] /= total if total > 0.0 else 1.0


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
    settings, n_classes = members.settings[0], lessons.scores.shape[1]
    proba, plain_sum = stack_array(n_classes, np.float64), stack_array(n_classes, np.float64)
    for i in range(start, len(lessons.y)):
        x, y, scores = lessons.X[i], lessons.y[i], lessons.scores[i]
        for m in active:
            if y != UNLABELLED and not (has_room(forest, 2 * m) and has_room(forest, 2 * m + 1)):
                return i, True
        row_key, warned, voted = subkey(key, members.n_steps[0]), False, 0.0
        for c in range(n_classes):
            plain_sum[c] = 0.0
        for place, m in enumerate(active):
            predict_row(forest, tree_of(members, m), x, proba)
            predicted = best_class(proba)
            if settings["costs_shape_votes"]:
                _apply_costs(proba, lessons.costs[i])
            weight = merit(members.tallies[m], settings["weighting"])
            for c in range(n_classes if place < n_voters else 0):
                plain_sum[c] += proba[c]
                scores[c] += weight * proba[c] if weight > 0.0 else 0.0
                voted += scores[c]
            if y == UNLABELLED:
                continue
            if settings["costs_shape_records"]:
                _apply_costs(proba, lessons.costs[i + 1])
                predicted = best_class(proba)
            if recording:
                record(members, m, y, predicted)
            k = max(poisson(lessons.rates[i], row_key, m), lessons.least_counts[i])
            if k > 0.0:
                train(forest, members, m, x, y, lessons.w[i], k, proba)
            warned |= members.members[m]["warned"]
        for c in range(0 if voted > 0.0 else n_classes):
            scores[c] = plain_sum[c]
        members.n_steps[0] += y != UNLABELLED
        if until_warning and warned:
            return i + 1, False
    return len(lessons.y), False
