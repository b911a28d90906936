"""Learn++.CDS and Learn++.NIE (Ditzler & Polikar 2013), which weigh members by their error logs."""

from typing import Any, ClassVar

import numpy as np
from scipy.special import expit

from skewstream.arrays import Floats, Ints
from skewstream.jit import entry_kernel
from skewstream.learners.chunk.base import ChunkEnsemble
from skewstream.learners.chunk.neighbours import smote
from skewstream.learners.chunk.quality import quality
from skewstream.learners.chunk.rows import Chunk
from skewstream.parameters import Choice, Constraints
from skewstream.schema import NEGATIVE, POSITIVE, Label, Schema

# The weight of a log's entry by its age in chunks. Older ones would weigh less than a millionth.
_SLOPE, _HALFWAY = 0.5, 11
_AGE_WEIGHTS = expit(_SLOPE * (_HALFWAY - np.arange(40)))
_WORST_ERROR = 0.5  # A member that is no better than this has no say.
_LEAST_ODDS = 0.01  # keeps the vote of a flawless member finite
_SMOTE_ROWS_PER_ROW, _SMOTE_NEIGHBOURS = 2, 3
_MOST_DRAWS = 2  # of a new member of Learn++.NIE, if the first is poor


class _LearnPlusPlus(ChunkEnsemble):
    """Members vote for their label, with a weight that comes from the log of their errors."""

    @property
    def multiclass(self) -> bool:
        return False

    def _new_own(self, schema: Schema) -> Floats:
        """Each seat's odds of error on the latest chunks, the newest first; NaN before its time."""
        return np.full((self.n_estimators + 1, len(_AGE_WEIGHTS)), np.nan)

    def _models_of(self, seats: Ints) -> Ints:
        return (seats[:, None] * self._models_per_seat + np.arange(self._models_per_seat)).ravel()

    def _proba(self, seats: Ints, X: Floats) -> Floats:
        proba = super()._proba(self._models_of(seats), X)
        answers = np.empty((len(seats), len(X), 2))
        _answer_by_majority(proba, answers)
        return answers

    def _log_errors(self, seat: int, errors: Floats) -> None:
        """Admit the new member, and weigh all by `errors`, of which its own is the last."""
        logs = self.state_.own
        logs[seat] = np.nan
        self._admit_in_turn(seat)
        members = self._members()
        capped = np.minimum(errors[-len(members) :], _WORST_ERROR)
        logs[members] = np.column_stack([capped / (1 - capped), logs[members, :-1]])
        entries = logs[members]
        average = np.nansum(entries * _AGE_WEIGHTS, axis=1) / (np.isfinite(entries) @ _AGE_WEIGHTS)
        self._set_votes(members, -np.log(np.maximum(average, _LEAST_ODDS)))


@entry_kernel
def _answer_by_majority(proba: Floats, answers: Floats) -> None:
    """Give each member's answer as a probability of 1, for the class that most of its models chose.

    proba : (n_members * models_per_member, n_rows, 2)
    answers : (n_members, n_rows, 2), gets the result
    """
    n_models = len(proba) // max(len(answers), 1)
    for member in range(len(answers)):
        for i in range(answers.shape[1]):
            n_positive = 0
            for model in range(member * n_models, (member + 1) * n_models):
                n_positive += proba[model, i, POSITIVE] > proba[model, i, NEGATIVE]
            answers[member, i, POSITIVE] = 2 * n_positive > n_models
            answers[member, i, NEGATIVE] = 2 * n_positive <= n_models


class LearnCDS(_LearnPlusPlus):
    """Learn++.CDS, for two classes: each chunk, with SMOTE rows added, gives a new member.

    A member votes by its errors on the latest chunks, in which the rows that the whole ensemble
    gets wrong count most.

    Parameters
    ----------
    estimator : classifier, default=None
        The template of the members: any of our learners, or a classifier of scikit-learn or River.
        One that has only `fit` will do. None stands for a Hoeffding tree.
    n_estimators : int, default=100
        How many of the newest members are kept. The paper keeps them all.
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
    Ditzler & Polikar (2013), "Incremental learning of concept drift from streaming imbalanced
    data", IEEE Transactions on Knowledge and Data Engineering 25(10).

    Examples
    --------
    >>> model = LearnCDS(chunk_size=40, random_state=1)
    >>> model.fit([[0.0], [0.0], [1.0]] * 40, [0, 0, 1] * 40).predict([[0.0], [1.0]]).tolist()
    [0, 1]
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

    def _learn(self, chunk: Chunk, proba: Floats, random: np.random.Generator) -> None:
        members, seat = self._members(), self._free_seat()
        minority = np.flatnonzero(chunk.y == chunk.minority())
        origins = np.arange(len(minority)).repeat(_SMOTE_ROWS_PER_ROW)
        synthetic = smote(chunk, minority, origins, _SMOTE_NEIGHBOURS, self.schema_, random)
        rows = chunk.join(synthetic)
        proba = np.concatenate([proba, self._proba(members, synthetic.X)], axis=1)

        # The rows that the ensemble gets right count less, as in AdaBoost.
        right = np.tensordot(self.state_.votes[members], proba, 1).argmax(axis=1) == rows.y
        error, emphasis = np.average(~right, weights=rows.w), np.ones(len(right))
        if len(members) and error < 1:
            emphasis[right] = error / (1 - error) if error else 1 / len(right)

        self._train(seat, rows.shuffled(random))
        proba = np.concatenate([proba, self._proba(np.array([seat]), rows.X)])
        self._log_errors(seat, 1 - quality("accuracy", proba, rows._replace(w=rows.w * emphasis)))


class LearnNIE(_LearnPlusPlus):
    """Learn++.NIE, for two classes: each chunk gives a new member of five undersampled models.

    Each model learns the chunk's minority, and a fifth as many majority rows as the chunk has rows.
    The member answers by their majority, and votes by its errors on the latest chunks.

    Parameters
    ----------
    estimator : classifier, default=None
        The template of the members: any of our learners, or a classifier of scikit-learn or River.
        One that has only `fit` will do. None stands for a Hoeffding tree.
    n_estimators : int, default=100
        How many of the newest members are kept. The paper keeps them all.
    chunk_size : int, default=500
        The number of labelled rows in a chunk. The model changes only at the end of one.
    measure : {"f1", "gmean", "bac"}, default="f1"
        A member's error is one minus this: the minority's F1, the G-mean or the balanced accuracy.
    random_state : int, default=None
        The seed of its random draws.
    positive : label, default=None
        The class that matters. By default it is the rarest.
    max_megabytes : float, default=512
        The bound on the memory of all members together, if they are trees or take such a bound.

    References
    ----------
    Ditzler & Polikar (2013), "Incremental learning of concept drift from streaming imbalanced
    data", IEEE Transactions on Knowledge and Data Engineering 25(10).

    Examples
    --------
    >>> model = LearnNIE(chunk_size=40, random_state=1)
    >>> model.fit([[0.0], [0.0], [1.0]] * 40, [0, 0, 1] * 40).predict([[0.0], [1.0]]).tolist()
    [0, 1]
    """

    _constraints: ClassVar[Constraints] = {"measure": Choice(("f1", "gmean", "bac"))}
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

    def _learn(self, chunk: Chunk, proba: Floats, random: np.random.Generator) -> None:
        seats, is_minority = np.array([self._free_seat()]), chunk.y == chunk.minority()
        minority, majority = np.flatnonzero(is_minority), np.flatnonzero(~is_minority)
        n_drawn = max(len(chunk.y) // self._models_per_seat, 1)
        for _ in range(_MOST_DRAWS):
            for model in self._models_of(seats):
                rows = np.concatenate([minority, random.choice(majority, n_drawn)])
                self._train(model, chunk.take(rows).shuffled(random))
            answers = self._proba(seats, chunk.X)
            if 1 - quality(self.measure, answers, chunk)[0] <= _WORST_ERROR:
                break
        errors = 1 - quality(self.measure, np.concatenate([proba, answers]), chunk)
        self._log_errors(seats[0], errors)
