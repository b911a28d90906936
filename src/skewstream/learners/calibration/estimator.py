"""The wrapper."""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np

from skewstream.adapters.any_model import as_learner
from skewstream.arrays import Floats, Ints
from skewstream.base.learner import Learner
from skewstream.errors import InputError
from skewstream.learners.calibration.decisions import OBJECTIVES, Decider, decide, new_decider
from skewstream.learners.calibration.probabilities import Calibrator, calibrate, new_calibrator
from skewstream.parameters import require_choice, require_range
from skewstream.schema import POSITIVE, Label, Schema


class _State(NamedTuple):
    scorer: Learner
    calibrators: list[Calibrator]
    decider: Decider


def classes_against_rest(n_classes: int) -> range:
    """With two classes, one tells all."""
    return range(POSITIVE, POSITIVE + 1) if n_classes == 2 else range(n_classes)


class Calibrating(Learner):
    objective: str | None
    cost_ratio: float | None
    budget: float | None

    def _scores_are_balanced(self, schema: Schema) -> bool:
        return False

    @abstractmethod
    def _new_scorer(self) -> Learner: ...

    def require_supported(self, schema: Schema) -> None:
        super().require_supported(schema)
        has_goal = self.objective == "f1" or (self.cost_ratio, self.budget) != (None, None)
        if has_goal and not schema.positive_is_known:
            raise InputError(
                f"{type(self).__name__} must know which class its alerts are about, and the labels "
                "do not show a rarest one; name it, as in positive='fraud'"
            )

    def _goal(self) -> tuple[int, float]:
        if self.budget is not None:
            return OBJECTIVES.index("budget"), float(self.budget)
        if self.cost_ratio is not None:
            return OBJECTIVES.index("cost"), float(self.cost_ratio)
        return OBJECTIVES.index(self.objective or "gmean"), 0.0

    def _new_state(self, schema: Schema) -> _State:
        require_choice(self, objective=(None, "gmean", "f1"))
        if sum(goal is not None for goal in (self.objective, self.cost_ratio, self.budget)) > 1:
            raise InputError("choose one of objective, cost_ratio and budget")
        if self.cost_ratio is not None:
            require_range(self, cost_ratio=(1e-9, 1e9))
        if self.budget is not None:
            require_range(self, budget=(1e-9, 1))
        calibrators = [
            new_calibrator(self._scores_are_balanced(schema))
            for _ in classes_against_rest(schema.n_classes)
        ]
        return _State(
            self._new_scorer().start(schema, self.seed_), calibrators, new_decider(schema.n_classes)
        )

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> Ints:
        scorer, calibrators, decider = self.state_
        raw, lifts, chosen = (
            np.zeros_like(scores),
            np.empty_like(scores),
            np.empty(len(y), np.int64),
        )
        scorer._score_then_learn(X, y, w, raw)
        raw /= np.maximum(raw.sum(axis=1, keepdims=True), 1e-300)
        for c, calibrator in zip(classes_against_rest(raw.shape[1]), calibrators, strict=True):
            calibrate(calibrator, c, raw, y, w, scores, lifts)
        decide(decider, *self._goal(), scores, lifts, y, chosen)
        return chosen


class Calibrated(Calibrating):
    """Any model, with probabilities at the true class rate and an operating point of your choice.

    `predict` aims at the best G-mean, unless you give one of: `objective="f1"`; `cost_ratio`, how
    many false alarms a missed positive is worth; `budget`, the share of rows to flag. So it is not
    the likeliest class of `predict_proba`. Both follow the stream, by the rows that are learned.

    >>> random = np.random.default_rng(0)
    >>> y = random.random(9_000) < 0.1
    >>> X = random.normal(y)[:, None]
    >>> model = Calibrated("oob", budget=0.05, random_state=1).fit(X, y)
    >>> bool(0.03 < model.predict(X).mean() < 0.07)
    True
    """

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

    def _new_scorer(self) -> Learner:
        return as_learner(self.estimator)
