"""How often each member learns each row. This depends on the labels alone."""

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.jit import entry_kernel
from skewstream.jit.stack import stack_array
from skewstream.online.class_sizes import take_in
from skewstream.online.poisson import TABLE_SIZE, count_from, fill_table
from skewstream.random import subkey
from skewstream.schema import UNLABELLED

PLAIN, OVERSAMPLE, UNDERSAMPLE = range(3)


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
    table, tabled_rate = stack_array(TABLE_SIZE, np.float64), -1.0
    for i in range(len(y)):
        if y[i] == UNLABELLED:
            continue
        smallest, largest = take_in(sizes, y[i], decay)
        target = largest if sampling == OVERSAMPLE else smallest
        rate = 1.0 if sampling == PLAIN else target / sizes[y[i]]
        row_key = subkey(key, n_learned[0])
        n_learned[0] += 1
        if rate != tabled_rate:
            fill_table(table, rate)
            tabled_rate = rate
        for member in range(len(weights)):
            weights[member, i] = count_from(table, rate, row_key, member) * w[i]
