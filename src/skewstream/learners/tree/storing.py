"""A forest in a model file: the trees' nodes one after another, without any spare room."""

import numpy as np

from skewstream.arrays import Bools, Ints, Records
from skewstream.errors import InvalidStateError
from skewstream.jit.lanes import aligned_zeros
from skewstream.learners.tree.layout import FIRST_COUNT, PER_NODE, Forest
from skewstream.storage.states import Stored


def used_arrays(forest: Forest) -> dict[str, np.ndarray]:
    is_used, n_features = _used_nodes(forest), len(forest.columns)
    counts = forest.counts[is_used]
    is_counted = np.asarray(counts.any(axis=(0, 1)))
    n_categories = np.array(
        [
            np.flatnonzero(is_counted[offset + FIRST_COUNT :][:slots]).max(initial=-1) + 1
            for offset, slots in _categorical_columns(forest).tolist()
        ],
        np.int64,
    )
    return {
        "trees": forest.trees,
        "n_categories": n_categories,
        "nodes": forest.nodes[is_used],
        "classes": forest.classes[is_used],
        "statistics": forest.statistics[..., :n_features][is_used],
        "roles": forest.roles[..., :n_features][is_used],
        "counts": counts[..., _places_of_counts(forest, n_categories)],
    }


def restored_forest(fresh: Forest, stored: Stored) -> Forest:
    stored.fill("trees", fresh.trees)
    sizes, n_features = fresh.trees["n_nodes"], len(fresh.columns)
    n_nodes = len(stored.array("nodes", fresh.nodes.dtype, None))
    n_categories = stored.counts("n_categories", len(fresh.categoricals))
    if sizes.min() < 1 or sum(sizes.tolist()) != n_nodes:
        raise InvalidStateError("a tree has an impossible size")
    if (n_categories > _categorical_columns(fresh)["slots"]).any():
        raise InvalidStateError("a tree has counted too many categories")

    per_node = {name: getattr(fresh, name) for name in PER_NODE}
    forest = fresh._replace(
        **{
            name: aligned_zeros((len(sizes), sizes.max(), *array.shape[2:]), array.dtype)
            for name, array in per_node.items()
        }
    )
    is_used = _used_nodes(forest)
    for name in ("nodes", "classes", "statistics", "roles"):
        array = getattr(forest, name)
        array = array[..., :n_features] if name in ("statistics", "roles") else array
        array[is_used] = stored.array(name, array.dtype, n_nodes, *array.shape[2:])
    places = _places_of_counts(forest, n_categories)
    counts = stored.array("counts", np.float64, n_nodes, forest.counts.shape[2], len(places))
    for own, part in zip(forest.counts, np.split(counts, sizes.cumsum()[:-1]), strict=True):
        own[: len(part), :, places] = part
    forest.validate(stored.schema)
    return forest


def _categorical_columns(forest: Forest) -> Records:
    return forest.columns[forest.columns["slots"] > 0]


def _used_nodes(forest: Forest) -> Bools:
    return np.arange(forest.nodes.shape[1]) < forest.trees["n_nodes"][:, None]


def _places_of_counts(forest: Forest, n_categories: Ints) -> Ints:
    """Where each categorical feature has its totals, and the counts of its first categories."""
    offsets = _categorical_columns(forest)["offset"].tolist()
    ranges = (range(at, at + FIRST_COUNT + n) for at, n in zip(offsets, n_categories, strict=True))
    return np.array([place for own in ranges for place in own], np.int64)
