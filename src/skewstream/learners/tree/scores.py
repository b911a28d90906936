"""A tree's log scores for a batch of rows, and the probabilities that they give.

The scores lie in one flat array, a class at a time: that of a row is at `row + class * stride`. The
stride is a whole number of lanes, so that the slow `exp` is taken for many rows at once.
"""

import numpy as np

from skewstream.arrays import Floats
from skewstream.jit import entry_kernel, inlined
from skewstream.jit.lane_math import exp, maximum
from skewstream.jit.lanes import WIDTH, load, spread, store, where
from skewstream.learners.tree.layout import Forest, n_classes_of
from skewstream.learners.tree.leaves import IMPOSSIBLE

_LARGEST_BATCH = 256
_MOST_CLASSES_FOR_LARGE_BATCHES = 32  # With more, the scores would not fit on the stack.
_LOWEST_LOG_RATIO = -500.0  # A class that is possible keeps a probability above zero.


@inlined
def batch_size(forest: Forest, n_rows: int) -> int:
    """How many of so many rows to take at a time. It is also the stride of their scores."""
    if n_classes_of(forest) > _MOST_CLASSES_FOR_LARGE_BATCHES:
        return WIDTH
    return min(-(-n_rows // WIDTH) * WIDTH, _LARGEST_BATCH)


@inlined
def clear_lanes(log_scores: Floats) -> None:
    """What the stack happens to hold in unused lanes could be slow to compute with."""
    for start in range(0, len(log_scores), WIDTH):
        store(log_scores, start, 0.0)


@inlined
def class_of(log_scores: Floats, place: int, stride: int, n_classes: int) -> int:
    """The class with the highest score for the row at `place`. An abstention gives the first."""
    best, highest = 0, IMPOSSIBLE
    for c in range(n_classes):
        score = log_scores[np.uint64(place + c * stride)]
        best, highest = (c, score) if score > highest else (best, highest)
    return best


@entry_kernel
def as_probabilities(scores: Floats, n_rows: int, n_classes: int) -> int:
    """Turn log scores into probabilities, all zero for an abstention. Returns the stride."""
    stride = len(scores) // n_classes
    for first_row in range(0, n_rows, WIDTH):
        highest, total = spread(IMPOSSIBLE), spread(0.0)
        for c in range(n_classes):
            highest = maximum(load(scores, first_row + c * stride), highest)
        for c in range(n_classes):
            score = load(scores, first_row + c * stride)
            ratio = where(score > IMPOSSIBLE, exp(maximum(score - highest, _LOWEST_LOG_RATIO)), 0.0)
            store(scores, first_row + c * stride, ratio)
            total += ratio
        for c in range(n_classes):
            ratio = load(scores, first_row + c * stride)
            store(scores, first_row + c * stride, where(total > 0.0, ratio / total, 0.0))
    return stride


@entry_kernel
def add_batch_votes(log_scores: Floats, vote: float, scores: Floats) -> None:
    """Add the probabilities times `vote` to `scores`, of shape (n_rows, n_classes)."""
    stride = as_probabilities(log_scores, len(scores), scores.shape[1])
    for c in range(scores.shape[1]):
        probabilities = log_scores[c * stride :]
        for i in range(len(scores)):
            scores[i, c] += vote * probabilities[i]
