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

        `weights` has a row for each of `members`, and `scores` a layer for each or one for all.
        """

    def proba(self, members: Ints, X: Floats, n_classes: int) -> Floats:
        """[member, row, class], with zeros where a tree abstains."""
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
    learners: list[Learner]

    def clear(self, member: int) -> None:
        learner = self.learners[member]
        learner.start(learner.schema_, subkey(learner.seed_, 0))

    def vote_then_learn(
        self, members: Ints, votes: Floats, X: Floats, y: Ints, weights: Floats, scores: Floats
    ) -> None:
        for i, member in enumerate(members):
            scores[i % len(scores)] += (
                votes[i] * self.learners[member].process(X, y, weights[i]).proba
            )

    def teach(self, members: Ints, X: Floats, y: Ints, w: Floats) -> None:
        for member in members:
            self.learners[member].learn_chunk(X, y, w)
