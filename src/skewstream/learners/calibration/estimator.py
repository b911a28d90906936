"""The wrapper `calibrated`."""

from typing import Any

import numpy as np

from skewstream.adapters.any_model import as_learner
from skewstream.arrays import Floats, Floats32
from skewstream.base.learner import Learner
from skewstream.base.turns import Turns
from skewstream.jit import entry_kernel
from skewstream.learners.calibration.base import Calibrating
from skewstream.learners.calibration.probabilities import levelled
from skewstream.schema import Label, Schema

_LEAST_SHARE = 1e-13  # keeps the log odds of a sure score finite


class Calibrated(Calibrating):
    """Any model, with probabilities at the true class rate and an operating point of your choice.

    `predict` aims at the best G-mean unless you choose another operating point, so it is not the
    likeliest class of `predict_proba`. Both follow the stream.

    Parameters
    ----------
    estimator : str or estimator, default="uob"
        The model whose scores are calibrated.
    objective : {"gmean", "f1"}, default=None
        The measure that the threshold aims at.
    cost_ratio : float, default=None
        How many false alarms a missed positive is worth. The threshold aims at the least cost.
    budget : float, default=None
        The share of rows to flag.
    random_state : int, default=None
        Seeds the estimator, unless it has a seed of its own.
    positive : label, default=None
        The class that probabilities, budgets and costs are about. By default, the rarest.

    Examples
    --------
    >>> random = np.random.default_rng(0)
    >>> y = random.random(9_000) < 0.1
    >>> X = random.normal(y)[:, None]
    >>> model = Calibrated("oob", budget=0.05, random_state=1).fit(X, y)
    >>> bool(0.03 < model.predict(X).mean() < 0.07)
    True
    """

    _first_weights = (0.0, 1.0)  # of the estimator's log odds, as they are and levelled off

    def __init__(
        self,
        estimator: Any = "uob",
        objective: str | None = None,
        cost_ratio: float | None = None,
        budget: float | None = None,
        random_state: int | None = None,
        positive: Label | None = None,
    ) -> None:
        self.estimator = estimator
        self.objective = objective
        self.cost_ratio = cost_ratio
        self.budget = budget
        self.random_state = random_state
        self.positive = positive

    def _new_scorer(self, schema: Schema) -> Learner:
        return as_learner(self.estimator).start(schema, self.seed_)

    def _opine_then_learn(self, turns: Turns, opinions: Floats32) -> None:
        scores = np.zeros((len(opinions), self.schema_.n_classes))
        self.state_.scorer._score_then_learn(turns.X, turns.y, turns.w, scores)
        _write_log_odds(scores, opinions)


@entry_kernel
def _write_log_odds(scores: Floats, opinions: Floats32) -> None:
    """Of each class against the others or, with two classes, of the last."""
    n_classes, n_judged = scores.shape[1], opinions.shape[1] // 2
    for i in range(len(scores)):
        for k in range(n_judged):
            c, others = n_classes - n_judged + k, 0.0
            for other in range(n_classes):
                others += scores[i, other] * (other != c)
            least = _LEAST_SHARE * max(scores[i, c] + others, 1e-200)
            log_odds = np.log((scores[i, c] + least) / (others + least))
            opinions[i, 2 * k], opinions[i, 2 * k + 1] = log_odds, levelled(log_odds)
