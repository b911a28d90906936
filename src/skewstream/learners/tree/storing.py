"""A forest in a file or a pickle: the trees' nodes one after another, without any spare room."""

from collections.abc import Mapping

import numpy as np

from skewstream.arrays import Records
from skewstream.errors import InvalidStateError
from skewstream.learners.tree.layout import NO_BLOCK, Forest
from skewstream.learners.tree.memory import new_forest
from skewstream.storage.states import Stored


def _per_node(forest: Forest) -> dict[str, np.ndarray]:
    """Views of the arrays that are stored for each node, without their padding."""
    n_features = len(forest.columns)
    return {
        "nodes": forest.nodes,
        "classes": forest.classes,
        "statistics": forest.statistics[..., :n_features],
        "roles": forest.roles[..., :n_features],
        "totals": forest.totals,
    }


def used_arrays(forest: Forest) -> dict[str, np.ndarray]:
    """What is stored of a forest. Blocks come in the order of the entries that point to them."""
    sizes = forest.trees["n_nodes"].tolist()

    def used(array: np.ndarray) -> list[np.ndarray]:
        return [own[:size] for own, size in zip(array, sizes, strict=True)]

    arrays = {
        name: np.concatenate(used(array), dtype=array.dtype)
        for name, array in _per_node(forest).items()
    }
    directories = used(forest.directories)
    blocks = [own[at[at != NO_BLOCK]] for own, at in zip(forest.blocks, directories, strict=True)]
    has_block = np.concatenate(directories) != NO_BLOCK
    return arrays | {
        "trees": forest.trees,
        "has_block": has_block,
        "blocks": np.concatenate(blocks),
    }


def forest_of(rules: Records, columns: Records, arrays: Mapping[str, np.ndarray]) -> Forest:
    """The reverse of `used_arrays`. A tree that is too large for the rules is kept whole."""
    sizes, n_classes = arrays["trees"]["n_nodes"], arrays["classes"].shape[1]
    ends = sizes.cumsum()[:-1]
    has_blocks = np.split(arrays["has_block"], ends)
    n_blocks = np.array([np.count_nonzero(own) for own in has_blocks])
    forest = new_forest(
        rules, columns, len(sizes), n_classes, int(sizes.max()), int(n_blocks.max())
    )
    forest.trees[:] = arrays["trees"]
    forest.pools["n_used"] = forest.pools["n_ever_used"] = n_blocks
    for name, array in _per_node(forest).items():
        for own, part in zip(array, np.split(arrays[name], ends), strict=True):
            own[: len(part)] = part
    for tree, blocks in enumerate(np.split(arrays["blocks"], n_blocks.cumsum()[:-1])):
        forest.blocks[tree, 1 : len(blocks) + 1] = blocks
        forest.directories[tree, : sizes[tree]][has_blocks[tree]] = np.arange(len(blocks)) + 1
    return forest


def restored_forest(fresh: Forest, stored: Stored) -> Forest:
    """A forest with the rules of `fresh` and the trees of a file, which are checked first."""
    trees = stored.array("trees", fresh.trees.dtype, len(fresh.trees))
    n_nodes = len(stored.array("nodes", fresh.nodes.dtype, None))
    if trees["n_nodes"].min() < 1 or sum(trees["n_nodes"].tolist()) != n_nodes:
        raise InvalidStateError("a tree has an impossible size")
    arrays = {
        name: stored.array(name, array.dtype, n_nodes, *array.shape[2:])
        for name, array in _per_node(fresh).items()
    }
    has_block = stored.array("has_block", bool, n_nodes, fresh.directories.shape[2])
    n_blocks = int(np.count_nonzero(has_block))
    blocks = stored.array("blocks", np.float64, n_blocks, *fresh.blocks.shape[2:])
    arrays |= {"trees": trees, "has_block": has_block, "blocks": blocks}
    forest = forest_of(fresh.rules, fresh.columns, arrays)
    forest.validate()
    return forest
