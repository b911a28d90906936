"""The cost-sensitive adaptive random forest."""

from typing import ClassVar, NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.errors import InvalidStateError
from skewstream.jit import entry_kernel
from skewstream.learners.forest.arf import AdaptiveForest, ForestState
from skewstream.learners.forest.members import BY_F_MEASURE
from skewstream.learners.forest.plans import PlannedRows, plain_plan
from skewstream.online.voting import best_class
from skewstream.parameters import Choice, Constraints, Count
from skewstream.schema import UNLABELLED, Label, Schema


class _Costs(NamedTuple):
    labels: Ints  # a ring of the latest
    n_seen: Ints
    counts: Floats  # [class], within the ring
    costs: Floats  # [class]

    def validate(self, schema: Schema) -> None:
        if (self.labels >= schema.n_classes).any():
            raise InvalidStateError("the window holds an unknown class")


class _State(NamedTuple):
    forest: ForestState
    costs: _Costs


class CSARF(AdaptiveForest):
    """The cost-sensitive adaptive random forest: `ARF` in which a rare class costs more to miss.

    A class costs the inverse of its share among the latest labels. Every tree learns every row that
    is not of the commonest class, and votes with its F-measure.

    Parameters
    ----------
    n_estimators : int, default=10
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
    window : int, default=10_000
        How many of the latest labels set the costs.
    mode : {"global", "local", "training"}, default="global"
        What the costs multiply: the whole forest's vote, each tree's probabilities, or only the
        predictions by which the trees are weighed.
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
    Loezer et al. (2020), "Cost-sensitive learning for imbalanced data streams", ACM Symposium on
    Applied Computing.

    Examples
    --------
    >>> model = CSARF(random_state=1).fit([[0.0], [1.0]] * 9, [0, 1] * 9)
    >>> model.predict([[0.0], [1.0]]).tolist()
    [0, 1]
    """

    _constraints: ClassVar[Constraints] = {
        "window": Count(1, 10**8),
        "mode": Choice(("global", "local", "training")),
    }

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

    def _new_state(self, schema: Schema) -> _State:
        labels, n_classes = np.zeros(self.window, np.int64), schema.n_classes
        costs = _Costs(labels, np.zeros(1, np.int64), np.zeros(n_classes), np.ones(n_classes))
        forest = self._new_forest(
            schema,
            weighting=BY_F_MEASURE,
            costs_shape_votes=self.mode == "local",
            costs_shape_records=self.mode == "training",
        )
        return _State(forest, costs)

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        rows = plain_plan(X, y, w, self.rate, scores)
        rows.costs[0] = self.state_.costs.costs
        _plan_by_costs(self.state_.costs, rows)
        self._run(self.state_.forest, rows)
        if self.mode == "global":
            scores *= rows.costs[:-1]


@entry_kernel
def _plan_by_costs(state: _Costs, rows: PlannedRows) -> None:
    """Fill in the costs after each row, and have every tree learn the rows of the rarer classes."""
    window, n_classes = len(state.labels), len(state.counts)
    for i, y in enumerate(rows.y):
        if y != UNLABELLED:
            place = state.n_seen[0] % window
            if state.n_seen[0] >= window:
                state.counts[state.labels[place]] -= 1.0
            state.labels[place] = y
            state.counts[y] += 1.0
            state.n_seen[0] += 1
            rows.least_counts[i] = y != best_class(state.counts)
        for c in range(n_classes):
            if state.counts[c] > 0.0:
                state.costs[c] = min(state.n_seen[0], window) / (n_classes * state.counts[c])
            rows.costs[i + 1, c] = state.costs[c]
