"""The Kappa Updated Ensemble."""

from typing import ClassVar, NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.errors import InvalidStateError
from skewstream.learners.chunk.base import CHUNK_SIZE
from skewstream.learners.members import default_tree
from skewstream.learners.periodic import PeriodicLearner
from skewstream.learners.tree.committee import NO_SCORES, TreeCommittee
from skewstream.learners.tree.growing import draw_features
from skewstream.learners.tree.layout import ROOT
from skewstream.online.recent import RecentRows, new_recent_rows
from skewstream.parameters import MEGABYTES, N_MEMBERS, Constraints
from skewstream.schema import UNLABELLED, Label, Schema

_GRACE_PERIOD, _DELTA = 100, 0.01  # of each tree


class _State(NamedTuple):
    trees: TreeCommittee
    recent: RecentRows
    kappas: Floats  # by seat
    spare_seat: Ints  # where the next candidate grows

    def validate(self, schema: Schema) -> None:
        if self.spare_seat[0] >= len(self.kappas):
            raise InvalidStateError("the candidate has no seat")


class KUE(PeriodicLearner):
    """The Kappa Updated Ensemble: trees on random features, which vote by their kappa.

    After each chunk the trees learn it with Poisson weights, and then vote by their kappa on it, if
    that is positive. One new tree learns the chunk too, and replaces the weakest if it is better.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees.
    chunk_size : int, default=1_000
        The number of labelled rows in a chunk. The model changes only at the end of one.
    random_state : int, default=None
        The seed of its random draws.
    positive : label, default=None
        The class that matters. By default it is the rarest.
    max_megabytes : float, default=512
        The bound on the memory of all its trees together. At it, trees stop splitting and their
        leaves go on learning.

    References
    ----------
    Cano & Krawczyk (2020), "Kappa Updated Ensemble for drifting data stream mining", Machine
    Learning 109.

    Examples
    --------
    >>> model = KUE(chunk_size=18, random_state=1).fit([[0.0], [1.0]] * 9, [0, 1] * 9)
    >>> model.predict([[0.0], [1.0]]).tolist()
    [0, 1]
    """

    _constraints: ClassVar[Constraints] = {
        "n_estimators": N_MEMBERS,
        "chunk_size": CHUNK_SIZE,
        "max_megabytes": MEGABYTES,
    }

    def __init__(
        self,
        n_estimators: int = 10,
        chunk_size: int = 1_000,
        random_state: int | None = None,
        positive: Label | None = None,
        max_megabytes: float = 512,
    ) -> None:
        self.n_estimators = n_estimators
        self.chunk_size = chunk_size
        self.random_state = random_state
        self.positive = positive
        self.max_megabytes = max_megabytes

    def _new_state(self, schema: Schema) -> _State:
        n_seats = self.n_estimators + 1
        trees = default_tree(grace_period=_GRACE_PERIOD, delta=_DELTA).plant(
            schema, n_seats, self.seed_, self.max_megabytes
        )
        random = np.random.default_rng([self.seed_, 0])
        for seat in range(self.n_estimators):
            _renew(trees, seat, random)
        recent = new_recent_rows(self.chunk_size, schema)
        return _State(trees, recent, np.zeros(n_seats), np.array([self.n_estimators]))

    def _next_update(self, n_learned: int) -> int:
        return (n_learned // self.chunk_size + 1) * self.chunk_size

    def _within_period(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        trees, _, kappas, _ = self.state_
        if len(voters := np.flatnonzero(kappas > 0)):
            unlabelled, weights = np.full(len(y), UNLABELLED), np.zeros((len(voters), len(y)))
            trees.vote_then_learn(voters, kappas[voters], X, unlabelled, weights, scores[None])

    def _end_period(self, X: Floats, y: Ints, w: Floats) -> None:
        trees, _, kappas, spare_seat = self.state_
        random = np.random.default_rng([self.seed_, self._n_learned])
        candidate, seats = int(spare_seat[0]), np.arange(len(kappas))
        _renew(trees, candidate, random)
        weights = random.poisson(1.0, (len(seats), len(y))) * w
        trees.vote_then_learn(seats, np.zeros(len(seats)), X, y, weights, NO_SCORES)
        n_classes = self.schema_.n_classes
        kappas[:] = _kappas(trees.proba(seats, X, n_classes).argmax(axis=2), y, n_classes)
        weakest = np.where(seats == candidate, np.inf, kappas).argmin()
        if self._n_learned > self.chunk_size and kappas[candidate] > kappas[weakest]:
            spare_seat[0] = weakest
        kappas[spare_seat[0]] = 0.0


def _renew(trees: TreeCommittee, seat: int, random: np.random.Generator) -> None:
    """Put an empty tree in the seat, which sees a random number of random features."""
    trees.clear(seat)
    size = int(random.integers(len(trees.forest.columns))) + 1
    draw_features(trees.forest, seat, ROOT, size, int(random.integers(2**62)))


def _kappas(chosen: Ints, y: Ints, n_classes: int) -> Floats:
    """Each member's kappa, or 1 where it is undefined. `chosen` is (n_members, n_rows)."""
    by_chance = (np.bincount(y, minlength=n_classes) / len(y))[chosen].mean(axis=1)
    gain = (chosen == y).mean(axis=1) - by_chance
    return np.divide(gain, 1 - by_chance, out=np.ones(len(chosen)), where=by_chance < 1)
