"""The members of an ensemble behind one interface, be they our trees or any other learners."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.base.learner import Learner
from skewstream.random import subkey
from skewstream.schema import UNLABELLED


class Committee(ABC):
    """A fixed number of seats, each with a member that can be cleared and taught."""

    @abstractmethod
    def clear(self, member: int) -> None:
        """Make the member forget everything."""

    @abstractmethod
    def vote_then_learn(
        self, members: Ints, votes: Floats, X: Floats, y: Ints, weights: Floats, scores: Floats
    ) -> None:
        """Row by row, each member adds its probabilities times its vote, then learns.

        members, votes : (n_members,)
        weights : (n_members, n_rows), with which each learns each row
        scores : (n_members or 1, n_rows, n_classes)
        """

    def proba(self, members: Ints, X: Floats, n_classes: int) -> Floats:
        """Probabilities of shape (n_members, n_rows, n_classes); zeros where a tree abstains."""
        n_members, n_rows = len(members), len(X)
        proba, weights = np.zeros((n_members, n_rows, n_classes)), np.zeros((n_members, n_rows))
        if n_members and n_rows:
            unlabelled = np.full(n_rows, UNLABELLED)
            self.vote_then_learn(members, np.ones(n_members), X, unlabelled, weights, proba)
        return proba

    @abstractmethod
    def teach(self, members: Ints, X: Floats, y: Ints, w: Floats) -> None:
        """Have each of the members learn a chunk."""


@dataclass
class LearnerCommittee(Committee):
    """Each member is a whole learner, which may wrap another library's model."""

    learners: list[Learner]

    def clear(self, member: int) -> None:
        learner = self.learners[member]
        learner.start(learner.schema_, subkey(learner.seed_, 0))

    def vote_then_learn(
        self, members: Ints, votes: Floats, X: Floats, y: Ints, weights: Floats, scores: Floats
    ) -> None:
        for i, member in enumerate(members):
            proba = self.learners[member].process(X, y, weights[i]).proba
            scores[i % len(scores)] += votes[i] * proba

    def teach(self, members: Ints, X: Floats, y: Ints, w: Floats) -> None:
        for member in members:
            self.learners[member].learn_chunk(X, y, w)
