"""What an error on a row costs."""

from skewstream.arrays import Floats
from skewstream.jit import inlined
from skewstream.online.class_sizes import take_in

HIGHEST_COST = 100.0


@inlined
def cost_by_size(class_sizes: Floats, y: int) -> float:
    """Count the row in, and return how much scarcer its class is than the largest."""
    largest = take_in(class_sizes, y, 0.99)[1]
    return min(largest / class_sizes[y], HIGHEST_COST)
