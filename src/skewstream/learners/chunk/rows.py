"""A chunk's rows, as the chunk ensembles pass them round."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Bools, Floats, Ints


class Chunk(NamedTuple):
    """Labelled rows with their weights: a chunk as it arrived, or what has been made of it."""

    X: Floats
    y: Ints
    w: Floats

    def take(self, rows: Ints) -> Chunk:
        return Chunk(self.X.take(rows, axis=0), self.y[rows], self.w[rows])

    def where(self, is_wanted: Bools) -> Chunk:
        return self.take(is_wanted.nonzero()[0])

    def join(self, other: Chunk) -> Chunk:
        return Chunk._make(np.concatenate(pair) for pair in zip(self, other, strict=True))

    def shuffled(self, random: np.random.Generator) -> Chunk:
        return self.take(random.permutation(len(self.y)))

    def minority(self) -> int:
        """The smallest class that is present; the later one among equals."""
        counts = np.bincount(self.y)
        return int(np.flatnonzero(counts == counts[counts > 0].min())[-1])
