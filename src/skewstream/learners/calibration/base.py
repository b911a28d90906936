"""The base class of `auto`, `boosted` and `calibrated`, which differ only in their opinions."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from skewstream.arrays import Floats, Floats32, Ints
from skewstream.base.learner import Learner
from skewstream.base.turns import Turns, exchange_served
from skewstream.calls import suggestion
from skewstream.errors import InputError
from skewstream.learners.calibration.decisions import (
    BUDGET,
    COST,
    F1,
    GMEAN,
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
from skewstream.parameters import Choice, Constraints, Number, OrNone, check_parameters
from skewstream.schema import POSITIVE, UNLABELLED, Schema


class CalibratingState(NamedTuple):
    """All that a `Calibrating` learner has learned."""

    scorer: Any  # the source of the opinions, which the subclass makes
    calibrators: list[Calibrator]  # one for each of `classes_against_rest`
    decider: Decider
    runs: Runs


def classes_against_rest(n_classes: int) -> range:
    """Return the classes that are each judged against the others. Of two, the positive suffices."""
    return range(POSITIVE, POSITIVE + 1) if n_classes == 2 else range(n_classes)


def against_rest(turns: Turns, n_classes: int) -> list[Turns]:
    """For each of `classes_against_rest`, return the turns with 1 for it and 0 for the others."""
    if n_classes == 2:
        return [turns]

    def binary(y: Ints, code: int) -> Ints:
        return np.where(y == UNLABELLED, UNLABELLED, y == code)

    return [
        turns._replace(remembered=binary(turns.remembered, code), y=binary(turns.y, code))
        for code in range(n_classes)
    ]


class Calibrating(Learner):
    """A learner that weighs a scorer's opinions into probabilities, and follows a threshold.

    A subclass sets `_first_weights`, and writes `_new_scorer` and `_opine_then_learn`. If its
    scorer needs periodic upkeep, it also overrides `_end_of_part` and `_after_part`.
    """

    _constraints: ClassVar[Constraints] = {
        "objective": Choice((None, "gmean", "f1")),
        "cost_ratio": OrNone(Number(1e-9, 1e9)),
        "budget": OrNone(Number(1e-9, 1)),
    }

    objective: str | None
    cost_ratio: float | None
    budget: float | None

    _first_weights: Sequence[float]  # how much each opinion on a class counts before any learning

    @abstractmethod
    def _new_scorer(self, schema: Schema) -> Any:
        """Return the state of the scorer, under the rules of `_new_state`."""

    @abstractmethod
    def _opine_then_learn(self, turns: Turns, opinions: Floats32) -> None:
        """For each turn in order, write the opinions if it is asked, and then learn its label.

        `opinions` arrives zeroed. It has a row for each turn, and `len(_first_weights)` columns
        for each of `classes_against_rest`.
        """

    def _end_of_part(self, turns: Turns, start: int) -> int:
        """Return how far the turns may be taken from `start` before `_after_part` is due."""
        return len(turns.y)

    def _after_part(self, turns: Turns, opinions: Floats32) -> None:
        """Do any upkeep, once the calibrators have learned these turns from these opinions."""

    def _drop_outdated_opinions(self, opinions: Floats32) -> None:
        """Zero those opinions that waiting rows were served, but that must no longer count."""

    @property
    def n_opinions(self) -> int:
        return len(self.state_.calibrators) * len(self._first_weights)

    @property
    def has_budget(self) -> bool:
        return self.budget is not None

    @property
    def operating_point(self) -> dict[str, Any]:
        """The present `objective`, `cost_ratio` and `budget`, by name."""
        return {"objective": self.objective, "cost_ratio": self.cost_ratio, "budget": self.budget}

    def set_operating_point(
        self, goal: Mapping[str, Any], score_exceeded_by: Callable[[float], float | None]
    ) -> None:
        """Go on with another objective, cost ratio or budget, and keep all that has been learned.

        Parameters
        ----------
        goal : dict
            New values for `objective`, `cost_ratio` or `budget`. Setting one clears the others.
        score_exceeded_by : callable
            Given a share, it returns the probability that this share of the latest rows have
            exceeded, or None if that is not known. A new budget's threshold starts from there.
        """
        before = self.operating_point
        if unknown := sorted(goal.keys() - before.keys()):
            raise InputError(
                f"{unknown[0]!r} cannot be changed in a model that has learned; only budget, "
                f"cost_ratio and objective can.{suggestion(unknown[0], before)}"
            )
        if any(value is not None for value in goal.values()):
            self.set_params(**dict.fromkeys(before))
        self.set_params(**goal)
        try:
            check_parameters(self)
            self._require_one_goal()
            self.require_supported(self.encoder_.schema)
        except InputError:
            self.set_params(**before)
            raise
        if self.budget is not None and self.budget != before["budget"]:
            self._restart_budget(score_exceeded_by(self.budget))

    def _restart_budget(self, threshold: float | None) -> None:
        calibrators = self.state_.calibrators
        usual_share = calibrators[POSITIVE if len(calibrators) > 1 else 0].usual_share[0]
        if threshold is None:
            threshold = usual_share
        restart_budget(self.state_.decider, threshold, usual_share)

    def require_supported(self, schema: Schema) -> None:
        super().require_supported(schema)
        has_goal = self.objective == "f1" or (self.cost_ratio, self.budget) != (None, None)
        if has_goal and not schema.positive_is_known:
            raise InputError(
                f"{type(self).__name__} must know which class its alerts are about, and the labels "
                "do not show a rarest one; name it, as in positive='fraud'"
            )

    def _goal(self) -> tuple[int, float]:
        """Return the `objective` and the `level` that `decide` takes."""
        if self.budget is not None:
            return BUDGET, float(self.budget)
        if self.cost_ratio is not None:
            return COST, float(self.cost_ratio)
        return (F1 if self.objective == "f1" else GMEAN), 0.0

    def _require_one_goal(self) -> None:
        if sum(goal is not None for goal in self.operating_point.values()) > 1:
            raise InputError("choose one of objective, cost_ratio and budget")

    def _new_state(self, schema: Schema) -> CalibratingState:
        self._require_one_goal()
        classes = classes_against_rest(schema.n_classes)
        calibrators = [new_calibrator(self._first_weights) for _ in classes]
        decider, runs = new_decider(schema.n_classes), new_runs(schema.n_classes)
        return CalibratingState(self._new_scorer(schema), calibrators, decider, runs)

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> Ints:
        return self._take_turns(Turns.at_once(X, y, w), None, scores)

    def _take_turns(self, turns: Turns, kept: Floats32 | None, scores: Floats) -> Ints:
        n_labels = measure_runs(self.state_.runs, turns.y, turns.remembered, turns.runs)
        chosen = np.empty(len(turns.y), np.int64)
        start = 0
        while start < len(chosen):
            end = self._end_of_part(turns, start)
            part = turns.part(start, end)
            opinions = np.zeros((end - start, self.n_opinions), np.float32)
            self._opine_then_learn(part, opinions)
            # A late label is learned with the opinions that its row was served when it arrived.
            if kept is not None and exchange_served(opinions, kept, part.places, part.is_asked):
                self._drop_outdated_opinions(opinions)
            self._answer_then_learn(part, opinions, scores[start:end], chosen[start:end])
            if n_labels:
                self._after_part(part, opinions)
            start = end
        return chosen

    def _answer_then_learn(
        self, turns: Turns, opinions: Floats32, proba: Floats, chosen: Ints
    ) -> None:
        """Fill `proba` and `chosen` from the opinions, as the calibrators and the decider learn."""
        _, calibrators, decider, _ = self.state_
        estimates = Estimates(proba, np.empty(proba.shape), np.empty(proba.shape))
        previous = np.empty(len(chosen), np.int64)
        find_previous_classes(decider, turns, previous)
        for k, code in enumerate(classes_against_rest(proba.shape[1])):
            first_column = k * len(self._first_weights)
            calibrate(calibrators[k], code, turns, opinions, first_column, previous, estimates)
        if len(calibrators) > 1:
            _normalise_around_positive(proba)
        decide(decider, *self._goal(), turns, estimates, chosen)


def _normalise_around_positive(proba: Floats) -> None:
    """Make each row sum to 1 by scaling the other classes' probabilities only.

    The positive class's probability ranks the alerts, so the others' errors must not reach it.
    """
    positive = proba[:, POSITIVE].copy()
    proba[:, POSITIVE] = 0.0
    proba *= ((1 - positive) / proba.cumsum(axis=1)[:, -1])[:, None]
    proba[:, POSITIVE] = positive
