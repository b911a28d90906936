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
    seed %= 2**32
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
    """Each member of a list gets another seed, so that no two are the same."""
    if isinstance(part, list):
        seeds = np.random.default_rng(seed).integers(2**32, size=len(part)).tolist()
        return list(map(_seeded_river_copy, part, seeds, strict=True))
    if not _is_of_river(part):
        return part
    # Pipelines and unions are cloned by the names of their steps, and all else by its parameters.
    steps = getattr(part, "steps", None) or getattr(part, "transformers", None)
    names = part._get_params()
    given = steps if isinstance(steps, Mapping) else {n: getattr(part, n, 0) for n in names}
    changed = {
        name: _seeded_river_copy(own, seed)
        for name, own in given.items()
        if any(map(_is_of_river, own if isinstance(own, list) else [own]))
    }
    return part.clone(changed | {name: seed for name in _SEED_NAMES if given.get(name, 0) is None})


def _seeded_plain_copy(model: Any, seed: int) -> Any:
    """A class's constructor may use its seed at once, so it is called again."""
    parameters = inspect.signature(type(model).__init__).parameters
    unseeded = [
        name
        for name in _SEED_NAMES
        if name in parameters
        and getattr(model, name, parameters[name].default) in (None, parameters[name].default)
    ]
    return remade(model, dict.fromkeys(unseeded, seed)) if unseeded else copy.deepcopy(model)


def remade(model: Any, changes: dict[str, Any]) -> Any:
    """A new instance of a plain class, with the parameters that this one keeps, but for some."""
    parameters = list(inspect.signature(type(model).__init__).parameters.values())[1:]
    kept = [
        own.name
        for own in parameters
        if own.kind not in (own.VAR_POSITIONAL, own.VAR_KEYWORD) and own.name not in changes
    ]
    if lost := [name for name in kept if not (hasattr(model, name) or name in _SEED_NAMES)]:
        raise InputError(
            f"{type(model).__name__} cannot be given its {next(iter(changes))}, since it cannot be "
            f"made again: keep its parameter {lost[0]!r} as `self.{lost[0]}`"
        )
    given = {name: copy.deepcopy(getattr(model, name)) for name in kept if hasattr(model, name)}
    return type(model)(**given, **changes)
