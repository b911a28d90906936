"""Names for array types and for their roles within a saved state, and two quick ways to get one."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Floats32 = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Records = NDArray[np.void]

# Model files leave out the arrays that are marked as derived: constants, scratch space, and all
# that follows from a model's parameters or from its other arrays.
DERIVED = "derived"
DerivedFloats = Annotated[Floats, DERIVED]
DerivedFloats32 = Annotated[Floats32, DERIVED]
DerivedInts = Annotated[Ints, DERIVED]
DerivedBools = Annotated[Bools, DERIVED]
DerivedRecords = Annotated[Records, DERIVED]


def filled(length: int, value: bool | int | float) -> np.ndarray:
    """The same as `np.full`, which takes four times as long for the one row of a live request."""
    array = np.empty(length, type(value))
    array.fill(value)
    return array


def for_kernel(array: np.ndarray) -> np.ndarray:
    """The array itself if it is contiguous and writable, as kernels need, and otherwise a copy."""
    return array if array.flags.carray else array.copy()
