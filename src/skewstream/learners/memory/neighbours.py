"""An expert: how near a row lies to the remembered rows of each class."""

import math
from typing import NamedTuple

import numpy as np

from skewstream.arrays import DerivedFloats32, Floats32
from skewstream.jit import entry_kernel, inlined
from skewstream.jit.lane_math import log, minimum
from skewstream.jit.lanes import WIDTH_32, aligned_zeros, lane_min, lane_sum, load, spread, where
from skewstream.jit.stack import stack_array
from skewstream.learners.memory.lessons import Lesson, Recollection
from skewstream.schema import UNLABELLED

POINTS_AT_ONCE = 4 * WIDTH_32

_EMPTY, _FAR = 1e6, 1e10  # a free place's coordinates, and what no real squared distance reaches
_RECENT_ROWS = 8.0


# A row that is this much nearer to one positive, in logs, is of its burst whatever the region is.
_BURST_AGAINST_OTHERS, _BURST_AGAINST_TYPICAL = 0.6, 1.4

FIRST_WEIGHTS = (0.2, 0.3, 0.0, 0.0, 0.0)


class Neighbours(NamedTuple):
    """It has nothing of its own to store: its points are the memory's rows."""

    coordinates: DerivedFloats32  # of shape (2, n_features, memory_size)
    age_factors: DerivedFloats32  # twice round the ring, so that any rotation of it is contiguous

    def opine_then_learn(self, lesson: Lesson, opinions: Floats32, column: int) -> None:
        _opine_then_remember(self, lesson, opinions, column)

    def recall(self, memory: Recollection) -> None:
        points = np.nan_to_num(memory.Z) * memory.relevance
        self.coordinates[memory.y, :, memory.places] = points


def new_neighbours(n_features: int, size: int) -> Neighbours:
    coordinates = aligned_zeros((2, n_features, size), np.float32)
    coordinates.fill(_EMPTY)
    factors = 1 + np.arange(size)[::-1] / _RECENT_ROWS
    return Neighbours(coordinates, np.tile(factors, 2).astype(np.float32))


@entry_kernel
def _opine_then_remember(
    points: Neighbours, lesson: Lesson, opinions: Floats32, column: int
) -> None:
    point = stack_array(len(lesson.relevance), np.float32)
    turns = lesson.turns
    for i in range(len(turns.y)):
        for j in range(len(point)):
            value = lesson.Z[i, j]
            point[j] = (value if value == value else np.float32(0.0)) * lesson.relevance[j]
        n_seen, c = lesson.n_seen[i], turns.remembered[i]
        if turns.is_asked[i]:
            near_0, typical_0, recent_0 = _log_distances(points, 0, n_seen[0], point)
            near_1, typical_1, recent_1 = _log_distances(points, 1, n_seen[1], point)
            opinions[i, column] = near_0 - near_1
            opinions[i, column + 1] = 2.0 * (typical_0 - typical_1)
            opinions[i, column + 2] = recent_0 - recent_1
            opinions[i, column + 3] = max(near_0 - near_1 - _BURST_AGAINST_OTHERS, 0.0)
            opinions[i, column + 4] = max(typical_1 - near_1 - _BURST_AGAINST_TYPICAL, 0.0)
        if c != UNLABELLED:
            place = n_seen[c] % points.coordinates.shape[2]
            for j in range(len(point)):
                points.coordinates[c, j, place] = point[j]


@inlined
def _log_distances(
    points: Neighbours, c: int, n_seen: int, point: Floats32
) -> tuple[float, float, float]:
    """To class c's nearest row; to the nearest in each sixteenth of its rows, on average; and to
    the nearest if squared distances grow with age. The second is as steady as a 16th neighbour's,
    and needs no sorting.
    """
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
