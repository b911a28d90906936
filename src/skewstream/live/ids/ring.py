"""The latest ids of one kind, in the order in which they came, each found in constant time."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Ints
from skewstream.jit import inlined, row_kernel
from skewstream.online.recent import latest_places

NOT_FOUND = -1


class IdRing(NamedTuple):
    """A ring buffer of ids, with a hash table into it.

    The id with the number n has the slot n % capacity, until a later one takes that.

    The ids of one bucket form a chain from the newest back, by their numbers plus one. So zeros are
    an empty ring, and a chain simply ends where its ids have been overwritten.
    """

    keys: Ints  # by slot
    places: Ints  # by slot: where each id's row is kept, if anywhere
    earlier: Ints  # by slot: the next in the chain
    buckets: Ints  # the first of each chain; their number is a power of two
    n_added: Ints  # of shape (1,)

    def slots(self) -> Ints:
        """The slots in use, from the oldest id to the newest."""
        return latest_places(int(self.n_added[0]), len(self.keys))


def new_id_ring(capacity: int) -> IdRing:
    keys, places, earlier = (np.zeros(capacity, np.int64) for _ in range(3))
    buckets = np.zeros(1 << capacity.bit_length(), np.int64)
    return IdRing(keys, places, earlier, buckets, np.zeros(1, np.int64))


@inlined
def find(ring: IdRing, key: int) -> int:
    """The slot of the id's newest entry, or NOT_FOUND."""
    capacity, link = len(ring.keys), ring.buckets[key & (len(ring.buckets) - 1)]
    while link > max(ring.n_added[0] - capacity, 0):
        slot = (link - 1) % capacity
        if ring.keys[slot] == key:
            return slot
        link = ring.earlier[slot]
    return NOT_FOUND


@inlined
def add(ring: IdRing, key: int, place: int) -> int:
    """Add an id in place of the oldest, and return its slot."""
    slot, bucket = ring.n_added[0] % len(ring.keys), key & (len(ring.buckets) - 1)
    ring.n_added[0] += 1
    ring.keys[slot], ring.places[slot], ring.earlier[slot] = key, place, ring.buckets[bucket]
    ring.buckets[bucket] = ring.n_added[0]
    return slot


@row_kernel
def add_all(ring: IdRing, keys: Ints, places: Ints) -> None:
    """Add ids in order. Both arrays have shape (n_ids,)."""
    for i in range(len(keys)):
        add(ring, keys[i], places[i])
