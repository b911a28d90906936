"""A leaf's counts of categories, in blocks that it takes from its tree's pool as it needs them."""

import numpy as np

from skewstream.jit import inlined
from skewstream.learners.tree.layout import CATEGORIES_PER_BLOCK, N_SEEN, NO_BLOCK, TOTAL, Leaf

_PER_BLOCK = np.uint32(CATEGORIES_PER_BLOCK)


@inlined
def count_of(leaf: Leaf, column: np.void, category: np.uint32, c: int) -> float:
    """The weight with which the leaf has seen this category of the column in class `c`."""
    block = leaf.directory[column["first_entry"] + category // _PER_BLOCK]
    return leaf.blocks[block, c, category % _PER_BLOCK]


@inlined
def learn_category(
    leaf: Leaf, column: np.void, category: np.uint32, y: int, w: float, max_blocks: int
) -> None:
    """Count a category. Once the pool is used up, one that has no block yet is passed over."""
    entry, place = column["first_entry"] + category // _PER_BLOCK, category % _PER_BLOCK
    if leaf.directory[entry] == NO_BLOCK:
        if leaf.pool["n_used"] >= max_blocks:
            return
        leaf.directory[entry] = _take_block(leaf)
    counts, totals, offset = leaf.blocks[leaf.directory[entry]], leaf.totals, column["offset"]
    if counts[y, place] == 0.0:
        is_new = True
        for c in range(len(counts)):
            is_new &= counts[c, place] == 0.0
        if is_new:  # It takes part in the smoothing of every class from now on.
            for c in range(len(counts)):
                if totals[c, offset + N_SEEN] > 0.0:
                    totals[c, offset + TOTAL] += 1.0
                totals[c, offset + N_SEEN] += 1.0
    counts[y, place] += w
    totals[y, offset + TOTAL] += w


@inlined
def _take_block(leaf: Leaf) -> int:
    """An empty block: the last that was given back, or else one that has never been used."""
    pool, block = leaf.pool, leaf.pool["last_freed"]
    if block == NO_BLOCK:
        pool["n_ever_used"] += 1
        block = pool["n_ever_used"]
    else:
        pool["last_freed"] = int(leaf.blocks[block, 0, 0])
    pool["n_used"] += 1
    for c in range(leaf.blocks.shape[1]):
        for place in range(CATEGORIES_PER_BLOCK):
            leaf.blocks[block, c, place] = 0.0
    return block


@inlined
def give_back_blocks(leaf: Leaf) -> None:
    """Return to the pool the blocks of a leaf that is to count no more."""
    pool = leaf.pool
    for entry, block in enumerate(leaf.directory):
        if block != NO_BLOCK:
            leaf.blocks[block, 0, 0], pool["last_freed"] = pool["last_freed"], block
            pool["n_used"] -= 1
            leaf.directory[entry] = NO_BLOCK
