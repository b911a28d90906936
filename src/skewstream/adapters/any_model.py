"""Making a `Learner` of whatever a user gives as a model."""

from collections.abc import Iterable
from typing import Any

from sklearn.base import clone

from skewstream import registry
from skewstream.adapters.river import FromRiver
from skewstream.adapters.scikit_learn import FromSklearn
from skewstream.base.encoded import named_positive
from skewstream.base.learner import Learner
from skewstream.errors import InputError
from skewstream.schema import Label


def as_learner(model: Any, incremental: bool = True) -> Learner:
    """Return an unstarted learner for a name or a classifier. The caller's own never changes.

    Unless `incremental`, a classifier with only `fit` is accepted, to be trained by `learn_chunk`.
    """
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
    """Return whether the learner, or any model among its parameters, is not one of ours."""
    parts = [learner, *learner.get_params().values()]
    models = [part for part in parts if hasattr(part, "learn_one") or hasattr(part, "partial_fit")]
    return any(not type(model).__module__.startswith("skewstream.") for model in models)


def agreed_positive(models: Iterable[Any]) -> Label | None:
    """Return the first positive class that any of the models was given, or None.

    A model that was given another one raises an error when it is started.
    """
    return next((label for label in map(named_positive, models) if label is not None), None)
