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
    everyone: Ints
    all_vote: Bools
    lesson: PlannedRows
    layers: Floats  # a view of its scores


def new_forest(n_trees: int, schema: Schema, key: int, megabytes: float) -> ForestState:
    return ARF(n_trees, max_megabytes=megabytes).start(schema, key).state_


def inner_of(state: ForestState, schema: Schema, key: int) -> Inner:
    row = np.zeros((1, schema.n_features)), np.zeros(1, np.int64), np.ones(1)
    lesson = plain_plan(*row, DEFAULT_RATE, np.zeros((1, schema.n_classes)))
    everyone = np.arange(len(state.members.members))
    return Inner(state.members, key, everyone, everyone >= 0, lesson, lesson.scores[None])


@inlined
def score_then_learn(forest: Forest, inner: Inner, x: Floats, y: int, w: float) -> None:
    """It leaves the scores in the lesson."""
    members, key, everyone, all_vote, lesson, layers = inner
    for j in range(len(x)):
        lesson.X[0, j] = x[j]
    for c in range(lesson.scores.shape[1]):
        lesson.scores[0, c] = 0.0
    lesson.y[0], lesson.w[0] = y, w
    step_members(forest, members, key, everyone, all_vote, lesson, True, layers)
    members.n_steps[0] += y != UNLABELLED


@inlined
def score(forest: Forest, inner: Inner, x: Floats) -> None:
    score_then_learn(forest, inner, x, plain_int(UNLABELLED), 1.0)


@inlined
def copy_scores(inner: Inner, scores: Floats) -> None:
    for c in range(len(scores)):
        scores[c] = inner.lesson.scores[0, c]


@inlined
def forget_all(forest: Forest, inner: Inner) -> None:
    for member in inner.everyone:
        renew(forest, inner.members, member, 0, 0)
