"""What `auto`, `boosted` and `calibrated` share: opinions in, probabilities and a choice out."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from skewstream.arrays import Floats, Floats32, Ints
from skewstream.base.learner import Learner
from skewstream.base.turns import Turns, exchange_served
from skewstream.calls import suggestion
from skewstream.errors import InputError
from skewstream.learners.calibration.decisions import (
    OBJECTIVES,
    Decider,
    decide,
    find_previous_classes,
    new_decider,
    restart_budget,
)
from skewstream.learners.calibration.probabilities import (
    Calibrator,
    Estimates,
    calibrate,
    new_calibrator,
)
from skewstream.learners.calibration.runs import Runs, measure_runs, new_runs
from skewstream.parameters import require_choice, require_range
from skewstream.schema import POSITIVE, UNLABELLED, Schema


class State(NamedTuple):
    scorer: Any
    calibrators: list[Calibrator]
    decider: Decider
    runs: Runs


def classes_against_rest(n_classes: int) -> range:
    """With two classes, one tells all."""
    return range(POSITIVE, POSITIVE + 1) if n_classes == 2 else range(n_classes)


def against_rest(turns: Turns, n_classes: int) -> list[Turns]:
    """For each of those classes, the turns with the label 1 for it and 0 for the others."""
    if n_classes == 2:
        return [turns]

    def for_class(y: Ints, c: int) -> Ints:
        return np.where(y == UNLABELLED, UNLABELLED, y == c)

    return [
        turns._replace(remembered=for_class(turns.remembered, c), y=for_class(turns.y, c))
        for c in range(n_classes)
    ]


class Calibrating(Learner):
    """A subclass has a scorer, which gives some opinions on each class against the others."""

    objective: str | None
    cost_ratio: float | None
    budget: float | None

    _first_weights: Sequence[float]  # one for each opinion on a class

    @abstractmethod
    def _new_scorer(self, schema: Schema) -> Any: ...

    @abstractmethod
    def _opine_then_learn(self, turns: Turns, opinions: Floats32) -> None:
        """Fill in the opinions of the turns that are asked, class after class, and learn."""

    def _end_of_part(self, turns: Turns, start: int) -> int:
        """How far the turns may be taken from `start` before `_review` must have its say."""
        return len(turns.y)

    def _review(self, turns: Turns, opinions: Floats32) -> None:
        """Called once the calibrators have learned a part from these opinions."""

    @property
    def n_opinions(self) -> int:
        return len(self.state_.calibrators) * len(self._first_weights)

    @property
    def has_budget(self) -> bool:
        return self.budget is not None

    @property
    def operating_point(self) -> dict[str, Any]:
        return {"objective": self.objective, "cost_ratio": self.cost_ratio, "budget": self.budget}

    def set_operating_point(
        self, goal: Mapping[str, Any], score_exceeded_by: Callable[[float], float | None]
    ) -> None:
        """Go on with another objective, cost ratio or budget, and keep all that has been learned.

        A budget's threshold starts from the score that its share of rows have exceeded lately.
        """
        before = self.operating_point
        if unknown := sorted(goal.keys() - before.keys()):
            raise InputError(
                f"{unknown[0]!r} cannot be changed in a model that has learned; only budget, "
                f"cost_ratio and objective can.{suggestion(unknown[0], before)}"
            )
        replaces_all = any(value is not None for value in goal.values())
        self.set_params(**(dict.fromkeys(before) if replaces_all else before) | dict(goal))
        try:
            self._require_one_goal()
            self.require_supported(self.encoder_.schema)
        except InputError:
            self.set_params(**before)
            raise
        if self.budget is not None and self.budget != before["budget"]:
            calibrators = self.state_.calibrators
            usual_share = calibrators[POSITIVE if len(calibrators) > 1 else 0].usual_share[0]
            score = score_exceeded_by(self.budget)
            restart_budget(
                self.state_.decider, usual_share if score is None else score, usual_share
            )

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

    def _require_one_goal(self) -> None:
        require_choice(self, objective=(None, "gmean", "f1"))
        if sum(goal is not None for goal in (self.objective, self.cost_ratio, self.budget)) > 1:
            raise InputError("choose one of objective, cost_ratio and budget")
        if self.cost_ratio is not None:
            require_range(self, cost_ratio=(1e-9, 1e9))
        if self.budget is not None:
            require_range(self, budget=(1e-9, 1))

    def _new_state(self, schema: Schema) -> State:
        self._require_one_goal()
        classes = classes_against_rest(schema.n_classes)
        calibrators = [new_calibrator(self._first_weights) for _ in classes]
        decider, runs = new_decider(schema.n_classes), new_runs(schema.n_classes)
        return State(self._new_scorer(schema), calibrators, decider, runs)

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> Ints:
        return self._take_turns(Turns.at_once(X, y, w), None, scores)

    def _take_turns(self, turns: Turns, kept: Floats32 | None, scores: Floats) -> Ints:
        n_labels = measure_runs(self.state_.runs, turns.y, turns.remembered, turns.runs)
        chosen, end = np.empty(len(turns.y), np.int64), 0
        while (start := end) < len(chosen):
            part = turns.part(start, end := self._end_of_part(turns, start))
            opinions = np.zeros((end - start, self.n_opinions), np.float32)
            self._opine_then_learn(part, opinions)
            if kept is not None and exchange_served(opinions, kept, part.places, part.is_asked):
                self._silence(opinions)
            self._answer_then_learn(part, opinions, scores[start:end], chosen[start:end])
            if n_labels:
                self._review(part, opinions)
        return chosen

    def _silence(self, opinions: Floats32) -> None:
        """Zero those opinions that were served, but have no say any more."""

    def _answer_then_learn(
        self, turns: Turns, opinions: Floats32, proba: Floats, chosen: Ints
    ) -> None:
        _, calibrators, decider, _ = self.state_
        estimates = Estimates(proba, np.empty(proba.shape), np.empty(proba.shape))
        previous, width = np.empty(len(chosen), np.int64), len(self._first_weights)
        find_previous_classes(decider, turns, previous)
        for k, c in enumerate(classes_against_rest(proba.shape[1])):
            calibrate(calibrators[k], c, turns, opinions, k * width, previous, estimates)
        if len(calibrators) > 1:
            _share_out_the_rest(proba)
        decide(decider, *self._goal(), turns, estimates, chosen)


def _share_out_the_rest(proba: Floats) -> None:
    """Make each row's sum 1, without letting the other classes' errors into the positive's rank."""
    positive = proba[:, POSITIVE].copy()
    proba[:, POSITIVE] = 0.0
    proba *= ((1 - positive) / proba.cumsum(axis=1)[:, -1])[:, None]
    proba[:, POSITIVE] = positive
