"""Noticing a run of labels of one class that is too long to be chance.

Rows that are given to `partial_fit` may be grouped by class, or all be positives, and nothing says
in which order they arrived. The parts of a model that follow the class shares skip such a run.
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
# The boosted trees have a long memory, so only far longer runs mislead them.
ENDLESS_RUN = 100.0

_ROWS_IN_SHARES = 20_000.0
_MIN_COUNT = 1e-9  # keeps the total above zero, and decayed counts out of the subnormal range
_CLASS, _LENGTH = range(2)


class Runs(NamedTuple):
    """The usual class shares, and the run of labels that is going on."""

    counts: Floats  # (n_classes,): the decayed number of labels, without those of long runs
    current: Ints  # (2,): the run's class, and its number of rows


def new_runs(n_classes: int) -> Runs:
    return Runs(np.zeros(n_classes), np.zeros(2, np.int64))


@inlined
def has_usable_label(turns: Turns, i: int) -> bool:
    """Return whether the turn has a label that is not part of a long run."""
    return turns.y[i] != UNLABELLED and turns.runs[i] <= LONG_RUN


@entry_kernel
def measure_runs(runs: Runs, y: Ints, remembered: Ints, lengths: Floats) -> int:
    """Measure the run that each label ends, and return how many turns have either kind of label.

    y, remembered : (n_turns,), as in `Turns`
    lengths : (n_turns,), filled with the lengths, or with 0 where there is no label
    """
    counts, current = runs
    n_labels = 0
    for i in range(len(y)):
        lengths[i] = 0.0
        n_labels += y[i] != UNLABELLED or remembered[i] != UNLABELLED
        if y[i] == UNLABELLED:
            continue
        current[_LENGTH] = current[_LENGTH] + 1 if current[_CLASS] == y[i] else 1
        current[_CLASS] = y[i]
        total = _MIN_COUNT
        for count in counts:
            total += count
        lengths[i] = current[_LENGTH] * (1.0 - counts[y[i]] / total)
        if lengths[i] <= LONG_RUN:
            for c in range(len(counts)):
                counts[c] = max(counts[c] * (1.0 - 1.0 / _ROWS_IN_SHARES), _MIN_COUNT)
            counts[y[i]] += 1.0
    return n_labels
