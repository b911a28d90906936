"""Which values a class's parameters may have, and messages that name the one that is wrong.

A class declares them in one table, `_constraints`, to which its subclasses may add their own.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Protocol

from skewstream.errors import InputError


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


N_MEMBERS = Count(1, 10_000)
MEGABYTES = Number(0, 1e5)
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
    check_against(owner, **{name: own for name, own in constraints.items() if hasattr(owner, name)})


def check_against(owner: object, **constraints: Constraint) -> None:
    """Check parameters against constraints that no table can hold, as they depend on others."""
    for name, constraint in constraints.items():
        if not constraint.allows(value := getattr(owner, name)):
            raise InputError(f"{type(owner).__name__}: {name} must be {constraint}, not {value!r}")
