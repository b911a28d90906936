"""SMOTE-OB, online bagging whose members also learn synthetic rows."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.jit import entry_kernel, inlined, plain_int
from skewstream.learners.synthetic import sketch
from skewstream.learners.synthetic.counts import (
    MIN_REAL_ROWS,
    ClassCounts,
    count_row,
    new_counts,
    smaller_class,
)
from skewstream.learners.tree.committee import TreeCommittee
from skewstream.learners.tree.layout import Forest
from skewstream.learners.tree.stepping import errs, teach
from skewstream.learners.watched.by_rows import (
    add_vote,
    ask_members,
    end_row,
    favourite_of,
    new_ballot,
    next_key,
    teach_member,
)
from skewstream.learners.watched.members import ErrorWindows, Rows, WatchedEnsemble
from skewstream.online.voting import best_class
from skewstream.random import poisson, subkey
from skewstream.schema import UNLABELLED, Label, Schema

# The probability that a member must give its likeliest class in order to vote.
_FIRST_PERCENT, _LOWEST_PERCENT, _HIGHEST_PERCENT = 65, 1, 99


class _Balancing(NamedTuple):
    """What SMOTE-OB keeps besides its trees and its summary."""

    counts: ClassCounts
    percent: Ints  # (1,): how sure a member must be in order to vote


class _State(NamedTuple):
    trees: TreeCommittee
    watch: ErrorWindows
    summary: sketch.SketchState
    own: _Balancing


class SMOTEOB(WatchedEnsemble):
    """SMOTE with online bagging: trees that balance two classes with real and synthetic rows.

    Tree i of n learns a row of the larger class with a Poisson weight of mean i / n. For the
    smaller class that mean is multiplied by the class ratio, and the first trees also get synthetic
    rows, which are drawn from a tree that summarises the stream. When any tree's errors rise, the
    worst is emptied. Only trees that are sure enough vote, and each mistake of the ensemble raises
    that bar.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees.
    random_state : int, default=None
        The seed of the Poisson weights and of the synthetic rows.
    positive : label, default=None
        The class that matters. By default it is the rarest.
    max_megabytes : float, default=512
        The bound on the memory of the ensemble's trees. At it, they stop splitting and their leaves
        go on learning. The summary may take another 32 MB.

    References
    ----------
    Bernardo & Della Valle (2021), "SMOTE-OB: combining SMOTE and online bagging for continuous
    rebalancing of evolving data streams", IEEE International Conference on Big Data.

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
        balancing = _Balancing(new_counts(), np.array([_FIRST_PERCENT]))
        return _State(*self._new_members(schema), sketch.new_sketch(schema, self.seed_), balancing)

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        trees, watch, summary, balancing = self.state_
        rows = Rows(X, y, w, scores)
        _score_then_learn(trees.forest, watch, summary.for_kernels(), balancing, self.seed_, rows)


@entry_kernel
def _score_then_learn(
    forest: Forest,
    watch: ErrorWindows,
    summary: sketch.Sketch,
    balancing: _Balancing,
    key: int,
    rows: Rows,
) -> None:
    """Let the sure members vote on each row, and then let all learn it and any synthetic rows."""
    ballot, n_members, real = new_ballot(forest), len(forest.trees), balancing.counts.real
    for i in range(len(rows.y)):
        x, y, w = rows.X[i], rows.y[i], rows.w[i]
        ask_members(forest, ballot, x)
        for member in range(n_members):
            is_sure = 100.0 * favourite_of(forest, ballot, member)[1] >= balancing.percent[0]
            add_vote(ballot, member, 1.0 * is_sure, rows.scores[i])
        if y == UNLABELLED:
            continue
        step = -1 if best_class(rows.scores[i]) == y else 1
        balancing.percent[0] = min(
            max(balancing.percent[0] + step, _LOWEST_PERCENT), _HIGHEST_PERCENT
        )

        row_key = next_key(watch, key)
        sketch.learn(summary, x, y, w, subkey(row_key, 2 * n_members))
        count_row(balancing.counts, y, errs(summary.forest, 0, 0, x, y))
        is_smaller = y == smaller_class(balancing.counts)
        # This is the class ratio for a row of the smaller class, and 1 for one of the larger.
        ratio = max(real[1 - y] / max(real[y], 1.0), 1.0)
        for member in range(n_members):
            real_share = (member + 1) / n_members
            teach_member(
                forest, ballot, member, x, y, w * poisson(real_share * ratio, row_key, member)
            )
            if is_smaller and real[y] > MIN_REAL_ROWS:
                rate = (1.0 - real_share) * ratio
                member_key = subkey(row_key, n_members + member)
                _learn_synthetic_rows(forest, member, summary, y, w, rate, member_key)
                ballot.errors[member] = errs(forest, member, 0, x, y)
        end_row(forest, watch, ballot)


@inlined
def _learn_synthetic_rows(
    forest: Forest,
    member: int,
    summary: sketch.Sketch,
    y: int,
    w: float,
    rate: float,
    key: int,
) -> None:
    """Teach a member a Poisson(`rate`) number of synthetic rows of class `y`."""
    for number in range(int(poisson(rate, key, plain_int(0)))):
        if not sketch.make_row(summary, y, subkey(key, number + 1)):
            return
        teach(forest, member, 0, summary.made, y, w)
