"""A row of numbers for each entity, found by its key. When the table is full, the stalest goes."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints, Records
from skewstream.errors import InvalidStateError
from skewstream.jit import entry_kernel, inlined
from skewstream.jit.hints import prefetch
from skewstream.storage.states import Stored

ABSENT = 0  # No entity has this slot, so a table starts as zeros, which take no memory.

# The entities form a ring by when they were last touched, which closes through the slot ABSENT.
# Those whose keys fall into one bucket form a chain.
LINK = np.dtype([("key", "i8"), ("staler", "u4"), ("fresher", "u4"), ("next", "u4")], align=True)


class EntityTable(NamedTuple):
    """A hash table that drops the entity which was least recently used. Each entity has a slot."""

    values: Floats  # of shape (capacity + 1, n_values)
    links: Records  # of shape (capacity + 1,)
    buckets: np.ndarray  # the first slot of each chain; their number is a power of two
    n_entities: Ints  # of shape (1,)

    def stored_parts(self) -> dict[str, np.ndarray]:
        """The keys and values, from the stalest entity to the freshest."""
        slots = np.empty(self.n_entities[0], np.int64)
        _list_stalest_first(self, slots)
        return {"keys": self.links["key"][slots], "values": self.values[slots]}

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
    """The entity's slot, or ABSENT."""
    slot = table.buckets[_bucket(table, key)]
    while slot != ABSENT and table.links[slot]["key"] != key:
        slot = table.links[slot]["next"]
    return slot


@inlined
def touch(table: EntityTable, key: int) -> tuple[np.uint32, bool]:
    """Make the entity the freshest. Returns its slot, and whether it is new there."""
    links, slot = table.links, np.uint32(find(table, key))
    is_new = slot == ABSENT
    if is_new and table.n_entities[0] < len(links) - 1:
        table.n_entities[0] += 1
        slot = np.uint32(table.n_entities[0])
    else:
        if is_new:
            slot = links[ABSENT]["fresher"]
            _unchain(table, slot)
        links[links[slot]["staler"]]["fresher"] = links[slot]["fresher"]
        links[links[slot]["fresher"]]["staler"] = links[slot]["staler"]
    if is_new:
        links[slot]["key"], links[slot]["next"] = key, table.buckets[_bucket(table, key)]
        table.buckets[_bucket(table, key)] = slot
    freshest = links[ABSENT]["staler"]
    links[slot]["staler"], links[slot]["fresher"] = freshest, ABSENT
    links[freshest]["fresher"] = slot
    links[ABSENT]["staler"] = slot
    return slot, is_new


@inlined
def _unchain(table: EntityTable, slot: int) -> None:
    """Take an entity out of its bucket's chain."""
    links, bucket = table.links, _bucket(table, table.links[slot]["key"])
    if table.buckets[bucket] == slot:
        table.buckets[bucket] = links[slot]["next"]
        return
    earlier = table.buckets[bucket]
    while links[earlier]["next"] != slot:
        earlier = links[earlier]["next"]
    links[earlier]["next"] = links[slot]["next"]


@entry_kernel
def _list_stalest_first(table: EntityTable, slots: Ints) -> None:
    """Fill `slots`, of shape (n_entities,), from the stalest entity to the freshest."""
    slot = np.uint32(ABSENT)
    for i in range(len(slots)):
        slot = table.links[slot]["fresher"]
        slots[i] = slot


@entry_kernel
def _add_all(table: EntityTable, keys: Ints) -> None:
    """Touch each of `keys`, of shape (n_entities,), in order."""
    for key in keys:
        touch(table, key)
