"""Rows that arrive and labels that come, in the order in which that happens."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Bools, Floats, Ints
from skewstream.base.turns import NOWHERE
from skewstream.streams.base import Block


class Events(NamedTuple):
    """An event is a row's arrival, the label of a waiting row, or an arrival with its label."""

    # Of each event.
    is_arrival: Bools
    y: Ints  # the label to be learned, if any
    places: Ints  # where the row is to wait, or where it has waited
    # Of each arrival.
    X: Floats
    times: Floats | None = None
    entities: Ints | None = None
    is_new: Bools | None = None  # False for a row that has been here before; None if none has

    def new_arrivals(self) -> Bools:
        """For each arrival, whether it is here for the first time."""
        return np.ones(len(self.X), bool) if self.is_new is None else self.is_new

    @staticmethod
    def of(rows: Block) -> "Events":
        """Rows that do not wait: they come with their labels, or never get any."""
        n_rows = len(rows.y)
        places = np.full(n_rows, NOWHERE)
        return Events(np.ones(n_rows, bool), rows.y, places, rows.X, rows.times, rows.entities)
