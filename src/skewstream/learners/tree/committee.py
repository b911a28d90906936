"""A forest as the members of an ensemble."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skewstream.arrays import Floats, Ints, Records
from skewstream.learners.committee import Committee
from skewstream.learners.tree.growing import clear_tree
from skewstream.learners.tree.layout import Forest
from skewstream.learners.tree.stepping import vote_then_learn
from skewstream.learners.tree.storing import forest_of, restored_forest, used_arrays
from skewstream.storage.states import Stored

NO_SCORES = np.zeros((1, 0, 0))  # for members that learn without voting


@dataclass
class TreeCommittee(Committee):
    """Each tree of the forest is a member. Only the nodes that are in use are stored or pickled."""

    forest: Forest

    def __getstate__(self) -> tuple[Records, Records, dict[str, np.ndarray]]:
        return self.forest.rules, self.forest.columns, used_arrays(self.forest)

    def __setstate__(self, state: Any) -> None:
        rules, columns, arrays = state
        self.forest = forest_of(rules.copy(), columns.copy(), arrays)

    def stored_parts(self) -> dict[str, np.ndarray]:
        return used_arrays(self.forest)

    def restore(self, stored: Stored) -> None:
        self.forest = restored_forest(self.forest, stored)

    def clear(self, member: int) -> None:
        clear_tree(self.forest, member)

    def vote_then_learn(
        self, members: Ints, votes: Floats, X: Floats, y: Ints, weights: Floats, scores: Floats
    ) -> None:
        vote_then_learn(self.forest, members, votes, X, y, weights, scores)

    def teach(self, members: Ints, X: Floats, y: Ints, w: Floats) -> None:
        if len(y):
            self.vote_then_learn(members, np.zeros(len(members)), X, y, w[None], NO_SCORES)
