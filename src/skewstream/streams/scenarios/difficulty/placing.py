"""Sizing clusters, and finding places for them at the start and when a drift begins."""

from skewstream.arrays import Floats, Ints
from skewstream.jit import inlined, tight_kernel
from skewstream.streams.scenarios.difficulty.geometry import distance, outer_radius, would_overlap
from skewstream.streams.scenarios.difficulty.world import MAX_ATTEMPTS, NOW, World, draw

_TRIES_PER_ELLIPSOID = 300
_RESTARTS = 30


@inlined
def _draw_shape(world: World, cluster: int, least: float, most: float, source: Ints) -> None:
    radii, total = world.radii[NOW, cluster], 0.0
    for j in range(len(radii)):
        radii[j] = least + draw(source) * (most - least)
        total += radii[j]
    world.borders[NOW, cluster] = (0.3 + 0.3 * draw(source)) * total / len(radii)
    world.cluster_weights[cluster] = total


@inlined
def _overlaps_any(world: World, cluster: int, at: Floats, others: Floats) -> bool:
    overlaps, other = False, 0
    while not overlaps and other < len(others):
        overlaps = would_overlap(world, cluster, at, other, others[other])
        other += 1
    return overlaps


@inlined
def _draw_near_middle(point: Floats, source: Ints) -> None:
    for j in range(len(point)):
        point[j] = draw(source) - 0.5


@inlined
def _draw_within_cube(world: World, cluster: int, point: Floats, source: Ints) -> None:
    """An ellipsoid's border may reach outside, which lets it be large enough to matter."""
    border = 0.0 if world.settings[0]["ellipsoid"] else world.borders[NOW, cluster]
    for j in range(len(point)):
        extent = world.radii[NOW, cluster, j] + border
        point[j] = (2.0 * draw(source) - 1.0) * (1.0 - extent)


@tight_kernel
def lay_out_published(world: World, source: Ints) -> bool:
    centres = world.centres[NOW]
    cap = (0.25 / len(centres)) ** (1.0 / centres.shape[1])
    for cluster in range(len(centres)):
        _draw_shape(world, cluster, cap / 2, cap, source)
        for _ in range(MAX_ATTEMPTS):
            _draw_near_middle(centres[cluster], source)
            if not _overlaps_any(world, cluster, centres[cluster], centres[:cluster]):
                break
        else:
            return False
    return True


@tight_kernel
def shape_ellipsoids(world: World, radius: float, source: Ints) -> None:
    """Give each cluster a shape whose longest half-axis and border add up to `radius`."""
    for cluster in range(world.radii.shape[1]):
        _draw_shape(world, cluster, 0.7, 1.0, source)
        scale = radius / outer_radius(world, cluster)
        world.borders[NOW, cluster] *= scale
        for j in range(world.radii.shape[2]):
            world.radii[NOW, cluster, j] *= scale


@tight_kernel
def scatter_ellipsoids(world: World, places: Floats, away_from: Floats, source: Ints) -> bool:
    """Find disjoint places in the cube, each at least half a radius from its row of `away_from`."""
    for _ in range(_RESTARTS):
        cluster, tries = 0, 0
        while cluster < len(places) and tries < _TRIES_PER_ELLIPSOID:
            place = places[cluster]
            _draw_within_cube(world, cluster, place, source)
            tries += 1
            has_left = distance(place, away_from[cluster]) >= outer_radius(world, cluster) / 2
            if has_left and not _overlaps_any(world, cluster, place, places[:cluster]):
                cluster, tries = cluster + 1, 0
        if cluster == len(places):
            return True
    return False


@inlined
def find_move_targets(world: World, targets: Floats) -> bool:
    centres = world.centres[NOW]
    if world.settings[0]["ellipsoid"]:
        return scatter_ellipsoids(world, targets, centres, world.source)
    return _find_published_targets(world, targets) or _find_another_layout(world, targets)


@inlined
def _find_published_targets(world: World, targets: Floats) -> bool:
    centres = world.centres[NOW]
    for cluster in range(len(centres)):
        target = targets[cluster]
        for _ in range(MAX_ATTEMPTS):
            _draw_within_cube(world, cluster, target, world.source)
            if not (
                _overlaps_any(world, cluster, target, centres)
                or _overlaps_any(world, cluster, target, targets[:cluster])
            ):
                break
        else:
            return False
    return True


@inlined
def _find_another_layout(world: World, targets: Floats) -> bool:
    """Some seeds draw clusters so large that no target is clear of where they all start.

    The targets are then drawn as the first places were, and are only clear of each other.
    """
    for _ in range(MAX_ATTEMPTS // _TRIES_PER_ELLIPSOID):
        cluster, tries = 0, 0
        while cluster < len(targets) and tries < _TRIES_PER_ELLIPSOID:
            _draw_near_middle(targets[cluster], world.source)
            tries += 1
            if not _overlaps_any(world, cluster, targets[cluster], targets[:cluster]):
                cluster, tries = cluster + 1, 0
        if cluster == len(targets):
            return True
    return False


@inlined
def find_gathering_point(world: World, point: Floats) -> bool:
    centres = world.centres[NOW]
    for _ in range(MAX_ATTEMPTS):
        _draw_near_middle(point, world.source)
        too_close = False
        for cluster in range(len(centres)):
            too_close |= would_overlap(world, cluster, point, cluster, centres[cluster])
        if world.settings[0]["ellipsoid"] or not too_close:
            return True
    return False
