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

FEWEST_MINORITY = 20

_WIDEST = 10  # blocks
_SMALLEST_CLUSTER = 6
_MOST_CLUSTERED = 450  # Affinity propagation takes time by the square of this.


class Measured(NamedTuple):
    row: dict[str, Any]
    exemplars: Floats
    memberships: Ints


def widened_blocks(stream: Stream, size: int) -> Iterator[tuple[int, Block]]:
    """Blocks with their first row, joined until they hold enough of the minority."""
    start, held = 0, []
    for block in stream.blocks_of(size):
        held.append(block)
        if (
            sum((part.y == POSITIVE).sum() for part in held) >= FEWEST_MINORITY
            or len(held) == _WIDEST
        ):
            yield start, Block.join(held)
            start, held = start + size * len(held), []
    if held:
        yield start, Block.join(held)


def measure(start: int, block: Block, schema: Schema, distance: str) -> Measured:
    """Types and clusters are left empty where the minority is too few to tell."""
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
        return Measured(row, X[:0], y[:0])
    types = types_of(coordinates(X, is_minority, schema.slots > 0, distance), is_minority)
    exemplars, memberships = _sub_clusters(X[is_minority], schema)
    row |= zip(TYPES, np.bincount(types, minlength=len(TYPES)) / len(types), strict=True)
    if exemplars is None:
        return Measured(row, X[:0], y[:0])
    return Measured(row | {"clusters": len(exemplars)}, X[is_minority][exemplars], memberships)


def _sub_clusters(minority: Floats, schema: Schema) -> tuple[Ints | None, Ints]:
    """The exemplars' rows, or None if the search does not settle, and their numbers of members."""
    points = densified(new_densifier(schema, standardise=False, fill=False), minority)
    points = np.nan_to_num(standardised(points))
    chosen = np.linspace(0, len(points) - 1, min(len(points), _MOST_CLUSTERED)).astype(int)
    similarities = -euclidean_distances(points[chosen], squared=True)
    for damping in (0.6, 0.9):  # Repeated rows make the quick setting swing.
        centres, _, n_rounds = affinity_propagation(
            similarities, damping=damping, max_iter=300, random_state=0, return_n_iter=True
        )
        if n_rounds < 300 and len(centres):
            exemplars = chosen[centres]
            members = pairwise_distances_argmin(points, points[exemplars])
            sizes = np.bincount(members, minlength=len(exemplars))
            return exemplars[sizes >= _SMALLEST_CLUSTER], sizes[sizes >= _SMALLEST_CLUSTER]
    return None, np.zeros(0, np.int64)
