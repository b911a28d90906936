"""A forest as the members of an ensemble."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.jit import entry_kernel
from skewstream.learners.committee import Committee
from skewstream.learners.tree.growing import clear_tree, enlarged
from skewstream.learners.tree.layout import Forest
from skewstream.learners.tree.stepping import FINISHED, vote_then_learn
from skewstream.learners.tree.storing import restored_forest, used_arrays
from skewstream.storage.states import Stored


@entry_kernel
def _clear_tree(forest: Forest, tree: int) -> None:
    clear_tree(forest, tree)


@dataclass
class TreeCommittee(Committee):
    forest: Forest

    def stored_parts(self) -> dict[str, np.ndarray]:
        return used_arrays(self.forest)

    def restore(self, stored: Stored) -> None:
        self.forest = restored_forest(self.forest, stored)

    def run(self, kernel: Callable[..., int], *arguments: Any) -> None:
        """Take a kernel through its rows, and enlarge the forest whenever it stops for room.

        It gets the forest, the arguments and a row to start from. It returns `FINISHED`, or the
        row from which to go on.
        """
        row = 0
        while (row := kernel(self.forest, *arguments, row)) != FINISHED:
            self.forest = enlarged(self.forest)

    def clear(self, member: int) -> None:
        _clear_tree(self.forest, member)

    def vote_then_learn(
        self, members: Ints, votes: Floats, X: Floats, y: Ints, weights: Floats, scores: Floats
    ) -> None:
        self.run(vote_then_learn, members, votes, X, y, weights, scores)

    def teach(self, members: Ints, X: Floats, y: Ints, w: Floats) -> None:
        if len(y):
            weights, silent = w[None].repeat(len(members), axis=0), np.zeros(len(members))
            self.vote_then_learn(members, silent, X, y, weights, np.zeros((1, 0, 0)))
