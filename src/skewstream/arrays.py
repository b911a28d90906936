"""Names for array types, and for the roles of arrays within a saved state."""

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
