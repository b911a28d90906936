"""Telling a run of one class that is too long for chance.

Rows that are given to `partial_fit` may be grouped by class, or all be positives, and nothing says
in which order they arrived. The parts of a model that follow the class shares sit such a run out.
"""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.base.turns import Turns
from skewstream.jit import entry_kernel, inlined
from skewstream.schema import UNLABELLED

# A run's length is measured by how many rows of other classes would usually have come within it.
# Cutting the runs of all classes at the same such length leaves their shares as they were.
LONG_RUN = 10.0
# The trees have a long memory, and bear far longer ones.
ENDLESS_RUN = 100.0

_ROWS_IN_SHARES = 20_000.0
_CLASS, _LENGTH = range(2)


class Runs(NamedTuple):
    counts: Floats  # of each class, decayed, without the rows of long runs
    current: Ints


def new_runs(n_classes: int) -> Runs:
    return Runs(np.zeros(n_classes), np.zeros(2, np.int64))


@inlined
def teaches(turns: Turns, i: int) -> bool:
    """Whether this turn has a label, and is not part of a long run."""
    return turns.y[i] != UNLABELLED and turns.runs[i] <= LONG_RUN


@entry_kernel
def measure_runs(runs: Runs, y: Ints, remembered: Ints, lengths: Floats) -> int:
    """Fill in the length of the run that each labelled row ends.

    Returns how many rows have a label, to be learned or just `remembered`.
    """
    (counts, current), n_labels = runs, 0
    for i in range(len(y)):
        lengths[i] = 0.0
        n_labels += y[i] != UNLABELLED or remembered[i] != UNLABELLED
        if y[i] == UNLABELLED:
            continue
        current[_LENGTH] = current[_LENGTH] + 1 if current[_CLASS] == y[i] else 1
        current[_CLASS], total = y[i], 1e-9
        for count in counts:
            total += count
        lengths[i] = current[_LENGTH] * (1.0 - counts[y[i]] / total)
        if lengths[i] <= LONG_RUN:
            for c in range(len(counts)):
                counts[c] = max(counts[c] * (1.0 - 1.0 / _ROWS_IN_SHARES), 1e-9) + (c == y[i])
    return n_labels
