"""How well members did on a chunk, and how well a guess by class shares would do."""

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.jit import entry_kernel
from skewstream.learners.chunk.rows import Chunk
from skewstream.online.voting import best_class, count_hits

MEASURES = ("mse", "f1", "gmean", "bac")


def quality(measure: str, proba: Floats, chunk: Chunk) -> Floats:
    """One of `MEASURES`, or "accuracy", for each member. F1 is that of the chunk's minority.

    proba : (n_members, n_rows, n_classes)
    """
    totals = np.bincount(chunk.y, chunk.w, minlength=proba.shape[2])
    if measure == "mse":
        errors = np.zeros(len(proba))
        _add_squared_errors(proba, chunk.y, chunk.w, errors)
        return errors / totals.sum()
    hits = np.zeros((len(proba), len(totals)))
    count_hits(proba, chunk.y, chunk.w, hits)
    if measure == "accuracy":
        return hits.sum(axis=1) / totals.sum()
    if measure == "f1":
        minority, flagged = chunk.minority(), np.zeros(len(proba))
        _add_flagged(proba, minority, chunk.w, flagged)
        return 2 * hits[:, minority] / (totals[minority] + flagged)
    return _mean_recall(measure, hits[:, totals > 0] / totals[totals > 0])


def quality_of_guessing(measure: str, chunk: Chunk) -> float:
    """The measure of a member that answers at random, by the chunk's class shares."""
    shares = np.bincount(chunk.y, chunk.w) / chunk.w.sum()
    if measure == "mse":
        return float(shares @ (1 - shares) ** 2)
    if measure == "f1":
        return shares[chunk.minority()]
    return _mean_recall(measure, shares[None, shares > 0])[0]


def _mean_recall(measure: str, recalls: Floats) -> Floats:
    """The arithmetic mean for balanced accuracy, and otherwise the geometric one."""
    if measure == "bac":
        return recalls.mean(axis=1)
    return recalls.prod(axis=1) ** (1 / recalls.shape[1])


@entry_kernel
def _add_squared_errors(proba: Floats, y: Ints, w: Floats, errors: Floats) -> None:
    """Add to `errors[member]` the squares of what it lacks of certainty in the true class."""
    for i in range(len(y)):
        for member in range(len(proba)):
            errors[member] += w[i] * (1.0 - proba[member, i, y[i]]) ** 2


@entry_kernel
def _add_flagged(proba: Floats, label: int, w: Floats, flagged: Floats) -> None:
    """Add to `flagged[member]` the weight of the rows that the member gives this label."""
    for i in range(len(w)):
        for member in range(len(proba)):
            flagged[member] += w[i] * (best_class(proba[member, i]) == label)
