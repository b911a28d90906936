"""The model `boosted`."""

from skewstream.arrays import Floats32
from skewstream.base.turns import Turns
from skewstream.learners.boosting.booster import (
    DEPTH,
    LEARNING_RATE,
    MEMORY_SIZE,
    N_TREES,
    OPINION_SCALE,
    Booster,
    new_booster,
)
from skewstream.learners.calibration.base import Calibrating, against_rest, classes_against_rest
from skewstream.parameters import require_count, require_range
from skewstream.schema import Label, Schema


class BoostedTrees(Calibrating):
    """`boosted`: online gradient boosting (after Friedman 2001), for ranking a scarce class well.

    It remembers recent rows, with the commoner class sampled down. Every so often, it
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
    learning_rate : float, default=0.2
        The part of its full step that a new tree takes.
    memory_size : int, default=65_536
        How many rows are remembered; fewer if those would take more than about 330 MB.
    random_state : int, default=None
        Seeds the sampling of rows and features.
    positive : label, default=None
        The class that probabilities, budgets and costs are about. By default, the rarest.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(-1, 1, (5_000, 2))
    >>> model = BoostedTrees(random_state=1).fit(X, X.min(axis=1) > 0.5)
    >>> model.predict([[0.7, 0.8], [0.7, 0.1]]).tolist()
    [True, False]
    """

    _first_weights = (1 / OPINION_SCALE,)

    def __init__(
        self,
        objective: str | None = None,
        cost_ratio: float | None = None,
        budget: float | None = None,
        n_estimators: int = N_TREES,
        max_depth: int = DEPTH,
        learning_rate: float = LEARNING_RATE,
        memory_size: int = MEMORY_SIZE,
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

    def _new_scorer(self, schema: Schema) -> list[Booster]:
        require_count(self, n_estimators=(1, 2_000), max_depth=(1, 8), memory_size=(16, 10**7))
        require_range(self, learning_rate=(1e-6, 1))
        settings = self.n_estimators, self.max_depth, self.learning_rate, self.memory_size
        return [new_booster(schema, *settings) for _ in classes_against_rest(schema.n_classes)]

    def _opine_then_learn(self, turns: Turns, opinions: Floats32) -> None:
        for k, own in enumerate(against_rest(turns, self.schema_.n_classes)):
            self.state_.scorer[k].opine_then_learn(self.seed_, own, opinions, k)
