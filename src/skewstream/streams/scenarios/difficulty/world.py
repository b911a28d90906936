"""The generator's state, which is called its world, and its random numbers.

A cluster has a core, with a half-axis (a radius) for each feature, and a border around that. Safe
examples lie in a core and borderline ones in a border. Rare examples and outliers lie well away
from all clusters.
"""

import math
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints, Records
from skewstream.jit import inlined

TYPES = ("safe", "borderline", "rare", "outlier")
SAFE, BORDERLINE, RARE, OUTLIER = range(4)

MAX_ATTEMPTS = 2_000_000  # A search by random draws gives up after this many.

SETTINGS = np.dtype(
    [
        ("ellipsoid", "?"),  # whether clusters are true ellipsoids, or have the published shape
        ("normal", "?"),  # whether safe examples are normal within a core, or uniform
    ]
)
MIXTURE = np.dtype(
    [
        ("share", "f8"),  # the minority's share of the rows
        ("types", "f8", len(TYPES)),  # the weights of its example types
        ("n_clusters", "i8"),  # how many of the clusters exist
    ]
)

NOW = 0


class World(NamedTuple):
    """The minority's clusters and mixture, and the state of the draws.

    Snapshot `NOW` is the present. Snapshot i + 1 is the world as drift i found it, from which that
    drift works out its effect at each row.
    """

    settings: Records  # (1,) of SETTINGS
    mixtures: Records  # (n_snapshots,) of MIXTURE
    centres: Floats  # (n_snapshots, n_clusters, n_features)
    radii: Floats  # (n_snapshots, n_clusters, n_features)
    borders: Floats  # (n_snapshots, n_clusters): their widths
    targets: Floats  # (n_snapshots, n_clusters, n_features): where that drift takes the centres
    cluster_weights: Floats  # (n_clusters,): how often each is picked
    last_rare: Floats  # (n_features,): the latest rare example
    rare_run: Ints  # (1,): how many of the current group of rare examples have been drawn
    random: Ints  # (1,): the state of the random numbers for rows and drifts


# The linear congruential generator of `java.util.Random`, which made the published streams.
_MULTIPLIER, _INCREMENT, _MASK = 0x5DEECE66D, 11, 2**48 - 1


def seeded_random(seed: int) -> Ints:
    """Return the state that Java's generator has for this seed."""
    return np.array([(seed ^ _MULTIPLIER) & _MASK])


@inlined
def draw(random: Ints) -> float:
    """Draw uniformly from [0, 1) as Java does, with the top 26 and 27 bits of two steps."""
    first = (random[0] * _MULTIPLIER + _INCREMENT) & _MASK
    random[0] = second = (first * _MULTIPLIER + _INCREMENT) & _MASK
    return ((first >> 22 << 27) + (second >> 21)) * 2.0**-53


@inlined
def draw_normal(random: Ints) -> float:
    """Draw a standard normal number, by Box and Muller's transform."""
    radius = math.sqrt(-2.0 * math.log(1.0 - draw(random)))
    return radius * math.cos(2.0 * math.pi * draw(random))


@inlined
def pick(weights: Floats, random: Ints) -> int:
    """Draw an index with a chance in proportion to its weight, or 0 if all weights are zero."""
    total = 0.0
    for i in range(len(weights)):
        total += weights[i]
    mark, running = draw(random) * total, 0.0
    for i in range(len(weights)):
        running += weights[i]
        if running > mark:
            return i
    return 0
