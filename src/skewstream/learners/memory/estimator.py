"""The default model."""

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.base.learner import Learner
from skewstream.errors import InputError
from skewstream.jit.lanes import padded
from skewstream.learners.calibration.estimator import Calibrating, classes_against_rest
from skewstream.learners.memory.neighbours import POINTS_AT_ONCE
from skewstream.learners.memory.stack import EXPERTS, Stack, new_stack, score_then_learn
from skewstream.parameters import require_count
from skewstream.schema import UNLABELLED, Label, Schema

_MAX_REMEMBERED_VALUES = 2**27  # about 2.7 GB


class _BalancedStacks(Learner):
    """A stack for each class against the others, scoring as if classes were equally common."""

    def __init__(self, memory_size: int, experts: str) -> None:
        self.memory_size = memory_size
        self.experts = experts

    def _new_state(self, schema: Schema) -> list[Stack]:
        experts, size = str(self.experts).split("+"), padded(self.memory_size, POINTS_AT_ONCE)
        if not set(experts) <= set(EXPERTS):
            raise InputError(f"experts must be some of {'+'.join(EXPERTS)}, not {self.experts!r}")
        classes, random = classes_against_rest(schema.n_classes), np.random.default_rng(self.seed_)
        if len(classes) * 2 * size * schema.n_features > _MAX_REMEMBERED_VALUES:
            raise InputError("with so many features and classes, auto needs a lower memory_size")
        return [new_stack(schema, size, experts, random) for _ in classes]

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        if scores.shape[1] == 2:
            scores[:, 1] = score_then_learn(self.state_[0], self.seed_, X, y, w)
            scores[:, 0] = 1 - scores[:, 1]
            return
        for c, stack in enumerate(self.state_):
            against_rest = np.where(y == UNLABELLED, UNLABELLED, y == c)
            scores[:, c] = score_then_learn(stack, self.seed_, X, against_rest, w)


class MemoryStack(Calibrating):
    """`auto`: it remembers the last `memory_size` rows of each class, however long ago they came.

    Three `experts` judge a row: its distances to those memories, a small network trained by
    balanced replay from them, and an additive model. A class-balanced logistic stacker weighs their
    opinions. Probabilities and the operating point are as in `Calibrated`.

    >>> X = np.random.default_rng(0).uniform(-1, 1, (5_000, 2))
    >>> model = MemoryStack(random_state=1).fit(X, np.hypot(*X.T) < 0.2)
    >>> model.predict([[0.0, 0.1], [0.7, 0.1]]).tolist()
    [True, False]
    """

    def __init__(
        self,
        objective: str | None = None,
        cost_ratio: float | None = None,
        budget: float | None = None,
        memory_size: int = 1_024,
        experts: str = "neighbours+network+additive",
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

    def _new_scorer(self) -> Learner:
        require_count(self, memory_size=(1, 10**6))
        return _BalancedStacks(self.memory_size, self.experts)

    def _scores_are_balanced(self, schema: Schema) -> bool:
        return schema.n_classes == 2  # With more, they are compared with each other first.
