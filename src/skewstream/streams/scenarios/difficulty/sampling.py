"""Drawing examples. In the published geometry the order of draws is part of the behaviour."""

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
    RARE,
    SAFE,
    World,
    draw,
    draw_normal,
    pick,
)

NOT_APPLICABLE = -1
_RARE_RUN, _RARE_STEP = 3, 0.02


@tight_kernel
def draw_rows(
    world: World, drifts: Records, first_row: int, X: Floats, types: Ints, clusters: Ints
) -> None:
    """Fill `X`, and each row's type and cluster. Majority rows have neither."""
    for i in range(len(X)):
        apply_drifts(world, drifts, first_row + i)
        mixture, x = world.mixtures[NOW], X[i]
        types[i] = clusters[i] = NOT_APPLICABLE
        if draw(world.source) >= mixture["share"]:
            _draw_outside(world, CORE, x)
            continue
        cluster = pick(world.cluster_weights[: mixture["n_clusters"]], world.source)
        types[i] = kind = pick(mixture["types"], world.source)
        if kind == RARE:
            _draw_rare(world, x)
        elif kind not in (SAFE, BORDERLINE):
            _draw_outside(world, NEAR, x)
        elif world.settings[0]["ellipsoid"] and not (kind == SAFE and world.settings[0]["normal"]):
            _draw_in_ellipsoid(world, cluster, kind, x)
        else:
            _draw_by_rejection(world, cluster, kind, x)
        clusters[i] = cluster if kind in (SAFE, BORDERLINE) else NOT_APPLICABLE


@inlined
def _is_inside_any(world: World, zone: float, x: Floats) -> bool:
    inside = False
    for cluster in range(world.mixtures[NOW]["n_clusters"]):
        inside |= is_inside(world, cluster, zone, x)
    return inside


@tight_kernel
def _draw_outside(world: World, zone: float, x: Floats) -> None:
    for _ in range(MAX_ATTEMPTS):
        for j in range(len(x)):
            x[j] = 2.0 * draw(world.source) - 1.0
        if not _is_inside_any(world, zone, x):
            return
    raise InputError("the clusters leave no room around them; lower n_clusters or cluster_radius")


@inlined
def _draw_rare(world: World, x: Floats) -> None:
    follows = world.rare_run[0] > 0
    if follows:
        for j in range(len(x)):
            x[j] = world.last_rare[j] + _RARE_STEP * draw(world.source)
    # A step may end near a cluster. The published streams let it; true ellipsoids start anew.
    if not follows or (world.settings[0]["ellipsoid"] and _is_inside_any(world, NEAR, x)):
        _draw_outside(world, NEAR, x)
    world.rare_run[0] = (world.rare_run[0] + 1) % _RARE_RUN
    for j in range(len(x)):
        world.last_rare[j] = x[j]


@inlined
def _draw_by_rejection(world: World, cluster: int, kind: int, x: Floats) -> None:
    centre, radii = world.centres[NOW, cluster], world.radii[NOW, cluster]
    # Three deviations span a half-axis; beyond five features they shrink, or no point would fit.
    deviation = min(1.0 / 3.0, 0.75 / math.sqrt(len(x)))
    for _ in range(MAX_ATTEMPTS):
        for j in range(len(x)):
            if kind == BORDERLINE:
                x[j] = centre[j] + 2.0 * (draw(world.source) - 0.5)
            elif world.settings[0]["normal"]:
                x[j] = centre[j] + radii[j] * draw_normal(world.source) * deviation
            else:
                x[j] = centre[j] + radii[j] * 2.0 * (draw(world.source) - 0.5)
        if is_inside(world, cluster, CORE if kind == SAFE else BORDER, x) and (
            kind == SAFE or not is_inside(world, cluster, CORE, x)
        ):
            return
    raise InputError("no point falls in a cluster; use geometry='ellipsoid', or fewer n_features")


@inlined
def _draw_in_ellipsoid(world: World, cluster: int, kind: int, x: Floats) -> None:
    """A random direction, taken to a uniform point of the core or to a depth in the border."""
    length = 0.0
    for j in range(len(x)):
        x[j] = draw_normal(world.source)
        length += x[j] ** 2
    u = draw(world.source)
    scale = (u ** (1.0 / len(x)) if kind == SAFE else 1.0) / math.sqrt(length)
    margin = 0.0 if kind == SAFE else u * world.borders[NOW, cluster]
    for j in range(len(x)):
        half_axis = world.radii[NOW, cluster, j] + margin
        x[j] = world.centres[NOW, cluster, j] + x[j] * scale * half_axis
