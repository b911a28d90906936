"""Constraints that the scenarios share, and the check of those that depend on other parameters."""

from skewstream.errors import InputError
from skewstream.parameters import Choice, Constraint, Count

# The bound on seeds and on row numbers, which leaves them room in a 64-bit integer.
LARGEST_COUNT = 2**62

SEED = Count(0, LARGEST_COUNT)
FLAG = Choice((False, True))
N_CLUSTERS = Count(1, 200)


def check_dependent(owner: object, **constraints: Constraint) -> None:
    """Do as `check_parameters`, for constraints whose bounds come from other parameters."""
    for name, constraint in constraints.items():
        if not constraint.allows(value := getattr(owner, name)):
            raise InputError(f"{type(owner).__name__}: {name} must be {constraint}, not {value!r}")
