"""How a row of each class and type is drawn.

The published streams come out row for row only with exactly this order of draws.
"""

import math

from skewstream.arrays import Floats, Ints, Records
from skewstream.errors import InputError
from skewstream.jit import inlined, tight_kernel
from skewstream.streams.scenarios.difficulty.drifting import apply_drifts
from skewstream.streams.scenarios.difficulty.geometry import BORDER, CORE, NEAR, is_inside
from skewstream.streams.scenarios.difficulty.world import (
    BORDERLINE,
    MAX_ATTEMPTS,
    NOW,
    OUTLIER,
    RARE,
    SAFE,
    World,
    draw,
    draw_normal,
    pick,
)

NOT_APPLICABLE = -1
# Rare examples come in groups of this size, each up to this far from the last in every feature.
_RARE_RUN, _RARE_STEP = 3, 0.02
# A normal cluster's deviation, as a part of its half-axis. In many features it must shrink with the
# root of their number, or hardly any point would fall in the core.
_DEVIATION, _DEVIATION_TIMES_ROOT = 1.0 / 3.0, 0.75


@tight_kernel
def draw_rows(
    world: World, drifts: Records, first_row: int, X: Floats, types: Ints, clusters: Ints
) -> None:
    """Fill `X` with the rows from `first_row` on, and note each one's example type and cluster.

    A majority row has neither, and a rare example or an outlier has no cluster.

    drifts : (n_drifts,) of DRIFT_RECORD
    X : (n_rows, n_features)
    types, clusters : (n_rows,)
    """
    for i in range(len(X)):
        apply_drifts(world, drifts, first_row + i)
        mixture, x = world.mixtures[NOW], X[i]
        types[i] = clusters[i] = NOT_APPLICABLE
        if draw(world.random) >= mixture["share"]:
            _draw_outside(world, CORE, x)
            continue
        cluster = pick(world.cluster_weights[: mixture["n_clusters"]], world.random)
        types[i] = example_type = pick(mixture["types"], world.random)
        is_normal = example_type == SAFE and world.settings[0]["normal"]
        if example_type == RARE:
            _draw_rare(world, x)
        elif example_type == OUTLIER:
            _draw_outside(world, NEAR, x)
        elif world.settings[0]["ellipsoid"] and not is_normal:
            _draw_in_ellipsoid(world, cluster, example_type, x)
        else:
            _draw_by_rejection(world, cluster, example_type, x)
        clusters[i] = cluster if example_type in (SAFE, BORDERLINE) else NOT_APPLICABLE


@inlined
def _is_inside_any(world: World, zone: float, x: Floats) -> bool:
    inside = False
    for cluster in range(world.mixtures[NOW]["n_clusters"]):
        inside |= is_inside(world, cluster, zone, x)
    return inside


@tight_kernel
def _draw_outside(world: World, zone: float, x: Floats) -> None:
    """Draw a uniform point of the cube that lies in no cluster's `zone`."""
    for _ in range(MAX_ATTEMPTS):
        for j in range(len(x)):
            x[j] = 2.0 * draw(world.random) - 1.0
        if not _is_inside_any(world, zone, x):
            return
    raise InputError("the clusters leave no room around them; lower n_clusters or cluster_radius")


@inlined
def _draw_rare(world: World, x: Floats) -> None:
    """Start a group of rare examples away from the clusters, or add one close to the last."""
    follows = world.rare_run[0] > 0
    if follows:
        for j in range(len(x)):
            x[j] = world.last_rare[j] + _RARE_STEP * draw(world.random)
    # A step may end near a cluster. The published streams let it; true ellipsoids start anew.
    if not follows or (world.settings[0]["ellipsoid"] and _is_inside_any(world, NEAR, x)):
        _draw_outside(world, NEAR, x)
    world.rare_run[0] = (world.rare_run[0] + 1) % _RARE_RUN
    for j in range(len(x)):
        world.last_rare[j] = x[j]


@inlined
def _draw_by_rejection(world: World, cluster: int, example_type: int, x: Floats) -> None:
    """Draw points about the centre until one lies in the core or, if borderline, in the border."""
    centre, radii = world.centres[NOW, cluster], world.radii[NOW, cluster]
    zone = CORE if example_type == SAFE else BORDER
    deviation = min(_DEVIATION, _DEVIATION_TIMES_ROOT / math.sqrt(len(x)))
    for _ in range(MAX_ATTEMPTS):
        for j in range(len(x)):
            if example_type == BORDERLINE:
                x[j] = centre[j] + 2.0 * (draw(world.random) - 0.5)
            elif world.settings[0]["normal"]:
                x[j] = centre[j] + radii[j] * draw_normal(world.random) * deviation
            else:
                x[j] = centre[j] + radii[j] * 2.0 * (draw(world.random) - 0.5)
        if is_inside(world, cluster, zone, x) and (
            zone == CORE or not is_inside(world, cluster, CORE, x)
        ):
            return
    raise InputError("no point falls in a cluster; use geometry='ellipsoid', or fewer n_features")


@inlined
def _draw_in_ellipsoid(world: World, cluster: int, example_type: int, x: Floats) -> None:
    """Follow a random direction to a uniform point of the core, or to a depth in the border."""
    length = 0.0
    for j in range(len(x)):
        x[j] = draw_normal(world.random)
        length += x[j] ** 2
    depth = draw(world.random)
    scale = (depth ** (1.0 / len(x)) if example_type == SAFE else 1.0) / math.sqrt(length)
    margin = 0.0 if example_type == SAFE else depth * world.borders[NOW, cluster]
    for j in range(len(x)):
        half_axis = world.radii[NOW, cluster, j] + margin
        x[j] = world.centres[NOW, cluster, j] + x[j] * scale * half_axis
