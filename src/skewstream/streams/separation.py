"""How far one column alone tells two groups of rows apart."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints

_QUANTILES = np.linspace(0, 1, 9)


class Binned(NamedTuple):
    """Two groups of rows, sorted into bins by one column.

    Bin 0 is for missing values, and any other starts at one of the `edges`.
    """

    edges: Floats
    own: Ints  # the bin of each row of the one group
    others: Ints  # and of the other group

    def shares(self, rows: slice = slice(None)) -> tuple[Floats, Floats]:
        """The share of each group's rows that is in each bin."""
        own, others = (
            np.bincount(bins[rows], minlength=len(self.edges) + 1) / len(bins[rows])
            for bins in (self.own, self.others)
        )
        return own, others

    def separation(self) -> float:
        """How well the bins tell the groups apart, as recall less the rate of false alarms.

        The even rows decide which bins stand for which group and the odd rows are scored, and then
        the other way round. So bins that differ only by chance score about 0.
        """
        even, odd = (np.subtract(*self.shares(slice(half, None, 2))) for half in range(2))
        return float(even[odd > 0].sum() + odd[even > 0].sum()) / 2


def binned(own: Floats, others: Floats, is_categorical: bool) -> Binned:
    """A bin for each category, or for each stretch between either group's quantiles."""
    present = [np.sort(values[values == values]) for values in (own, others)]
    if not is_categorical:
        present = [
            values[(_QUANTILES * (len(values) - 1)).astype(int)] if len(values) else values
            for values in present
        ]
        # A value that many rows share, such as 0, gets a bin to itself.
        present += [np.nextafter(values[1:][np.diff(values) == 0], np.inf) for values in present]
    edges = np.unique(np.concatenate(present))
    bins = (np.where(x == x, edges.searchsorted(x, "right"), 0) for x in (own, others))
    return Binned(edges, *bins)
