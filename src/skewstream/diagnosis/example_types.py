"""Safe, borderline, rare and outlying examples (Napierała & Stefanowski 2016)."""

import numpy as np

from skewstream.arrays import Bools, Floats, Ints

TYPES = ("safe", "borderline", "rare", "outlier")
DISTANCES = ("hvdm", "euclidean", "standardised")

N_NEIGHBOURS = 5
TYPE_BY_OWN_NEIGHBOURS = np.array([3, 2, 1, 1, 0, 0])
_DISTANCES_AT_ONCE = 2**21


def standardised(X: Floats) -> Floats:
    """Missing values stay missing, and a constant column becomes zeros."""
    n_present = np.maximum(np.count_nonzero(X == X, axis=0), 1)
    centred = X - np.nansum(X, axis=0) / n_present
    varies = np.fmax.reduce(X) > np.fmin.reduce(X)
    return centred / np.where(varies, np.sqrt(np.nansum(centred**2, axis=0) / n_present), np.inf)


def coordinates(X: Floats, is_minority: Bools, is_category: Bools, distance: str) -> Floats:
    """Points whose Euclidean distances are the chosen ones.

    HVDM divides numbers by four deviations, and tells categories apart by their minority share.
    """
    if distance != "hvdm":
        return standardised(X) if distance == "standardised" else X
    points = standardised(X) / 4
    for j in np.flatnonzero(is_category):
        known = X[:, j] == X[:, j]
        codes = np.unique(X[known, j], return_inverse=True)[1]
        points[known, j] = (
            np.sqrt(2) * (np.bincount(codes, is_minority[known]) / np.bincount(codes))[codes]
        )
    return points


def own_neighbours(points: Floats, is_minority: Bools, k: int = N_NEIGHBOURS) -> Ints:
    """How many of each minority point's k nearest are minority."""
    return is_minority[neighbours_of(points, np.flatnonzero(is_minority), k)].sum(axis=1)


def neighbours_of(points: Floats, rows: Ints, k: int = N_NEIGHBOURS) -> Ints:
    """The k nearest points to each of `rows`. A missing value is 1 from all."""
    present = points == points
    points = np.nan_to_num(points - np.nansum(points, axis=0) / np.maximum(present.sum(axis=0), 1))
    # Squared distances as one product, up to a constant per row.
    if present.all():
        left, right = (
            np.c_[points, np.ones(len(points))],
            np.c_[-2 * points, (points**2).sum(axis=1)],
        )
    else:
        left, right = (
            np.c_[points, present, points**2],
            np.c_[-2 * points, points**2 - present, present],
        )
    k, nearest = min(k, len(points) - 1), []
    for part in np.array_split(rows, len(rows) * len(points) // _DISTANCES_AT_ONCE + 1):
        distances = left[part] @ right.T
        distances[np.arange(len(part)), part] = np.inf
        nearest.append(distances.argpartition(k - 1)[:, :k].copy())
    return np.concatenate(nearest)


def types_of(points: Floats, is_minority: Bools) -> Ints:
    """Each minority point's index in `TYPES`."""
    # Equally near rows would be chosen by their place, so the order must not follow the class.
    order = np.random.default_rng(0).permutation(len(points))
    counts = own_neighbours(points[order], is_minority[order])
    return TYPE_BY_OWN_NEIGHBOURS[counts[order[is_minority[order]].argsort()]]
