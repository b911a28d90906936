"""AWE and AUE, with the weights and samplers of Wegier & Ksieniewicz (2020)."""

from functools import partial
from typing import Any, ClassVar

import numpy as np

from skewstream.arrays import Floats
from skewstream.learners.chunk.base import FREE, ChunkEnsemble
from skewstream.learners.chunk.quality import MEASURES, quality, quality_of_guessing
from skewstream.learners.chunk.rows import Chunk
from skewstream.learners.chunk.samplers import SAMPLER, resampled
from skewstream.parameters import Choice, Constraints
from skewstream.schema import Label

_LEAST_ERROR = 0.001  # keeps the weight of a flawless member finite


class AWE(ChunkEnsemble):
    """The accuracy weighted ensemble: each chunk gives a new member, and the worst is dropped.

    Members vote by how well they did on the newest chunk.

    Parameters
    ----------
    estimator : classifier, default=None
        The template of the members: any of our learners, or a classifier of scikit-learn or River.
        One that has only `fit` will do. None stands for a Hoeffding tree.
    n_estimators : int, default=10
        The most members that the pool holds.
    chunk_size : int, default=500
        The number of labelled rows in a chunk. The model changes only at the end of one.
    weight : {"mse", "f1", "gmean", "bac"}, default="mse"
        The measure by which members are weighed, on the newest chunk as it arrived: the mean
        squared error, the minority's F1, the G-mean or the balanced accuracy.
    sampler : {"over", "under", "scut", "cluster"} or sampler, default=None
        How a chunk's classes are levelled before it is learned: by random oversampling or
        undersampling, by SCUT, by oversampling within each class's clusters, or by one of
        imbalanced-learn's samplers. That gives way to a random one on a chunk too thin for it.
    random_state : int, default=None
        The seed of its random draws.
    positive : label, default=None
        The class that matters. By default it is the rarest.
    max_megabytes : float, default=512
        The bound on the memory of all members together, if they are trees or take such a bound.

    References
    ----------
    Wang et al. (2003), "Mining concept-drifting data streams using ensemble classifiers", KDD.
    Wegier & Ksieniewicz (2020), "Application of imbalanced data classification quality metrics as
    weighting methods of the ensemble data stream classification algorithms", Entropy 22(8).

    Examples
    --------
    >>> model = AWE(weight="f1", sampler="over", chunk_size=40, random_state=1)
    >>> model.fit([[0.0], [0.0], [1.0]] * 40, [0, 0, 1] * 40).predict([[0.0], [1.0]]).tolist()
    [0, 1]
    """

    _constraints: ClassVar[Constraints] = {"weight": Choice(MEASURES), "sampler": SAMPLER}

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 10,
        chunk_size: int = 500,
        weight: str = "mse",
        sampler: Any = None,
        random_state: int | None = None,
        positive: Label | None = None,
        max_megabytes: float = 512,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.chunk_size = chunk_size
        self.weight = weight
        self.sampler = sampler
        self.random_state = random_state
        self.positive = positive
        self.max_megabytes = max_megabytes

    def _weights_from_mse(self, mse: Floats, of_guessing: float) -> Floats:
        return of_guessing - mse

    def _learn(self, chunk: Chunk, proba: Floats, random: np.random.Generator) -> None:
        resample = partial(resampled, sampler=self.sampler, schema=self.schema_, random=random)
        older, seat = self._members(), self._free_seat()
        proba = np.concatenate([proba, self._cross_validated(chunk, random, resample)])
        weights = quality(self.weight, proba, chunk)
        to_beat = quality_of_guessing(self.weight, chunk)
        if self.weight == "mse":
            weights, to_beat = self._weights_from_mse(weights, to_beat), 1 / to_beat

        rows = resample(chunk)
        self._train(seat, rows)
        if self._updates_members:
            self.state_.committee.teach(older[weights[:-1] > to_beat], *rows)
        self._admit(seat)
        members = self._members()
        if len(members) > self.n_estimators:
            self.state_.born[members[weights.argmin()]] = FREE
            stays = self.state_.born[members] != FREE
            members, weights = members[stays], weights[stays]
        self._set_votes(members, weights)


class AUE(AWE):
    """The accuracy updated ensemble: `AWE` whose members go on learning while they beat a guess.

    Parameters
    ----------
    estimator : classifier, default=None
        The template of the members: any of our learners, or a classifier of scikit-learn or River.
        It must learn incrementally. None stands for a Hoeffding tree.
    n_estimators : int, default=10
        The most members that the pool holds.
    chunk_size : int, default=500
        The number of labelled rows in a chunk. The model changes only at the end of one.
    weight : {"mse", "f1", "gmean", "bac"}, default="mse"
        The measure by which members are weighed, on the newest chunk as it arrived: the mean
        squared error, the minority's F1, the G-mean or the balanced accuracy.
    sampler : {"over", "under", "scut", "cluster"} or sampler, default=None
        How a chunk's classes are levelled before it is learned: by random oversampling or
        undersampling, by SCUT, by oversampling within each class's clusters, or by one of
        imbalanced-learn's samplers. That gives way to a random one on a chunk too thin for it.
    random_state : int, default=None
        The seed of its random draws.
    positive : label, default=None
        The class that matters. By default it is the rarest.
    max_megabytes : float, default=512
        The bound on the memory of all members together, if they are trees or take such a bound.

    References
    ----------
    Brzezinski & Stefanowski (2011), "Accuracy updated ensemble for data streams with concept
    drift", Hybrid Artificial Intelligent Systems. Wegier & Ksieniewicz (2020), "Application of
    imbalanced data classification quality metrics as weighting methods of the ensemble data stream
    classification algorithms", Entropy 22(8).

    Examples
    --------
    >>> model = AUE(weight="gmean", chunk_size=40, random_state=1)
    >>> model.fit([[0.0], [0.0], [1.0]] * 40, [0, 0, 1] * 40).predict([[0.0], [1.0]]).tolist()
    [0, 1]
    """

    _updates_members = True

    def _weights_from_mse(self, mse: Floats, of_guessing: float) -> Floats:
        return 1 / (mse + _LEAST_ERROR)
