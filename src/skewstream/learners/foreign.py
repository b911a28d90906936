"""Other people's classifiers as learners: scikit-learn's, River's, and a user's own."""

import copy
import inspect
import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn import config_context
from sklearn.base import clone
from sklearn.utils import get_tags

from skewstream.arrays import Floats, Ints
from skewstream.errors import InputError
from skewstream.learners import registry
from skewstream.learners.base import Learner
from skewstream.online.dense import Densifier, column_names, densified, new_densifier
from skewstream.schema import UNLABELLED, Schema


def as_learner(model: Any, incremental: bool = True) -> Learner:
    """An unstarted copy of any classifier, so that the caller's own is never changed."""
    model = registry.model(model) if isinstance(model, str) else model
    if isinstance(model, Learner):
        return clone(model)
    if hasattr(model, "learn_one"):
        return FromRiver(model)
    if hasattr(model, "partial_fit") or (hasattr(model, "fit") and not incremental):
        return FromSklearn(model, incremental)
    raise InputError(
        f"{type(model).__name__} cannot learn row by row: it has neither `partial_fit` nor "
        "`learn_one`. A scikit-learn classifier with only `fit` can be the `estimator` of AWE."
    )


def is_foreign(learner: Learner) -> bool:
    """Whether any code but ours runs in it."""
    parts = [learner, *learner.get_params().values()]
    is_model = (
        part for part in parts if hasattr(part, "learn_one") or hasattr(part, "partial_fit")
    )
    return any(not type(part).__module__.startswith("skewstream.") for part in is_model)


def _repeats(w: Floats, model: object) -> Ints:
    """For a model that takes no weights, how often to show it each row instead."""
    if (w != np.round(w)).any():
        raise InputError(f"{type(model).__name__} takes no weights, so they must be whole numbers")
    return w.astype(np.int64)


def _takes(method: Any, parameter: str) -> bool:
    return parameter in inspect.signature(method).parameters


@dataclass
class _SklearnState:
    model: Any
    densifier: Densifier
    takes_weights: bool
    codes: Ints | None = None  # the classes that the model knows, once it has learned


class FromSklearn(Learner):
    """A classifier with scikit-learn's `partial_fit` or, if not `incremental`, just `fit`.

    It gets categories one-hot, and the mean so far for a missing value unless it allows NaN.
    """

    def __init__(self, estimator: Any, incremental: bool = True) -> None:
        self.estimator = estimator
        self.incremental = incremental

    def _new_state(self, schema: Schema) -> _SklearnState:
        model = clone(self.estimator, safe=False)
        if hasattr(model, "get_params"):
            params = model.get_params()
            unseeded = [k for k in params if k.endswith("random_state") and params[k] is None]
            model.set_params(**dict.fromkeys(unseeded, self.seed_ % 2**32))
        allows_nan = hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.allow_nan
        densifier = new_densifier(schema, standardise=False, fill=not allows_nan)
        method = model.partial_fit if self.incremental else model.fit
        return _SklearnState(model, densifier, _takes(method, "sample_weight"))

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
        if state.takes_weights:
            options["sample_weight"] = w
        else:
            repeats = _repeats(w, state.model)
            rows, y = rows.repeat(repeats, axis=0), y.repeat(repeats)
        state.codes = np.arange(self.schema_.n_classes) if self.incremental else np.unique(y)
        if self.incremental:
            state.model.partial_fit(rows, y, classes=state.codes, **options)
        elif len(state.codes) > 1:
            state.model.fit(rows, y, **options)

    def _score(self, rows: Floats, scores: Floats) -> None:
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
            margins = np.column_stack([0 * margins, margins]) if margins.ndim == 1 else margins
            scores[:, codes] = np.nan_to_num(softmax(margins, axis=1))
        else:
            scores[np.arange(len(rows)), model.predict(rows)] = 1.0


class _RiverState(NamedTuple):
    model: Any
    densifier: Densifier
    names: list[str]
    takes_weights: bool


class FromRiver(Learner):
    """A classifier with River's `learn_one`, and `predict_proba_one` or `predict_one`.

    It gets dicts of numbers, with categories one-hot under keys such as "country=DE" and without
    missing values, and labels 0, 1, … where 1 is the positive class.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def _new_state(self, schema: Schema) -> _RiverState:
        densifier = new_densifier(schema, standardise=False, fill=False)
        if hasattr(self.estimator, "clone"):
            unseeded = getattr(self.estimator, "seed", 0) is None
            model = self.estimator.clone({"seed": self.seed_ % 2**32} if unseeded else None)
        else:
            model = copy.deepcopy(self.estimator)
        return _RiverState(
            model, densifier, column_names(densifier, schema), _takes(model.learn_one, "w")
        )

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        model, densifier, names, takes_weights = self.state_
        repeats = None if takes_weights else _repeats(w * (y != UNLABELLED), model)
        for i, (row, label) in enumerate(
            zip(densified(densifier, X).tolist(), y.tolist(), strict=True)
        ):
            x = {name: value for name, value in zip(names, row, strict=True) if value == value}
            for code, probability in self._proba(x).items():
                scores[i, int(code)] = 0.0 if math.isnan(probability) else probability
            if repeats is not None:
                for _ in range(repeats[i]):
                    model.learn_one(x, label)
            elif label != UNLABELLED:
                model.learn_one(x, label, w=float(w[i]))

    def _proba(self, x: dict[str, Any]) -> dict[int, float]:
        model = self.state_.model
        with suppress(NotImplementedError):
            if hasattr(model, "predict_proba_one"):
                return model.predict_proba_one(x)
        label = model.predict_one(x)
        return {} if label is None else {label: 1.0}
