"""The paper's measures of a block: minority share, example types, and sub-clusters."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.cluster import affinity_propagation
from sklearn.metrics import euclidean_distances, pairwise_distances_argmin

from skewstream.arrays import Floats, Ints
from skewstream.diagnosis.example_types import TYPES, coordinates, standardised, types_of
from skewstream.online.dense import densified, new_densifier
from skewstream.schema import POSITIVE, UNLABELLED, Schema
from skewstream.streams.base import Block, Stream

FEWEST_MINORITY = 20  # With fewer minority rows, a block's types and clusters are not measured.

_MOST_BLOCKS_JOINED = 10
_SMALLEST_CLUSTER = 6  # rows
_MOST_CLUSTERED = 450  # Affinity propagation takes time by the square of this.
_MOST_ROUNDS = 300
# Repeated rows can make the search oscillate, and then the slower, more damped one is tried.
_DAMPINGS = (0.6, 0.9)


class BlockMeasures(NamedTuple):
    """What was measured of one block."""

    row: dict[str, Any]  # its row of `Diagnosis.blocks`
    exemplars: Floats  # (n_clusters, n_features): the row that stands for each sub-cluster
    cluster_sizes: Ints  # (n_clusters,)


def widened_blocks(stream: Stream, size: int) -> Iterator[tuple[int, Block]]:
    """Yield each block with its first row's number. One with too few positives joins the next."""
    start, held = 0, []
    for block in stream.blocks_of(size):
        held.append(block)
        n_positives = sum((part.y == POSITIVE).sum() for part in held)
        if n_positives >= FEWEST_MINORITY or len(held) == _MOST_BLOCKS_JOINED:
            yield start, Block.join(held)
            start, held = start + size * len(held), []
    if held:
        yield start, Block.join(held)


def measure_block(start: int, block: Block, schema: Schema, distance: str) -> BlockMeasures:
    """Measure a block. Its types and clusters stay None if it has too few positives."""
    X, y, *_ = block.take(block.y != UNLABELLED)
    is_minority = y == POSITIVE
    row = {
        "start": start,
        "end": start + len(block.y),
        "minority_share": is_minority.mean() if len(y) else None,
        **dict.fromkeys([*TYPES, "clusters"]),
        "positives": int(is_minority.sum()),
        "reliable": bool(is_minority.sum() >= FEWEST_MINORITY),
    }
    if not row["reliable"]:
        return BlockMeasures(row, X[:0], y[:0])
    types = types_of(coordinates(X, is_minority, schema.slots > 0, distance), is_minority)
    exemplars, cluster_sizes = _sub_clusters(X[is_minority], schema)
    row |= zip(TYPES, np.bincount(types, minlength=len(TYPES)) / len(types), strict=True)
    if exemplars is None:
        return BlockMeasures(row, X[:0], y[:0])
    return BlockMeasures(
        row | {"clusters": len(exemplars)}, X[is_minority][exemplars], cluster_sizes
    )


def _sub_clusters(minority: Floats, schema: Schema) -> tuple[Ints | None, Ints]:
    """Cluster the minority by affinity propagation.

    Returns the indices of the exemplars, or None if the search does not settle, and the size of
    each one's cluster.
    """
    points = densified(new_densifier(schema, standardise=False, fill=False), minority)
    points = np.nan_to_num(standardised(points))
    chosen = np.linspace(0, len(points) - 1, min(len(points), _MOST_CLUSTERED)).astype(int)
    similarities = -euclidean_distances(points[chosen], squared=True)
    for damping in _DAMPINGS:
        centres, _, n_rounds = affinity_propagation(
            similarities, damping=damping, max_iter=_MOST_ROUNDS, random_state=0, return_n_iter=True
        )
        if n_rounds < _MOST_ROUNDS and len(centres):
            exemplars = chosen[centres]
            members = pairwise_distances_argmin(points, points[exemplars])
            sizes = np.bincount(members, minlength=len(exemplars))
            return exemplars[sizes >= _SMALLEST_CLUSTER], sizes[sizes >= _SMALLEST_CLUSTER]
    return None, np.zeros(0, np.int64)
