"""What an error on a row costs the perceptrons: more, the scarcer its class is."""

from skewstream.arrays import Floats
from skewstream.jit import inlined
from skewstream.online.class_sizes import count_class

HIGHEST_COST = 100.0
_SIZE_DECAY = 0.99


@inlined
def cost_by_size(class_sizes: Floats, y: int) -> float:
    """Count the row, and return how many times scarcer its class is than the largest.

    class_sizes : (2,)
    """
    largest = count_class(class_sizes, y, _SIZE_DECAY)[1]
    return min(largest / class_sizes[y], HIGHEST_COST)
