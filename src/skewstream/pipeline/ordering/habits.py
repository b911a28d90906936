"""How labels have been coming: how late, for which rows, and how far they have got."""

import math

import numpy as np

from skewstream.arrays import Bools, Floats, Ints
from skewstream.base.turns import NOWHERE
from skewstream.jit import entry_kernel
from skewstream.schema import POSITIVE, UNLABELLED

# A front is the number of the latest row that has had a label of some kind. A row is cleared if it
# is found negative without having been flagged, and the delays are those of such rows.
(
    _POSITIVE_FRONT,
    _CLEARED_FRONT,
    _N_CLEARED,
    _MEAN_DELAY,
    _MEAN_SQUARED_DELAY,
    _FLAGGED_AMONG_ALL,
    _FLAGGED_AMONG_NEGATIVES,
) = range(7)

_ROWS_IN_MEANS = 1_000.0  # The running means stand for about so many rows.
# Flagged rows may be this much likelier to get labels than others, by chance.
_FAIR_ODDS_RATIO = 1.25


def new_habits() -> Floats:
    """The habits before any label has come, indexed by the constants above."""
    return np.zeros(_FLAGGED_AMONG_NEGATIVES + 1)


def first_not_overdue(habits: Floats, n_arrived: int) -> int:
    """The number of the first row whose label may still be on its way.

    While only positives or only flagged rows get labels, none is overdue.
    """
    mean = habits[_MEAN_DELAY]
    patience = mean + 2 * math.sqrt(max(habits[_MEAN_SQUARED_DELAY] - mean**2, 0.0))
    return int(min(habits[_POSITIVE_FRONT], habits[_CLEARED_FRONT], n_arrived - patience))


def fair_part_of_flagged(habits: Floats) -> float:
    """The part of the flagged rows to learn, if they are not to outweigh the others."""
    among_all, among_negatives = habits[_FLAGGED_AMONG_ALL], habits[_FLAGGED_AMONG_NEGATIVES]
    fair, found = among_all * (1 - among_negatives), among_negatives * (1 - among_all)
    return min(_FAIR_ODDS_RATIO * fair / found, 1.0) if found > 0 else 1.0


@entry_kernel
def observe(
    habits: Floats,
    n_classes: int,
    events: tuple[Bools, Bools, Ints, Ints, Ints, Ints, Ints],
    start: int,
    end: int,
    kept_chosen: Ints,
    member: int,
) -> None:
    """Update the habits by the events from `start` to `end`.

    Parameters
    ----------
    events : seven arrays of shape (n_events,)
        `is_arrival`, `is_new`, `y` and `places` are as in `Events`. `numbers` and `ages` are as
        `number_rows` gives them, and `chosen` has the class that each arrival is served.
    kept_chosen : shape (n_places, n_members)
        What each waiting row was served. The arrivals' classes are put into it.
    """
    is_arrival, is_new, y, places, numbers, ages, chosen = events
    for i in range(start, end):
        if is_arrival[i] and places[i] != NOWHERE:
            kept_chosen[places[i], member] = chosen[i]
        is_flagged = (chosen[i] if is_arrival[i] else kept_chosen[places[i], member]) == POSITIVE
        if is_new[i]:
            habits[_FLAGGED_AMONG_ALL] += (is_flagged - habits[_FLAGGED_AMONG_ALL]) / _ROWS_IN_MEANS
        if y[i] == UNLABELLED:
            continue
        # Of many classes, the positive one may be too rare to wait for.
        if y[i] == POSITIVE or n_classes > 2:
            habits[_POSITIVE_FRONT] = max(habits[_POSITIVE_FRONT], numbers[i])
        if y[i] == POSITIVE:
            continue
        habits[_FLAGGED_AMONG_NEGATIVES] += (
            is_flagged - habits[_FLAGGED_AMONG_NEGATIVES]
        ) / _ROWS_IN_MEANS
        # A model that flags most rows picks none out, and would otherwise never learn better.
        if not is_flagged or habits[_FLAGGED_AMONG_ALL] > 0.5:
            habits[_CLEARED_FRONT] = max(habits[_CLEARED_FRONT], numbers[i])
            if numbers[i] < 0 or not ages[i]:  # It came at once, which says nothing of the others.
                continue
            habits[_N_CLEARED] += 1.0
            # The means must span a whole batch of labels, which is about twice the mean delay.
            span = min(habits[_N_CLEARED], max(_ROWS_IN_MEANS, 2.0 * habits[_MEAN_DELAY]))
            habits[_MEAN_DELAY] += (ages[i] - habits[_MEAN_DELAY]) / span
            habits[_MEAN_SQUARED_DELAY] += (
                float(ages[i]) ** 2 - habits[_MEAN_SQUARED_DELAY]
            ) / span
