"""The classes' sizes since the last drift in a model's errors."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Records
from skewstream.jit import inlined, tight_kernel
from skewstream.learners.watched.members import CHECK_PERIOD
from skewstream.online.adwin import WINDOW, change_after, restart, validate_windows
from skewstream.schema import NEGATIVE, POSITIVE, Schema

# Synthetic rows are made only for a class that has more real ones than this.
MIN_REAL_ROWS = 100
_WARNING, _DRIFT = range(2)
_WARNING_DELTA, _DRIFT_DELTA = 1e-4, 1e-5


class ClassCounts(NamedTuple):
    """The rows of each class. At a drift, only those since the warning before it still count."""

    real: Floats  # (2,)
    made: Floats  # (2,): the synthetic rows
    since_warning: Floats  # (2,): the real rows since the last warning, or NaN without one
    windows: Records  # (2,): the ADWIN windows on the errors, for a _WARNING and for a _DRIFT

    def validate(self, schema: Schema) -> None:
        validate_windows(self.windows)


def new_counts() -> ClassCounts:
    return ClassCounts(np.zeros(2), np.zeros(2), np.full(2, np.nan), np.zeros(2, WINDOW))


@inlined
def smaller_class(counts: ClassCounts) -> int:
    return NEGATIVE if counts.real[NEGATIVE] < counts.real[POSITIVE] else POSITIVE


@tight_kernel
def count_row(counts: ClassCounts, y: int, is_error: bool) -> bool:
    """Count a real row and whether the model got it wrong, and return whether that is a drift."""
    counts.real[y] += 1.0
    counts.since_warning[y] += 1.0
    error = 1.0 * is_error
    if change_after(counts.windows[_WARNING], error, _WARNING_DELTA, CHECK_PERIOD) > 0.0:
        restart(counts.windows[_WARNING])
        counts.since_warning[NEGATIVE] = counts.since_warning[POSITIVE] = 0.0
    is_drift = change_after(counts.windows[_DRIFT], error, _DRIFT_DELTA, CHECK_PERIOD) > 0.0
    if is_drift:
        restart(counts.windows[_DRIFT])
        for c in range(2):
            if not np.isnan(counts.since_warning[c]):
                counts.real[c], counts.made[c] = counts.since_warning[c], 0.0
            counts.since_warning[c] = np.nan
    return is_drift
