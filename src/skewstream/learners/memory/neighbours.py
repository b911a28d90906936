"""The first expert: how near a row lies to the remembered rows of each class."""

import math
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats32
from skewstream.jit import inlined
from skewstream.jit.lane_math import log, minimum
from skewstream.jit.lanes import WIDTH_32, aligned_zeros, lane_min, lane_sum, load, spread, where

POINTS_AT_ONCE = 4 * WIDTH_32

_EMPTY, _FAR = 1e6, 1e10  # a free place's coordinates, and what no real squared distance reaches
_RECENT_ROWS = 8.0


class Points(NamedTuple):
    coordinates: Floats32  # [class, feature, place]
    age_factors: Floats32  # twice round the ring, so that any rotation of it is contiguous


def new_points(n_features: int, size: int) -> Points:
    coordinates = aligned_zeros((2, n_features, size), np.float32)
    coordinates.fill(_EMPTY)
    factors = 1 + np.arange(size)[::-1] / _RECENT_ROWS
    return Points(coordinates, np.tile(factors, 2).astype(np.float32))


@inlined
def log_distances(
    points: Points, c: int, n_seen: int, point: Floats32
) -> tuple[float, float, float]:
    """To class c's nearest row; to the nearest in each sixteenth of its rows, on average; and to
    the nearest if squared distances grow with age. The second is as steady as a 16th neighbour's,
    and needs no sorting.
    """
    if not n_seen:
        return 0.0, 0.0, 0.0
    coordinates, size = points.coordinates[c], points.coordinates.shape[2]
    nearest = recent = spread(np.float32(_FAR))
    ages = points.age_factors[size - n_seen % size :]
    for start in range(0, min(size, n_seen), POINTS_AT_ONCE):
        # Four sums at once keep the processor busy while each waits for its last addition.
        first = second = third = fourth = spread(np.float32(0.0))
        j = 0
        while j < len(point):
            row, value = coordinates[j], point[j]
            a, b = load(row, start) - value, load(row, start + WIDTH_32) - value
            d, e = load(row, start + 2 * WIDTH_32) - value, load(row, start + 3 * WIDTH_32) - value
            first, second, third, fourth = (
                first + a * a,
                second + b * b,
                third + d * d,
                fourth + e * e,
            )
            j += 1
        for part, squares in enumerate((first, second, third, fourth)):
            nearest = minimum(nearest, squares)
            recent = minimum(recent, squares * load(ages, start + part * WIDTH_32))
    logs = 0.5 * log(nearest + 1e-4)
    typical = lane_sum(where(nearest < _FAR, logs, 0.0)) / min(n_seen, WIDTH_32)
    return float(lane_min(logs)), float(typical), 0.5 * math.log(lane_min(recent) + 1e-4)
