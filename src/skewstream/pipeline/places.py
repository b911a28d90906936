"""Which places of the waiting rows are in use. A place is free once all have let go of it."""

from typing import NamedTuple

from skewstream.arrays import Ints
from skewstream.jit import inlined, row_kernel

N_FREE, N_EVER_USED = range(2)  # the entries of `Places.counts`


class Places(NamedTuple):
    """Reference counts for the places, which are the indices into the arrays of `WaitingRows`."""

    n_holders: Ints  # of shape (n_places,)
    free: Ints  # a stack of the places that have been used, and are free again
    counts: Ints


@inlined
def take_place(places: Places) -> int:
    """A free place, which then has one holder. The caller has made sure that there is room."""
    counts = places.counts
    if counts[N_FREE]:
        counts[N_FREE] -= 1
        place = places.free[counts[N_FREE]]
    else:
        place = counts[N_EVER_USED]
        counts[N_EVER_USED] += 1
    places.n_holders[place] = 1
    return place


@row_kernel
def take_places(places: Places, taken: Ints) -> None:
    """Fill `taken`, of shape (n_rows,), with free places."""
    for i in range(len(taken)):
        taken[i] = take_place(places)


@row_kernel
def change_holders(places: Places, changed: Ints, step: int) -> None:
    """Add `step` to the holders of each place in `changed`, as often as it is there."""
    for place in changed:
        places.n_holders[place] += step
        if places.n_holders[place] == 0:
            places.free[places.counts[N_FREE]] = place
            places.counts[N_FREE] += 1
