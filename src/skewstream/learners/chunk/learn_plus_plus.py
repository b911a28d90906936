"""Learn++.CDS and Learn++.NIE (Ditzler & Polikar 2013), which weigh members by their error logs."""

from typing import Any

import numpy as np
from scipy.special import expit

from skewstream.arrays import Floats, Ints
from skewstream.learners.chunk.base import ChunkEnsemble, Rows
from skewstream.learners.chunk.quality import quality
from skewstream.learners.chunk.samplers import smote
from skewstream.parameters import require_choice
from skewstream.schema import Label, Schema

# The weight of a log's entry by its age in chunks. Older ones would weigh less than a millionth.
_SLOPE, _HALFWAY = 0.5, 11
_AGE_WEIGHTS = expit(_SLOPE * (_HALFWAY - np.arange(40)))


class _LearnPlusPlus(ChunkEnsemble):
    """Members vote for their label. The paper keeps them all; we keep the newest `n_estimators`."""

    @property
    def multiclass(self) -> bool:
        return False

    def _new_own(self, schema: Schema) -> Floats:
        return np.full((self.n_estimators + 1, len(_AGE_WEIGHTS)), np.nan)

    def _models_of(self, seats: Ints) -> Ints:
        return (seats[:, None] * self._models_per_seat + np.arange(self._models_per_seat)).ravel()

    def _proba(self, seats: Ints, X: Floats) -> Floats:
        proba = super()._proba(self._models_of(seats), X)
        ayes = (proba[..., 1] > proba[..., 0]).reshape(len(seats), self._models_per_seat, len(X))
        positive = 2 * ayes.sum(axis=1) > self._models_per_seat
        return np.stack([~positive, positive], axis=2).astype(np.float64)

    def _log_errors(self, seat: int, errors: Floats) -> None:
        """Admit the new member, and weigh all by `errors`, of which its own is the last."""
        logs = self.state_.own
        logs[seat] = np.nan
        self._admit_in_turn(seat)
        members = self._members()
        capped = np.minimum(errors[-len(members) :], 0.5)
        logs[members] = np.column_stack([capped / (1 - capped), logs[members, :-1]])
        entries = logs[members]
        average = np.nansum(entries * _AGE_WEIGHTS, axis=1) / (np.isfinite(entries) @ _AGE_WEIGHTS)
        self._set_votes(members, -np.log(np.maximum(average, 0.01)))


class LearnCDS(_LearnPlusPlus):
    """Learn++.CDS: a member per chunk with SMOTE rows, judged most on what the ensemble gets wrong.

    >>> model = LearnCDS(chunk_size=40, random_state=1)
    >>> model.fit([[0.0], [0.0], [1.0]] * 40, [0, 0, 1] * 40).predict([[1.0]]).tolist()
    [1]
    """

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 100,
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
        members, seat = self._members(), self._free_seat()
        synthetic = smote(chunk, per_row=2, k=3, schema=self.schema_, random=random)
        rows = chunk.join(synthetic)
        proba = np.concatenate([proba, self._proba(members, synthetic.X)], axis=1)
        right = np.tensordot(self.state_.votes[members], proba, 1).argmax(axis=1) == rows.y
        error, emphasis = np.average(~right, weights=rows.w), np.ones(len(right))
        if len(members) and error < 1:
            emphasis[right] = error / (1 - error) if error else 1 / len(right)
        self._train(seat, rows.shuffled(random))
        proba = np.concatenate([proba, self._proba(np.array([seat]), rows.X)])
        self._log_errors(seat, 1 - quality("accuracy", proba, rows._replace(w=rows.w * emphasis)))


class LearnNIE(_LearnPlusPlus):
    """Learn++.NIE: a member is the majority vote of five models, each on the chunk's minority and a
    fifth as many majority rows as the chunk has rows. Its error is one minus `measure`.

    >>> model = LearnNIE(chunk_size=40, random_state=1)
    >>> model.fit([[0.0], [0.0], [1.0]] * 40, [0, 0, 1] * 40).predict([[1.0]]).tolist()
    [1]
    """

    _models_per_seat = 5

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 100,
        chunk_size: int = 500,
        measure: str = "f1",
        random_state: int | None = None,
        positive: Label | None = None,
        max_megabytes: float = 512,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.chunk_size = chunk_size
        self.measure = measure
        self.random_state = random_state
        self.positive = positive
        self.max_megabytes = max_megabytes

    def _new_own(self, schema: Schema) -> Floats:
        require_choice(self, measure=("f1", "gmean", "bac"))
        return super()._new_own(schema)

    def _learn(self, chunk: Rows, proba: Floats, random: np.random.Generator) -> None:
        seats, is_minority = np.array([self._free_seat()]), chunk.y == chunk.minority()
        n_drawn = max(len(chunk.y) // self._models_per_seat, 1)
        for _ in range(2):  # A poor new member is drawn again, once.
            for model in self._models_of(seats):
                majority = random.choice(np.flatnonzero(~is_minority), n_drawn)
                self._train(
                    model, chunk.take(np.r_[np.flatnonzero(is_minority), majority]).shuffled(random)
                )
            own = self._proba(seats, chunk.X)
            if quality(self.measure, own, chunk)[0] >= 0.5:
                break
        self._log_errors(seats[0], 1 - quality(self.measure, np.concatenate([proba, own]), chunk))
