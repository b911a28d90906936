"""SMOTE with online bagging."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.jit import entry_kernel, inlined, plain_int
from skewstream.learners.synthetic import sketch
from skewstream.learners.synthetic.counts import (
    FEWEST_TO_MAKE_FROM,
    Counts,
    count,
    new_counts,
    smaller_class,
)
from skewstream.learners.tree.committee import TreeCommittee
from skewstream.learners.tree.layout import Forest
from skewstream.learners.tree.stepping import errs, teach
from skewstream.learners.watched.by_rows import (
    add_vote,
    ask_members,
    end_turn,
    favourite_of,
    new_turn,
    next_key,
    take_turn,
)
from skewstream.learners.watched.members import Rows, Watch, WatchedEnsemble
from skewstream.online.voting import best_class
from skewstream.random import poisson, subkey
from skewstream.schema import UNLABELLED, Label, Schema

_FIRST_PERCENT = 65


class _Own(NamedTuple):
    counts: Counts
    percent: Ints  # how sure a member must be in order to vote


class _State(NamedTuple):
    trees: TreeCommittee
    watch: Watch
    summary: sketch.SketchState
    own: _Own


class SMOTEOB(WatchedEnsemble):
    """SMOTE-OB (Bernardo & Della Valle 2021), for two classes.

    Tree i of n learns the larger class with a Poisson weight of mean i / n. It gets the smaller as
    often as levels them, in part as rows that are drawn from a summary of the stream. Only trees
    that are sure enough vote, and how sure that is rises with each mistake of the ensemble.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees.
    random_state : int, default=None
        The seed of its draws.
    positive : label, default=None
        The class that probabilities are about. By default, the rarest.
    max_megabytes : float, default=512
        The bound on all its trees. A tree that has used its part stops splitting, and goes on
        learning in its leaves.

    Examples
    --------
    >>> model = SMOTEOB(random_state=1).fit([[0.0], [1.0]] * 9, [0, 1] * 9)
    >>> model.predict([[1.0]]).tolist()
    [1]
    """

    def __init__(
        self,
        n_estimators: int = 10,
        random_state: int | None = None,
        positive: Label | None = None,
        max_megabytes: float = 512,
    ) -> None:
        self.n_estimators = n_estimators
        self.random_state = random_state
        self.positive = positive
        self.max_megabytes = max_megabytes

    @property
    def multiclass(self) -> bool:
        return False

    def _new_state(self, schema: Schema) -> _State:
        own = _Own(new_counts(), np.array([_FIRST_PERCENT]))
        return _State(*self._new_members(schema), sketch.new_sketch(schema, self.seed_), own)

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        trees, watch, summary, own = self.state_
        _bag(trees.forest, watch, summary.for_kernels(), own, self.seed_, Rows(X, y, w, scores))


@entry_kernel
def _bag(
    forest: Forest, watch: Watch, summary: sketch.Sketch, own: _Own, key: int, rows: Rows
) -> None:
    turn, n_members, real = new_turn(forest), len(forest.trees), own.counts.real
    for i in range(len(rows.y)):
        x, y, w = rows.X[i], rows.y[i], rows.w[i]
        ask_members(forest, turn, x)
        for member in range(n_members):
            is_sure = 100.0 * favourite_of(forest, turn, member)[1] >= own.percent[0]
            add_vote(turn, member, 1.0 * is_sure, rows.scores[i])
        if y == UNLABELLED:
            continue
        step = -1 if best_class(rows.scores[i]) == y else 1
        own.percent[0] = min(max(own.percent[0] + step, 1), 99)

        row_key = next_key(watch, key)
        sketch.learn(summary, x, y, w, subkey(row_key, 2 * n_members))
        count(own.counts, y, errs(summary.forest, 0, 0, x, y))
        is_smaller = y == smaller_class(own.counts)
        ratio = max(real[1 - y] / max(real[y], 1.0), 1.0)
        for member in range(n_members):
            place = (member + 1) / n_members
            take_turn(forest, turn, member, x, y, w * poisson(place * ratio, row_key, member))
            if is_smaller and real[y] > FEWEST_TO_MAKE_FROM:
                rate, own_key = (1.0 - place) * ratio, subkey(row_key, n_members + member)
                _learn_made_rows(forest, member, summary, y, w, rate, own_key)
                turn.errors[member] = errs(forest, member, 0, x, y)
        end_turn(forest, watch, turn)


@inlined
def _learn_made_rows(
    forest: Forest,
    member: int,
    summary: sketch.Sketch,
    y: int,
    w: float,
    rate: float,
    key: int,
) -> None:
    for number in range(int(poisson(rate, key, plain_int(0)))):
        if not sketch.make_row(summary, y, subkey(key, number + 1)):
            return
        teach(forest, member, 0, summary.made, y, w)
