"""Methods that enrich each chunk with minority rows of earlier ones."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.learners.chunk.base import ChunkEnsemble, Rows
from skewstream.learners.chunk.quality import quality
from skewstream.learners.chunk.samplers import nearest, standardised
from skewstream.online.recent import RecentRows, new_recent_rows
from skewstream.parameters import require_count, require_range
from skewstream.schema import Label, Schema


class _WithStore(ChunkEnsemble):
    ratio: float
    store_size: int

    @property
    def multiclass(self) -> bool:
        return False

    @abstractmethod
    def _learn_with(
        self,
        chunk: Rows,
        is_minority: np.ndarray,
        stored: Rows,
        proba: Floats,
        random: np.random.Generator,
    ) -> None: ...

    def _new_own(self, schema: Schema) -> RecentRows:
        require_count(self, store_size=(1, 10**7))
        require_range(self, ratio=(0.001, 1))
        return new_recent_rows(self.store_size, schema)

    def _learn(self, chunk: Rows, proba: Floats, random: np.random.Generator) -> None:
        store, minority = self.state_.own, chunk.minority()
        stored = Rows(*store.in_order())
        stored = stored.take(np.flatnonzero(stored.y == minority))  # The classes may have swapped.
        self._learn_with(chunk, chunk.y == minority, stored, proba, random)
        store.add(*chunk.take(np.flatnonzero(chunk.y == minority)))


class UncorrelatedBagging(_WithStore):
    """After Gao et al. (2007), in our reading, checked against no source.

    On each chunk, each fresh member learns its own part of the majority and a sample of the stored
    minority rows, so that it has `ratio` minority rows for each of the majority.

    >>> model = UncorrelatedBagging(chunk_size=40, random_state=1)
    >>> model.fit([[0.0], [0.0], [1.0]] * 40, [0, 0, 1] * 40).predict([[1.0]]).tolist()
    [1]
    """

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 5,
        chunk_size: int = 500,
        ratio: float = 0.5,
        store_size: int = 5_000,
        random_state: int | None = None,
        positive: Label | None = None,
        max_megabytes: float = 512,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.chunk_size = chunk_size
        self.ratio = ratio
        self.store_size = store_size
        self.random_state = random_state
        self.positive = positive
        self.max_megabytes = max_megabytes

    def _learn_with(
        self,
        chunk: Rows,
        is_minority: np.ndarray,
        stored: Rows,
        proba: Floats,
        random: np.random.Generator,
    ) -> None:
        minority = stored.join(chunk.take(np.flatnonzero(is_minority)))
        majority = random.permutation(np.flatnonzero(~is_minority))
        for seat in range(self.n_estimators):
            part = majority[seat :: self.n_estimators][: int(len(minority.y) / self.ratio)]
            sample = random.permutation(len(minority.y))[: math.ceil(self.ratio * len(part)) or 1]
            self._train(seat, minority.take(sample).join(chunk.take(part)).shuffled(random))
            self._admit(seat)
        self.state_.votes.fill(1.0)


class _Selective(_WithStore):
    """Tops the chunk's minority up towards a share of `ratio`, with the best stored rows."""

    @abstractmethod
    def _remoteness(
        self, stored: Floats, chunk: Floats, is_minority: np.ndarray
    ) -> Floats | Ints: ...

    def _learn_with(
        self,
        chunk: Rows,
        is_minority: np.ndarray,
        stored: Rows,
        proba: Floats,
        random: np.random.Generator,
    ) -> None:
        n_wanted = max(int(self.ratio * len(chunk.y)) - is_minority.sum(), 0)
        if 0 < n_wanted < len(stored.y):
            stored = stored.take(np.arange(len(stored.y))[::-1])  # the newest among equals
            past, now = standardised(self.schema_, chunk.X, stored.X, chunk.X)
            stored = stored.take(self._remoteness(past, now, is_minority).argsort(kind="stable"))
        seat = self._free_seat()
        self._train(
            seat, chunk.join(stored.take(np.arange(len(stored.y))[:n_wanted])).shuffled(random)
        )
        proba = np.concatenate([proba, self._proba(np.array([seat]), chunk.X)])
        self._admit_in_turn(seat)
        mse = quality("mse", proba[-self.n_estimators :], chunk)
        self._set_votes(self._members(), -np.log(np.maximum(mse, 1e-6)))


class SERA(_Selective):
    """Selective recursion (Chen & He 2009), in our reading, checked against no source.

    One model per chunk predicts alone. Stored rows are chosen by Mahalanobis distance.

    >>> model = SERA(chunk_size=40, random_state=1)
    >>> model.fit([[0.0], [0.0], [1.0]] * 40, [0, 0, 1] * 40).predict([[1.0]]).tolist()
    [1]
    """

    n_estimators = 1

    def __init__(
        self,
        estimator: Any = None,
        chunk_size: int = 500,
        ratio: float = 0.5,
        store_size: int = 5_000,
        random_state: int | None = None,
        positive: Label | None = None,
        max_megabytes: float = 512,
    ) -> None:
        self.estimator = estimator
        self.chunk_size = chunk_size
        self.ratio = ratio
        self.store_size = store_size
        self.random_state = random_state
        self.positive = positive
        self.max_megabytes = max_megabytes

    def _remoteness(self, stored: Floats, chunk: Floats, is_minority: np.ndarray) -> Floats:
        minority = chunk[is_minority]
        gaps = stored - minority.mean(axis=0)
        if len(minority) <= minority.shape[1]:
            return (gaps**2).sum(axis=1)
        return (
            gaps @ np.linalg.pinv(np.atleast_2d(np.cov(minority.T)), 1e-10, hermitian=True) * gaps
        ).sum(axis=1)


class REA(_Selective):
    """The recursive ensemble approach (Chen & He 2011).

    Stored rows are chosen by the minority among their 10 nearest rows of the chunk. Members weigh
    ln(1 / MSE), which is our reading, checked against no source. The paper keeps every member; to
    bound memory, we keep the newest `n_estimators`.

    >>> model = REA(chunk_size=40, random_state=1)
    >>> model.fit([[0.0], [0.0], [1.0]] * 40, [0, 0, 1] * 40).predict([[1.0]]).tolist()
    [1]
    """

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 100,
        chunk_size: int = 500,
        ratio: float = 0.5,
        store_size: int = 5_000,
        random_state: int | None = None,
        positive: Label | None = None,
        max_megabytes: float = 512,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.chunk_size = chunk_size
        self.ratio = ratio
        self.store_size = store_size
        self.random_state = random_state
        self.positive = positive
        self.max_megabytes = max_megabytes

    def _remoteness(self, stored: Floats, chunk: Floats, is_minority: np.ndarray) -> Ints:
        return (~is_minority[nearest(stored, chunk, 10)]).sum(axis=1)
