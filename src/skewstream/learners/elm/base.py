"""What all the ELMs do: collect some first rows, fix the inputs' scale on them, and start."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.learners.elm.networks import Networks, new_networks
from skewstream.learners.periodic import PeriodicLearner
from skewstream.online.dense import Densifier, densified
from skewstream.parameters import Constraints, Count
from skewstream.schema import UNLABELLED, Schema

LONGEST_PERIOD = 10**6


class ELM(PeriodicLearner):
    """An extreme learning machine, which abstains until it has `n_initial` rows to fit.

    Besides `recent`, its state has a `densifier`. The methods of subclasses get `dense` rows, of
    shape (n_rows, n_columns), with standardised numbers and one-hot categories.
    """

    _constraints: ClassVar[Constraints] = {
        "n_hidden": Count(1, 2_000),
        "n_initial": Count(1, LONGEST_PERIOD),
        "period": Count(1, LONGEST_PERIOD),
    }
    n_hidden: int
    n_initial: int
    period: int

    @abstractmethod
    def _first_fit(self, dense: Floats, y: Ints, w: Floats) -> None:
        """Fit the model to its first `n_initial` rows."""

    @abstractmethod
    def _run(self, dense: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        """Score and learn rows that come after the first fit. Unlabelled ones have no weight."""

    def _review(self, dense: Floats, y: Ints, w: Floats) -> None:
        """Update the model from the rows of the period that has just ended, if it needs that."""

    def _new_networks(
        self, n_networks: int, densifier: Densifier, schema: Schema, subseed: int = 0
    ) -> Networks:
        """Draw hidden layers, which are independent of those with another `subseed`."""
        random = np.random.default_rng([self.seed_, subseed])
        return new_networks(n_networks, self.n_hidden, densifier, schema.n_classes, random)

    def _next_update(self, n_learned: int) -> int:
        n_periods = max((n_learned - self.n_initial) // self.period + 1, 0)
        return self.n_initial + n_periods * self.period

    def _within_period(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        if self._n_learned >= self.n_initial:
            self._run(densified(self.state_.densifier, X), y, w * (y != UNLABELLED), scores)

    def _end_period(self, X: Floats, y: Ints, w: Floats) -> None:
        densifier = self.state_.densifier
        if self._n_learned == self.n_initial:
            # Given labels, the densifier learns its scale. That happens only here, because the
            # fitted weights hold for one scale alone.
            densified(densifier, X, y)
            self._first_fit(densified(densifier, X), y, w)
        else:
            period = slice(-self.period, None)
            self._review(densified(densifier, X[period]), y[period], w[period])
