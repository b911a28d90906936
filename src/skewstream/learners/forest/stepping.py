"""Taking a forest's members through rows. Given the labels, they do not depend on each other."""

import math
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Bools, Floats, Ints
from skewstream.jit import entry_kernel, inlined, plain_int
from skewstream.jit.stack import stack_array
from skewstream.learners.forest.members import (
    Members,
    merit,
    record,
    rows_until_warning,
    tree_of,
    watch,
)
from skewstream.learners.threads import share_members
from skewstream.learners.tree.committee import TreeCommittee
from skewstream.learners.tree.layout import Forest
from skewstream.learners.tree.leaves import IMPOSSIBLE
from skewstream.learners.tree.routing import descend_together
from skewstream.learners.tree.stepping import (
    as_probabilities,
    batch_size,
    class_of,
    clear_lanes,
    errs_at,
    learn_at,
    predict_at,
)
from skewstream.online.poisson import TABLE_SIZE, count_from, fill_table
from skewstream.online.voting import FAINTEST_VOTE
from skewstream.random import subkey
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
    n_jobs: int | None = None,
) -> None:
    """The first `n_voters` of `active` vote, and all learn."""
    votes = np.arange(len(active)) < n_voters

    def work(own: slice, scores: Floats) -> None:
        step_members(
            trees.forest, members, key, active[own], votes[own], lessons, recording, scores
        )

    share_members(work, len(active), n_jobs, lessons.scores)
    members.n_steps[0] += np.count_nonzero(lessons.y != UNLABELLED)


@entry_kernel
def step_members(
    forest: Forest,
    members: Members,
    key: int,
    active: Ints,
    votes: Bools,
    lessons: Lessons,
    recording: bool,
    scores: Floats,
) -> None:
    """One member at a time goes through all the rows. It leaves `n_steps` to the caller.

    `scores` has one layer for all the members, or one for each.
    """
    for place, m in enumerate(active):
        own = scores[place % len(scores)]
        _step(
            forest,
            members,
            m,
            key,
            lessons,
            0,
            len(lessons.y),
            recording,
            own[: len(own) * votes[place]],
        )


@entry_kernel
def step_until_warning(
    forest: Forest, members: Members, key: int, active: Ints, lessons: Lessons
) -> int:
    """All vote and learn, up to a row after which one has a warning. Returns the rows done."""
    done, is_warned = 0, False
    while done < len(lessons.y) and not is_warned:
        end = len(lessons.y)
        for m in active:
            end = min(end, done + rows_until_warning(members, m))
        for m in active:
            _step(forest, members, m, key, lessons, done, end, True, lessons.scores)
            is_warned |= members.members[m]["warned"] and lessons.y[end - 1] != UNLABELLED
        for y in lessons.y[done:end]:
            members.n_steps[0] += y != UNLABELLED
        done = end
    return done


@entry_kernel
def _step(
    forest: Forest,
    members: Members,
    m: int,
    key: int,
    lessons: Lessons,
    first: int,
    end: int,
    recording: bool,
    scores: Floats,
) -> None:
    """Take member m from row `first` up to `end`. It does not vote if `scores` is empty."""
    # The same call twice: in the first the compiler knows the number of classes, and unrolls by it.
    if forest.classes.shape[2] == 2:
        return _step_any(forest, members, m, key, lessons, first, end, recording, scores)
    return _step_any(forest, members, m, key, lessons, first, end, recording, scores)


@inlined
def _step_any(
    forest: Forest,
    members: Members,
    m: int,
    key: int,
    lessons: Lessons,
    first: int,
    end: int,
    recording: bool,
    scores: Floats,
) -> None:
    settings, n_classes = members.settings[0], forest.classes.shape[2]
    batch, n_steps = batch_size(forest, end - first), members.n_steps[0]
    logs, scratch = stack_array(n_classes * batch, np.float64), stack_array(n_classes, np.float64)
    reached, moving = stack_array(batch, np.uint32), stack_array(batch, np.uint32)
    merits, table, rate = stack_array(batch, np.float64), stack_array(TABLE_SIZE, np.float64), -1.0
    clear_lanes(logs)
    for start in range(first, end, batch):
        rows = lessons.X[start : min(start + batch, end)]
        descend_together(forest.nodes[tree_of(members, m)], rows, reached, moving)
        is_routed = True  # until the tree is replaced
        for place in range(len(rows)):
            x, i, tree = rows[place], start + place, tree_of(members, m)
            node = plain_int(reached[place]) * is_routed
            leaf, pick = predict_at(forest, tree, node, x, logs, place, batch)
            merits[place] = merit(members.tallies[m], settings["weighting"])
            y = lessons.y[i]
            if y == UNLABELLED:
                continue
            if settings["costs_shape_records"] and recording:
                record(members, m, y, _cheapest(logs[place:], batch, lessons.costs[i + 1]))
            elif recording:
                record(members, m, y, class_of(logs, place, batch, n_classes))
            if lessons.rates[i] != rate:
                rate = lessons.rates[i]
                fill_table(table, rate)
            count = max(count_from(table, rate, subkey(key, n_steps), m), lessons.least_counts[i])
            count, n_steps = count * lessons.factors[i], n_steps + 1
            if count > 0.0:
                learn_at(forest, tree, leaf, x, y, lessons.w[i] * count, pick)
                if members.members[m]["has_background"]:
                    weight = lessons.w[i] * (count if settings["background_is_weighted"] else 1.0)
                    _teach_background(forest, tree ^ 1, x, y, weight, scratch)
                error = errs_at(forest, tree, leaf, x, y, scratch)
                is_routed &= not watch(forest, members, m, 1.0 * error)
        if len(scores):
            own = slice(start, start + len(rows))
            _vote(logs, merits, lessons.costs[own], settings["costs_shape_votes"], scores[own])


@inlined
def _teach_background(forest: Forest, tree: int, x: Floats, y: int, w: float, logs: Floats) -> None:
    leaf, pick = predict_at(forest, tree, plain_int(0), x, logs, plain_int(0), plain_int(1))
    learn_at(forest, tree, leaf, x, y, w, pick)


@inlined
def _cheapest(logs: Floats, stride: int, costs: Floats) -> int:
    """The class whose probability times its cost is highest."""
    best, highest = 0, IMPOSSIBLE
    for c in range(len(costs)):
        if logs[c * stride] + math.log(costs[c]) > highest:
            best, highest = c, logs[c * stride] + math.log(costs[c])
    return best


@entry_kernel
def _vote(logs: Floats, merits: Floats, costs: Floats, is_shaped: bool, scores: Floats) -> None:
    """If it `is_shaped`, the costs turn the member's probabilities into others first."""
    n_rows, n_classes = scores.shape
    stride = as_probabilities(logs, n_rows, n_classes)
    for i in range(n_rows):
        weight = merits[i] if merits[i] > 0.0 else FAINTEST_VOTE
        if is_shaped:
            total = 0.0
            for c in range(n_classes):
                logs[c * stride + i] *= costs[i, c]
                total += logs[c * stride + i]
            weight = weight / total if total > 0.0 else 0.0
        for c in range(n_classes):
            scores[i, c] += weight * logs[c * stride + i]
