"""The default model."""

import numpy as np
from sklearn.base import clone

from skewstream.arrays import Floats, Floats32, Ints
from skewstream.base.turns import Turns
from skewstream.errors import InputError
from skewstream.jit.lanes import padded
from skewstream.learners.calibration.base import Calibrating, against_rest, classes_against_rest
from skewstream.learners.memory.neighbours import POINTS_AT_ONCE
from skewstream.learners.memory.stack import EXPERTS, FIRST_WEIGHTS, Stack, new_stack
from skewstream.online.recent import end_after
from skewstream.parameters import require_count
from skewstream.schema import NEGATIVE, POSITIVE, UNLABELLED, Label, Schema
from skewstream.storage.states import Stored, arrays_of

_MAX_REMEMBERED_VALUES = 2**27  # about 2.7 GB
_WIDTH = len(FIRST_WEIGHTS)


class MemoryStack(Calibrating):
    """`auto`: four experts whose opinions are weighed by how well they have served.

    It remembers the latest rows of each class, however long ago they came. A row is judged by its
    distances to those, by a small network that replays them, by an additive model, and by boosted
    trees. On a long stream, an expert that adds too little for its time is rested.

    Parameters
    ----------
    objective, cost_ratio, budget : default=None
        The operating point, as in `Calibrated`.
    memory_size : int, default=1_024
        How many rows of each class the neighbours and the network remember.
    experts : str, default="neighbours+network+additive+trees"
        The experts to use. One that is left out takes no time.
    random_state : int, default=None
        Seeds the network and all sampling.
    positive : label, default=None
        The class that probabilities, budgets and costs are about. By default, the rarest.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(-1, 1, (5_000, 2))
    >>> model = MemoryStack(random_state=1).fit(X, np.hypot(*X.T) < 0.2)
    >>> model.predict([[0.0, 0.1], [0.7, 0.1]]).tolist()
    [True, False]
    """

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

    def _new_scorer(self, schema: Schema) -> list[Stack]:
        require_count(self, memory_size=(1, 10**6))
        if not set(str(self.experts).split("+")) <= set(EXPERTS):
            raise InputError(f"experts must be some of {'+'.join(EXPERTS)}, not {self.experts!r}")
        classes, random = classes_against_rest(schema.n_classes), np.random.default_rng(self.seed_)
        if len(classes) * 2 * self.memory_size * schema.n_features > _MAX_REMEMBERED_VALUES:
            raise InputError("with so many features and classes, auto needs a lower memory_size")
        return [self._new_stack(schema, random) for _ in classes]

    def _new_stack(self, schema: Schema, random: np.random.Generator) -> Stack:
        size = padded(self.memory_size, POINTS_AT_ONCE)
        return new_stack(schema, size, self.experts.split("+"), random)

    def _end_of_part(self, turns: Turns, start: int) -> int:
        if len(turns.y) == start + 1:
            return start + 1
        n_rows = min(stack.rows_until_refit() for stack in self.state_.scorer)
        return end_after(turns.remembered, start, n_rows)

    def _opine_then_learn(self, turns: Turns, opinions: Floats32) -> None:
        for k, own in enumerate(against_rest(turns, self.schema_.n_classes)):
            self.state_.scorer[k].opine_then_learn(self.seed_, own, opinions, k * _WIDTH)

    def _silence(self, opinions: Floats32) -> None:
        for k, stack in enumerate(self.state_.scorer):
            stack.silence(opinions[:, k * _WIDTH : (k + 1) * _WIDTH])

    def _review(self, turns: Turns, opinions: Floats32) -> None:
        stacks, calibrators, decider, _ = self.state_
        if any(stack.rota.is_on_trial for stack in stacks):
            self._try_experts(turns, opinions)
        for stack, calibrator in zip(stacks, calibrators, strict=True):
            if turns.remembered[-1] != UNLABELLED and stack.has_just_finished_a_period():
                stack.review(calibrator, 1 - decider.recalls.mean())
                stack.rescale(turns.X[-1])

    def _try_experts(self, turns: Turns, opinions: Floats32) -> None:
        for k, own in enumerate(against_rest(turns, self.schema_.n_classes)):
            if (stack := self.state_.scorer[k]).rota.is_on_trial:
                stack.try_experts(self.seed_, opinions[:, k * _WIDTH : (k + 1) * _WIDTH], own.y)

    def _add_classes(self, schema: Schema) -> None:
        """A class that had no stack of its own starts from the rows that the others remember."""
        old, n_old = self.state_, self.schema_.n_classes
        grown = clone(self).start(schema, self.seed_)
        grown.process(*self._remembered_rows())
        stacks, calibrators, decider, runs = grown.state_
        for k, c in enumerate(classes_against_rest(n_old)):
            # The stacks of more classes may each have less room.
            stacks[c] = self._new_stack(schema, np.random.default_rng(0))
            Stored(dict(arrays_of(old.scorer[k], "stack")), "", schema).fill("stack", stacks[c])
            calibrators[c] = old.calibrators[k]
        if n_old == 2:
            calibrators[NEGATIVE].share[:] = 1 - calibrators[POSITIVE].share
            calibrators[NEGATIVE].usual_share[:] = 1 - calibrators[POSITIVE].usual_share
            calibrators[NEGATIVE].n_seen[:] = calibrators[POSITIVE].n_seen
        for own, kept in zip((*decider, *runs), (*old.decider, *old.runs), strict=True):
            own[: len(kept)] = kept
        self.state_ = grown.state_

    def _remembered_rows(self) -> tuple[Floats, Ints, Floats]:
        """Those of each class, shuffled."""
        stacks = self.state_.scorer
        rings = (
            [(stack.memory, 1) for stack in stacks]
            if len(stacks) > 1
            else [(stacks[0].memory, c) for c in range(2)]
        )
        X = np.concatenate([memory.rows[ring] for memory, ring in rings])
        w = np.concatenate([memory.weights[ring] for memory, ring in rings])
        y = np.arange(len(rings)).repeat(len(w) // len(rings))
        order = np.random.default_rng(self.seed_).permutation(np.flatnonzero(w))
        return X[order], y[order], w[order]
