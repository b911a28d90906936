"""A wrapper that starts any model afresh when a drift detector fires."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import clone

from skewstream import registry
from skewstream.adapters.any_model import as_learner
from skewstream.arrays import Floats, Ints
from skewstream.base.learner import Learner
from skewstream.detectors.base import DRIFT, Detector
from skewstream.online.recent import RecentRows, new_recent_rows
from skewstream.parameters import Constraints, Count
from skewstream.random import subkey
from skewstream.schema import POSITIVE, Label, Schema


class _State(NamedTuple):
    learner: Learner
    detector: Detector
    recent: RecentRows  # what the learner is given again after a reset
    n_resets: Ints  # (1,)


class ResetOnDrift(Learner):
    """Any model, which forgets all and learns the latest rows again when a detector finds a drift.

    Parameters
    ----------
    estimator : str or classifier, default="uob"
        The model: one of our names or learners, a scikit-learn classifier with `partial_fit`, or a
        River classifier.
    detector : str or Detector, default="adwin"
        The detector, which sees the model's answers before it learns each row. Warnings are
        ignored.
    retrain : int, default=1_000
        The number of the latest labelled rows that the model learns after a reset.
    random_state : int, default=None
        The seed of the model, unless that has its own.
    positive : label, default=None
        The class that matters. By default it is the rarest.

    Examples
    --------
    >>> X, y = [[0.0], [1.0]] * 400, [0, 1] * 300 + [1, 0] * 100
    >>> model = ResetOnDrift("vfdt", retrain=20).fit(X, y)
    >>> model.n_resets_, model.predict([[0.0]]).tolist()
    (1, [1])
    """

    _constraints: ClassVar[Constraints] = {"retrain": Count(0, 10**7)}

    def __init__(
        self,
        estimator: Any = "uob",
        detector: Any = "adwin",
        retrain: int = 1_000,
        random_state: int | None = None,
        positive: Label | None = None,
    ) -> None:
        self.estimator = estimator
        self.detector = detector
        self.retrain = retrain
        self.random_state = random_state
        self.positive = positive

    @property
    def n_resets_(self) -> int:
        """The number of times that the model has been reset."""
        return int(self.state_.n_resets[0])

    def require_supported(self, schema: Schema) -> None:
        as_learner(self.estimator).require_supported(schema)

    def _new_state(self, schema: Schema) -> _State:
        if isinstance(self.detector, str):
            detector = registry.detector(self.detector)
        else:
            detector = clone(self.detector)
        return _State(
            as_learner(self.estimator).start(schema, self.seed_),
            detector.start(schema, self.seed_),
            new_recent_rows(self.retrain, schema),
            np.zeros(1, np.int64),
        )

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> Ints:
        learner, detector, recent, n_resets = self.state_
        chosen, done = np.empty(len(y), np.int64), 0
        while done < len(y):
            # What the learner takes in beyond an alarm does no harm, as it is about to forget it.
            scores[done:], chosen[done:] = learner.process(X[done:], y[done:], w[done:])
            signals = detector.until_drift(
                X[done:], y[done:], chosen[done:], scores[done:, POSITIVE]
            )
            taken = slice(done, done + len(signals))
            done = taken.stop
            recent.add(X[taken], y[taken], w[taken])
            if signals[-1] == DRIFT:
                n_resets += 1
                learner.start(self.schema_, subkey(self.seed_, n_resets[0]))
                learner.learn_chunk(*recent.in_order())
        return chosen
