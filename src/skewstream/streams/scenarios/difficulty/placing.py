"""Sizing clusters, and finding places for them at the start and when a drift begins."""

from skewstream.arrays import Floats, Ints
from skewstream.jit import inlined, tight_kernel
from skewstream.streams.scenarios.difficulty.geometry import distance, outer_radius, would_overlap
from skewstream.streams.scenarios.difficulty.world import MAX_ATTEMPTS, NOW, World, draw

# A layout is begun again, up to _RESTARTS times, when one cluster finds no place in so many tries.
_TRIES_PER_CLUSTER = 300
_RESTARTS = 30
# A border's width, over the mean half-axis, is the first plus a uniform part of the second.
_NARROWEST_BORDER, _BORDER_SPREAD = 0.3, 0.3
# The published clusters' longest possible half-axes, multiplied over the features and summed over
# the clusters, come to this.
_PUBLISHED_VOLUME = 0.25
_SHORTEST_AXIS = 0.7  # of an ellipsoid, as a part of the longest that it may have


@inlined
def _draw_shape(world: World, cluster: int, least: float, most: float, random: Ints) -> None:
    """Draw a cluster's half-axes, from `least` to `most`, and its border.

    The sum of the half-axes becomes the cluster's weight.
    """
    radii, total = world.radii[NOW, cluster], 0.0
    for j in range(len(radii)):
        radii[j] = least + draw(random) * (most - least)
        total += radii[j]
    relative_width = _NARROWEST_BORDER + _BORDER_SPREAD * draw(random)
    world.borders[NOW, cluster] = relative_width * total / len(radii)
    world.cluster_weights[cluster] = total


@inlined
def _overlaps_any(world: World, cluster: int, at: Floats, others: Floats) -> bool:
    """Return whether the cluster, centred `at` a point, would overlap any of the first clusters.

    at : (n_features,)
    others : (n_others, n_features), the centres of those clusters
    """
    overlaps, other = False, 0
    while not overlaps and other < len(others):
        overlaps = would_overlap(world, cluster, at, other, others[other])
        other += 1
    return overlaps


@inlined
def _draw_near_middle(point: Floats, random: Ints) -> None:
    for j in range(len(point)):
        point[j] = draw(random) - 0.5


@inlined
def _draw_within_cube(world: World, cluster: int, point: Floats, random: Ints) -> None:
    """Draw a centre that keeps the cluster within the cube.

    A true ellipsoid's border may reach outside, since its core could otherwise only be small.
    """
    border = 0.0 if world.settings[0]["ellipsoid"] else world.borders[NOW, cluster]
    for j in range(len(point)):
        extent = world.radii[NOW, cluster, j] + border
        point[j] = (2.0 * draw(random) - 1.0) * (1.0 - extent)


@tight_kernel
def lay_out_published(world: World, random: Ints) -> bool:
    """Draw the clusters' shapes and places as the paper did, and return whether they all fit."""
    centres = world.centres[NOW]
    longest = (_PUBLISHED_VOLUME / len(centres)) ** (1.0 / centres.shape[1])
    for cluster in range(len(centres)):
        _draw_shape(world, cluster, longest / 2, longest, random)
        for _ in range(MAX_ATTEMPTS):
            _draw_near_middle(centres[cluster], random)
            if not _overlaps_any(world, cluster, centres[cluster], centres[:cluster]):
                break
        else:
            return False
    return True


@tight_kernel
def shape_ellipsoids(world: World, radius: float, random: Ints) -> None:
    """Give each cluster a shape whose longest half-axis and border add up to `radius`."""
    for cluster in range(world.radii.shape[1]):
        _draw_shape(world, cluster, _SHORTEST_AXIS, 1.0, random)
        scale = radius / outer_radius(world, cluster)
        world.borders[NOW, cluster] *= scale
        for j in range(world.radii.shape[2]):
            world.radii[NOW, cluster, j] *= scale


@tight_kernel
def scatter_ellipsoids(world: World, places: Floats, away_from: Floats, random: Ints) -> bool:
    """Fill `places` with centres at which no clusters overlap, and return whether that worked.

    places : (n_clusters, n_features)
    away_from : (n_clusters, n_features), points that each must be half its radius away from
    """
    for _ in range(_RESTARTS):
        cluster, tries = 0, 0
        while cluster < len(places) and tries < _TRIES_PER_CLUSTER:
            place = places[cluster]
            _draw_within_cube(world, cluster, place, random)
            tries += 1
            has_left = distance(place, away_from[cluster]) >= outer_radius(world, cluster) / 2
            if has_left and not _overlaps_any(world, cluster, place, places[:cluster]):
                cluster, tries = cluster + 1, 0
        if cluster == len(places):
            return True
    return False


@inlined
def find_move_targets(world: World, targets: Floats) -> bool:
    """Fill `targets` with new centres for a move, and return whether there was room.

    targets : (n_clusters, n_features)
    """
    centres = world.centres[NOW]
    if world.settings[0]["ellipsoid"]:
        return scatter_ellipsoids(world, targets, centres, world.random)
    return _find_published_targets(world, targets) or _find_another_layout(world, targets)


@inlined
def _find_published_targets(world: World, targets: Floats) -> bool:
    """Find targets that are clear of each other and of where all the clusters are now."""
    centres = world.centres[NOW]
    for cluster in range(len(centres)):
        target = targets[cluster]
        for _ in range(MAX_ATTEMPTS):
            _draw_within_cube(world, cluster, target, world.random)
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
    """Find targets as the first places were found, which are clear only of each other.

    Some seeds draw clusters so large that no target is clear of where they all start.
    """
    for _ in range(MAX_ATTEMPTS // _TRIES_PER_CLUSTER):
        cluster, tries = 0, 0
        while cluster < len(targets) and tries < _TRIES_PER_CLUSTER:
            _draw_near_middle(targets[cluster], world.random)
            tries += 1
            if not _overlaps_any(world, cluster, targets[cluster], targets[:cluster]):
                cluster, tries = cluster + 1, 0
        if cluster == len(targets):
            return True
    return False


@inlined
def find_gathering_point(world: World, point: Floats) -> bool:
    """Fill `point` with the clusters' common centre, and return whether there was one.

    In the published geometry, each cluster must there be clear of its own present place.

    point : (n_features,)
    """
    centres = world.centres[NOW]
    for _ in range(MAX_ATTEMPTS):
        _draw_near_middle(point, world.random)
        too_close = False
        for cluster in range(len(centres)):
            too_close |= would_overlap(world, cluster, point, cluster, centres[cluster])
        if world.settings[0]["ellipsoid"] or not too_close:
            return True
    return False
