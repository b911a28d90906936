"""The memory of a forest.

Each tree gets an equal part of the model's bound, so that its growth does not depend on the other
trees, on the blocks in which rows come, or on threads. That part is only a range of addresses: the
operating system supplies a page of memory when a tree first writes to it.
"""

import math
import mmap
from contextlib import suppress
from typing import Any

import numpy as np

from skewstream.arrays import Ints, Records
from skewstream.jit.lanes import padded
from skewstream.jit.narrow_lanes import WIDTH
from skewstream.learners.tree import layout

_CACHE_LINE = 64
# Blocks get at most so many times the memory of the nodes. Few leaves see every category.
_BLOCKS_PER_NODE_BYTE = 3.0

_Shapes = dict[str, tuple[tuple[int, ...], Any]]


def columns_for(slots: Ints) -> Records:
    """A record of `layout.COLUMN` for each feature, from how many categories each may have."""
    columns, is_category = np.zeros(len(slots), layout.COLUMN), slots > 0
    n_entries = -(-slots // layout.CATEGORIES_PER_BLOCK)
    columns["slots"], columns["first_entry"] = slots, n_entries.cumsum() - n_entries
    columns["offset"] = len(layout.TOTALS) * (is_category.cumsum() - is_category)
    columns["feature"] = np.arange(len(slots))
    return columns


def _shapes(columns: Records, n_classes: int, n_nodes: int, n_blocks: int) -> _Shapes:
    """The shape and type of one tree's part of each large array."""
    slots, width = columns["slots"].astype(np.int64), padded(len(columns), WIDTH)
    n_entries = int((-(-slots // layout.CATEGORIES_PER_BLOCK)).sum())
    n_totals = len(layout.TOTALS) * int(np.count_nonzero(slots))
    return {
        "nodes": ((n_nodes,), layout.NODE),
        "classes": ((n_nodes, n_classes), layout.CLASS),
        "statistics": ((n_nodes, n_classes, len(layout.STATISTICS), width), np.float64),
        "roles": ((n_nodes, width), np.float64),
        "totals": ((n_nodes, n_classes, n_totals), np.float64),
        "directories": ((n_nodes, n_entries), np.uint32),
        "blocks": ((n_blocks, n_classes, layout.CATEGORIES_PER_BLOCK), np.float64),
        "branches": ((int(slots.max(initial=2)), n_classes, WIDTH), np.float64),
    }


def _bytes_of(shape: tuple[int, ...], dtype: Any) -> int:
    return math.prod(shape) * np.dtype(dtype).itemsize


def limits_within(
    megabytes: float, max_nodes: int, columns: Records, n_classes: int
) -> tuple[int, int]:
    """How many nodes and blocks one tree may have. There is always room for a root."""
    shapes = _shapes(columns, n_classes, n_nodes=1, n_blocks=1)
    sizes = {name: _bytes_of(*own) for name, own in shapes.items()}
    node = sum(sizes[name] for name in layout.PER_NODE)
    (_, n_entries), _ = shapes["directories"]
    room = megabytes * 2**20 - sizes["branches"]
    blocks_of_node = min(n_entries * sizes["blocks"], _BLOCKS_PER_NODE_BYTE * node)
    n_nodes = int(np.clip(room // (node + blocks_of_node), 1, max_nodes))
    n_blocks = min((room - n_nodes * node) // sizes["blocks"], 2 * n_nodes * n_entries, 2**31)
    return n_nodes, int(max(n_blocks, n_entries))


def new_forest(
    rules: Records,
    columns: Records,
    n_trees: int,
    n_classes: int,
    n_nodes: int = 0,
    n_blocks: int = 0,
) -> layout.Forest:
    """A forest of zeros, with room for what its rules allow and for so many nodes and blocks."""
    # An odd number keeps the trees' roots from falling into the same sets of the processor's cache.
    n_nodes = max(n_nodes, int(rules[0]["max_nodes"])) | 1
    shapes = _shapes(columns, n_classes, n_nodes, max(n_blocks, int(rules[0]["max_blocks"])) + 1)
    sizes = [padded(n_trees * _bytes_of(*own), _CACHE_LINE) for own in shapes.values()]
    memory, arrays, start = np.frombuffer(_addresses(sum(sizes)), np.uint8), {}, 0
    for (name, (shape, dtype)), size in zip(shapes.items(), sizes, strict=True):
        arrays[name], start = np.ndarray((n_trees, *shape), dtype, memory, start), start + size
    categoricals = columns[columns["slots"] > 0]
    trees, pools = np.zeros(n_trees, layout.TREE), np.zeros(n_trees, layout.POOL)
    return layout.Forest(rules, columns, categoricals, trees, pools, **arrays)


def _addresses(size: int) -> mmap.mmap:
    """Zeroed memory in small pages.

    NumPy would ask for huge pages, and then every tree's first node would take megabytes.
    """
    if not hasattr(mmap, "MADV_NOHUGEPAGE"):
        return mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_NORESERVE)
    with suppress(OSError):  # The system may have no huge pages at all.
        pages.madvise(mmap.MADV_NOHUGEPAGE)
    return pages
