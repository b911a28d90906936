"""What each kind of drift does to the model."""

import numpy as np

from skewstream.arrays import Records
from skewstream.errors import InputError
from skewstream.jit import entry_kernel, inlined, tight_kernel
from skewstream.streams.scenarios.difficulty.placing import find_gathering_point, find_move_targets
from skewstream.streams.scenarios.difficulty.world import NOW, SAFE, TYPES, World, draw

KINDS = (
    *TYPES,
    "minority_share",
    "gather",
    "move",
    "jitter",
    "appearing_minority",
    "disappearing_minority",
    "appearing_clusters",
    "border_growth",
    "shape_shift",
)
(
    _SHARE,
    _GATHER,
    _MOVE,
    _JITTER,
    _APPEAR,
    _DISAPPEAR,
    _APPEARING_CLUSTERS,
    _BORDER_GROWTH,
    _SHAPE_SHIFT,
) = range(len(TYPES), len(KINDS))

DRIFT = np.dtype(
    [("kind", "i8"), ("start", "i8"), ("end", "i8"), ("p0", "f8"), ("p1", "f8"), ("periodic", "?")]
)

_JITTER_STEP = 0.001
_SMALLEST_RADIUS = 1e-9


@inlined
def apply_drifts(world: World, drifts: Records, t: int) -> None:
    for i in range(len(drifts)):
        drift = drifts[i]
        if drift["start"] <= t <= drift["end"]:
            if t == drift["start"]:
                _begin(world, drift["kind"], i + 1)
            _act(world, drift["kind"], i + 1, _progress(drift, t))


@inlined
def _progress(drift: np.void, t: int) -> float:
    if drift["start"] == drift["end"]:
        return drift["p1"]
    done = (t - drift["start"]) / (drift["end"] - drift["start"])
    if drift["periodic"]:
        done = 1.0 - abs(2.0 * done - 1.0)
    return drift["p0"] + done * (drift["p1"] - drift["p0"])


@entry_kernel
def _begin(world: World, kind: int, base: int) -> None:
    """Take the drift's snapshot, and make its draws."""
    world.mixtures[base] = world.mixtures[NOW]
    for cluster in range(world.centres.shape[1]):
        world.borders[base, cluster] = world.borders[NOW, cluster]
        for j in range(world.centres.shape[2]):
            world.centres[base, cluster, j] = world.centres[NOW, cluster, j]
            world.radii[base, cluster, j] = world.radii[NOW, cluster, j]
    if kind == _MOVE and not find_move_targets(world, world.targets[base]):
        raise InputError("the clusters have no room to move; lower n_clusters or cluster_radius")
    if kind == _GATHER and not find_gathering_point(world, world.targets[base, 0]):
        raise InputError("the clusters have no free place to gather; use geometry='ellipsoid'")


@tight_kernel
def _act(world: World, kind: int, base: int, p: float) -> None:
    now, before = world.mixtures[NOW], world.mixtures[base]
    if kind == _DISAPPEAR:
        kind, p = _APPEAR, 1.0 - p

    if kind < len(TYPES):
        now["types"][kind] = before["types"][kind] * p
    elif kind == _SHARE:
        now["share"] = before["share"] * p
    elif kind == _APPEARING_CLUSTERS:
        now["n_clusters"] = min(max(int(p), 1), world.centres.shape[1])
    else:
        if kind == _APPEAR:
            now["share"] = before["share"] * p
            for unsafe in range(SAFE + 1, len(TYPES)):
                now["types"][unsafe] = before["types"][unsafe] * p
        for cluster in range(world.centres.shape[1]):
            _reshape(world, kind, base, cluster, p)


@inlined
def _reshape(world: World, kind: int, base: int, cluster: int, p: float) -> None:
    centre, old_centre = world.centres[NOW, cluster], world.centres[base, cluster]
    radii, old_radii = world.radii[NOW, cluster], world.radii[base, cluster]
    if kind in (_APPEAR, _BORDER_GROWTH):
        world.borders[NOW, cluster] = world.borders[base, cluster] * p
    for j in range(len(centre)):
        if kind == _GATHER:
            point = world.targets[base, 0, j]
            centre[j] = point + p * (old_centre[j] - point)
        elif kind == _MOVE:
            centre[j] = old_centre[j] + p * (world.targets[base, cluster, j] - old_centre[j])
        elif kind == _JITTER:
            step = (2.0 * draw(world.source) - 1.0) * _JITTER_STEP
            centre[j] = min(max(centre[j] + step, -1.0), 1.0)
        elif kind == _APPEAR:
            radii[j] = old_radii[j] * p
        elif kind == _BORDER_GROWTH:
            radii[j] = old_radii[j] - world.borders[NOW, cluster] / 2
        elif kind == _SHAPE_SHIFT:
            radii[j] = old_radii[j] * (1.5 - p if j % 2 else 0.5 + p)
        radii[j] = max(radii[j], _SMALLEST_RADIUS)
