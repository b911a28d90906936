"""Passing sample weights to models of other libraries, which may not take any."""

import inspect
from typing import Any

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.errors import InputError


def repeats_for(w: Floats, model: object) -> Ints:
    """Return how often to show each row to a model that takes no weights."""
    if (w != np.round(w)).any():
        raise InputError(f"{type(model).__name__} takes no weights, so they must be whole numbers")
    return w.astype(np.int64)


def has_parameter(method: Any, parameter: str) -> bool:
    return parameter in inspect.signature(method).parameters
