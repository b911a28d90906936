"""`BoostedTrees`, whose short name is `boosted`."""

from typing import ClassVar

from skewstream.arrays import Floats32
from skewstream.base.turns import Turns
from skewstream.learners.boosting.booster import (
    DEPTH,
    LEARNING_RATE,
    MEMORY_SIZE,
    N_TREES,
    Booster,
    new_booster,
)
from skewstream.learners.calibration.base import Calibrating, against_rest, classes_against_rest
from skewstream.learners.calibration.probabilities import OPINION_SCALE
from skewstream.parameters import Constraints, Count, Number
from skewstream.schema import Label, Schema


class BoostedTrees(Calibrating):
    """Online gradient boosting, `boosted`, which is good at ranking a scarce class.

    It remembers recent rows, with the commoner class sampled down. Every so often it takes out its
    oldest tree, and fits a new one to what the others leave unexplained. So it follows the stream
    without ever stopping for a full refit.

    Its probabilities are at the true class rate. `predict` uses a threshold that follows the
    stream, so it is not the likeliest class of `predict_proba`.

    Parameters
    ----------
    objective : {"gmean", "f1"}, default=None
        The measure that the threshold of `predict` aims at. Give at most one of `objective`,
        `cost_ratio` and `budget`. With none of them, it aims at the best G-mean.
    cost_ratio : float, default=None
        How many false alarms one missed positive is worth. The threshold aims at the least cost.
    budget : float, default=None
        The share of rows to flag as positive, above 0 and up to 1.
    n_estimators : int, default=96
        The number of trees. With more than two classes, each class has this many.
    max_depth : int, default=5
        The depth of each tree, up to 8.
    learning_rate : float, default=0.2
        The fraction of its full Newton step that a new tree takes.
    memory_size : int, default=65_536
        How many rows are remembered. It is lowered if they would take more than about 330 MB.
    random_state : int, default=None
        The seed of the sampling of rows and features.
    positive : label, default=None
        The class that probabilities, budgets and costs are about. By default it is the rarest.

    References
    ----------
    The batch method is that of Friedman (2001), "Greedy function approximation: a gradient boosting
    machine", The Annals of Statistics 29(5).

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(-1, 1, (5_000, 2))
    >>> model = BoostedTrees(random_state=1).fit(X, X.min(axis=1) > 0.5)
    >>> model.predict([[0.7, 0.8], [0.7, 0.1]]).tolist()
    [True, False]
    """

    _constraints: ClassVar[Constraints] = {
        "n_estimators": Count(1, 2_000),
        "max_depth": Count(1, 8),  # A leaf's number must fit into a byte.
        "memory_size": Count(16, 10**7),
        "learning_rate": Number(1e-6, 1),
    }
    _first_weights = (1 / OPINION_SCALE,)  # At first, the trees' log odds are taken as they are.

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
        settings = self.n_estimators, self.max_depth, self.learning_rate, self.memory_size
        return [new_booster(schema, *settings) for _ in classes_against_rest(schema.n_classes)]

    def _opine_then_learn(self, turns: Turns, opinions: Floats32) -> None:
        for k, class_turns in enumerate(against_rest(turns, self.schema_.n_classes)):
            self.state_.scorer[k].opine_then_learn(self.seed_, class_turns, opinions, column=k)
