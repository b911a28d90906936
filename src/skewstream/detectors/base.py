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

# The rows after a drift must be prepared again, so long blocks are cut into parts of this size.
_ROWS_PER_CALL = 4_096


class Outcomes(NamedTuple):
    """Labelled rows, with the answer that each got before it was learned."""

    X: Floats  # (n_rows, n_features)
    actual: Ints  # (n_rows,): 1 for the positive class, and 0 for any other
    predicted: Ints  # (n_rows,): in the same codes
    scores: Floats  # (n_rows,): the probability of the positive class


class Detector(Component):
    """The base class of drift detectors, which watch labels and a model's answers.

    A detector gives each row a signal: 0 if all is stable, 1 for a warning, and 2 for a drift. It
    starts afresh after each drift. With more than two classes, it sees the positive class against
    all others.

    Call `update` to use one by itself, or give it to `evaluate` or `ResetOnDrift`. A subclass
    implements `_new_state` and `_scan`.

    Examples
    --------
    >>> from skewstream import ClassADWIN
    >>> ClassADWIN().update(y=[0, 1, 0], predicted=[0, 1, 1]).tolist()
    [0, 0, 0]
    """

    @abstractmethod
    def _scan(self, outcomes: Outcomes, signals: Ints) -> int:
        """Set `signals` row by row, stop after a drift, and return how many rows were taken in.

        signals : (n_rows,), all STABLE at first
        """

    def until_drift(self, X: Floats, y: Ints, predicted: Ints, scores: Floats) -> Ints:
        """Take in encoded rows as `process` does, but stop after the first drift.

        Parameters
        ----------
        X, y, predicted, scores : ndarray
            As for `process`.

        Returns
        -------
        ndarray of int
            The signals of the rows that were taken in. Only the last can be a drift.
        """
        signals, rows = np.zeros(len(y), np.int64), np.flatnonzero(y != UNLABELLED)
        if not len(rows):
            return signals
        outcomes = Outcomes(
            X=np.ascontiguousarray(X[rows]),
            actual=(y[rows] == POSITIVE).astype(np.int64),
            predicted=(predicted[rows] == POSITIVE).astype(np.int64),
            scores=scores[rows],
        )
        labelled_signals = np.zeros(len(rows), np.int64)
        n_taken = self._scan(outcomes, labelled_signals)
        signals[rows] = labelled_signals
        if DRIFT not in labelled_signals:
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
        """Take in one row or many, and return a signal for each.

        Parameters
        ----------
        y : array-like of shape (n_rows,), or one value
            The true labels: 1 or True for the positive class, and otherwise 0 or False.
        predicted : array-like of shape (n_rows,), or one value
            The labels that the model gave before it learned each row, in the same form.
        scores : array-like of shape (n_rows,), default=None
            The model's probabilities of the positive class, for `PAUCPageHinkley`. By default the
            predicted labels serve.
        X : array-like of shape (n_rows, n_features), default=None
            The rows' numeric features, which only `MinorityWatch` needs.

        Returns
        -------
        ndarray of shape (n_rows,)
            0 where all is stable, 1 for a warning, and 2 for a drift.
        """
        actual, chosen = np.atleast_1d(y), np.atleast_1d(predicted)
        if not all(np.isin(labels, (0, 1)).all() for labels in (actual, chosen)):
            raise InputError("give a detector its labels as booleans, or as 0 and 1")
        proba = np.atleast_1d(np.asarray(chosen if scores is None else scores, np.float64))
        if np.isnan(proba).any():
            raise InputError("a detector's scores must not be missing")
        rows = np.empty((len(actual), 0)) if X is None else np.atleast_2d(np.asarray(X, np.float64))
        if not hasattr(self, "state_"):
            self.start(Schema.numeric(rows.shape[1]))
        n_rows = len(actual)
        if {len(chosen), len(proba)} != {n_rows} or rows.shape != (n_rows, self.schema_.n_features):
            raise InputError("the labels, scores and rows do not match in size")
        return self.process(rows, actual, chosen, proba)

    def process(self, X: Floats, y: Ints, predicted: Ints, scores: Floats) -> Ints:
        """Take in encoded rows, once `start` has been called, and return a signal for each.

        Parameters
        ----------
        X : ndarray of shape (n_rows, n_features)
            The encoded rows.
        y : ndarray of shape (n_rows,)
            The class codes. A row with −1 has no label, and is skipped.
        predicted : ndarray of shape (n_rows,)
            The codes of the predicted classes.
        scores : ndarray of shape (n_rows,)
            The probabilities of the positive class.

        Returns
        -------
        ndarray of shape (n_rows,)
            The signals, as for `update`.
        """
        parts, done = [np.zeros(0, np.int64)], 0
        while done < len(y):
            rows = slice(done, done + _ROWS_PER_CALL)
            parts.append(self.until_drift(X[rows], y[rows], predicted[rows], scores[rows]))
            done += len(parts[-1])
        return np.concatenate(parts)
