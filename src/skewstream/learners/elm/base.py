"""What all the ELMs do: collect some first rows, fix the inputs' scale on them, and start."""

from abc import abstractmethod

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.learners.elm.networks import MAX_HIDDEN, Networks, new_networks
from skewstream.learners.periodic import PeriodicLearner
from skewstream.online.dense import Densifier, densified
from skewstream.parameters import require_count
from skewstream.schema import Schema


class ELM(PeriodicLearner):
    """Its state also has a `densifier`. Until the first fit it abstains."""

    n_hidden: int
    n_initial: int
    period: int

    @abstractmethod
    def _first_fit(self, Z: Floats, y: Ints, w: Floats) -> None: ...

    @abstractmethod
    def _run(self, Z: Floats, y: Ints, w: Floats, scores: Floats) -> None: ...

    def _review(self, Z: Floats, y: Ints, w: Floats) -> None:
        """Act on a period's rows, if there is anything to do."""

    def _networks(self, count: int, densifier: Densifier, schema: Schema, part: int) -> Networks:
        require_count(self, n_hidden=(1, MAX_HIDDEN), n_initial=(1, 10**6), period=(1, 10**6))
        random = np.random.default_rng([self.seed_, part])
        return new_networks(count, self.n_hidden, densifier, schema.n_classes, random)

    def _next_update(self, n_learned: int) -> int:
        n_periods = max((n_learned - self.n_initial) // self.period + 1, 0)
        return self.n_initial + n_periods * self.period

    def _within_period(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        if self._n_learned >= self.n_initial:
            self._run(densified(self.state_.densifier, X), y, w * (y >= 0), scores)

    def _end_period(self, X: Floats, y: Ints, w: Floats) -> None:
        densifier = self.state_.densifier
        if self._n_learned == self.n_initial:
            densified(densifier, X, y)  # The scale stays as it is now: the fit depends on it.
            self._first_fit(densified(densifier, X), y, w)
        else:
            period = slice(-self.period, None)
            self._review(densified(densifier, X[period]), y[period], w[period])
