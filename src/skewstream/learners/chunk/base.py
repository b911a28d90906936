"""The pool of members, and the buffer that lets a chunk method work row by row."""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.learners.committee import Committee
from skewstream.learners.members import new_committee
from skewstream.learners.periodic import PeriodicLearner
from skewstream.online.recent import RecentRows, new_recent_rows
from skewstream.online.voting import add_votes
from skewstream.parameters import MAX_MEMBERS, megabytes_of, require_count
from skewstream.schema import UNLABELLED, Schema


class Rows(NamedTuple):
    X: Floats
    y: Ints
    w: Floats

    def take(self, rows: Ints) -> Rows:
        return Rows(self.X.take(rows, axis=0), self.y[rows], self.w[rows])

    def join(self, other: Rows) -> Rows:
        return Rows._make(np.concatenate(pair) for pair in zip(self, other, strict=True))

    def shuffled(self, random: np.random.Generator) -> Rows:
        return self.take(random.permutation(len(self.y)))

    def minority(self) -> int:
        """The smallest class that is present; the later one among equals."""
        counts = np.bincount(self.y)
        return int(np.flatnonzero(counts == counts[counts > 0].min())[-1])


class Pool(NamedTuple):
    committee: Committee
    born: Ints  # per seat, the number of its member's chunk; 0 if it is free
    votes: Floats
    proba: Floats  # [member, row, class] on the chunk so far, kept from predicting it
    class_counts: Floats
    recent: RecentRows
    own: Any  # whatever else the method keeps


class ChunkEnsemble(PeriodicLearner):
    """A chunk with one class changes nothing, and an empty pool answers the commonest class."""

    estimator: Any
    n_estimators: int
    chunk_size: int
    state_: Pool

    _models_per_seat = 1
    _updates_members = False

    @abstractmethod
    def _learn(self, chunk: Rows, proba: Floats, random: np.random.Generator) -> None:
        """Update the pool. `proba` is what `_members()` predicted for the chunk."""

    def _new_own(self, schema: Schema) -> Any:
        return []

    def _new_state(self, schema: Schema) -> Pool:
        require_count(self, n_estimators=(1, MAX_MEMBERS), chunk_size=(2, 10**7))
        n_seats = self.n_estimators + 1  # one for the candidate
        n_models = n_seats * self._models_per_seat
        return Pool(
            new_committee(
                self.estimator,
                schema,
                n_models,
                self.seed_,
                megabytes_of(self),
                self._updates_members,
            ),
            np.zeros(n_seats, np.int64),
            np.zeros(n_seats),
            np.zeros((n_seats, self.chunk_size, schema.n_classes)),
            np.zeros(schema.n_classes),
            new_recent_rows(self.chunk_size, schema),
            self._new_own(schema),
        )

    def _members(self) -> Ints:
        """The seats that are taken, from the oldest member to the newest."""
        born = self.state_.born
        return born.argsort()[len(born) - np.count_nonzero(born) :]

    def _proba(self, seats: Ints, X: Floats) -> Floats:
        return self.state_.committee.proba(seats, X, len(self.state_.class_counts))

    def _free_seat(self) -> int:
        return int(self.state_.born.argmin())

    def _train(self, model: int, rows: Rows) -> None:
        """Make a fresh model, which learns the rows once."""
        self.state_.committee.clear(model)
        self.state_.committee.teach(np.array([model]), *rows)

    def _admit(self, seat: int) -> None:
        self.state_.born[seat] = self._n_learned // self.chunk_size

    def _admit_in_turn(self, seat: int) -> None:
        """Admit a member, at the cost of the oldest if the pool is full."""
        self._admit(seat)
        if self.state_.born.all():
            self.state_.born[self.state_.born.argmin()] = 0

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
            seen = np.cumsum(
                [state.class_counts, *(y[:, None] == np.arange(scores.shape[1]))], axis=0
            )
            scores[:], state.class_counts[:] = seen[:-1], seen[-1]
            return
        proba, first = self._proba(members, X), self._n_learned % self.chunk_size
        add_votes(proba, state.votes[members], scores)
        labelled = y != UNLABELLED
        kept = proba if labelled.all() else proba[:, labelled]
        state.proba[: len(members), first : first + kept.shape[1]] = kept

    def _end_period(self, X: Floats, y: Ints, w: Floats) -> None:
        if y.min() < y.max():
            random = np.random.default_rng([self.seed_, self._n_learned])
            self._learn(
                Rows(X, y, w), self.state_.proba[: np.count_nonzero(self.state_.born)], random
            )

    def _cross_validated(
        self, chunk: Rows, random: np.random.Generator, prepare: Any = None
    ) -> Floats:
        """Held-out probabilities from five stratified folds, as the outputs of one member."""
        order = random.permutation(len(chunk.y))
        order = order[chunk.y[order].argsort(kind="stable")]
        folds = np.empty(len(order), np.int64)
        folds[order] = np.arange(len(order)) % 5
        proba, seat = np.zeros((1, *self.state_.proba.shape[1:])), self._free_seat()
        for fold in range(5):
            held_out, others = order[fold::5], chunk.take(np.flatnonzero(folds != fold))
            self._train(seat, prepare(others) if prepare else others)
            proba[0, held_out] = self._proba(np.array([seat]), chunk.X.take(held_out, axis=0))[0]
        return proba
