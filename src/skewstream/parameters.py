"""Checks of the parameters of learners and scenarios, with messages that name them."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from skewstream.errors import InputError

MAX_MEMBERS = 10_000
MOST_MEGABYTES = 1e5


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
