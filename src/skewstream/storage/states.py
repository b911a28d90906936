"""A state as named arrays, and back.

A state nests NamedTuples, dataclasses, lists, components and arrays, and by default all of its
arrays are stored, but for those marked as derived. Loading starts from a fresh state, and accepts
only arrays that fit it. Any part of a state may have these methods:

- `stored_parts()` gives what to store in place of its fields, such as views without the padding;
- `restore(stored)` takes those parts back, where writing into the views is not enough;
- `validate(schema)` raises an `InvalidStateError` for values that would lead a kernel astray.
"""

import dataclasses
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, get_args, get_type_hints

import numpy as np
from numpy.lib.recfunctions import repack_fields
from numpy.typing import DTypeLike

from skewstream.arrays import DERIVED
from skewstream.errors import InputError, InvalidStateError
from skewstream.online.component import Component
from skewstream.schema import Schema

Arrays = Mapping[str, np.ndarray]


def arrays_of(value: Any, path: str) -> Iterator[tuple[str, np.ndarray]]:
    """Yield every array that is stored of `value`, under a dotted name that starts with `path`."""
    if isinstance(value, np.ndarray):
        yield path, repack_fields(value)
    elif isinstance(value, Component):
        yield f"{path}.seed", np.array(value.seed_)
        yield from arrays_of(value.state_, f"{path}.state")
    else:
        for name, part in _parts(value).items():
            yield from arrays_of(part, f"{path}.{name}")


def _parts(value: Any) -> Mapping[str, Any]:
    if hasattr(value, "stored_parts"):
        return value.stored_parts()
    if isinstance(value, list):
        return {str(i): item for i, item in enumerate(value)}
    if isinstance(value, tuple) or dataclasses.is_dataclass(value):
        return stored_fields(value)
    raise InputError(
        f"a model file cannot hold a {type(value).__name__}; pickle this model instead"
    )


def stored_fields(value: Any) -> dict[str, Any]:
    """The fields of a NamedTuple or a dataclass, without the derived ones."""
    return {name: getattr(value, name) for name in _stored_names(type(value))}  # type: ignore[arg-type]


@cache
def _stored_names(kind: type) -> list[str]:
    hints = get_type_hints(kind, include_extras=True)
    return [name for name, hint in hints.items() if DERIVED not in get_args(hint)]


@dataclasses.dataclass(frozen=True)
class Stored:
    """A file's arrays whose names start with `prefix`, for a model of `schema`."""

    arrays: Arrays
    prefix: str = ""
    schema: Schema = dataclasses.field(default=Schema(()))

    def within(self, name: str) -> Stored:
        """The arrays of the part that has this name."""
        return Stored(self.arrays, f"{self.prefix}{name}.", self.schema)

    def __contains__(self, name: str) -> bool:
        return self.prefix + name in self.arrays

    def array(self, name: str, dtype: DTypeLike, *shape: int | None) -> np.ndarray:
        """The array of this name, type and shape. None in `shape` allows any length."""
        path = self.prefix + name
        if (array := self.arrays.get(path)) is None:
            raise InvalidStateError(f"it lacks {path}")
        fits = len(shape) == array.ndim and all(
            wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
        )
        if not fits or repack_fields(array.dtype) != repack_fields(np.dtype(dtype)):
            raise InvalidStateError(f"{path} has the wrong type or shape")
        return array

    def counts(self, name: str, *shape: int | None) -> np.ndarray:
        """An array of whole numbers, none of which is negative."""
        if (array := self.array(name, np.int64, *shape)).min(initial=0) < 0:
            raise InvalidStateError(f"{self.prefix}{name} holds a negative count")
        return array

    def fill(self, name: str, fresh: Any) -> None:
        """Write what is stored under this name into a fresh part of a state."""
        if isinstance(fresh, np.ndarray):
            if fresh.dtype == np.int64:
                fresh[...] = self.counts(name, *fresh.shape)
            else:
                fresh[...] = self.array(name, fresh.dtype, *fresh.shape)
            return
        inner = self.within(name)
        if isinstance(fresh, Component):
            fresh.seed_ = int(inner.counts("seed"))
            inner.fill("state", fresh.state_)
        elif hasattr(fresh, "restore"):
            fresh.restore(inner)
        else:
            inner.fill_each(_parts(fresh))
        if hasattr(fresh, "validate"):
            fresh.validate(self.schema)

    def fill_each(self, parts: Mapping[str, Any]) -> None:
        for name, part in parts.items():
            self.fill(name, part)
