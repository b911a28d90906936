"""The weighted aging ensemble."""

from typing import Any

import numpy as np

from skewstream.arrays import Floats
from skewstream.learners.chunk.base import FREE, ChunkEnsemble
from skewstream.learners.chunk.quality import quality
from skewstream.learners.chunk.rows import Chunk
from skewstream.schema import Label


class WAE(ChunkEnsemble):
    """The weighted aging ensemble: a member votes with its accuracy over the root of its age.

    Each chunk gives a new member. A full pool first drops the member without which its vote, with
    equal weights, is most accurate.

    Parameters
    ----------
    estimator : classifier, default=None
        The template of the members: any of our learners, or a classifier of scikit-learn or River.
        One that has only `fit` will do. None stands for a Hoeffding tree.
    n_estimators : int, default=10
        The most members that the pool holds.
    chunk_size : int, default=500
        The number of labelled rows in a chunk. The model changes only at the end of one.
    random_state : int, default=None
        The seed of its random draws.
    positive : label, default=None
        The class that matters. By default it is the rarest.
    max_megabytes : float, default=512
        The bound on the memory of all members together, if they are trees or take such a bound.

    References
    ----------
    Woźniak, Kasprzak & Cal (2013), "Weighted aging classifier ensemble for the incremental drifted
    data streams", Flexible Query Answering Systems.

    Examples
    --------
    >>> model = WAE(chunk_size=40, random_state=1)
    >>> model.fit([[0.0], [0.0], [1.0]] * 40, [0, 0, 1] * 40).predict([[0.0], [1.0]]).tolist()
    [0, 1]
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

    def _learn(self, chunk: Chunk, proba: Floats, random: np.random.Generator) -> None:
        born = self.state_.born
        if len(proba) == self.n_estimators:
            without_each = proba.sum(axis=0) - proba
            dropped = quality("accuracy", without_each, chunk).argmax()
            born[self._members()[dropped]] = FREE
            proba = np.delete(proba, dropped, axis=0)
        proba = np.concatenate([proba, self._cross_validated(chunk, random)])
        seat = self._free_seat()
        self._train(seat, chunk)
        self._admit(seat)
        members = self._members()
        ages = born[seat] - born[members] + 1
        self._set_votes(members, quality("accuracy", proba, chunk) / np.sqrt(ages))
