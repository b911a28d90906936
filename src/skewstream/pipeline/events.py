"""Rows that arrive and labels that come, in the order in which that happens."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Bools, Floats, Ints
from skewstream.schema import UNLABELLED

NOWHERE = -1  # the place of a row that does not wait


class Events(NamedTuple):
    """An event is a row's arrival, the label of a waiting row, or an arrival with its label."""

    X: Floats  # the rows that arrive, of shape (n_arrivals, n_features)
    is_arrival: Bools  # of shape (n_events,), as are the others
    y: Ints  # the label to be learned, if any
    places: Ints  # where the row is to wait, or where it has waited

    @staticmethod
    def at_once(X: Floats, y: Ints) -> "Events":
        """Rows that do not wait: they come with their labels, or never get any."""
        return Events(X, np.ones(len(y), bool), y, np.full(len(y), NOWHERE))

    @staticmethod
    def waiting(X: Floats, places: Ints) -> "Events":
        return Events(X, np.ones(len(X), bool), np.full(len(X), UNLABELLED), places)
