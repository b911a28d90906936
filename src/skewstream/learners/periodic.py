"""Learners that collect rows, and do their heavy work when enough have come."""

from abc import abstractmethod

from sklearn.utils import Tags

from skewstream.arrays import Floats, Ints
from skewstream.base.learner import Learner
from skewstream.cores import single_threaded
from skewstream.online.recent import end_after


class PeriodicLearner(Learner):
    """A learner whose heavy work is due at fixed counts of labelled rows.

    Blocks are cut at those counts, so the results do not depend on their size. A subclass's state
    must have a field `recent`, with a `RecentRows` that is long enough for a period.
    """

    @abstractmethod
    def _next_update(self, n_learned: int) -> int:
        """Return the count of learned rows at which the current period ends."""

    @abstractmethod
    def _within_period(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        """Do the work of `_score_then_learn` for rows of one period, before they join `recent`."""

    @abstractmethod
    def _end_period(self, X: Floats, y: Ints, w: Floats) -> None:
        """Update the model from the rows in `recent`."""

    @property
    def _n_learned(self) -> int:
        return int(self.state_.recent.n_added[0])

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        recent, done = self.state_.recent, 0
        while done < len(y):
            due = self._next_update(self._n_learned)
            rows = slice(done, end_after(y, done, due - self._n_learned))
            done = rows.stop
            self._within_period(X[rows], y[rows], w[rows], scores[rows])
            recent.add(X[rows], y[rows], w[rows])
            if self._n_learned == due:
                with single_threaded():
                    self._end_period(*recent.in_order())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # scikit-learn's toy data is less than one period.
        return tags
