"""The base class, which builds every public method of a learner on one primitive."""

import math
import operator
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import reduce
from os import PathLike
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import (
    Tags,
    assert_all_finite,
    check_array,
    check_consistent_length,
    column_or_1d,
)

from skewstream.arrays import Floats, Ints
from skewstream.errors import InputError
from skewstream.jit import entry_kernel
from skewstream.learners.encoding import (
    Encoder,
    as_table,
    features_of_row,
    features_of_table,
    is_missing,
)
from skewstream.learners.river_habits import RiverHabits
from skewstream.learners.voting import best_class
from skewstream.online.component import Component
from skewstream.schema import MAX_CLASSES, UNLABELLED, Feature, Label, Schema

# Keeps a learner's temporary arrays in the processor's cache, and Ctrl-C responsive.
_ROWS_PER_CALL = 4096

_ONE = np.ones(1)
_CODES = {code: np.array([code]) for code in range(UNLABELLED, MAX_CLASSES)}


class Predictions(NamedTuple):
    """A probability per row and encoded class, and the encoded class chosen for each row."""

    proba: Floats
    labels: Ints


@entry_kernel
def _normalise_and_choose(scores: Floats, labels: Ints) -> None:
    n_classes = scores.shape[1]
    for i in range(len(scores)):
        labels[i], total = best_class(scores[i]), 0.0
        for c in range(n_classes):
            total += scores[i, c]
        for c in range(n_classes):
            scores[i, c] = scores[i, c] / total if total > 0.0 else 1.0 / n_classes


class Learner(ClassifierMixin, RiverHabits, Component):
    """A classifier that learns row by row.

    A subclass stores its parameters in `__init__`, and writes `_new_state` and `_score_then_learn`.
    """

    encoder_: Encoder

    @property
    def multiclass(self) -> bool:
        """Whether the method is defined for more than two classes."""
        return True

    @abstractmethod
    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> Ints | None:
        """For each encoded row in turn: add its class scores to `scores`, then learn it.

        `scores` arrives zeroed, and must stay non-negative; a row left at zero is an abstention.
        A row labelled `UNLABELLED` is scored only and changes nothing; other rows have w > 0.
        Return the chosen classes only if they are not simply those with the highest score.
        """

    # Encoded rows: what evaluation and other learners call.

    def start(self, schema: Schema, seed: int | None = None) -> Self:
        """Forget everything and prepare for `schema`. `seed` serves if the model has none."""
        self.require_supported(schema)
        super().start(schema, seed)
        self.encoder_ = Encoder(schema)
        slots = schema.slots
        self._highest_codes = np.where(slots > 0, slots - 1, np.inf) if slots.any() else None
        return self

    def require_supported(self, schema: Schema) -> None:
        if not schema.features:
            raise InputError("there are no features to learn from")
        if schema.n_classes > 2 and not self.multiclass:
            raise InputError(
                f"Only binary classification is supported. {type(self).__name__} was given "
                f"{schema.n_classes} classes."
            )

    def process(self, X: Floats, y: Ints, w: Floats | None = None) -> Predictions:
        """Predict, then learn, each encoded row of the schema given to `start`."""
        X, y = np.require(X, np.float64, ["C", "W"]), np.require(y, np.int64, ["C", "W"])
        n_classes = len(self.encoder_.labels)
        if X.shape != (len(y), self.n_features_in_) or y.max(initial=0) >= n_classes:
            raise InputError("these rows do not have the schema that the model was started on")
        if self._highest_codes is not None:
            X = np.minimum(X, self._highest_codes)
        if w is None:
            w = np.ones(len(y))
        else:
            y, w = np.where(w > 0, y, UNLABELLED), np.require(w, np.float64, ["C", "W"])
        proba, labels = np.zeros((len(y), n_classes)), np.empty(len(y), np.int64)
        for start in range(0, len(y), _ROWS_PER_CALL):
            rows = slice(start, start + _ROWS_PER_CALL)
            chosen = self._score_then_learn(X[rows], y[rows], w[rows], proba[rows])
            _normalise_and_choose(proba[rows], labels[rows])
            if chosen is not None:
                labels[rows] = chosen
        return Predictions(proba, labels)

    def learn_chunk(self, X: Floats, y: Ints, w: Floats) -> None:
        """Learn encoded rows whose predictions nobody needs."""
        self.process(X, y, w)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to a file, all or nothing, for `skewstream.load`."""
        from skewstream.learners.storage import save  # That module builds on this one.

        save(self, path)

    # scikit-learn's habits.

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Forget everything, then learn the rows in order."""
        if y is not None and (labels := np.asarray(y)).dtype.kind == "f":
            assert_all_finite(labels, input_name="y")
        if sample_weight is not None and not np.asarray(sample_weight).any():
            raise InputError("every sample weight is zero, so there is nothing to learn")
        self.__dict__.pop("encoder_", None)
        return self.partial_fit(X, y, sample_weight=sample_weight)

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn the rows in order. `classes` is needed only if a third class comes in later."""
        self.test_then_train(X, y, classes, sample_weight)
        return self

    def test_then_train(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Floats:
        """Each row's probabilities from just before it is learned, with columns as in `classes_`.

        A row whose label is None or NaN is predicted only.
        """
        table, labels = as_table(X), column_or_1d(y, warn=True)
        check_consistent_length(table, labels)
        if not self.__sklearn_is_fitted__():
            self._start_from_data(features_of_table(table), labels, classes)
        w = None if sample_weight is None else _checked_weights(sample_weight, len(labels))
        codes = self.encoder_.encode_labels(labels)
        learned = codes != UNLABELLED if w is None else (codes != UNLABELLED) & (w > 0)
        return self._by_class(self.process(self._encode(table, learned), codes, w).proba)

    def predict_proba(self, X: Any) -> Floats:
        """Class probabilities, with columns as in `classes_`."""
        return self._by_class(self._predict(X).proba)

    def predict(self, X: Any) -> NDArray:
        """The class chosen for each row."""
        codes = self._predict(X).labels
        positions = np.zeros(len(self.encoder_.labels), dtype=np.int64)
        positions[self.encoder_.sorted_codes] = np.arange(len(self.classes_))
        return self.classes_[positions[codes]]

    @property
    def classes_(self) -> NDArray:
        return np.array(self.encoder_.sorted_labels)

    @property
    def n_features_in_(self) -> int:
        return len(self.encoder_.names)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "encoder_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.classifier_tags.multi_class = self.multiclass
        return tags

    # River's habits.

    def learn_one(self, x: Mapping[Any, Any], y: Label, w: float = 1.0) -> None:
        """Learn one row, given as a dict. Strings and booleans are categories."""
        try:
            encoder = self.encoder_
        except AttributeError:
            encoder = self.start(Schema(features_of_row(x), classes=())).encoder_
        code = encoder.label_codes[y] if y in encoder.label_codes else encoder.encode_label(y)
        if w != 1.0 and not 0 <= w < math.inf:
            raise InputError(f"a weight must be finite and not negative, not {w!r}")
        if code != UNLABELLED and w:
            self._learn_one(encoder.encode_row(x, True), code, w)

    def predict_proba_one(self, x: Mapping[Any, Any]) -> dict[Label, float]:
        """Class probabilities of one row; empty until a class is known."""
        try:
            encoder = self.encoder_
        except AttributeError:
            return {}
        scores, codes = self._score_one(encoder.encode_row(x, False))[0], encoder.label_codes
        if len(codes) == 2 and (total := scores[0] + scores[1]):  # the usual case, spelled out
            labels: Any = encoder.labels
            return {labels[0]: scores[0] / total, labels[1]: scores[1] / total}
        total = reduce(operator.add, scores) if len(codes) > 2 else 0.0  # in the kernels' order
        return {label: scores[c] / total if total else 1 / len(codes) for label, c in codes.items()}

    def predict_one(self, x: Mapping[Any, Any]) -> Label | None:
        """The class chosen for one row; None until a class is known."""
        if not self.__sklearn_is_fitted__():
            return None
        scores, chosen = self._score_one(self.encoder_.encode_row(x, False))
        label = self.encoder_.labels[scores.index(max(scores)) if chosen is None else chosen[0]]
        return next(iter(self.encoder_.label_codes), None) if label is None else label

    # These two avoid `process`, whose checks would take longer than a tree's prediction.

    def _score_one(self, x: Floats) -> tuple[Sequence[float], Ints | None]:
        scores = np.zeros((1, len(self.encoder_.labels)))
        chosen = self._score_then_learn(x[None], _CODES[UNLABELLED], _ONE, scores)
        return scores.tolist()[0], chosen

    def _learn_one(self, x: Floats, y: int, w: float) -> None:
        weight = _ONE if w == 1 else np.array([w], np.float64)
        self._score_then_learn(x[None], _CODES[y], weight, np.zeros((1, len(self.encoder_.labels))))

    def _start_from_data(
        self, features: tuple[Feature, ...], labels: NDArray, classes: ArrayLike | None
    ) -> None:
        named = labels if classes is None else np.asarray(classes)
        distinct = sorted(label for label in set(named.tolist()) if not is_missing(label))
        if any(isinstance(label, float) and not label.is_integer() for label in distinct):
            raise InputError("Unknown label type: continuous. Labels must name classes.")
        # Up to two labels are numbered as they come, just as `learn_one` has to.
        self.start(
            Schema(features, tuple(distinct) if len(distinct) > 2 or classes is not None else ())
        )

    def _encode(self, table: Any, learned: NDArray[np.bool_]) -> Floats:
        if not isinstance(table, np.ndarray):
            return self.encoder_.encode_frame(table, learned)
        if table.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {table.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        if self._highest_codes is not None and (table[:, self._highest_codes < np.inf] < 0).any():
            raise InputError("in an array, a categorical feature holds codes from 0 up, or NaN")
        return self.encoder_.checked(table)

    def _predict(self, X: Any) -> Predictions:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} has not learned any row yet")
        table = as_table(X)
        rows = self._encode(table, np.zeros(len(table), dtype=bool))
        return self.process(rows, np.full(len(rows), UNLABELLED))

    def _by_class(self, proba: Floats) -> Floats:
        codes = self.encoder_.sorted_codes
        return proba[:, codes] if len(codes) > 1 else np.ones((len(proba), len(codes)))


def _checked_weights(weights: ArrayLike, n_rows: int) -> Floats:
    w = check_array(weights, ensure_2d=False, dtype=np.float64, order="C", copy=True)
    if w.shape != (n_rows,) or (w < 0).any():
        raise InputError(f"sample_weight must hold {n_rows} numbers, none of them negative")
    return w
