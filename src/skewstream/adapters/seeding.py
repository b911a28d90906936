"""Fresh copies of other people's models, with our seed wherever they have none of their own."""

import copy
import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import clone

from skewstream.errors import InputError

_SEED_NAMES = ("seed", "random_state")


def seeded_copy(model: Any, seed: int) -> Any:
    """Return a copy of a scikit-learn model, a River model or a plain object, with this seed."""
    seed %= 2**32  # scikit-learn takes no larger seed.
    if hasattr(model, "get_params"):
        model, parameters = clone(model, safe=False), model.get_params()
        unseeded = [
            name
            for name, value in parameters.items()
            if value is None and name.split("__")[-1] in _SEED_NAMES
        ]
        return model.set_params(**dict.fromkeys(unseeded, seed)) if unseeded else model
    if _is_of_river(model):
        return _seeded_river_copy(model, seed)
    return _seeded_plain_copy(model, seed)


def _is_of_river(part: Any) -> bool:
    return hasattr(part, "_get_params") and hasattr(part, "clone") and not isinstance(part, type)


def _seeded_river_copy(part: Any, seed: int) -> Any:
    """Clone a River model, and seed it and all models within it.

    Each member of a list gets another seed, so that no two members of an ensemble are the same.
    """
    if isinstance(part, list):
        seeds = np.random.default_rng(seed).integers(2**32, size=len(part)).tolist()
        return list(map(_seeded_river_copy, part, seeds, strict=True))
    if not _is_of_river(part):
        return part
    # Pipelines and unions are cloned by the names of their steps, and all else by its parameters.
    steps = getattr(part, "steps", None) or getattr(part, "transformers", None)
    if isinstance(steps, Mapping):
        given = steps
    else:
        given = {name: getattr(part, name) for name in part._get_params() if hasattr(part, name)}
    changes = {}
    for name, value in given.items():
        if any(map(_is_of_river, value if isinstance(value, list) else [value])):
            changes[name] = _seeded_river_copy(value, seed)
        elif name in _SEED_NAMES and value is None:
            changes[name] = seed
    return part.clone(changes)


def _seeded_plain_copy(model: Any, seed: int) -> Any:
    """Seed an object whose seed is None or its default.

    Its constructor may use the seed at once, so the object is made again and not just copied.
    """
    parameters = inspect.signature(type(model).__init__).parameters
    defaults = {name: parameters[name].default for name in _SEED_NAMES if name in parameters}
    unseeded = [
        name
        for name, default in defaults.items()
        if getattr(model, name, default) in (None, default)
    ]
    return remade(model, dict.fromkeys(unseeded, seed)) if unseeded else copy.deepcopy(model)


def remade(model: Any, changes: dict[str, Any]) -> Any:
    """Call a plain object's constructor again, with its present parameters and these changes."""
    parameters = list(inspect.signature(type(model).__init__).parameters.values())[1:]
    kept = [
        parameter.name
        for parameter in parameters
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        and parameter.name not in changes
    ]
    if lost := [name for name in kept if not (hasattr(model, name) or name in _SEED_NAMES)]:
        raise InputError(
            f"{type(model).__name__} cannot be given its {next(iter(changes))}, since it cannot be "
            f"made again: keep its parameter {lost[0]!r} as `self.{lost[0]}`"
        )
    given = {name: copy.deepcopy(getattr(model, name)) for name in kept if hasattr(model, name)}
    return type(model)(**given, **changes)
