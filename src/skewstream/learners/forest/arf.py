"""The adaptive random forest, and what its variants share with it."""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.base.learner import Learner
from skewstream.learners.forest.members import BY_ACCURACY, Members, new_members
from skewstream.learners.forest.plans import PlannedRows, plain_plan
from skewstream.learners.forest.stepping import run_members
from skewstream.learners.threads import N_JOBS
from skewstream.learners.tree.committee import TreeCommittee
from skewstream.learners.tree.estimator import HoeffdingTree
from skewstream.parameters import CONFIDENCE, MEGABYTES, N_MEMBERS, RATE, SHARE, Constraints, Number
from skewstream.schema import Label, Schema

DEFAULT_RATE = 6.0


class ForestState(NamedTuple):
    trees: TreeCommittee
    members: Members


class AdaptiveForest(Learner):
    """The base of the forests whose members replace their trees when their errors rise."""

    n_estimators: int
    max_features: float
    rate: float
    grace_period: float
    delta: float
    warning_delta: float
    drift_delta: float
    max_megabytes: float
    n_jobs: int | None

    _constraints: ClassVar[Constraints] = {
        "n_estimators": N_MEMBERS,
        "max_features": SHARE,
        "rate": RATE,
        "grace_period": Number(1, math.inf),
        "delta": CONFIDENCE,
        "warning_delta": CONFIDENCE,
        "drift_delta": CONFIDENCE,
        "max_megabytes": MEGABYTES,
        "n_jobs": N_JOBS,
    }

    def _new_forest(self, schema: Schema, **settings: float) -> ForestState:
        """`settings` are fields of `members.SETTINGS`."""
        per_leaf = 0 if settings.get("each_tree_draws_features") else self._n_features(schema)
        trees = HoeffdingTree(self.grace_period, self.delta).plant(
            schema, 2 * self.n_estimators, self.seed_, self.max_megabytes, leaf_features=per_leaf
        )
        settings |= {"warning_delta": self.warning_delta, "drift_delta": self.drift_delta}
        members = new_members(self.n_estimators, schema.n_classes, record_length=0, **settings)
        return ForestState(trees, members)

    def _n_features(self, schema: Schema) -> int:
        return max(int(self.max_features * schema.n_features + 0.5), 1)

    def _run(self, state: ForestState, rows: PlannedRows) -> None:
        forest, everyone = state.trees.forest, np.arange(self.n_estimators)
        run_members(
            forest, state.members, self.seed_, everyone, len(everyone), rows, n_jobs=self.n_jobs
        )


class ARF(AdaptiveForest):
    """The adaptive random forest: online bagging of trees that are replaced when they go stale.

    Each leaf sees a random part of the features. When a tree's errors seem to rise, a new tree
    starts to grow in the background, and it takes over once the rise is certain. The method is
    MOA's, but each tree has a seed of its own.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    max_features : float, default=0.6
        The share of the features that each leaf sees.
    rate : float, default=6.0
        The mean of the Poisson weight with which a tree learns a row.
    grace_period : float, default=50
        The weight that a leaf learns between two attempts to split.
    delta : float, default=0.01
        The chance of a wrong split that Hoeffding's test allows.
    warning_delta : float, default=0.01
        The confidence of the ADWIN window that starts a background tree. Smaller is more cautious.
    drift_delta : float, default=0.001
        The confidence of the ADWIN window that lets the background tree take over.
    random_state : int, default=None
        The seed of its random draws.
    positive : label, default=None
        The class that matters. By default it is the rarest.
    max_megabytes : float, default=512
        The bound on the memory of all its trees together. At it, trees stop splitting and their
        leaves go on learning.
    n_jobs : int, default=None
        The number of threads that share the trees, or -1 for one on each core. The results do not
        depend on it.

    References
    ----------
    Gomes et al. (2017), "Adaptive random forests for evolving data stream classification", Machine
    Learning 106.

    Examples
    --------
    >>> model = ARF(n_estimators=10, random_state=1).fit([[0.0], [1.0]] * 9, [0, 1] * 9)
    >>> model.predict([[0.0], [1.0]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        n_estimators: int = 100,
        max_features: float = 0.6,
        rate: float = DEFAULT_RATE,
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
        self._run(self.state_, plain_plan(X, y, w, self.rate, scores))
