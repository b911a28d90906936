"""AWE and AUE, with the weights and samplers of Wegier & Ksieniewicz (2020)."""

from functools import partial
from typing import Any

import numpy as np

from skewstream.arrays import Floats
from skewstream.learners.chunk.base import ChunkEnsemble, Rows
from skewstream.learners.chunk.quality import MEASURES, quality, quality_of_guessing
from skewstream.learners.chunk.samplers import require_sampler, resampled
from skewstream.parameters import require_choice
from skewstream.schema import Label, Schema


class AWE(ChunkEnsemble):
    """The accuracy weighted ensemble (Wang et al. 2003): a new member per chunk, the worst dropped.

    `weight` is "mse", "f1", "gmean" or "bac", on the chunk as it arrived. `sampler` is None,
    "over" or "under" for random resampling, "scut", "cluster" for oversampling within each class's
    clusters, or one of imbalanced-learn's, which gives way to a random one on a chunk too thin for
    it. `estimator` is a Hoeffding tree by default, or any other classifier, even one with only
    `fit`.

    >>> model = AWE(weight="f1", sampler="over", chunk_size=40, random_state=1)
    >>> model.fit([[0.0], [0.1], [0.2], [1.0]] * 20, [0, 0, 0, 1] * 20).predict([[1.0]]).tolist()
    [1]
    """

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

    def _new_own(self, schema: Schema) -> list:
        require_choice(self, weight=MEASURES)
        require_sampler(self.sampler)
        return []

    def _weights_from_mse(self, mse: Floats, of_guessing: float) -> Floats:
        return of_guessing - mse

    def _learn(self, chunk: Rows, proba: Floats, random: np.random.Generator) -> None:
        resample = partial(resampled, sampler=self.sampler, schema=self.schema_, random=random)
        older, seat = self._members(), self._free_seat()
        proba = np.concatenate([proba, self._cross_validated(chunk, random, resample)])
        weights, bar = quality(self.weight, proba, chunk), quality_of_guessing(self.weight, chunk)
        if self.weight == "mse":
            weights, bar = self._weights_from_mse(weights, bar), 1 / bar

        rows = resample(chunk)
        self._train(seat, rows)
        if self._updates_members:
            self.state_.committee.teach(older[weights[:-1] > bar], *rows)
        self._admit(seat)
        members = self._members()
        if len(members) > self.n_estimators:
            self.state_.born[members[weights.argmin()]] = 0
            stays = self.state_.born[members] > 0
            members, weights = members[stays], weights[stays]
        self._set_votes(members, weights)


class AUE(AWE):
    """The accuracy updated ensemble (Brzezinski & Stefanowski 2011), with the parameters of `AWE`.

    Members that beat a guess also learn each new chunk, so `estimator` must learn incrementally.
    """

    _updates_members = True

    def _weights_from_mse(self, mse: Floats, of_guessing: float) -> Floats:
        return 1 / (mse + 0.001)
