"""The model `boosted`."""

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.base.learner import Learner
from skewstream.learners.boosting.booster import Booster, new_booster, score_then_learn
from skewstream.learners.calibration.estimator import Calibrating, classes_against_rest
from skewstream.parameters import require_count, require_range
from skewstream.schema import UNLABELLED, Label, Schema

_MOST_REMEMBERED_VALUES = 2**26  # about 400 MB
_FEWEST_REMEMBERED_ROWS = 256


class _Boosters(Learner):
    """A booster for each class against the others."""

    def __init__(
        self, n_estimators: int, max_depth: int, learning_rate: float, memory_size: int
    ) -> None:
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.memory_size = memory_size

    def _new_state(self, schema: Schema) -> list[Booster]:
        classes = classes_against_rest(schema.n_classes)
        values_per_row = len(classes) * (schema.n_features + self.n_estimators // 4)
        size = min(
            self.memory_size,
            max(_MOST_REMEMBERED_VALUES // values_per_row, _FEWEST_REMEMBERED_ROWS),
        )
        return [new_booster(schema, self.n_estimators, self.max_depth, size) for _ in classes]

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        rate = float(self.learning_rate)
        for c, booster in zip(classes_against_rest(scores.shape[1]), self.state_, strict=True):
            against_rest = np.where(y == UNLABELLED, UNLABELLED, y == c)
            scores[:, c] = score_then_learn(booster, self.seed_, rate, X, against_rest, w)
        if scores.shape[1] == 2:
            scores[:, 0] = 1 - scores[:, 1]


class BoostedTrees(Calibrating):
    """`boosted`: online gradient boosting (after Friedman 2001), for ranking a scarce class well.

    It remembers recent rows, with the commoner class sampled down. Every few hundred of those, it
    takes out its oldest tree and fits a new one to what the others leave unexplained. So it follows
    the stream without ever stopping for a refit.

    Parameters
    ----------
    objective, cost_ratio, budget : default=None
        The operating point, as in `Calibrated`.
    n_estimators : int, default=96
        The number of trees, for each class if there are more than two.
    max_depth : int, default=5
        The depth of each tree, up to 8.
    learning_rate : float, default=0.15
        The part of its full step that a new tree takes.
    memory_size : int, default=65_536
        How many rows are remembered; fewer if those would take more than about 400 MB.
    random_state : int, default=None
        Seeds the sampling of rows and features.
    positive : label, default=None
        The class that probabilities, budgets and costs are about. By default, the rarest.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(-1, 1, (5_000, 2))
    >>> model = BoostedTrees(random_state=1).fit(X, X.min(axis=1) > 0.5)
    >>> model.predict([[0.7, 0.8], [0.7, 0.1]]).tolist()
    [True, False]
    """

    def __init__(
        self,
        objective: str | None = None,
        cost_ratio: float | None = None,
        budget: float | None = None,
        n_estimators: int = 96,
        max_depth: int = 5,
        learning_rate: float = 0.15,
        memory_size: int = 65_536,
        random_state: int | None = None,
        positive: Label | None = None,
    ) -> None:
        self.objective = objective
        self.cost_ratio = cost_ratio
        self.budget = budget
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.memory_size = memory_size
        self.random_state = random_state
        self.positive = positive

    def _new_scorer(self) -> Learner:
        require_count(self, n_estimators=(1, 2_000), max_depth=(1, 8), memory_size=(16, 10**7))
        require_range(self, learning_rate=(1e-6, 1))
        return _Boosters(self.n_estimators, self.max_depth, self.learning_rate, self.memory_size)
