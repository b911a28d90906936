"""Learning and predicting many rows at a time, with scikit-learn's methods."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, assert_all_finite

from skewstream.arrays import Bools, Floats, Ints
from skewstream.base.encoded import EncodedLearner, Predictions, named_positive
from skewstream.base.inputs import MixedRows, NumericRows, as_rows, checked_weights, distinct_labels
from skewstream.encoding.first_sight import first_encoder
from skewstream.errors import InputError
from skewstream.schema import UNLABELLED


class ScikitLearnMethods(ClassifierMixin, EncodedLearner):
    """The part of `Learner` that takes many rows at a time."""

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Forget everything, and then learn the rows once, in order.

        Unless the model has been given a `positive` class, that is the rarest in `y`.

        Parameters
        ----------
        X : data frame, list of dicts, array-like or sparse matrix
            The rows. Text and booleans in named columns are categories. Values may be missing.
        y : array-like of shape (n_rows,)
            The labels.
        sample_weight : array-like of shape (n_rows,), default=None
            How much each row counts. By default all count 1.

        Returns
        -------
        self

        Examples
        --------
        >>> from skewstream import OOB
        >>> X = [{"amount": 20}, {"amount": 35}, {"amount": 50}, {"amount": 900}] * 20
        >>> model = OOB(random_state=1).fit(X, ["ok", "ok", "ok", "fraud"] * 20)
        >>> model.predict([{"amount": 30}, {"amount": 900}]).tolist()
        ['ok', 'fraud']
        """
        if y is not None and (labels := np.asarray(y)).dtype.kind == "f":
            assert_all_finite(labels, input_name="y")
        if sample_weight is not None and not np.asarray(sample_weight).any():
            raise InputError("every sample weight is zero, so there is nothing to learn")
        self.__dict__.pop("encoder_", None)
        self._test_then_train(X, y, None, sample_weight, more_to_come=False)
        return self

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn the rows in order, on top of what has been learned before.

        Parameters
        ----------
        X : data frame, list of dicts, array-like or sparse matrix
            The rows. Named columns are matched by name, and their text and booleans are categories.
        y : array-like of shape (n_rows,)
            The labels. A row whose label is None or NaN is not learned.
        classes : array-like, default=None
            All classes. Only the first call needs them, and only if a third comes in later.
        sample_weight : array-like of shape (n_rows,), default=None
            How much each row counts. By default all count 1.

        Returns
        -------
        self

        Examples
        --------
        >>> from skewstream import NoChange
        >>> model = NoChange().partial_fit([[1], [2]], [0, 0], classes=[0, 1, 2])
        >>> model.partial_fit([[3]], [2]).predict([[4]]).tolist()
        [2]
        """
        self.test_then_train(X, y, classes, sample_weight)
        return self

    def test_then_train(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Floats:
        """Predict each row and then learn it, in order, as in a prequential evaluation.

        Parameters
        ----------
        X : data frame, list of dicts, array-like or sparse matrix
            The rows. Named columns are matched by name, and their text and booleans are categories.
        y : array-like of shape (n_rows,)
            The labels. A row whose label is None or NaN is predicted only.
        classes : array-like, default=None
            All classes. Only the first call needs them, and only if a third comes in later.
        sample_weight : array-like of shape (n_rows,), default=None
            How much each row counts. By default all count 1.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            Each row's probabilities from just before it was learned, with columns as in `classes_`.

        Examples
        --------
        `NoChange` is sure of the label before, so the third row's own label shows in the fourth:

        >>> from skewstream import NoChange
        >>> NoChange().test_then_train([[1], [2], [3], [4]], [0, 0, 1, 0])[:, 1].tolist()
        [0.0, 0.0, 0.0, 1.0]
        """
        return self._test_then_train(X, y, classes, sample_weight, more_to_come=True)

    def _test_then_train(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None,
        sample_weight: ArrayLike | None,
        more_to_come: bool,
    ) -> Floats:
        rows = as_rows(X, getattr(self, "encoder_", None), type(self).__name__)
        labels = distinct_labels(y)
        if rows.n_rows != len(labels.places):
            raise InputError(
                "Found input variables with inconsistent numbers of samples: "
                f"{rows.n_rows:,} rows, but {len(labels.places):,} labels"
            )
        w = None if sample_weight is None else checked_weights(sample_weight, rows.n_rows)
        if not self.__sklearn_is_fitted__():
            declared = () if classes is None else distinct_labels(list(classes)).values  # type: ignore[arg-type]
            encoder = first_encoder(
                rows.kinds(), labels.counts(), declared, named_positive(self), more_to_come
            )
            encoder.has_names = rows.has_names
            self.start_with(encoder)
        codes = labels.spread([self._encode_label(label) for label in labels.values], np.int64)
        return self._encode_and_process(rows, codes, w, arriving=True if w is None else w > 0).proba

    def predict_proba(self, X: Any) -> Floats:
        """Return the class probabilities of the rows, without changing what has been learned.

        Parameters
        ----------
        X : data frame, list of dicts, array-like or sparse matrix
            The rows, with the features that the model has learned.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, with columns as in `classes_`.
        """
        return self._predict(X).proba

    def predict(self, X: Any) -> NDArray:
        """Return the class chosen for each row, without changing what has been learned.

        That is the likeliest class, unless the model has an operating point, as `MemoryStack` has.

        Parameters
        ----------
        X : data frame, list of dicts, array-like or sparse matrix
            The rows, with the features that the model has learned.

        Returns
        -------
        ndarray of shape (n_rows,)
            The labels.
        """
        positions = self._predict(X).labels
        return self.classes_[positions]

    def _predict(self, X: Any) -> Predictions:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} has not learned any row yet")
        rows = as_rows(X, self.encoder_, type(self).__name__)
        no_labels = np.full(rows.n_rows, UNLABELLED)
        return self._encode_and_process(rows, no_labels, None, arriving=False)

    def _encode_and_process(
        self, rows: NumericRows | MixedRows, y: Ints, w: Floats | None, arriving: Bools | bool
    ) -> Predictions:
        """Predict and learn the rows. In the result, classes go by their places in `classes_`."""
        encoder = self.encoder_
        if encoder.blank:
            self._take_up_blank_features(rows.kinds_of_blanks(encoder), arriving is not False)
        # Learning may swap the two classes' codes, so each part is encoded and read in its turn.
        labels_at_start = encoder.classes.labels
        parts, start = [], 0
        for X in rows.encoded(encoder, arriving):
            block = slice(start, start + len(X))
            codes, sorted_codes = y[block], encoder.classes.sorted_codes
            if encoder.classes.labels != labels_at_start:
                codes = np.where(codes == UNLABELLED, UNLABELLED, 1 - codes)
            answers = self.process(X, codes, None if w is None else w[block])
            parts.append(_by_sorted_class(answers, sorted_codes))
            start = block.stop
        if len(parts) == 1:
            return parts[0]
        nothing = Predictions(np.empty((0, len(self.classes_))), np.empty(0, np.int64))
        return Predictions._make(map(np.concatenate, zip(nothing, *parts, strict=True)))

    @property
    def classes_(self) -> NDArray:
        """The labels, sorted. The columns of `predict_proba` are in this order."""
        return np.array(self.encoder_.classes.sorted_labels)

    @property
    def n_features_in_(self) -> int:
        """The number of features."""
        return len(self.encoder_.names)

    @property
    def feature_names_in_(self) -> NDArray:
        """The names of the features. A model that was fitted on an array lacks this attribute."""
        if not self.encoder_.has_names:
            raise AttributeError("a model that was fitted on an array has no feature_names_in_")
        return np.array(self.encoder_.names, object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "encoder_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.classifier_tags.multi_class = self.multiclass
        return tags


def _by_sorted_class(answers: Predictions, sorted_codes: list[int]) -> Predictions:
    """Go from class codes to places in `classes_`, which has only the classes seen so far."""
    proba, chosen = answers
    if len(sorted_codes) < 2:
        return Predictions(np.ones((len(proba), len(sorted_codes))), np.zeros_like(chosen))
    return Predictions(proba[:, sorted_codes], np.argsort(sorted_codes)[chosen])
