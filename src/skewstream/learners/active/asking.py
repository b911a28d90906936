"""When an active learner asks for a label, and how common it believes each class to be.

It asks when it is unsure, and also at random. Only the random labels are a fair sample of the
stream, so they alone are counted to estimate the class shares.
"""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.errors import InvalidStateError
from skewstream.jit import inlined
from skewstream.random import uniform
from skewstream.schema import Schema

WINDOW_ROWS = 500
THRESHOLD_SHRINK, THRESHOLD_GROWTH = 0.99, 1.01
# A class's commonness is its share over an equal share. Above this, the class counts as common.
COMMON = 0.5

_RANDOM_SHARE = 0.1
_NO_LABEL = 0
# These counters are negative because the members' draws use the others with the same key.
_DOUBT_DRAW, _RANDOM_DRAW = -1, -2


class Asking(NamedTuple):
    """How much of the budget is spent, and the random labels among the latest rows."""

    n_rows: Ints  # (1,): the rows whose label could have been asked for
    n_asked: Ints  # (1,)
    window: Ints  # (WINDOW_ROWS,): a ring with the class plus 1 for a random label, else _NO_LABEL
    n_steps: Ints  # (1,): how often the window has moved
    counts: Floats  # (n_classes,): the labels in the window

    def validate(self, schema: Schema) -> None:
        if (self.window > schema.n_classes).any():
            raise InvalidStateError("the window holds an unknown class")


def new_asking(n_classes: int) -> Asking:
    return Asking(
        n_rows=np.zeros(1, np.int64),
        n_asked=np.zeros(1, np.int64),
        window=np.zeros(WINDOW_ROWS, np.int64),
        n_steps=np.zeros(1, np.int64),
        counts=np.zeros(n_classes),
    )


@inlined
def is_warming_up(asking: Asking) -> bool:
    """Return whether this is one of the first rows, whose labels are all asked for."""
    return asking.n_rows[0] < WINDOW_ROWS


@inlined
def spare_budget(asking: Asking, budget: float) -> float:
    """Return the budget less the share of the labels that have been asked for so far."""
    return budget - asking.n_asked[0] / asking.n_rows[0]


@inlined
def asks_from_doubt(confidence: float, threshold: float, spare: float, key: int) -> bool:
    """Decide whether the model is unsure enough to ask, which it may only with budget to spare.

    It always asks below the threshold. Above it, the chance falls as the confidence rises.
    """
    if spare <= 0.0:
        return False
    if confidence < threshold:
        return True
    return uniform(key, _DOUBT_DRAW) * (spare + confidence - threshold) < spare


@inlined
def asks_at_random(asking: Asking, key: int) -> bool:
    return is_warming_up(asking) or uniform(key, _RANDOM_DRAW) < _RANDOM_SHARE


@inlined
def move_window(asking: Asking, y: int, is_random: bool) -> None:
    """Move the window on by a row, whose label is counted only if it was asked for at random."""
    place = asking.n_steps[0] % WINDOW_ROWS
    if asking.window[place] != _NO_LABEL:
        asking.counts[asking.window[place] - 1] -= 1.0
    if is_random:
        asking.window[place] = y + 1
        asking.counts[y] += 1.0
    else:
        asking.window[place] = _NO_LABEL
    asking.n_steps[0] += 1


@inlined
def total_of(values: Floats) -> float:
    total = 0.0
    for value in values:
        total += value
    return total
