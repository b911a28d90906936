"""Many Poisson counts of one rate, from a table. They equal those of `random.poisson`."""

import math

from skewstream.arrays import Floats
from skewstream.jit import inlined
from skewstream.jit.lanes import WIDTH, lane_sum, load, where
from skewstream.random import LARGEST_INVERTED_RATE, poisson, uniform

TABLE_SIZE = 2 * WIDTH


@inlined
def fill_table(table: Floats, rate: float) -> None:
    """With the chance of each count or a lower one."""
    mass, total = math.exp(-rate) if rate <= LARGEST_INVERTED_RATE else 0.0, 0.0
    for count in range(TABLE_SIZE):
        total += mass
        table[count] = total
        mass *= rate * (1.0 / (count + 1))


@inlined
def count_from(table: Floats, rate: float, key: int, counter: int) -> float:
    """It has no branch to mispredict, unless the count lies beyond the table."""
    point = uniform(key, counter)
    passed = where(load(table, 0) < point, 1.0, 0.0) + where(load(table, WIDTH) < point, 1.0, 0.0)
    count = lane_sum(passed)
    return count if count < TABLE_SIZE else poisson(rate, key, counter)
