"""Rows as a learner gets them if it learns from what they were served."""

from itertools import repeat
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Bools, Floats, Ints, filled
from skewstream.jit import tight_kernel
from skewstream.schema import UNLABELLED

NOWHERE = -1  # the place of a row that does not wait

_TYPES = tuple(
    map(np.dtype, ["f8", "?", "?", "i8", "i8", "?", "?", "i8", "f8"])
)  # of the fields after `X`


class Turns(NamedTuple):
    """What to do with each row. A row whose label comes late has a turn for each step.

    All have shape (n_turns,), but for `X` of shape (n_turns, n_features).
    """

    X: Floats
    w: Floats
    is_asked: Bools  # The row needs an answer.
    is_new: Bools  # It arrives in the stream, and so counts towards a budget.
    remembered: Ints  # The label with which it goes into a memory, perhaps ahead of its order.
    y: Ints  # The label that it teaches, in the order in which rows arrived.
    is_complete: Bools  # That label is from a stretch whose labels are nearly complete.
    is_latest: Bools  # No row has arrived since this one.
    places: Ints  # Where its opinions are kept while it waits.
    runs: Floats  # The learner fills in how long a run of one class its label ends.

    @staticmethod
    def at_once(X: Floats, y: Ints, w: Floats) -> Turns:
        """Rows that come with their labels, or are only asked about and leave no trace."""
        always, has_label = np.ones(len(y), bool), y != UNLABELLED
        nowhere, runs = np.full(len(y), NOWHERE), np.empty(len(y))
        return Turns(X, w, always, has_label, y, y, has_label, always, nowhere, runs)

    @staticmethod
    def asking(X: Floats, no_labels: Ints, always: Bools, is_new: Bools, places: Ints) -> Turns:
        """Rows that arrive without their labels."""
        w, never, runs = filled(len(X), 1.0), np.zeros(len(X), bool), np.empty(len(X))
        return Turns(X, w, always, is_new, no_labels, no_labels, never, always, places, runs)

    @staticmethod
    def empty(n_turns: int, n_features: int) -> Turns:
        """Turns that are yet to be filled in."""
        return Turns(np.empty((n_turns, n_features)), *map(np.empty, repeat(n_turns), _TYPES))

    def part(self, start: int, end: int) -> Turns:
        if end - start == len(self.y):
            return self
        return Turns._make(column[start:end] for column in self)


@tight_kernel
def exchange_served(served: np.ndarray, kept: np.ndarray, places: Ints, is_asked: Bools) -> int:
    """Keep what was served to rows that are to wait, and fetch it for those that have waited.

    Returns for how many it was fetched.

    Parameters
    ----------
    served : shape (n_turns, n_values)
    kept : shape (n_places, n_values)
    """
    n_fetched = 0
    for i in range(len(places)):
        n_fetched += not is_asked[i]
        for j in range(0 if places[i] == NOWHERE else served.shape[1]):
            if is_asked[i]:
                kept[places[i], j] = served[i, j]
            else:
                served[i, j] = kept[places[i], j]
    return n_fetched
