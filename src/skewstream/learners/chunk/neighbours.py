"""Nearest neighbours within a chunk, and SMOTE, which makes new rows between them."""

import math

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.jit import entry_kernel
from skewstream.jit.lanes import WIDTH, lane_min, load, padded
from skewstream.jit.stack import stack_array
from skewstream.learners.chunk.rows import Chunk
from skewstream.online.dense import densified, new_densifier
from skewstream.schema import Schema

_DISTANCES_AT_ONCE = 2**15  # so that they stay in the cache


def standardised(schema: Schema, reference: Floats, *others: Floats) -> list[Floats]:
    """Each of `others` as plain numbers on the scale of `reference`, for measuring distances."""
    densifier = new_densifier(schema)
    densified(densifier, reference, np.zeros(len(reference), np.int64))
    return [densified(densifier, X) for X in others]


def nearest(points: Floats, among: Floats, k: int) -> Ints:
    """The places in `among` of each point's k nearest, from the nearest on."""
    found = np.zeros((len(points), min(k, len(among))), np.int64)
    # A point's own norm adds the same to all its squared distances, so it is left out.
    norms = np.full(padded(len(among)), np.inf)
    norms[: len(among)] = np.einsum("ij,ij->i", among, among)
    columns = np.zeros((among.shape[1], len(norms)))
    columns[:, : len(among)] = -2.0 * among.T
    step = max(_DISTANCES_AT_ONCE // len(norms), WIDTH)
    for start in range(0, len(points), step):
        rows = slice(start, start + step)
        _find_smallest(points[rows] @ columns + norms, found[rows])
    return found


@entry_kernel
def _find_smallest(distances: Floats, found: Ints) -> None:
    """Find the places of each row's smallest distances, in order; the earlier among equals.

    distances : (n_points, n_candidates padded to whole lanes)
    found : (n_points, k), gets the result
    """
    last = found.shape[1] - 1
    smallest = stack_array(last + 1, np.float64)
    for i in range(len(distances)):
        for rank in range(last + 1):
            smallest[rank] = math.inf
        for start in range(0, distances.shape[1], WIDTH):
            if lane_min(load(distances[i], start)) >= smallest[last]:
                continue
            for place in range(start, start + WIDTH):
                distance, rank = distances[i, place], last
                if distance < smallest[last]:
                    while rank > 0 and distance < smallest[rank - 1]:
                        smallest[rank], found[i, rank] = smallest[rank - 1], found[i, rank - 1]
                        rank -= 1
                    smallest[rank], found[i, rank] = distance, place


def smote(
    chunk: Chunk, of_class: Ints, origins: Ints, k: int, schema: Schema, random: np.random.Generator
) -> Chunk:
    """New rows, each between its origin and one of that row's k nearest (Chawla et al. 2002).

    `of_class` are the chunk's rows of one class, and `origins` are places among those. A new row
    keeps its origin's categories and missing values.
    """
    rows = chunk.take(of_class)
    (points,) = standardised(schema, chunk.X, rows.X)
    neighbours = nearest(points, points, k + 1)
    if len(points) > 1:
        neighbours = neighbours[:, 1:]  # The nearest is the row itself.
    made = rows.take(origins)
    partners = rows.X[neighbours[origins, random.integers(neighbours.shape[1], size=len(origins))]]
    steps = np.where(schema.slots == 0, np.nan_to_num(partners - made.X), 0.0)
    return made._replace(X=made.X + random.random((len(origins), 1)) * steps)
