"""The members of an ensemble behind one interface, be they our trees or any other learners."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.learners.base import Learner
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

        `weights` has a row for each of `members`. An abstaining member adds nothing.
        """

    def vote(self, members: Ints, votes: Floats, X: Floats, scores: Floats) -> None:
        unlabelled = np.full(len(X), UNLABELLED)
        self.vote_then_learn(members, votes, X, unlabelled, np.zeros((len(votes), len(X))), scores)

    def teach(self, member: int, X: Floats, y: Ints, w: Floats) -> None:
        """Have one member learn a chunk."""
        self.vote_then_learn(np.array([member]), np.zeros(1), X, y, w[None], np.zeros((0, 0)))


@dataclass
class LearnerCommittee(Committee):
    learners: list[Learner]

    def clear(self, member: int) -> None:
        learner = self.learners[member]
        learner.start(learner.schema_, subkey(learner.seed_, 0))

    def vote_then_learn(
        self, members: Ints, votes: Floats, X: Floats, y: Ints, weights: Floats, scores: Floats
    ) -> None:
        for member, vote, w in zip(members, votes, weights, strict=True):
            scores += vote * self.learners[member].process(X, y, w).proba

    def teach(self, member: int, X: Floats, y: Ints, w: Floats) -> None:
        self.learners[member].learn_chunk(X, y, w)
