"""An adaptive random forest within another learner's kernel, which decides what it learns."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Bools, Floats, Ints
from skewstream.jit import inlined, plain_int
from skewstream.learners.forest.arf import ARF, DEFAULT_RATE, ForestState
from skewstream.learners.forest.members import Members, renew
from skewstream.learners.forest.plans import PlannedRows, plain_plan
from skewstream.learners.forest.stepping import step_members
from skewstream.learners.tree.layout import Forest
from skewstream.schema import UNLABELLED, Schema


class Inner(NamedTuple):
    """All of the forest but its trees, and room for the one row that it is given at a time."""

    members: Members
    key: int
    everyone: Ints  # the numbers of all members
    all_vote: Bools  # True for each
    row: PlannedRows
    layers: Floats  # (1, 1, n_classes), a view of the row's scores


def new_forest(n_trees: int, schema: Schema, key: int, megabytes: float) -> ForestState:
    """An empty forest with the defaults of `ARF`."""
    return ARF(n_trees, max_megabytes=megabytes).start(schema, key).state_


def inner_of(state: ForestState, schema: Schema, key: int) -> Inner:
    X, y, w = np.zeros((1, schema.n_features)), np.zeros(1, np.int64), np.ones(1)
    row = plain_plan(X, y, w, DEFAULT_RATE, np.zeros((1, schema.n_classes)))
    n_members = len(state.members.members)
    everyone, all_vote = np.arange(n_members), np.ones(n_members, bool)
    return Inner(state.members, key, everyone, all_vote, row, row.scores[None])


@inlined
def score_then_learn(forest: Forest, inner: Inner, x: Floats, y: int, w: float) -> None:
    """Have the forest score a row and learn it. The scores are left in `inner.row`."""
    members, key, everyone, all_vote, row, layers = inner
    for j in range(len(x)):
        row.X[0, j] = x[j]
    for c in range(row.scores.shape[1]):
        row.scores[0, c] = 0.0
    row.y[0], row.w[0] = y, w
    step_members(forest, members, key, everyone, all_vote, row, True, layers)
    members.n_steps[0] += y != UNLABELLED


@inlined
def score(forest: Forest, inner: Inner, x: Floats) -> None:
    score_then_learn(forest, inner, x, plain_int(UNLABELLED), 1.0)


@inlined
def copy_scores(inner: Inner, scores: Floats) -> None:
    """Copy out the scores of the latest row."""
    for c in range(len(scores)):
        scores[c] = inner.row.scores[0, c]


@inlined
def forget_all(forest: Forest, inner: Inner) -> None:
    for member in inner.everyone:
        renew(forest, inner.members, member, 0, 0)
