"""Turns: the form in which rows reach a learner that keeps its opinions while labels are late."""

from itertools import repeat
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Bools, Floats, Ints, filled
from skewstream.jit import tight_kernel
from skewstream.schema import UNLABELLED

NOWHERE = -1  # the place of a row that does not wait

# The types of the fields of `Turns` that follow `X`.
_DTYPES = tuple(map(np.dtype, ["f8", "?", "?", "i8", "i8", "?", "?", "i8", "f8"]))


class Turns(NamedTuple):
    """A sequence of rows, and what to do with each: answer, count, remember or learn it.

    A row that comes with its label needs one turn for all of that. A row whose label comes late has
    a turn when it arrives, and further ones when it is remembered and learned. Each field has shape
    (n_turns,), except `X`, which has shape (n_turns, n_features).
    """

    X: Floats
    w: Floats
    is_asked: Bools  # The row needs an answer.
    is_new: Bools  # The row arrives in the stream, and so counts towards a budget.
    # The label with which the row goes into a memory, or UNLABELLED. That need not wait for order.
    remembered: Ints
    y: Ints  # The label to learn, or UNLABELLED. These come in the order in which the rows arrived.
    is_complete: Bools  # `y` is from a stretch in which nearly all rows have got their labels.
    is_latest: Bools  # No row has arrived since this one.
    places: Ints  # The place at which the row's opinions are kept while it waits, or NOWHERE.
    runs: Floats  # The length of the run of one class that `y` ends. The learner fills this in.

    @staticmethod
    def at_once(X: Floats, y: Ints, w: Floats) -> Turns:
        """Return turns for rows that come with their labels, or that are only asked about."""
        always, has_label = np.ones(len(y), bool), y != UNLABELLED
        nowhere, runs = np.full(len(y), NOWHERE), np.empty(len(y))
        return Turns(X, w, always, has_label, y, y, has_label, always, nowhere, runs)

    @staticmethod
    def asking(X: Floats, no_labels: Ints, always: Bools, is_new: Bools, places: Ints) -> Turns:
        """Return turns for rows that arrive without their labels.

        `no_labels` must be all UNLABELLED and `always` all True. The caller has these at hand, and
        making them again would slow a live request.
        """
        w, never, runs = filled(len(X), 1.0), np.zeros(len(X), bool), np.empty(len(X))
        return Turns(X, w, always, is_new, no_labels, no_labels, never, always, places, runs)

    @staticmethod
    def empty(n_turns: int, n_features: int) -> Turns:
        """Return turns that are yet to be filled in."""
        return Turns(np.empty((n_turns, n_features)), *map(np.empty, repeat(n_turns), _DTYPES))

    def part(self, start: int, end: int) -> Turns:
        """Return a view of the turns from `start` up to `end`."""
        if end - start == len(self.y):
            return self
        return Turns._make(column[start:end] for column in self)


@tight_kernel
def exchange_served(served: np.ndarray, kept: np.ndarray, places: Ints, is_asked: Bools) -> int:
    """Keep what was served to rows that are to wait, and fetch it for those that have waited.

    Returns the number of turns that are not asked, which are those that may have fetched something.

    served : (n_turns, n_values)
    kept : (n_places, n_values)
    places, is_asked : (n_turns,)
    """
    n_not_asked = 0
    for i in range(len(places)):
        n_not_asked += not is_asked[i]
        if places[i] == NOWHERE:
            continue
        for j in range(served.shape[1]):
            if is_asked[i]:
                kept[places[i], j] = served[i, j]
            else:
                served[i, j] = kept[places[i], j]
    return n_not_asked
