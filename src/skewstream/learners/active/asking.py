"""When to ask for a label, and what the labels that were asked for at random say of the classes."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.errors import InvalidStateError
from skewstream.jit import inlined
from skewstream.random import uniform
from skewstream.schema import Schema

WINDOW_ROWS = 500
_RANDOM_SHARE = 0.1
_NO_LABEL = 0
SHRINK, GROWTH = 0.99, 1.01  # of a threshold
COMMON = 0.5  # A class is common from this part of an equal share.


class Asking(NamedTuple):
    n_rows: Ints
    n_asked: Ints
    window: Ints  # a ring of one more than each random label, or else _NO_LABEL
    n_steps: Ints  # of the window
    counts: Floats  # of each class in the window

    def validate(self, schema: Schema) -> None:
        if (self.window > schema.n_classes).any():
            raise InvalidStateError("the window holds an unknown class")


def new_asking(n_classes: int) -> Asking:
    n_rows, n_asked, n_steps = (np.zeros(1, np.int64) for _ in range(3))
    return Asking(n_rows, n_asked, np.zeros(WINDOW_ROWS, np.int64), n_steps, np.zeros(n_classes))


@inlined
def is_starting(asking: Asking) -> bool:
    """The first rows' labels are all asked for."""
    return asking.n_rows[0] < WINDOW_ROWS


@inlined
def spare_budget(asking: Asking, budget: float) -> float:
    return budget - asking.n_asked[0] / asking.n_rows[0]


@inlined
def asks_from_doubt(confidence: float, threshold: float, spare: float, key: int) -> bool:
    if spare <= 0.0:
        return False
    return confidence < threshold or uniform(key, -1) * (spare + confidence - threshold) < spare


@inlined
def asks_at_random(asking: Asking, key: int) -> bool:
    return is_starting(asking) or uniform(key, -2) < _RANDOM_SHARE


@inlined
def move_window(asking: Asking, y: int, is_random: bool) -> None:
    place = asking.n_steps[0] % WINDOW_ROWS
    if asking.window[place] != _NO_LABEL:
        asking.counts[asking.window[place] - 1] -= 1.0
    asking.window[place] = y + 1 if is_random else _NO_LABEL
    asking.counts[y] += is_random
    asking.n_steps[0] += 1


@inlined
def total_of(values: Floats) -> float:
    total = 0.0
    for value in values:
        total += value
    return total
