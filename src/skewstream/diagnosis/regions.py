"""The separate regions in which a minority lies.

Affinity propagation cuts one blob into many clusters. So does k-means here, on purpose; pieces with
no valley of density between them are then joined again.
"""

from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import KMeans

from skewstream.arrays import Bools, Floats
from skewstream.diagnosis.example_types import own_neighbours

_MOST_PIECES, _POINTS_PER_PIECE, _SMALLEST_PIECE = 16, 40, 8
_SMALLEST_REGION = 0.03  # as a share of all points
# The density between two pieces is counted at 11 places, within this share of their distance. It
# has a valley where it falls below this share of the lower peak.
_DENSITY_RADIUS, _VALLEY = 0.17, 0.3
# A core point has this many minority points among so many neighbours.
_OWN_IN_A_CORE, _NEIGHBOURS = 13, 15
_LEAST_CORE_SHARE = 0.15
# A region is taken as the ellipsoid that holds this share of its points, of at least this scale.
_SHARE_INSIDE, _LEAST_SCALE = 0.8, 0.05


def core_points(minority: Floats, majority: Floats) -> Floats:
    """Drop the minority's rare and outlying points, unless hardly any others are left."""
    majority = majority[: len(minority)]
    is_minority = np.arange(len(minority) + len(majority)) < len(minority)
    is_core = own_neighbours(np.r_[minority, majority], is_minority, _NEIGHBOURS) >= _OWN_IN_A_CORE
    return minority[is_core] if is_core.mean() > _LEAST_CORE_SHARE else minority


def pieces_of(points: Floats) -> np.ndarray:
    """Cut points into small pieces by k-means, and return each point's piece."""
    n_pieces = np.clip(len(np.unique(points, axis=0)) // _POINTS_PER_PIECE, 1, _MOST_PIECES)
    return KMeans(n_pieces, n_init=3, random_state=0).fit_predict(points)


def regions_of(points: Floats, along: Bools) -> list[Floats]:
    """Split points into the regions that valleys set apart in the columns `along`."""
    if not along.any():
        return [points]
    labels = pieces_of(points[:, along])
    pieces = [points[labels == label] for label in np.unique(labels)]
    pieces = [piece for piece in pieces if len(piece) >= _SMALLEST_PIECE] or [points]
    touching = np.zeros((len(pieces), len(pieces)), bool)
    for a, b in combinations(range(len(pieces)), 2):
        touching[a, b] = not _has_valley(pieces[a][:, along], pieces[b][:, along])
    n_regions, owners = connected_components(touching, directed=False)
    regions = [
        np.concatenate([pieces[i] for i in np.flatnonzero(owners == r)]) for r in range(n_regions)
    ]
    return [region for region in regions if len(region) >= _SMALLEST_REGION * len(points)]


def _has_valley(a: Floats, b: Floats) -> bool:
    """Whether the density dips on the line between the centres of two pieces."""
    axis = b.mean(axis=0) - a.mean(axis=0)
    positions = (np.r_[a, b] - a.mean(axis=0)) @ axis / (axis @ axis)
    counts = (np.abs(positions[:, None] - np.linspace(0, 1, 11)) < _DENSITY_RADIUS).sum(axis=0)
    return counts[2:-2].min() < _VALLEY * min(counts[:3].max(), counts[-3:].max())


def displacement(before: list[Floats], after: list[Floats]) -> float:
    """Measure how far the regions lie from their nearest earlier ones, on average.

    The unit is their standard deviation in the direction in which they moved.
    """

    def gap(a: Floats, b: Floats) -> float:
        axis = b.mean(axis=0) - a.mean(axis=0)
        return axis @ axis / (np.sqrt(((a @ axis).var() + (b @ axis).var()) / 2) + 1e-12)

    gaps = [min(gap(earlier, region) for earlier in before) for region in after]
    return float(np.average(gaps, weights=[len(region) for region in after]))


def covered_share(regions: list[Floats], others: Floats) -> float:
    """Return the share of `others` that lies within the regions, as a measure of their size."""
    inside = np.zeros(len(others), bool)
    for region in regions:
        centre, scale = region.mean(axis=0), region.std(axis=0) + _LEAST_SCALE
        reach = np.quantile((((region - centre) / scale) ** 2).sum(axis=1), _SHARE_INSIDE)
        inside |= (((others - centre) / scale) ** 2).sum(axis=1) <= reach
    return float(inside.mean()) if len(others) else 1.0
