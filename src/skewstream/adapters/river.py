"""The adapter for River's classifiers, and for any class with the same methods."""

import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from skewstream.adapters.seeding import seeded_copy
from skewstream.adapters.weights import has_parameter, repeats_for
from skewstream.arrays import Floats, Ints
from skewstream.base.learner import Learner
from skewstream.online.dense import Densifier, column_names, densified, new_densifier
from skewstream.schema import UNLABELLED, Schema


class _RiverState(NamedTuple):
    model: Any  # a seeded copy of the estimator
    densifier: Densifier
    names: list[str]  # the dict key of each dense column
    takes_weights: bool  # If not, a row is shown to the model as often as its weight says.


class FromRiver(Learner):
    """A classifier with River's `learn_one`, and `predict_proba_one` or `predict_one`.

    It gets dicts of numbers, with categories one-hot under keys such as "country=DE" and without
    missing values, and labels 0, 1, … where 1 is the positive class.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    @property
    def multiclass(self) -> bool:
        return bool(getattr(self.estimator, "_multiclass", True))

    @property
    def _method_name(self) -> str:
        return str(self.estimator) if hasattr(self.estimator, "clone") else super()._method_name

    def _new_state(self, schema: Schema) -> _RiverState:
        densifier = new_densifier(schema, standardise=False, fill=False)
        model = seeded_copy(self.estimator, self.seed_)
        names = column_names(densifier, schema)
        return _RiverState(model, densifier, names, has_parameter(model.learn_one, "w"))

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        model, densifier, names, takes_weights = self.state_
        repeats = None if takes_weights else repeats_for(np.where(y == UNLABELLED, 0, w), model)
        rows = densified(densifier, X).tolist()
        for i, (row, label) in enumerate(zip(rows, y.tolist(), strict=True)):
            x = {name: value for name, value in zip(names, row, strict=True) if value == value}
            for code, probability in self._proba(x).items():
                scores[i, int(code)] = 0.0 if math.isnan(probability) else probability
            if repeats is not None:
                for _ in range(repeats[i]):
                    model.learn_one(x, label)
            elif label != UNLABELLED:
                model.learn_one(x, label, w=float(w[i]))

    def _proba(self, x: dict[str, Any]) -> dict[int, float]:
        """Return the model's probabilities or, if it gives none, 1 for the class it predicts."""
        model = self.state_.model
        with suppress(NotImplementedError):
            if hasattr(model, "predict_proba_one"):
                return model.predict_proba_one(x)
        label = model.predict_one(x)
        return {} if label is None else {label: 1.0}
