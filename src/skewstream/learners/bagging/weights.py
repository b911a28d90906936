"""How often each member learns each row. This depends on the labels alone."""

import math

from skewstream.arrays import Floats, Ints
from skewstream.jit import entry_kernel
from skewstream.online.class_sizes import take_in
from skewstream.random import poisson, subkey, uniform
from skewstream.schema import UNLABELLED

PLAIN, OVERSAMPLE, UNDERSAMPLE = range(3)

_COMMON_COUNTS = 6


@entry_kernel
def draw_weights(
    y: Ints,
    w: Floats,
    sampling: int,
    decay: float,
    key: int,
    sizes: Floats,
    n_learned: Ints,
    weights: Floats,
) -> None:
    """Fill `weights[member, row]`, and move `sizes` and `n_learned` on."""
    for i in range(len(y)):
        if y[i] == UNLABELLED:
            continue
        smallest, largest = take_in(sizes, y[i], decay)
        target = largest if sampling == OVERSAMPLE else smallest
        rate = 1.0 if sampling == PLAIN else target / sizes[y[i]]
        row_key = subkey(key, n_learned[0])
        n_learned[0] += 1
        chance_of_none = math.exp(-rate)
        for member in range(len(weights)):
            # `poisson`'s inversion, unrolled without branches for the counts that mostly come up.
            u, mass, below, count = uniform(row_key, member), chance_of_none, 0.0, 0.0
            for k in range(1, _COMMON_COUNTS + 1):
                below += mass
                count += u > below
                mass *= rate * (1.0 / k)
            if count == _COMMON_COUNTS:
                count = poisson(rate, row_key, member)
            weights[member, i] = count * w[i]
