"""The adaptive random forest, and its cost-sensitive form."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.base.learner import Learner
from skewstream.errors import InvalidStateError
from skewstream.jit import entry_kernel
from skewstream.learners.forest.members import BY_ACCURACY, BY_F_MEASURE, Members, new_members
from skewstream.learners.forest.stepping import Lessons, plain_lessons, run
from skewstream.learners.tree.committee import TreeCommittee
from skewstream.learners.tree.estimator import HoeffdingTree
from skewstream.online.voting import best_class
from skewstream.parameters import (
    MAX_MEMBERS,
    megabytes_of,
    require_choice,
    require_count,
    require_range,
)
from skewstream.schema import UNLABELLED, Label, Schema


class ForestState(NamedTuple):
    trees: TreeCommittee
    members: Members


class RandomForest(Learner):
    n_estimators: int
    max_features: float
    rate: float
    grace_period: float
    delta: float
    warning_delta: float
    drift_delta: float
    n_jobs: int | None

    def _new_forest(self, schema: Schema, **settings: float) -> ForestState:
        """`settings` are those of `new_members`."""
        require_count(self, n_estimators=(1, MAX_MEMBERS))
        require_range(self, max_features=(0, 1), rate=(0, 1e6))
        require_range(self, warning_delta=(1e-300, 1), drift_delta=(1e-300, 1))
        per_leaf = 0 if settings.get("each_tree_draws_features") else self._n_features(schema)
        trees = HoeffdingTree(self.grace_period, self.delta).plant(
            schema, 2 * self.n_estimators, self.seed_, megabytes_of(self), per_leaf
        )
        settings |= {"warning_delta": self.warning_delta, "drift_delta": self.drift_delta}
        return ForestState(trees, new_members(self.n_estimators, schema.n_classes, 0, **settings))

    def _n_features(self, schema: Schema) -> int:
        return max(int(self.max_features * schema.n_features + 0.5), 1)

    def _run(self, forest: ForestState, lessons: Lessons) -> None:
        run(
            *forest,
            self.seed_,
            np.arange(self.n_estimators),
            self.n_estimators,
            lessons,
            n_jobs=self.n_jobs,
        )


class ARF(RandomForest):
    """The adaptive random forest (Gomes et al. 2017), as in MOA but with a seed per tree.

    Each leaf uses a random share `max_features` of the features, and each tree learns a row
    Poisson(`rate`) times. On a warning a tree grows a background tree, which replaces it on a
    drift.

    >>> ARF(10, random_state=1).fit([[0.0], [1.0]] * 9, [0, 1] * 9).predict([[1.0]]).tolist()
    [1]
    """

    def __init__(
        self,
        n_estimators: int = 100,
        max_features: float = 0.6,
        rate: float = 6.0,
        grace_period: float = 50,
        delta: float = 0.01,
        warning_delta: float = 0.01,
        drift_delta: float = 0.001,
        random_state: int | None = None,
        positive: Label | None = None,
        max_megabytes: float = 512,
        n_jobs: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.rate = rate
        self.grace_period = grace_period
        self.delta = delta
        self.warning_delta = warning_delta
        self.drift_delta = drift_delta
        self.random_state = random_state
        self.positive = positive
        self.max_megabytes = max_megabytes
        self.n_jobs = n_jobs

    def _new_state(self, schema: Schema) -> ForestState:
        return self._new_forest(schema, weighting=BY_ACCURACY)

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        self._run(self.state_, plain_lessons(X, y, w, self.rate, scores))


class _Costs(NamedTuple):
    labels: Ints  # a ring of the latest
    n_seen: Ints
    counts: Floats
    costs: Floats

    def validate(self, schema: Schema) -> None:
        if (self.labels >= schema.n_classes).any():
            raise InvalidStateError("the window holds an unknown class")


class _CostSensitive(NamedTuple):
    forest: ForestState
    costs: _Costs


class CSARF(RandomForest):
    """The cost-sensitive ARF (Loezer et al. 2020), with the parameters of `ARF`.

    A class costs the inverse of its share in the last `window` labels. By `mode`, costs multiply
    the forest's vote ("global"), each tree's ("local"), or only those by which trees are weighed
    ("training"). Every tree learns every row that is not of the commonest class.

    >>> CSARF(random_state=1).fit([[0.0], [1.0]] * 9, [0, 1] * 9).predict([[1.0]]).tolist()
    [1]
    """

    def __init__(
        self,
        n_estimators: int = 10,
        max_features: float = 0.6,
        rate: float = 6.0,
        grace_period: float = 50,
        delta: float = 0.01,
        warning_delta: float = 0.01,
        drift_delta: float = 0.001,
        window: int = 10_000,
        mode: str = "global",
        random_state: int | None = None,
        positive: Label | None = None,
        max_megabytes: float = 512,
        n_jobs: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.rate = rate
        self.grace_period = grace_period
        self.delta = delta
        self.warning_delta = warning_delta
        self.drift_delta = drift_delta
        self.window = window
        self.mode = mode
        self.random_state = random_state
        self.positive = positive
        self.max_megabytes = max_megabytes
        self.n_jobs = n_jobs

    def _new_state(self, schema: Schema) -> _CostSensitive:
        require_count(self, window=(1, 10**8))
        require_choice(self, mode=("global", "local", "training"))
        labels, n = np.zeros(self.window, np.int64), schema.n_classes
        costs = _Costs(labels, np.zeros(1, np.int64), np.zeros(n), np.ones(n))
        forest = self._new_forest(
            schema,
            weighting=BY_F_MEASURE,
            costs_shape_votes=self.mode == "local",
            costs_shape_records=self.mode == "training",
        )
        return _CostSensitive(forest, costs)

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        lessons = plain_lessons(X, y, w, self.rate, scores)
        lessons.costs[0] = self.state_.costs.costs
        _fill_costs(self.state_.costs, lessons)
        self._run(self.state_.forest, lessons)
        if self.mode == "global":
            scores *= lessons.costs[:-1]


@entry_kernel
def _fill_costs(state: _Costs, lessons: Lessons) -> None:
    window, n_classes = len(state.labels), len(state.counts)
    for i, y in enumerate(lessons.y):
        if y != UNLABELLED:
            place = state.n_seen[0] % window
            state.counts[state.labels[place]] -= state.n_seen[0] >= window
            state.labels[place] = y
            state.counts[y] += 1.0
            state.n_seen[0] += 1
            lessons.least_counts[i] = y != best_class(state.counts)
        for c in range(n_classes):
            if state.counts[c] > 0.0:
                state.costs[c] = min(state.n_seen[0], window) / (n_classes * state.counts[c])
            lessons.costs[i + 1, c] = state.costs[c]
