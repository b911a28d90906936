"""WAE."""

from typing import Any

import numpy as np

from skewstream.arrays import Floats
from skewstream.learners.chunk.base import ChunkEnsemble, Rows
from skewstream.learners.chunk.quality import quality
from skewstream.schema import Label


class WAE(ChunkEnsemble):
    """The weighted aging ensemble (Woźniak, Kasprzak & Cal 2013): accuracy over the root of age.

    A full pool first drops the member that its equal-weight vote misses least.

    >>> model = WAE(chunk_size=40, random_state=1)
    >>> model.fit([[0.0], [1.0]] * 40, [0, 1] * 40).predict([[1.0]]).tolist()
    [1]
    """

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 10,
        chunk_size: int = 500,
        random_state: int | None = None,
        positive: Label | None = None,
        max_megabytes: float = 512,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.chunk_size = chunk_size
        self.random_state = random_state
        self.positive = positive
        self.max_megabytes = max_megabytes

    def _learn(self, chunk: Rows, proba: Floats, random: np.random.Generator) -> None:
        born = self.state_.born
        if len(proba) == self.n_estimators:
            dropped = quality("accuracy", proba.sum(axis=0) - proba, chunk).argmax()
            born[self._members()[dropped]] = 0
            proba = np.delete(proba, dropped, axis=0)
        proba = np.concatenate([proba, self._cross_validated(chunk, random)])
        seat = self._free_seat()
        self._train(seat, chunk)
        self._admit(seat)
        members = self._members()
        ages = born[seat] - born[members] + 1
        self._set_votes(members, quality("accuracy", proba, chunk) / np.sqrt(ages))
