"""The expert "neighbours": how near a row lies to the remembered rows of each class."""

import math
from typing import NamedTuple

import numpy as np

from skewstream.arrays import DerivedFloats32, Floats32
from skewstream.jit import entry_kernel, inlined
from skewstream.jit.lane_math import log, minimum
from skewstream.jit.lanes import WIDTH_32, aligned_zeros, lane_min, lane_sum, load, spread, where
from skewstream.jit.stack import stack_array
from skewstream.learners.memory.expert import ScaledMemory, ScaledTurns
from skewstream.schema import UNLABELLED

# The first three opinions compare the classes by the three distances of `_log_distances`. The last
# two say whether the row belongs to a burst, since it lies right beside one positive row.
FIRST_WEIGHTS = (0.2, 0.3, 0.0, 0.0, 0.0)
_TYPICAL_SCALE = 2.0
# A burst is suspected once the log distance to the nearest positive is this much below that to the
# nearest negative, or this much below the typical one to the positives.
_BURST_AGAINST_NEGATIVES, _BURST_AGAINST_TYPICAL = 0.6, 1.4

POINTS_AT_ONCE = 4 * WIDTH_32  # The size of the memory must be a multiple of this.

# A free place has coordinates that put its squared distance above `_FAR`, and no real row's is.
_FREE_COORDINATE, _FAR = 1e6, 1e10
_RECENT_ROWS = 8.0  # For the recent distance, a row of this age counts with twice its square.
_SQUARE_FLOOR = 1e-4  # keeps the log distance to an exact duplicate finite


class Neighbours(NamedTuple):
    """The state of the neighbours expert. None of it is stored: it follows from the memory."""

    coordinates: DerivedFloats32  # (2, n_features, memory_size): scaled rows times the relevance
    # (2 * memory_size,): the factor on a squared distance, from the oldest row to the newest. It is
    # there twice over, so that it can be sliced to match any position of the ring.
    age_factors: DerivedFloats32

    def opine_then_learn(self, batch: ScaledTurns, opinions: Floats32, column: int) -> None:
        _opine_then_remember(self, batch, opinions, column)

    def reload(self, memory: ScaledMemory) -> None:
        points = np.nan_to_num(memory.Z) * memory.relevance
        self.coordinates[memory.y, :, memory.places] = points


def new_neighbours(n_features: int, memory_size: int) -> Neighbours:
    coordinates = aligned_zeros((2, n_features, memory_size), np.float32)
    coordinates.fill(_FREE_COORDINATE)
    age_factors = 1 + np.arange(memory_size)[::-1] / _RECENT_ROWS
    return Neighbours(coordinates, np.tile(age_factors, 2).astype(np.float32))


@entry_kernel
def _opine_then_remember(
    neighbours: Neighbours, batch: ScaledTurns, opinions: Floats32, column: int
) -> None:
    """See `Expert.opine_then_learn`. A missing value counts as the feature's mean, which is 0."""
    point = stack_array(len(batch.relevance), np.float32)
    turns = batch.turns
    for i in range(len(turns.y)):
        for j in range(len(point)):
            value = batch.Z[i, j]
            point[j] = (value if value == value else np.float32(0.0)) * batch.relevance[j]
        n_seen, label = batch.n_seen[i], turns.remembered[i]
        if turns.is_asked[i]:
            nearest_0, typical_0, recent_0 = _log_distances(neighbours, 0, n_seen[0], point)
            nearest_1, typical_1, recent_1 = _log_distances(neighbours, 1, n_seen[1], point)
            opinions[i, column] = nearest_0 - nearest_1
            opinions[i, column + 1] = _TYPICAL_SCALE * (typical_0 - typical_1)
            opinions[i, column + 2] = recent_0 - recent_1
            opinions[i, column + 3] = max(nearest_0 - nearest_1 - _BURST_AGAINST_NEGATIVES, 0.0)
            opinions[i, column + 4] = max(typical_1 - nearest_1 - _BURST_AGAINST_TYPICAL, 0.0)
        if label != UNLABELLED:
            place = n_seen[label] % neighbours.coordinates.shape[2]
            for j in range(len(point)):
                neighbours.coordinates[label, j, place] = point[j]


@inlined
def _log_distances(
    neighbours: Neighbours, label: int, n_seen: int, point: Floats32
) -> tuple[float, float, float]:
    """Return three log distances from a point to the remembered rows of one class.

    - The nearest is that to the nearest row.
    - The typical is the mean of those to the nearest row in each of the 16 SIMD lanes. It is about
      as steady as the distance to a 16th neighbour, and needs no sorting.
    - The recent is that to the nearest row, if squared distances grow with a row's age.

    point : (n_features,)
    """
    coordinates, memory_size = neighbours.coordinates[label], neighbours.coordinates.shape[2]
    nearest = recent = spread(np.float32(_FAR))
    age_factors = neighbours.age_factors[memory_size - n_seen % memory_size :]
    for start in range(0, min(memory_size, n_seen), POINTS_AT_ONCE):
        # Four sums at once keep the processor busy while each waits for its last addition.
        first = second = third = fourth = spread(np.float32(0.0))
        j = 0
        while j < len(point):
            row, value = coordinates[j], point[j]
            a, b = load(row, start) - value, load(row, start + WIDTH_32) - value
            c, d = load(row, start + 2 * WIDTH_32) - value, load(row, start + 3 * WIDTH_32) - value
            first, second = first + a * a, second + b * b
            third, fourth = third + c * c, fourth + d * d
            j += 1
        for part, squares in enumerate((first, second, third, fourth)):
            nearest = minimum(nearest, squares)
            recent = minimum(recent, squares * load(age_factors, start + part * WIDTH_32))
    logs = 0.5 * log(nearest + _SQUARE_FLOOR)
    typical = lane_sum(where(nearest < _FAR, logs, 0.0)) / min(n_seen, WIDTH_32)
    return float(lane_min(logs)), float(typical), 0.5 * math.log(lane_min(recent) + _SQUARE_FLOOR)
