"""The interface of every detector."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skewstream.arrays import Floats, Ints
from skewstream.errors import InputError
from skewstream.online.component import Component
from skewstream.schema import POSITIVE, UNLABELLED, Schema

STABLE, WARNING, DRIFT = range(3)

_ROWS_PER_CALL = 4_096  # Each alarm has the rest of a call's rows prepared again.


class Outcomes(NamedTuple):
    """Labelled rows with the prediction made before each was learned. 1 is the positive class."""

    X: Floats
    actual: Ints
    predicted: Ints
    scores: Floats  # the probability of the positive class


class Detector(Component):
    """Watches labelled rows and predictions, and starts afresh after each drift that it declares.

    With more than two classes, it sees the positive class against all others.
    """

    @abstractmethod
    def _scan(self, outcomes: Outcomes, signals: Ints) -> int:
        """Set `signals` row by row, stopping after a drift. Returns how many rows were taken in."""

    def until_drift(self, X: Floats, y: Ints, predicted: Ints, scores: Floats) -> Ints:
        """The signals for encoded rows, cut short after the first drift."""
        rows = np.flatnonzero(y != UNLABELLED)
        actual, chosen = ((labels[rows] == POSITIVE).astype(np.int64) for labels in (y, predicted))
        own, signals = np.zeros(len(rows), np.int64), np.zeros(len(y), np.int64)
        n_taken = (
            self._scan(Outcomes(np.ascontiguousarray(X[rows]), actual, chosen, scores[rows]), own)
            if len(rows)
            else 0
        )
        signals[rows] = own
        if DRIFT not in own:
            return signals
        self.state_ = self._new_state(self.schema_)
        return signals[: rows[n_taken - 1] + 1]

    def update(
        self,
        y: ArrayLike,
        predicted: ArrayLike,
        scores: ArrayLike | None = None,
        X: ArrayLike | None = None,
    ) -> Ints:
        """A signal for each row, or for the one row given: 0 stable, 1 warning, 2 drift.

        Labels are 1 or True for the positive class. `scores` default to the predicted labels.
        """
        actual, chosen = np.atleast_1d(y), np.atleast_1d(predicted)
        if not np.isin([actual, chosen], (0, 1)).all():
            raise InputError("give a detector its labels as booleans, or as 0 and 1")
        proba = np.atleast_1d(np.asarray(chosen if scores is None else scores, np.float64))
        rows = np.empty((len(actual), 0)) if X is None else np.atleast_2d(np.asarray(X, np.float64))
        if not hasattr(self, "state_"):
            self.start(Schema.numeric(rows.shape[1]))
        if len(proba) != len(actual) or rows.shape != (len(actual), self.schema_.n_features):
            raise InputError("the labels, scores and rows do not match in size")
        return self.process(rows, actual, chosen, proba)

    def process(self, X: Floats, y: Ints, predicted: Ints, scores: Floats) -> Ints:
        """The signals for encoded rows."""
        parts, done = [np.zeros(0, np.int64)], 0
        while done < len(y):
            rows = slice(done, done + _ROWS_PER_CALL)
            parts.append(self.until_drift(X[rows], y[rows], predicted[rows], scores[rows]))
            done += len(parts[-1])
        return np.concatenate(parts)
