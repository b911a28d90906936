"""Time-decayed class sizes (Wang, Minku & Yao 2015), which follow a changing class ratio."""

import numpy as np

from skewstream.arrays import Floats
from skewstream.jit import inlined

# An absent class stops shrinking here, short of the subnormal numbers on which processors crawl.
_SMALLEST = 1e-200


def equal_sizes(n_classes: int) -> Floats:
    """Return the sizes to start from, which add up to 1."""
    return np.full(n_classes, 1.0 / n_classes)


@inlined
def count_class(sizes: Floats, y: int, decay: float) -> tuple[float, float]:
    """Fade all sizes, count a row of class `y`, and return the smallest and the largest size.

    sizes : (n_classes,)
    """
    smallest, largest = np.inf, 0.0
    for c in range(len(sizes)):
        sizes[c] = max(decay * sizes[c] + (1.0 - decay) * (c == y), _SMALLEST)
        smallest, largest = min(smallest, sizes[c]), max(largest, sizes[c])
    return smallest, largest
