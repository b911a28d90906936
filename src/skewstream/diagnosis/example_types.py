"""Safe, borderline, rare and outlying examples (Napierała & Stefanowski 2016).

A minority example's type depends on how many of its five nearest neighbours are minority too.
"""

import numpy as np

from skewstream.arrays import Bools, Floats, Ints

TYPES = ("safe", "borderline", "rare", "outlier")
DISTANCES = ("hvdm", "euclidean", "standardised")

N_NEIGHBOURS = 5
TYPE_BY_OWN_NEIGHBOURS = np.array([3, 2, 1, 1, 0, 0])  # the index in TYPES, for 0 to 5 of them
_DISTANCES_AT_ONCE = 2**21


def standardised(X: Floats) -> Floats:
    """Give each column mean 0 and deviation 1. NaN stays NaN, and a constant becomes 0."""
    n_present = np.maximum(np.count_nonzero(~np.isnan(X), axis=0), 1)
    centred = X - np.nansum(X, axis=0) / n_present
    varies = np.fmax.reduce(X) > np.fmin.reduce(X)
    return centred / np.where(varies, np.sqrt(np.nansum(centred**2, axis=0) / n_present), np.inf)


def coordinates(X: Floats, is_minority: Bools, is_category: Bools, distance: str) -> Floats:
    """Turn rows into points whose Euclidean distances are of the chosen kind.

    HVDM, the heterogeneous value difference metric, divides numbers by four standard deviations,
    and sets categories apart by their shares of the minority.
    """
    if distance != "hvdm":
        return standardised(X) if distance == "standardised" else X
    points = standardised(X) / 4
    for j in np.flatnonzero(is_category):
        known = ~np.isnan(X[:, j])
        codes = np.unique(X[known, j], return_inverse=True)[1]
        minority_shares = np.bincount(codes, is_minority[known]) / np.bincount(codes)
        # The majority's shares differ by just as much, which doubles the squared distance.
        points[known, j] = np.sqrt(2) * minority_shares[codes]
    return points


def own_neighbours(points: Floats, is_minority: Bools, k: int = N_NEIGHBOURS) -> Ints:
    """Count how many of each minority point's `k` nearest neighbours are minority."""
    return is_minority[neighbours_of(points, np.flatnonzero(is_minority), k)].sum(axis=1)


def neighbours_of(points: Floats, rows: Ints, k: int = N_NEIGHBOURS) -> Ints:
    """Find the `k` nearest other points to each of `rows`, as shape (len(rows), k).

    A missing value lies at a distance of 1 from every value.
    """
    present = ~np.isnan(points)
    points = np.nan_to_num(points - np.nansum(points, axis=0) / np.maximum(present.sum(axis=0), 1))
    # `left @ right.T` gives the squared distances, but for a constant in each row.
    if present.all():
        left = np.c_[points, np.ones(len(points))]
        right = np.c_[-2 * points, (points**2).sum(axis=1)]
    else:
        left = np.c_[points, present, points**2]
        right = np.c_[-2 * points, points**2 - present, present]
    k = min(k, len(points) - 1)
    nearest = []
    for part in np.array_split(rows, len(rows) * len(points) // _DISTANCES_AT_ONCE + 1):
        distances = left[part] @ right.T
        distances[np.arange(len(part)), part] = np.inf
        nearest.append(distances.argpartition(k - 1)[:, :k].copy())
    return np.concatenate(nearest)


def types_of(points: Floats, is_minority: Bools) -> Ints:
    """Return each minority point's type, as an index in `TYPES`."""
    # Equally near rows would be chosen by their place, so the order must not follow the class.
    order = np.random.default_rng(0).permutation(len(points))
    counts = own_neighbours(points[order], is_minority[order])
    unshuffled = order[is_minority[order]].argsort()
    return TYPE_BY_OWN_NEIGHBOURS[counts[unshuffled]]
