"""Which values a class's parameters may have, and messages that name the one that is wrong.

A class declares them in one table, `_constraints`, to which its subclasses may add their own.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Protocol

from skewstream.errors import InputError

MAX_MEMBERS = 10_000
MOST_MEGABYTES = 1e5


class Constraint(Protocol):
    """A set of allowed values. Its `str` completes the sentence "... must be"."""

    def allows(self, value: object) -> bool: ...


type Constraints = Mapping[str, Constraint]


@dataclass(frozen=True)
class Number:
    """Any real number from `low` to `high`, both included."""

    low: float
    high: float = math.inf

    def allows(self, value: object) -> bool:
        return isinstance(value, Real) and self.low <= float(value) <= self.high

    def __str__(self) -> str:
        return f"a number from {self.low:g} to {self.high:g}"


@dataclass(frozen=True)
class Count:
    """A whole number from `low` to `high`, both included."""

    low: int
    high: int

    def allows(self, value: object) -> bool:
        return isinstance(value, Integral) and self.low <= int(value) <= self.high

    def __str__(self) -> str:
        return f"a whole number from {self.low:,} to {self.high:,}"


@dataclass(frozen=True)
class Choice:
    """One of these values."""

    values: Collection[object]

    def allows(self, value: object) -> bool:
        return value in list(self.values)  # A list takes values that cannot be hashed, too.

    def __str__(self) -> str:
        return "one of " + ", ".join(map(str, self.values))


@dataclass(frozen=True)
class OrNone:
    """None, or a value that the other constraint allows."""

    other: Constraint

    def allows(self, value: object) -> bool:
        return value is None or self.other.allows(value)

    def __str__(self) -> str:
        return str(self.other)


N_MEMBERS = Count(1, MAX_MEMBERS)
MEGABYTES = Number(0, MOST_MEGABYTES)
SHARE = Number(0, 1)
CONFIDENCE = Number(1e-300, 1)  # Its logarithm is taken.
RATE = Number(0, 1e6)  # the mean of Poisson weights


def check_parameters(owner: object) -> None:
    """Raise an `InputError` for the first parameter that its class's table does not allow.

    A constraint is skipped if the object lacks that parameter, as a subclass may.
    """
    constraints: dict[str, Constraint] = {}
    for kind in reversed(type(owner).__mro__):
        constraints.update(vars(kind).get("_constraints", {}))
    for name, constraint in constraints.items():
        if hasattr(owner, name) and not constraint.allows(getattr(owner, name)):
            raise _refuse(owner, name, str(constraint))


def _refuse(owner: object, name: str, wanted: str) -> InputError:
    return InputError(
        f"{type(owner).__name__}: {name} must be {wanted}, not {getattr(owner, name)!r}"
    )


def require_range(owner: object, **ranges: tuple[float, float]) -> None:
    for name, (low, high) in ranges.items():
        value = getattr(owner, name)
        if not (isinstance(value, Real) and low <= float(value) <= high):
            raise _refuse(owner, name, f"a number from {low:g} to {high:g}")


def require_count(owner: object, **ranges: tuple[int, int]) -> None:
    for name, (low, high) in ranges.items():
        value = getattr(owner, name)
        if not (isinstance(value, Integral) and low <= int(value) <= high):
            raise _refuse(owner, name, f"a whole number from {low:,} to {high:,}")


def megabytes_of(model: Any) -> float:
    """Its bound, which is checked."""
    require_range(model, max_megabytes=(0, MOST_MEGABYTES))
    return float(model.max_megabytes)


def require_choice(owner: object, **choices: Collection[object]) -> None:
    for name, allowed in choices.items():
        if getattr(owner, name) not in list(allowed):
            raise _refuse(owner, name, "one of " + ", ".join(map(str, allowed)))
