"""SMOTE (Chawla et al. 2002) among the latest rows of one class.

A synthetic row lies between a stored row, its seed, and one of the seed's nearest neighbours. For
the distances, numbers are scaled by their range so far. Unequal categories, and missing values,
differ by 1.
"""

import math
from typing import NamedTuple

import numpy as np

from skewstream.arrays import DerivedBools, DerivedFloats, Floats, Ints
from skewstream.errors import InvalidStateError
from skewstream.jit import inlined, tight_kernel
from skewstream.online.recent import require_encoded
from skewstream.random import uniform
from skewstream.schema import Schema

N_NEIGHBOURS = 5
_MOST_VALUES = 2**23  # 64 MB
_NARROWEST_RANGE = 1e-300  # The inverse of a narrower one could overflow.


class ClassRows(NamedTuple):
    """A ring of one class's rows. Row number r lies at place r modulo the capacity."""

    columns: Floats  # (n_features, capacity)
    ranges: Floats  # (n_features, 2): the lowest and the highest value so far
    span: Ints  # (2,): the number of the oldest row that is kept, and that of the next to come
    is_category: DerivedBools  # (n_features,)
    distances: DerivedFloats  # (capacity,): scratch space for the squared distances to a seed
    made: DerivedFloats  # (n_features,): scratch space for a synthetic row

    def validate(self, schema: Schema) -> None:
        require_encoded(self.columns.T, np.zeros(0, np.int64), schema)
        if not 0 <= self.span[1] - self.span[0] <= len(self.distances):
            raise InvalidStateError("more rows are kept than there are places")


def new_class_rows(size: int, schema: Schema) -> ClassRows:
    """Return an empty ring for `size` rows, or for fewer if they are very wide."""
    n_features = schema.n_features
    size = min(size, _MOST_VALUES // n_features)
    return ClassRows(
        np.zeros((n_features, size)),
        np.tile([np.inf, -np.inf], (n_features, 1)),
        np.zeros(2, np.int64),
        schema.slots > 0,
        np.zeros(size),
        np.zeros(n_features),
    )


@inlined
def capacity(store: ClassRows) -> int:
    return len(store.distances)


@inlined
def size_of(store: ClassRows) -> int:
    """Return the number of rows that are kept."""
    return store.span[1] - store.span[0]


@tight_kernel
def add(store: ClassRows, x: Floats) -> int:
    """Keep a row, in place of the oldest if need be, and return its place."""
    place = store.span[1] % capacity(store)
    for j, value in enumerate(x):
        store.columns[j, place] = value
        if value < store.ranges[j, 0]:
            store.ranges[j, 0] = value
        if value > store.ranges[j, 1]:
            store.ranges[j, 1] = value
    store.span[1] += 1
    store.span[0] = max(store.span[0], store.span[1] - capacity(store))
    return place


@inlined
def _measure_distances(store: ClassRows, seed: int, start: int, end: int) -> None:
    """Fill `distances` for the places from `start` to `end`.

    It goes feature by feature, so that the compiler can take several places at once.
    """
    distances = store.distances[start:end]
    for i in range(len(distances)):
        distances[i] = 0.0
    for j in range(len(store.columns)):
        column, seed_value = store.columns[j, start:end], store.columns[j, seed]
        width = 1.0 if store.is_category[j] else store.ranges[j, 1] - store.ranges[j, 0]
        scale = 1.0 / width if width > _NARROWEST_RANGE else 0.0
        for i in range(len(distances)):
            gap = (column[i] - seed_value) * scale
            distances[i] += gap * gap if gap * gap < 1.0 else 1.0  # NaN gives 1 too.


@tight_kernel
def find_neighbourhood(store: ClassRows, seed: int, neighbourhood: Ints) -> int:
    """Find the seed's nearest neighbours, and return how much of `neighbourhood` is filled.

    neighbourhood : (n_neighbours + 1,), which gets the seed's place and then theirs, nearest first
    """
    first, n_found = store.span[0] % capacity(store), 1
    last, distances, farthest = first + size_of(store), store.distances, math.inf
    neighbourhood[0] = seed
    # The rows may wrap round the ring's end. `0 * first` is a zero that Numba types like `first`.
    for start, end in ((first, min(last, capacity(store))), (0 * first, last - capacity(store))):
        _measure_distances(store, seed, start, max(end, start))
        for place in range(start, end):
            if distances[place] < farthest and place != seed:
                n_found = min(n_found + 1, len(neighbourhood))
                rank = n_found - 1
                while rank > 1 and distances[neighbourhood[rank - 1]] > distances[place]:
                    neighbourhood[rank] = neighbourhood[rank - 1]
                    rank -= 1
                neighbourhood[rank] = place
                if n_found == len(neighbourhood):
                    farthest = distances[neighbourhood[n_found - 1]]
    return n_found


@tight_kernel
def make_row(store: ClassRows, neighbourhood: Ints, key: int, row: Floats) -> None:
    """Fill `row` with a synthetic row.

    Each number moves its own random part of the way from the seed to one random neighbour. Each
    category is the commonest among the seed and its neighbours.

    neighbourhood : (n_neighbours + 1,), from `find_neighbourhood`
    row : (n_features,)
    """
    partner = neighbourhood[1 + int(uniform(key, len(row)) * (len(neighbourhood) - 1))]
    for j in range(len(row)):
        column = store.columns[j]
        if store.is_category[j]:
            row[j] = _mode(column, neighbourhood)
        else:
            step = uniform(key, j) * (column[partner] - column[neighbourhood[0]])
            row[j] = column[neighbourhood[0]] + (0.0 if math.isnan(step) else step)


@inlined
def _mode(column: Floats, places: Ints) -> float:
    """Return the commonest value at these places, or NaN if all are missing."""
    mode, most = math.nan, 0
    for place in places:
        count = 0
        for other in places:
            count += column[other] == column[place]
        if count > most:
            mode, most = column[place], count
    return mode
