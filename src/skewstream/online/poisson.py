"""Many Poisson counts of one rate, from a table. They equal those of `random.poisson`."""

import math

import numpy as np

from skewstream.arrays import Floats
from skewstream.jit import inlined, substituted
from skewstream.jit.lanes import WIDTH, lane_sum, load, where
from skewstream.jit.stack import stack_array
from skewstream.random import LARGEST_INVERTED_RATE, poisson, uniform

# A table has the chance of each count or a lower one, and after those the rate that they are for.
_N_COUNTS = _RATE = 2 * WIDTH


@substituted
def new_poisson_table() -> Floats:
    """Room for a table on the stack, which is for no rate yet."""
    table = stack_array(_N_COUNTS + 1, np.float64)
    table[_RATE] = math.nan
    return table


@inlined
def tabled_poisson(table: Floats, rate: float, key: int, counter: int) -> float:
    """A Poisson count, with no branch to mispredict while the rate stays the same."""
    if rate != table[_RATE]:
        _fill(table, rate)
    point = uniform(key, counter)
    passed = where(load(table, 0) < point, 1.0, 0.0) + where(load(table, WIDTH) < point, 1.0, 0.0)
    count = lane_sum(passed)
    return count if count < _N_COUNTS else poisson(rate, key, counter)


@inlined
def _fill(table: Floats, rate: float) -> None:
    """A rate that is too high gets zeros, which send every draw on to `poisson`."""
    chance = math.exp(-rate) if rate <= LARGEST_INVERTED_RATE else 0.0
    total = 0.0
    for count in range(_N_COUNTS):
        total += chance
        table[count] = total
        chance *= rate * (1.0 / (count + 1))
    table[_RATE] = rate
