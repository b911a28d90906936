"""`MemoryStack`, the default model, whose short name is `auto`."""

from typing import ClassVar

import numpy as np
from sklearn.base import clone

from skewstream.arrays import Floats, Floats32, Ints
from skewstream.base.turns import Turns
from skewstream.errors import InputError
from skewstream.jit.lanes import padded
from skewstream.learners.calibration.base import Calibrating, against_rest, classes_against_rest
from skewstream.learners.memory.neighbours import POINTS_AT_ONCE
from skewstream.learners.memory.scorer import (
    EXPERT_NAMES,
    FIRST_WEIGHTS,
    ClassScorer,
    new_class_scorer,
)
from skewstream.online.recent import end_after
from skewstream.parameters import Constraints, Count
from skewstream.schema import NEGATIVE, POSITIVE, UNLABELLED, Label, Schema
from skewstream.storage.states import Stored, arrays_of

_MAX_REMEMBERED_VALUES = 2**27  # With the experts' copies of them, these take about 2.7 GB.


class MemoryStack(Calibrating):
    """The default model, `auto`: four experts, weighed by how well their opinions have served.

    It remembers the latest rows of each class, however long ago they came, so a scarce class is
    never crowded out. A row is judged by its distances to those rows, by a small network that
    replays them, by an additive model, and by boosted trees. Online logistic regressions turn these
    opinions into a probability at the true class rate. On a long stream, an expert that adds too
    little for its time is rested.

    Features need no scaling, and may be categorical or missing. New classes may appear at any time.
    `predict` uses a threshold that follows the stream, so it is not the likeliest class of
    `predict_proba`.

    Parameters
    ----------
    objective : {"gmean", "f1"}, default=None
        The measure that the threshold of `predict` aims at. Give at most one of `objective`,
        `cost_ratio` and `budget`. With none of them, it aims at the best G-mean.
    cost_ratio : float, default=None
        How many false alarms one missed positive is worth. The threshold aims at the least cost.
    budget : float, default=None
        The share of rows to flag as positive, above 0 and up to 1.
    memory_size : int, default=1_024
        How many rows of each class the neighbours and the network remember. It is rounded up to a
        multiple of 64. The trees have a larger memory of their own.
    experts : str, default="neighbours+network+additive+trees"
        The experts to use, joined by "+". One that is left out takes no time.
    random_state : int, default=None
        The seed of the network's first weights and of all sampling.
    positive : label, default=None
        The class that probabilities, budgets and costs are about. By default it is the rarest.

    See Also
    --------
    BoostedTrees : The expert "trees" as a model of its own.
    Calibrated : The same probabilities and operating points for any other model.

    Examples
    --------
    The positive class is a small disc, with about 3 % of the rows:

    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(-1, 1, (5_000, 2))
    >>> model = MemoryStack(random_state=1).fit(X, np.hypot(*X.T) < 0.2)
    >>> model.predict([[0.0, 0.1], [0.7, 0.1]]).tolist()
    [True, False]
    """

    _constraints: ClassVar[Constraints] = {"memory_size": Count(1, 10**6)}
    takes_new_classes = True
    _first_weights = FIRST_WEIGHTS

    def __init__(
        self,
        objective: str | None = None,
        cost_ratio: float | None = None,
        budget: float | None = None,
        memory_size: int = 1_024,
        experts: str = "neighbours+network+additive+trees",
        random_state: int | None = None,
        positive: Label | None = None,
    ) -> None:
        self.objective = objective
        self.cost_ratio = cost_ratio
        self.budget = budget
        self.memory_size = memory_size
        self.experts = experts
        self.random_state = random_state
        self.positive = positive

    def _new_scorer(self, schema: Schema) -> list[ClassScorer]:
        if not set(str(self.experts).split("+")) <= set(EXPERT_NAMES):
            raise InputError(
                f"experts must be some of {'+'.join(EXPERT_NAMES)}, not {self.experts!r}"
            )
        classes = classes_against_rest(schema.n_classes)
        if len(classes) * 2 * self.memory_size * schema.n_features > _MAX_REMEMBERED_VALUES:
            raise InputError("with so many features and classes, auto needs a lower memory_size")
        random = np.random.default_rng(self.seed_)
        return [self._new_class_scorer(schema, random) for _ in classes]

    def _new_class_scorer(self, schema: Schema, random: np.random.Generator) -> ClassScorer:
        memory_size = padded(self.memory_size, POINTS_AT_ONCE)
        return new_class_scorer(schema, memory_size, self.experts.split("+"), random)

    def _end_of_part(self, turns: Turns, start: int) -> int:
        if len(turns.y) == start + 1:  # This saves a live request the work below.
            return start + 1
        n_rows = min(scorer.rows_until_refit() for scorer in self.state_.scorer)
        return end_after(turns.remembered, start, n_rows)

    def _opine_then_learn(self, turns: Turns, opinions: Floats32) -> None:
        for k, class_turns in enumerate(against_rest(turns, self.schema_.n_classes)):
            first_column = k * len(FIRST_WEIGHTS)
            self.state_.scorer[k].opine_then_learn(self.seed_, class_turns, opinions, first_column)

    def _drop_outdated_opinions(self, opinions: Floats32) -> None:
        for k, scorer in enumerate(self.state_.scorer):
            scorer.drop_resting_opinions(_opinions_of_scorer(opinions, k))

    def _after_part(self, turns: Turns, opinions: Floats32) -> None:
        scorers, calibrators, decider, _ = self.state_
        if any(scorer.rota.is_on_trial for scorer in scorers):
            self._add_to_trials(turns, opinions)
        if turns.remembered[-1] == UNLABELLED:  # A period can only end on a remembered row.
            return
        for scorer, calibrator in zip(scorers, calibrators, strict=True):
            if scorer.has_just_finished_a_period():
                scorer.review_experts(calibrator, miss_rate=1 - decider.recalls.mean())
                scorer.rescale(turns.X[-1])

    def _add_to_trials(self, turns: Turns, opinions: Floats32) -> None:
        for k, class_turns in enumerate(against_rest(turns, self.schema_.n_classes)):
            scorer = self.state_.scorer[k]
            if scorer.rota.is_on_trial:
                scorer.add_to_trial(self.seed_, _opinions_of_scorer(opinions, k), class_turns.y)

    def _add_classes(self, schema: Schema) -> None:
        """Train a fresh model on the remembered rows, and move all that was learned into it.

        So a class that had no scorer starts from those rows, and the others go on as they were.
        """
        old, n_old_classes = self.state_, self.schema_.n_classes
        grown = clone(self).start(schema, self.seed_)
        grown.process(*self._remembered_rows())
        scorers, calibrators, decider, runs = grown.state_
        for k, code in enumerate(classes_against_rest(n_old_classes)):
            # With more classes each booster may have less room, so the old scorer cannot just be
            # reused. It is copied as if through a file, which also replaces the random weights.
            scorers[code] = self._new_class_scorer(schema, np.random.default_rng(0))
            stored = Stored(dict(arrays_of(old.scorer[k], "scorer")), "", schema)
            stored.fill("scorer", scorers[code])
            calibrators[code] = old.calibrators[k]
        if n_old_classes == 2:  # The remembered rows are balanced, and hide the true class shares.
            calibrators[NEGATIVE].share[:] = 1 - calibrators[POSITIVE].share
            calibrators[NEGATIVE].usual_share[:] = 1 - calibrators[POSITIVE].usual_share
            calibrators[NEGATIVE].n_seen[:] = calibrators[POSITIVE].n_seen
        for array, old_array in zip((*decider, *runs), (*old.decider, *old.runs), strict=True):
            array[: len(old_array)] = old_array
        self.state_ = grown.state_

    def _remembered_rows(self) -> tuple[Floats, Ints, Floats]:
        """Return `X`, `y` and `w` of the remembered rows of all classes, shuffled."""
        scorers = self.state_.scorer
        if len(scorers) == 1:
            rings = [(scorers[0].memory, NEGATIVE), (scorers[0].memory, POSITIVE)]
        else:
            rings = [(scorer.memory, POSITIVE) for scorer in scorers]
        X = np.concatenate([memory.rows[ring] for memory, ring in rings])
        w = np.concatenate([memory.weights[ring] for memory, ring in rings])
        y = np.arange(len(rings)).repeat(len(w) // len(rings))
        order = np.random.default_rng(self.seed_).permutation(np.flatnonzero(w))
        return X[order], y[order], w[order]


def _opinions_of_scorer(opinions: Floats32, k: int) -> Floats32:
    """Return a view of the columns that the k-th class scorer writes."""
    return opinions[:, k * len(FIRST_WEIGHTS) : (k + 1) * len(FIRST_WEIGHTS)]
