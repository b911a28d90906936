"""The adaptive random forest with resampling."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.jit import entry_kernel
from skewstream.learners.forest.arf import ForestState, RandomForest
from skewstream.learners.forest.members import BY_ACCURACY
from skewstream.learners.forest.stepping import Lessons, plain_lessons
from skewstream.schema import UNLABELLED, Label, Schema


class _State(NamedTuple):
    forest: ForestState
    class_counts: Floats


class ARFR(RandomForest):
    """ARF with resampling (Ferreira et al. 2019): the commoner a class, the less its rows weigh.

    Each Poisson weight is multiplied by the share of all rows so far that are of other classes.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees.
    max_features : float, default=0.6
        The share of the features that each leaf sees.
    rate : float, default=6.0
        The mean of the Poisson weight with which a tree learns a row.
    grace_period, delta : float, default=50 and 0.01
        Those of each `HoeffdingTree`.
    warning_delta, drift_delta : float, default=0.01 and 0.001
        The confidence of the ADWIN windows that start a background tree, and that promote it.
    random_state : int, default=None
        The seed of its draws.
    positive : label, default=None
        The class that probabilities are about. By default, the rarest.
    max_megabytes : float, default=512
        The bound on all its trees. A tree that has used its part stops splitting, and goes on
        learning in its leaves.
    n_jobs : int, default=None
        How many threads share the trees, or -1 for one per core. The results are the same.

    Examples
    --------
    >>> model = ARFR(random_state=1).fit([[0.0], [1.0]] * 9, [0, 1] * 9)
    >>> model.predict([[1.0]]).tolist()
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
        lessons = plain_lessons(X, y, w, self.rate, scores)
        _weigh_by_other_classes(self.state_.class_counts, lessons)
        self._run(self.state_.forest, lessons)


@entry_kernel
def _weigh_by_other_classes(counts: Floats, lessons: Lessons) -> None:
    n_rows = 0.0
    for count in counts:
        n_rows += count
    for i, y in enumerate(lessons.y):
        if y != UNLABELLED:
            counts[y] += 1.0
            n_rows += 1.0
            lessons.factors[i] = 1.0 - counts[y] / n_rows
