"""What each kind of drift does to the world."""

import numpy as np

from skewstream.arrays import Records
from skewstream.errors import InputError
from skewstream.jit import entry_kernel, inlined, tight_kernel
from skewstream.streams.scenarios.difficulty.placing import find_gathering_point, find_move_targets
from skewstream.streams.scenarios.difficulty.world import NOW, SAFE, TYPES, World, draw

# A kind's code is its place here. The first are those that scale an example type's weight.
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

DRIFT_RECORD = np.dtype(
    [
        ("kind", "i8"),
        ("start", "i8"),
        ("end", "i8"),
        ("first_progress", "f8"),
        ("last_progress", "f8"),
        ("periodic", "?"),
    ]
)

_JITTER_STEP = 0.001
_SMALLEST_RADIUS = 1e-9


@inlined
def apply_drifts(world: World, drifts: Records, row: int) -> None:
    """Bring the world up to this row. It must be called for every row in turn.

    drifts : (n_drifts,) of DRIFT_RECORD
    """
    for i in range(len(drifts)):
        drift = drifts[i]
        if drift["start"] <= row <= drift["end"]:
            if row == drift["start"]:
                _begin_drift(world, drift["kind"], i + 1)
            _apply_drift(world, drift["kind"], i + 1, _progress_at(drift, row))


@inlined
def _progress_at(drift: np.void, row: int) -> float:
    if drift["start"] == drift["end"]:
        return drift["last_progress"]
    done = (row - drift["start"]) / (drift["end"] - drift["start"])
    if drift["periodic"]:
        done = 1.0 - abs(2.0 * done - 1.0)
    return drift["first_progress"] + done * (drift["last_progress"] - drift["first_progress"])


@entry_kernel
def _begin_drift(world: World, kind: int, snapshot: int) -> None:
    """Take the drift's snapshot of the world, and draw any places that it takes the clusters to."""
    world.mixtures[snapshot] = world.mixtures[NOW]
    for cluster in range(world.centres.shape[1]):
        world.borders[snapshot, cluster] = world.borders[NOW, cluster]
        for j in range(world.centres.shape[2]):
            world.centres[snapshot, cluster, j] = world.centres[NOW, cluster, j]
            world.radii[snapshot, cluster, j] = world.radii[NOW, cluster, j]
    if kind == _MOVE and not find_move_targets(world, world.targets[snapshot]):
        raise InputError("the clusters have no room to move; lower n_clusters or cluster_radius")
    if kind == _GATHER and not find_gathering_point(world, world.targets[snapshot, 0]):
        raise InputError("the clusters have no free place to gather; use geometry='ellipsoid'")


@tight_kernel
def _apply_drift(world: World, kind: int, snapshot: int, progress: float) -> None:
    """Set the present world to the drift's snapshot, changed as far as its progress says."""
    now, before = world.mixtures[NOW], world.mixtures[snapshot]
    if kind == _DISAPPEAR:
        kind, progress = _APPEAR, 1.0 - progress

    if kind < len(TYPES):
        now["types"][kind] = before["types"][kind] * progress
    elif kind == _SHARE:
        now["share"] = before["share"] * progress
    elif kind == _APPEARING_CLUSTERS:
        now["n_clusters"] = min(max(int(progress), 1), world.centres.shape[1])
    else:
        if kind == _APPEAR:
            now["share"] = before["share"] * progress
            for unsafe in range(SAFE + 1, len(TYPES)):
                now["types"][unsafe] = before["types"][unsafe] * progress
        for cluster in range(world.centres.shape[1]):
            _reshape_cluster(world, kind, snapshot, cluster, progress)


@inlined
def _reshape_cluster(world: World, kind: int, snapshot: int, cluster: int, progress: float) -> None:
    """Do the part of a drift that changes one cluster's centre, half-axes or border."""
    centre, old_centre = world.centres[NOW, cluster], world.centres[snapshot, cluster]
    radii, old_radii = world.radii[NOW, cluster], world.radii[snapshot, cluster]
    if kind in (_APPEAR, _BORDER_GROWTH):
        world.borders[NOW, cluster] = world.borders[snapshot, cluster] * progress
    for j in range(len(centre)):
        if kind == _GATHER:
            point = world.targets[snapshot, 0, j]
            centre[j] = point + progress * (old_centre[j] - point)
        elif kind == _MOVE:
            target = world.targets[snapshot, cluster, j]
            centre[j] = old_centre[j] + progress * (target - old_centre[j])
        elif kind == _JITTER:
            step = (2.0 * draw(world.random) - 1.0) * _JITTER_STEP
            centre[j] = min(max(centre[j] + step, -1.0), 1.0)
        elif kind == _APPEAR:
            radii[j] = old_radii[j] * progress
        elif kind == _BORDER_GROWTH:
            radii[j] = old_radii[j] - world.borders[NOW, cluster] / 2
        elif kind == _SHAPE_SHIFT:
            radii[j] = old_radii[j] * (1.5 - progress if j % 2 else 0.5 + progress)
        radii[j] = max(radii[j], _SMALLEST_RADIUS)
