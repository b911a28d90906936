"""What the chunk ensembles share: a pool of members, which changes after each chunk.

A member sits in a numbered seat. There is one seat more than there are members, for the candidate
that learns the newest chunk.
"""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.learners.chunk.rows import Chunk
from skewstream.learners.committee import Committee
from skewstream.learners.members import new_committee
from skewstream.learners.periodic import PeriodicLearner
from skewstream.online.recent import RecentRows, new_recent_rows
from skewstream.online.voting import add_votes
from skewstream.parameters import MEGABYTES, N_MEMBERS, Constraints, Count
from skewstream.schema import UNLABELLED, Schema

CHUNK_SIZE = Count(2, 10**7)
FREE = 0  # what a seat has for `born` while it is empty
_N_FOLDS = 5


class Pool(NamedTuple):
    committee: Committee
    born: Ints  # [seat], the number of the chunk that its member was made from, counted from 1
    votes: Floats  # [seat]
    proba: Floats  # [member, row, class] on the chunk so far, kept from predicting it
    class_counts: Floats  # of the rows before the first member
    recent: RecentRows  # the chunk so far
    own: Any  # whatever else the method keeps


class ChunkEnsemble(PeriodicLearner):
    """The base of the ensembles that train a member on each chunk of labelled rows.

    A chunk with one class changes nothing, and an empty pool answers the commonest class.
    """

    estimator: Any
    n_estimators: int
    chunk_size: int
    max_megabytes: float
    state_: Pool

    _constraints: ClassVar[Constraints] = {
        "n_estimators": N_MEMBERS,
        "chunk_size": CHUNK_SIZE,
        "max_megabytes": MEGABYTES,
    }
    _models_per_seat = 1
    _updates_members = False  # whether a member learns later chunks too

    @abstractmethod
    def _learn(self, chunk: Chunk, proba: Floats, random: np.random.Generator) -> None:
        """Update the pool. `proba` is what `_members()` predicted for the chunk."""

    def _new_own(self, schema: Schema) -> Any:
        """The method's own part of the state."""
        return []

    def _new_state(self, schema: Schema) -> Pool:
        n_seats = self.n_estimators + 1
        committee = new_committee(
            self.estimator,
            schema,
            n_seats * self._models_per_seat,
            self.seed_,
            self.max_megabytes,
            incremental=self._updates_members,
        )
        return Pool(
            committee,
            born=np.full(n_seats, FREE),
            votes=np.zeros(n_seats),
            proba=np.zeros((n_seats, self.chunk_size, schema.n_classes)),
            class_counts=np.zeros(schema.n_classes),
            recent=new_recent_rows(self.chunk_size, schema),
            own=self._new_own(schema),
        )

    def _members(self) -> Ints:
        """The seats that are taken, from the oldest member to the newest."""
        born = self.state_.born
        return born.argsort()[len(born) - np.count_nonzero(born) :]

    def _proba(self, seats: Ints, X: Floats) -> Floats:
        """These members' probabilities, of shape (n_seats, n_rows, n_classes)."""
        return self.state_.committee.proba(seats, X, len(self.state_.class_counts))

    def _free_seat(self) -> int:
        return int(self.state_.born.argmin())

    def _train(self, model: int, rows: Chunk) -> None:
        """Make a fresh model, which learns the rows once."""
        self.state_.committee.clear(model)
        self.state_.committee.teach(np.array([model]), *rows)

    def _admit(self, seat: int) -> None:
        self.state_.born[seat] = self._n_learned // self.chunk_size

    def _admit_in_turn(self, seat: int) -> None:
        """Admit a member, at the cost of the oldest if the pool is full."""
        self._admit(seat)
        born = self.state_.born
        if FREE not in born:
            born[born.argmin()] = FREE

    def _set_votes(self, members: Ints, weights: Floats) -> None:
        """Those with a positive weight vote; if there is none, the best and newest votes alone."""
        votes = self.state_.votes
        votes[members] = np.maximum(weights, 0.0)
        if weights.max() <= 0:
            votes[members[::-1][weights[::-1].argmax()]] = 1.0

    def _next_update(self, n_learned: int) -> int:
        return (n_learned // self.chunk_size + 1) * self.chunk_size

    def _within_period(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        state, members = self.state_, self._members()
        if not len(members):
            self._answer_by_class_counts(y, scores)
            return
        proba, first = self._proba(members, X), self._n_learned % self.chunk_size
        add_votes(proba, state.votes[members], scores)
        is_labelled = y != UNLABELLED
        kept = proba if is_labelled.all() else proba[:, is_labelled]
        state.proba[: len(members), first : first + kept.shape[1]] = kept

    def _answer_by_class_counts(self, y: Ints, scores: Floats) -> None:
        counts = self.state_.class_counts
        one_hot = y[:, None] == np.arange(len(counts))
        running = np.vstack([counts, one_hot]).cumsum(axis=0)
        scores[:], counts[:] = running[:-1], running[-1]

    def _end_period(self, X: Floats, y: Ints, w: Floats) -> None:
        if y.min() < y.max():
            random = np.random.default_rng([self.seed_, self._n_learned])
            n_members = np.count_nonzero(self.state_.born)
            self._learn(Chunk(X, y, w), self.state_.proba[:n_members], random)

    def _cross_validated(
        self,
        chunk: Chunk,
        random: np.random.Generator,
        prepare: Callable[[Chunk], Chunk] | None = None,
    ) -> Floats:
        """Held-out probabilities from stratified folds, of shape (1, n_rows, n_classes).

        They stand for the candidate's, which would flatter it on the rows that it has learned.
        `prepare` resamples the rows that are learned in each fold.
        """
        order = random.permutation(len(chunk.y))
        order = order[chunk.y[order].argsort(kind="stable")]
        folds = np.empty(len(order), np.int64)
        folds[order] = np.arange(len(order)) % _N_FOLDS
        seat, in_order = self._free_seat(), chunk.X.take(order, axis=0)
        seats, by_fold = np.array([seat]), np.empty((1, *self.state_.proba.shape[1:]))
        for fold in range(_N_FOLDS):
            others = chunk.where(folds != fold)
            self._train(seat, prepare(others) if prepare else others)
            by_fold[:, fold::_N_FOLDS] = self._proba(seats, in_order[fold::_N_FOLDS].copy())
        return by_fold.take(order.argsort(), axis=1)
