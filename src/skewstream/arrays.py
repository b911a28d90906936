"""Names for array types, and for the roles of arrays within a saved state."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Floats32 = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Records = NDArray[np.void]

# A model file is checked against a fresh model: its arrays must have the same shapes, but for the
# second axis of those marked as growing, and the same values too if they are marked as fixed.
GrowingFloats = Annotated[Floats, "growing"]
GrowingRecords = Annotated[Records, "growing"]
FixedFloats = Annotated[Floats, "fixed"]
FixedInts = Annotated[Ints, "fixed"]
FixedRecords = Annotated[Records, "fixed"]
