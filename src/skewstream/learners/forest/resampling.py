"""The adaptive random forest with resampling."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.jit import entry_kernel
from skewstream.learners.forest.arf import AdaptiveForest, ForestState
from skewstream.learners.forest.members import BY_ACCURACY
from skewstream.learners.forest.plans import PlannedRows, plain_plan
from skewstream.schema import UNLABELLED, Label, Schema


class _State(NamedTuple):
    forest: ForestState
    class_counts: Floats


class ARFR(AdaptiveForest):
    """The adaptive random forest with resampling: the commoner a class, the less its rows weigh.

    Each Poisson weight is multiplied by the share of all rows so far that are of other classes.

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
    Ferreira et al. (2019), "Adaptive random forests with resampling for imbalanced data streams",
    International Joint Conference on Neural Networks.

    Examples
    --------
    >>> model = ARFR(random_state=1).fit([[0.0], [1.0]] * 9, [0, 1] * 9)
    >>> model.predict([[0.0], [1.0]]).tolist()
    [0, 1]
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

    def _new_state(self, schema: Schema) -> _State:
        return _State(self._new_forest(schema, weighting=BY_ACCURACY), np.zeros(schema.n_classes))

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        rows = plain_plan(X, y, w, self.rate, scores)
        _weigh_by_other_classes(self.state_.class_counts, rows)
        self._run(self.state_.forest, rows)


@entry_kernel
def _weigh_by_other_classes(class_counts: Floats, rows: PlannedRows) -> None:
    """Set each row's factor to the share of the rows so far that are of other classes."""
    n_rows = 0.0
    for count in class_counts:
        n_rows += count
    for i, y in enumerate(rows.y):
        if y != UNLABELLED:
            class_counts[y] += 1.0
            n_rows += 1.0
            rows.factors[i] = 1.0 - class_counts[y] / n_rows
