"""Rows that arrive and labels that come, in the order in which that happens."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Bools, Floats, Ints, filled, for_kernel
from skewstream.base.turns import NOWHERE
from skewstream.streams.base import Block


class Events(NamedTuple):
    """An event is a row's arrival, the label of a waiting row, or an arrival with its label.

    A second label for one place is a correction of the first. The arrays of each event go straight
    to kernels, so they must be contiguous and writable.
    """

    # These have an entry for each event.
    is_arrival: Bools
    y: Ints  # the label to be learned, if any
    places: Ints  # where the row is to wait, or where it has waited
    # These have one for each arrival.
    X: Floats
    times: Floats | None = None
    entities: Ints | None = None
    are_new: bool = True  # False if the arrivals are only asked about, and are to leave no trace

    @staticmethod
    def of(rows: Block, places: Ints | None = None, are_new: bool = True) -> Events:
        """Rows that arrive. Without `places` they come with their labels, or never get any."""
        n_rows = len(rows.y)
        places = filled(n_rows, NOWHERE) if places is None else places
        is_arrival = filled(n_rows, True)
        y = for_kernel(rows.y.astype(np.int64, copy=False))
        return Events(is_arrival, y, places, rows.X, rows.times, rows.entities, are_new)
