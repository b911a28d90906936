"""The adapter for scikit-learn's classifiers, and for any class with the same methods."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn import config_context
from sklearn.utils import get_tags

from skewstream.adapters.seeding import seeded_copy
from skewstream.adapters.weights import has_parameter, repeats_for
from skewstream.arrays import Floats, Ints
from skewstream.base.learner import Learner
from skewstream.online.dense import Densifier, densified, new_densifier
from skewstream.schema import UNLABELLED, Schema


@dataclass
class _SklearnState:
    model: Any  # a seeded copy of the estimator
    densifier: Densifier
    takes_weights: bool  # If not, a row is repeated as often as its weight says.
    codes: Ints | None = None  # the classes that the model knows, once it has learned


class FromSklearn(Learner):
    """A classifier with scikit-learn's `partial_fit` or, if not `incremental`, just `fit`.

    It gets categories one-hot, and the mean so far for a missing value unless it allows NaN.
    """

    def __init__(self, estimator: Any, incremental: bool = True) -> None:
        self.estimator = estimator
        self.incremental = incremental

    def _new_state(self, schema: Schema) -> _SklearnState:
        model = seeded_copy(self.estimator, self.seed_)
        allows_nan = hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.allow_nan
        densifier = new_densifier(schema, standardise=False, fill=not allows_nan)
        method = model.partial_fit if self.incremental else model.fit
        return _SklearnState(model, densifier, has_parameter(method, "sample_weight"))

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        rows, start = densified(self.state_.densifier, X, y), 0
        with config_context(skip_parameter_validation=True), np.errstate(all="ignore"):
            # The model stays the same up to each labelled row, so those rows go in one call.
            for i in np.flatnonzero(y != UNLABELLED).tolist():
                self._score(rows[start : i + 1], scores[start : i + 1])
                self._learn(rows[i : i + 1], y[i : i + 1], w[i : i + 1])
                start = i + 1
            self._score(rows[start:], scores[start:])

    def learn_chunk(self, X: Floats, y: Ints, w: Floats) -> None:
        self._learn(densified(self.state_.densifier, X, y), y, w)

    def _learn(self, rows: Floats, y: Ints, w: Floats) -> None:
        state, options = self.state_, {}
        if not state.takes_weights:
            repeats = repeats_for(w, state.model)
            rows, y = rows.repeat(repeats, axis=0), y.repeat(repeats)
        elif self.incremental or (w != 1.0).any():  # Some models fit far more slowly with weights.
            options["sample_weight"] = w
        state.codes = np.arange(self.schema_.n_classes) if self.incremental else np.unique(y)
        if self.incremental:
            state.model.partial_fit(rows, y, classes=state.codes, **options)
        elif len(state.codes) > 1:
            # XGBoost wants labels without gaps.
            state.model.fit(rows, state.codes.searchsorted(y), **options)

    def _score(self, rows: Floats, scores: Floats) -> None:
        """Fill `scores` by the most informative method that the model has, if it has learned."""
        model, codes = self.state_.model, self.state_.codes
        if codes is None or not len(rows):
            return
        if hasattr(model, "var_smoothing"):
            # GaussianNB smooths by the variance of a call's rows, which is 0 for one row, and then
            # answers NaN whenever a feature has been constant within a class.
            model = copy.copy(model)
            model.var_ = model.var_ + model.var_smoothing * max(model.var_.max(), 1e-100)
        if len(codes) == 1:
            scores[:, codes] = 1.0
        elif hasattr(model, "predict_proba"):
            scores[:, codes] = np.nan_to_num(model.predict_proba(rows))
        elif hasattr(model, "decision_function"):
            margins = model.decision_function(rows)
            if margins.ndim == 1:  # With two classes, there is only the second one's margin.
                margins = np.column_stack([0 * margins, margins])
            scores[:, codes] = np.nan_to_num(softmax(margins, axis=1))
        else:
            scores[np.arange(len(rows)), codes[np.asarray(model.predict(rows), int)]] = 1.0
