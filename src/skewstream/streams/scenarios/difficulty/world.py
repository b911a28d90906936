"""The generator's state, and its random source."""

import math
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints, Records
from skewstream.jit import inlined

TYPES = ("safe", "borderline", "rare", "outlier")
SAFE, BORDERLINE, RARE, OUTLIER = range(4)

MAX_ATTEMPTS = 2_000_000

SETTINGS = np.dtype([("ellipsoid", "?"), ("normal", "?")])
MIXTURE = np.dtype([("share", "f8"), ("types", "f8", 4), ("n_clusters", "i8")])

NOW = 0


class World(NamedTuple):
    """The first axis holds the model as it is `NOW`, and then as each drift first found it."""

    settings: Records
    mixtures: Records
    centres: Floats  # [snapshot, cluster, feature]
    radii: Floats
    borders: Floats  # [snapshot, cluster]
    targets: Floats  # [snapshot, cluster, feature]: where that drift takes the centres
    cluster_weights: Floats
    last_rare: Floats
    rare_run: Ints  # how many of the current three rare examples have been drawn
    source: Ints


_MULTIPLIER, _MASK = 0x5DEECE66D, 2**48 - 1


def seeded_source(seed: int) -> Ints:
    """The linear congruential generator of the Java platform, which made the published streams."""
    return np.array([(seed ^ _MULTIPLIER) & _MASK])


@inlined
def draw(source: Ints) -> float:
    """Uniform on [0, 1)."""
    first = (source[0] * _MULTIPLIER + 11) & _MASK
    source[0] = second = (first * _MULTIPLIER + 11) & _MASK
    return ((first >> 22 << 27) + (second >> 21)) * 2.0**-53


@inlined
def draw_normal(source: Ints) -> float:
    radius = math.sqrt(-2.0 * math.log(1.0 - draw(source)))
    return radius * math.cos(2.0 * math.pi * draw(source))


@inlined
def pick(weights: Floats, source: Ints) -> int:
    total = 0.0
    for i in range(len(weights)):
        total += weights[i]
    mark, running = draw(source) * total, 0.0
    for i in range(len(weights)):
        running += weights[i]
        if running > mark:
            return i
    return 0
