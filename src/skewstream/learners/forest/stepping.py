"""Taking a forest's members through rows. Given the labels, they do not depend on each other."""

import math

import numpy as np

from skewstream.arrays import Bools, Floats, Ints
from skewstream.jit import entry_kernel, inlined, plain_int
from skewstream.jit.stack import stack_array
from skewstream.learners.forest.members import (
    Members,
    background_of,
    merit,
    record,
    rows_until_warning,
    tree_of,
    watch_for_drift,
)
from skewstream.learners.forest.plans import PlannedRows
from skewstream.learners.threads import share_members
from skewstream.learners.tree.layout import ROOT, Forest, n_classes_of
from skewstream.learners.tree.leaves import IMPOSSIBLE
from skewstream.learners.tree.routing import find_leaves
from skewstream.learners.tree.scores import as_probabilities, batch_size, class_of, clear_lanes
from skewstream.learners.tree.stepping import errs_at, learn_at, predict_at, teach_at
from skewstream.online.poisson import new_poisson_table, tabled_poisson
from skewstream.online.voting import FAINTEST_VOTE
from skewstream.random import subkey
from skewstream.schema import UNLABELLED


def run_members(
    forest: Forest,
    members: Members,
    key: int,
    active: Ints,
    n_voters: int,
    rows: PlannedRows,
    *,
    keeps_records: bool = True,
    n_jobs: int | None = None,
) -> None:
    """Have the `active` members learn the rows. The first `n_voters` of them also vote."""
    is_voter = np.zeros(len(active), bool)
    is_voter[:n_voters] = True

    def work(share: slice, scores: Floats) -> None:
        step_members(
            forest, members, key, active[share], is_voter[share], rows, keeps_records, scores
        )

    share_members(work, len(active), n_jobs, rows.scores)
    _count_steps(members.n_steps, rows.y)


@entry_kernel
def _count_steps(n_steps: Ints, y: Ints) -> None:
    for label in y:
        n_steps[0] += label != UNLABELLED


@entry_kernel
def step_members(
    forest: Forest,
    members: Members,
    key: int,
    active: Ints,
    is_voter: Bools,
    rows: PlannedRows,
    keeps_records: bool,
    scores: Floats,
) -> None:
    """Take one member at a time through all the rows. The caller moves `n_steps` on.

    active, is_voter : (n_active,)
    scores : (n_active or 1, n_rows, n_classes)
    """
    n_rows = len(rows.y)
    for place, member in enumerate(active):
        own_scores = scores[place % len(scores)][: n_rows if is_voter[place] else 0]
        _step_member(forest, members, member, key, rows, 0, n_rows, keeps_records, own_scores)


@entry_kernel
def step_until_warning(
    forest: Forest, members: Members, key: int, active: Ints, rows: PlannedRows
) -> int:
    """All vote and learn, up to a row after which one has a warning. Returns the rows done."""
    n_done, is_warned = 0, False
    while n_done < len(rows.y) and not is_warned:
        end = len(rows.y)
        for member in active:
            end = min(end, n_done + rows_until_warning(members, member))
        for member in active:
            _step_member(forest, members, member, key, rows, n_done, end, True, rows.scores)
            is_warned |= members.members[member]["warned"] and rows.y[end - 1] != UNLABELLED
        _count_steps(members.n_steps, rows.y[n_done:end])
        n_done = end
    return n_done


@entry_kernel
def _step_member(
    forest: Forest,
    members: Members,
    member: int,
    key: int,
    rows: PlannedRows,
    first: int,
    end: int,
    keeps_records: bool,
    scores: Floats,
) -> None:
    """Take a member from row `first` up to `end`. It does not vote if `scores` is empty."""
    # The same call twice: in the first the compiler knows the number of classes, and unrolls by it.
    if n_classes_of(forest) == 2:
        return _step(forest, members, member, key, rows, first, end, keeps_records, scores)
    return _step(forest, members, member, key, rows, first, end, keeps_records, scores)


@inlined
def _step(
    forest: Forest,
    members: Members,
    member: int,
    key: int,
    rows: PlannedRows,
    first: int,
    end: int,
    keeps_records: bool,
    scores: Floats,
) -> None:
    settings, n_classes = members.settings[0], n_classes_of(forest)
    size, n_steps = batch_size(forest, end - first), members.n_steps[0]
    log_scores = stack_array(n_classes * size, np.float64)
    clear_lanes(log_scores)
    leaves, merits = stack_array(size, np.uint32), stack_array(size, np.float64)
    scratch, table = stack_array(n_classes, np.float64), new_poisson_table()

    for start in range(first, end, size):
        X = rows.X[start : min(start + size, end)]
        find_leaves(forest, tree_of(members, member), X, leaves)
        is_replaced = False
        for place in range(len(X)):
            i, tree = start + place, tree_of(members, member)
            x, y = X[place], rows.y[i]
            node = plain_int(ROOT if is_replaced else leaves[place])
            leaf, bayes_class = predict_at(forest, tree, node, x, log_scores, place, size)
            merits[place] = merit(members.tallies[member], settings["weighting"])
            if y == UNLABELLED:
                continue

            if keeps_records:
                if settings["costs_shape_records"]:
                    predicted = _class_by_costs(log_scores[place:], size, rows.costs[i + 1])
                else:
                    predicted = class_of(log_scores, place, size, n_classes)
                record(members, member, y, predicted)

            count = tabled_poisson(table, rows.rates[i], subkey(key, n_steps), member)
            count = max(count, rows.least_counts[i]) * rows.factors[i]
            n_steps += 1
            if count > 0.0:
                learn_at(forest, tree, leaf, x, y, rows.w[i] * count, bayes_class)
                if members.members[member]["has_background"]:
                    weight = rows.w[i] * (count if settings["background_is_weighted"] else 1.0)
                    teach_at(forest, background_of(tree), plain_int(ROOT), x, y, weight, scratch)
                error = 1.0 * errs_at(forest, tree, leaf, x, y, scratch)
                is_replaced |= watch_for_drift(forest, members, member, error)

        if len(scores):
            batch = slice(start, start + len(X))
            _vote(
                log_scores, merits, rows.costs[batch], settings["costs_shape_votes"], scores[batch]
            )


@inlined
def _class_by_costs(log_scores: Floats, stride: int, costs: Floats) -> int:
    """The class whose probability times its cost is highest, for the first row of the scores."""
    best, highest = 0, IMPOSSIBLE
    for c in range(len(costs)):
        score = log_scores[c * stride] + math.log(costs[c])
        if score > highest:
            best, highest = c, score
    return best


@entry_kernel
def _vote(
    log_scores: Floats, merits: Floats, costs: Floats, weighs_by_costs: bool, scores: Floats
) -> None:
    """Add a member's probabilities for a batch, times its merit at each row.

    If it `weighs_by_costs`, they are first multiplied by the costs, and scaled to sum to 1 again.

    merits : (n_rows,) or longer
    costs, scores : (n_rows, n_classes)
    """
    n_rows, n_classes = scores.shape
    stride = as_probabilities(log_scores, n_rows, n_classes)
    probabilities = log_scores
    for i in range(n_rows):
        weight = merits[i] if merits[i] > 0.0 else FAINTEST_VOTE
        if weighs_by_costs:
            total = 0.0
            for c in range(n_classes):
                probabilities[c * stride + i] *= costs[i, c]
                total += probabilities[c * stride + i]
            weight = weight / total if total > 0.0 else 0.0
        for c in range(n_classes):
            scores[i, c] += weight * probabilities[c * stride + i]
