"""`Calibrated`, whose opinions are the log odds of any other model."""

from typing import Any

import numpy as np

from skewstream.adapters.any_model import as_learner
from skewstream.arrays import Floats, Floats32
from skewstream.base.learner import Learner
from skewstream.base.turns import Turns
from skewstream.jit import entry_kernel
from skewstream.learners.calibration.base import Calibrating
from skewstream.learners.calibration.probabilities import squashed
from skewstream.schema import Label, Schema

# This fraction of a row's total score is added to both sides, so that a sure answer has finite log
# odds. The total itself has a floor, for a model that abstains.
_SMOOTHING, _MIN_TOTAL = 1e-13, 1e-200


class Calibrated(Calibrating):
    """Any model, with probabilities at the true class rate and an operating point of your choice.

    Resampling and cost-sensitive models overstate the minority's probability. This wrapper, whose
    short name is `calibrated`, corrects that by an online logistic regression on the model's log
    odds. `predict` uses a threshold that follows the stream, so it is not the likeliest class of
    `predict_proba`.

    Parameters
    ----------
    estimator : str or classifier, default="uob"
        The model whose scores are calibrated: a name, any of our learners, a scikit-learn
        classifier with `partial_fit`, or a River classifier. It is copied, and not changed.
    objective : {"gmean", "f1"}, default=None
        The measure that the threshold of `predict` aims at. Give at most one of `objective`,
        `cost_ratio` and `budget`. With none of them, it aims at the best G-mean.
    cost_ratio : float, default=None
        How many false alarms one missed positive is worth. The threshold aims at the least cost.
    budget : float, default=None
        The share of rows to flag as positive, above 0 and up to 1.
    random_state : int, default=None
        The seed of the estimator, unless that has one of its own.
    positive : label, default=None
        The class that probabilities, budgets and costs are about. By default it is the rarest.

    Examples
    --------
    A tenth of the rows are positive, but there is a budget for flagging only 5 %:

    >>> import numpy as np
    >>> random = np.random.default_rng(0)
    >>> y = random.random(9_000) < 0.1
    >>> X = random.normal(y)[:, None]
    >>> model = Calibrated("oob", budget=0.05, random_state=1).fit(X, y)
    >>> bool(0.03 < model.predict(X).mean() < 0.07)
    True
    """

    _first_weights = (0.0, 1.0)  # The opinions are the estimator's log odds, raw and squashed.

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
    """Write the raw and the squashed log odds of each class that is judged against the others.

    scores : (n_rows, n_classes)
    opinions : (n_rows, 2 * n_judged), where `n_judged` is 1 for two classes, and else `n_classes`
    """
    n_classes, n_judged = scores.shape[1], opinions.shape[1] // 2
    for i in range(len(scores)):
        for k in range(n_judged):
            code, of_others = n_classes - n_judged + k, 0.0
            for other in range(n_classes):
                if other != code:
                    of_others += scores[i, other]
            floor = _SMOOTHING * max(scores[i, code] + of_others, _MIN_TOTAL)
            log_odds = np.log((scores[i, code] + floor) / (of_others + floor))
            opinions[i, 2 * k], opinions[i, 2 * k + 1] = log_odds, squashed(log_odds)
