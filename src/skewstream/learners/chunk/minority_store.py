"""Methods that enrich each chunk with minority rows of earlier ones."""

import math
from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from skewstream.arrays import Bools, Floats, Ints
from skewstream.learners.chunk.base import ChunkEnsemble
from skewstream.learners.chunk.neighbours import nearest, standardised
from skewstream.learners.chunk.quality import quality
from skewstream.learners.chunk.rows import Chunk
from skewstream.online.recent import RecentRows, new_recent_rows
from skewstream.parameters import Constraints, Count, Number
from skewstream.schema import Label, Schema

_REA_NEIGHBOURS = 10
_LEAST_MSE = 1e-6  # keeps the vote of a flawless member finite


class _WithStore(ChunkEnsemble):
    """Its own part of the state is a ring of the latest minority rows."""

    ratio: float
    store_size: int

    _constraints: ClassVar[Constraints] = {"store_size": Count(1, 10**7), "ratio": Number(0.001, 1)}

    @property
    def multiclass(self) -> bool:
        return False

    @abstractmethod
    def _learn_with(
        self,
        chunk: Chunk,
        is_minority: Bools,
        stored: Chunk,
        proba: Floats,
        random: np.random.Generator,
    ) -> None:
        """As `_learn`, with the `stored` rows of the chunk's minority class."""

    def _new_own(self, schema: Schema) -> RecentRows:
        return new_recent_rows(self.store_size, schema)

    def _learn(self, chunk: Chunk, proba: Floats, random: np.random.Generator) -> None:
        store, minority = self.state_.own, chunk.minority()
        stored = Chunk(*store.in_order())
        stored = stored.where(stored.y == minority)  # The classes may have swapped.
        self._learn_with(chunk, chunk.y == minority, stored, proba, random)
        store.add(*chunk.where(chunk.y == minority))


class UncorrelatedBagging(_WithStore):
    """Uncorrelated bagging, for two classes: members share the minority and divide the majority.

    After each chunk all members are made anew. Each learns its own part of the chunk's majority,
    and a sample of the stored minority rows. This is our reading, checked against no source.

    Parameters
    ----------
    estimator : classifier, default=None
        The template of the members: any of our learners, or a classifier of scikit-learn or River.
        One that has only `fit` will do. None stands for a Hoeffding tree.
    n_estimators : int, default=5
        The number of members.
    chunk_size : int, default=500
        The number of labelled rows in a chunk. The model changes only at the end of one.
    ratio : float, default=0.5
        How many minority rows a member learns for each row of the majority.
    store_size : int, default=5_000
        How many of the latest minority rows are kept.
    random_state : int, default=None
        The seed of its random draws.
    positive : label, default=None
        The class that matters. By default it is the rarest.
    max_megabytes : float, default=512
        The bound on the memory of all members together, if they are trees or take such a bound.

    References
    ----------
    Gao et al. (2007), "A general framework for mining concept-drifting data streams with skewed
    distributions", SIAM International Conference on Data Mining.

    Examples
    --------
    >>> model = UncorrelatedBagging(chunk_size=40, random_state=1)
    >>> model.fit([[0.0], [0.0], [1.0]] * 40, [0, 0, 1] * 40).predict([[0.0], [1.0]]).tolist()
    [0, 1]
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
        chunk: Chunk,
        is_minority: Bools,
        stored: Chunk,
        proba: Floats,
        random: np.random.Generator,
    ) -> None:
        minority = stored.join(chunk.where(is_minority))
        majority = random.permutation(np.flatnonzero(~is_minority))
        for seat in range(self.n_estimators):
            part = majority[seat :: self.n_estimators][: int(len(minority.y) / self.ratio)]
            n_sampled = max(math.ceil(self.ratio * len(part)), 1)
            sample = random.permutation(len(minority.y))[:n_sampled]
            self._train(seat, minority.take(sample).join(chunk.take(part)).shuffled(random))
            self._admit(seat)
        self.state_.votes.fill(1.0)


class _Selective(_WithStore):
    """Tops the chunk's minority up towards a share of `ratio`, with the best stored rows."""

    @abstractmethod
    def _remoteness(self, stored: Floats, chunk: Floats, is_minority: Bools) -> Floats | Ints:
        """How badly each stored row fits the chunk's minority. Both are standardised."""

    def _learn_with(
        self,
        chunk: Chunk,
        is_minority: Bools,
        stored: Chunk,
        proba: Floats,
        random: np.random.Generator,
    ) -> None:
        n_wanted = max(int(self.ratio * len(chunk.y)) - int(is_minority.sum()), 0)
        if 0 < n_wanted < len(stored.y):
            stored = stored.take(np.arange(len(stored.y))[::-1])  # the newest among equals
            past, now = standardised(self.schema_, chunk.X, stored.X, chunk.X)
            stored = stored.take(self._remoteness(past, now, is_minority).argsort(kind="stable"))
        seat = self._free_seat()
        recalled = stored.take(np.arange(min(n_wanted, len(stored.y))))
        self._train(seat, chunk.join(recalled).shuffled(random))
        proba = np.concatenate([proba, self._proba(np.array([seat]), chunk.X)])
        self._admit_in_turn(seat)
        mse = quality("mse", proba[-self.n_estimators :], chunk)
        self._set_votes(self._members(), -np.log(np.maximum(mse, _LEAST_MSE)))


class SERA(_Selective):
    """The selectively recursive approach, for two classes: one model, made anew for each chunk.

    It also learns the stored minority rows that are nearest to the chunk's own, by Mahalanobis
    distance. This is our reading, checked against no source.

    Parameters
    ----------
    estimator : classifier, default=None
        The template of the members: any of our learners, or a classifier of scikit-learn or River.
        One that has only `fit` will do. None stands for a Hoeffding tree.
    chunk_size : int, default=500
        The number of labelled rows in a chunk. The model changes only at the end of one.
    ratio : float, default=0.5
        Stored rows are added until the minority has this many rows for each row of the chunk.
    store_size : int, default=5_000
        How many of the latest minority rows are kept.
    random_state : int, default=None
        The seed of its random draws.
    positive : label, default=None
        The class that matters. By default it is the rarest.
    max_megabytes : float, default=512
        The bound on the memory of all members together, if they are trees or take such a bound.

    References
    ----------
    Chen & He (2009), "SERA: selectively recursive approach towards nonstationary imbalanced stream
    data mining", International Joint Conference on Neural Networks.

    Examples
    --------
    >>> model = SERA(chunk_size=40, random_state=1)
    >>> model.fit([[0.0], [0.0], [1.0]] * 40, [0, 0, 1] * 40).predict([[0.0], [1.0]]).tolist()
    [0, 1]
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

    def _remoteness(self, stored: Floats, chunk: Floats, is_minority: Bools) -> Floats:
        minority = chunk[is_minority]
        gaps = stored - minority.mean(axis=0)
        if len(minority) <= minority.shape[1]:  # These are too few rows for a covariance.
            return (gaps**2).sum(axis=1)
        precision = np.linalg.pinv(np.atleast_2d(np.cov(minority.T)), 1e-10, hermitian=True)
        return (gaps @ precision * gaps).sum(axis=1)


class REA(_Selective):
    """The recursive ensemble approach, for two classes: a member per chunk, with recalled rows.

    A new member also learns the stored minority rows that have most of the chunk's minority among
    their 10 nearest rows. Members weigh ln(1 / MSE), which is our reading, checked against no
    source.

    Parameters
    ----------
    estimator : classifier, default=None
        The template of the members: any of our learners, or a classifier of scikit-learn or River.
        One that has only `fit` will do. None stands for a Hoeffding tree.
    n_estimators : int, default=100
        How many of the newest members are kept. The paper keeps them all.
    chunk_size : int, default=500
        The number of labelled rows in a chunk. The model changes only at the end of one.
    ratio : float, default=0.5
        Stored rows are added until the minority has this many rows for each row of the chunk.
    store_size : int, default=5_000
        How many of the latest minority rows are kept.
    random_state : int, default=None
        The seed of its random draws.
    positive : label, default=None
        The class that matters. By default it is the rarest.
    max_megabytes : float, default=512
        The bound on the memory of all members together, if they are trees or take such a bound.

    References
    ----------
    Chen & He (2011), "Towards incremental learning of nonstationary imbalanced data stream: a
    multiple selectively recursive approach", Evolving Systems 2.

    Examples
    --------
    >>> model = REA(chunk_size=40, random_state=1)
    >>> model.fit([[0.0], [0.0], [1.0]] * 40, [0, 0, 1] * 40).predict([[0.0], [1.0]]).tolist()
    [0, 1]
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

    def _remoteness(self, stored: Floats, chunk: Floats, is_minority: Bools) -> Ints:
        return (~is_minority[nearest(stored, chunk, _REA_NEIGHBOURS)]).sum(axis=1)
