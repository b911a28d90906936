"""Kernels over members' outputs, which are indexed by member, row and class."""

from skewstream.arrays import Floats, Ints
from skewstream.jit import entry_kernel, inlined
from skewstream.schema import UNLABELLED

# A member without merit votes with this weight, which counts only if no member has any merit.
FAINTEST_VOTE = 1e-30


@inlined
def best_class(scores: Floats) -> int:
    """The class with the highest score; the first among equals."""
    best, highest = 0, scores[0]
    for c in range(1, len(scores)):
        best, highest = (c, scores[c]) if scores[c] > highest else (best, highest)
    return best


@entry_kernel
def add_votes(outputs: Floats, votes: Floats, scores: Floats) -> None:
    """Add each member's outputs, times its vote, to `scores[row, class]`.

    This is not a matrix product, since the rounding of that would depend on the number of rows.
    """
    for member in range(len(outputs)):
        own, vote = outputs[member], votes[member]
        for c in range(scores.shape[1]):
            for i in range(len(scores)):
                scores[i, c] += vote * own[i, c]


@entry_kernel
def count_hits(outputs: Floats, y: Ints, w: Floats, hits: Floats) -> None:
    """Add to `hits[member, class]` the weight of the rows that the member gets right."""
    for member in range(len(outputs)):
        for i in range(len(y)):
            if y[i] != UNLABELLED:
                hits[member, y[i]] += w[i] * (best_class(outputs[member, i]) == y[i])
