"""Finding and taking out a file's arrays."""

from typing import Any

import numpy as np

from skewstream.errors import InvalidStateError

Manifest = dict[str, Any]
Contents = dict[str, np.ndarray]


def take(arrays: Contents, name: str, n_axes: int) -> np.ndarray:
    """Remove an array from the contents and return it. It must have so many axes."""
    if name not in arrays or arrays[name].ndim != n_axes:
        raise InvalidStateError(f"it lacks {name}")
    return arrays.pop(name)


def prefixes(arrays: Contents, ending: str) -> list[str]:
    """What comes before `ending` in the names of the arrays that have it."""
    return [name.removesuffix(ending) for name in arrays if name.endswith(ending)]


def oldest_first(ring: np.ndarray, n_added: int) -> np.ndarray:
    """The entries of a ring buffer to which so many were added, from the oldest to the newest."""
    return ring[np.arange(max(n_added - len(ring), 0), n_added) % max(len(ring), 1)][: len(ring)]
