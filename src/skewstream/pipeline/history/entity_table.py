"""A row of numbers for each entity, found by its key. When the table is full, the stalest goes."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints, Records
from skewstream.errors import InvalidStateError
from skewstream.jit import entry_kernel, inlined
from skewstream.jit.hints import prefetch
from skewstream.storage.states import Stored

ABSENT = 0  # No entity has this place, so a table starts as zeros, which take no memory.

# The entities form a ring by when they were last touched, which closes through the place ABSENT.
# Those whose keys fall into one bucket form a chain.
LINK = np.dtype([("key", "i8"), ("staler", "u4"), ("fresher", "u4"), ("next", "u4")], align=True)


class EntityTable(NamedTuple):
    values: Floats  # of shape (capacity + 1, n_values)
    links: Records  # of shape (capacity + 1,)
    buckets: np.ndarray  # the first place of each chain; their number is a power of two
    n_entities: Ints  # of shape (1,)

    def stored_parts(self) -> dict[str, np.ndarray]:
        """From the stalest entity to the freshest."""
        places = np.empty(self.n_entities[0], np.int64)
        _list_stalest_first(self, places)
        return {"keys": self.links["key"][places], "values": self.values[places]}

    def restore(self, stored: Stored) -> None:
        keys = stored.array("keys", np.int64, None)
        values = stored.array("values", np.float64, len(keys), self.values.shape[1])
        n_kept = min(len(keys), len(self.values) - 1)
        _add_all(self, keys[len(keys) - n_kept :].copy())
        if self.n_entities[0] != n_kept:
            raise InvalidStateError("an entity is stored twice")
        self.values[1 : n_kept + 1] = values[len(keys) - n_kept :]


def new_entity_table(capacity: int, n_values: int) -> EntityTable:
    return EntityTable(
        np.zeros((capacity + 1, n_values)),
        np.zeros(capacity + 1, LINK),
        np.zeros(1 << capacity.bit_length(), np.uint32),
        np.zeros(1, np.int64),
    )


@inlined
def _bucket(table: EntityTable, key: int) -> int:
    return key & (len(table.buckets) - 1)


@inlined
def prefetch_bucket(table: EntityTable, key: int) -> None:
    prefetch(table.buckets, _bucket(table, key))


@inlined
def find(table: EntityTable, key: int) -> int:
    """The entity's place, or ABSENT."""
    place = table.buckets[_bucket(table, key)]
    while place != ABSENT and table.links[place]["key"] != key:
        place = table.links[place]["next"]
    return place


@inlined
def touch(table: EntityTable, key: int) -> tuple[np.uint32, bool]:
    """Make the entity the freshest. Returns its place, and whether it is new there."""
    links, place = table.links, np.uint32(find(table, key))
    is_new = place == ABSENT
    if is_new and table.n_entities[0] < len(links) - 1:
        table.n_entities[0] += 1
        place = np.uint32(table.n_entities[0])
    else:
        if is_new:
            place = links[ABSENT]["fresher"]
            _unchain(table, place)
        links[links[place]["staler"]]["fresher"] = links[place]["fresher"]
        links[links[place]["fresher"]]["staler"] = links[place]["staler"]
    if is_new:
        links[place]["key"], links[place]["next"] = key, table.buckets[_bucket(table, key)]
        table.buckets[_bucket(table, key)] = place
    freshest = links[ABSENT]["staler"]
    links[place]["staler"], links[place]["fresher"] = freshest, ABSENT
    links[freshest]["fresher"] = place
    links[ABSENT]["staler"] = place
    return place, is_new


@inlined
def _unchain(table: EntityTable, place: int) -> None:
    links, bucket = table.links, _bucket(table, table.links[place]["key"])
    if table.buckets[bucket] == place:
        table.buckets[bucket] = links[place]["next"]
        return
    earlier = table.buckets[bucket]
    while links[earlier]["next"] != place:
        earlier = links[earlier]["next"]
    links[earlier]["next"] = links[place]["next"]


@entry_kernel
def _list_stalest_first(table: EntityTable, places: Ints) -> None:
    place = np.uint32(ABSENT)
    for i in range(len(places)):
        place = table.links[place]["fresher"]
        places[i] = place


@entry_kernel
def _add_all(table: EntityTable, keys: Ints) -> None:
    for key in keys:
        touch(table, key)
