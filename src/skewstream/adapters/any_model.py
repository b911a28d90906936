"""From whatever users give as a model to a learner."""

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


def agreed_positive(models: Iterable[Any]) -> Label | None:
    """The positive class that any of the models was given. One that differs will not start."""
    return next((label for label in map(named_positive, models) if label is not None), None)
