"""The classes' sizes since the last drift in a model's errors."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Records
from skewstream.jit import inlined, tight_kernel
from skewstream.learners.watched.members import CHECK_PERIOD
from skewstream.online.adwin import WINDOW, change_after, restart, validate_windows
from skewstream.schema import NEGATIVE, POSITIVE, Schema

FEWEST_TO_MAKE_FROM = 100
_WARNING_DELTA, _DRIFT_DELTA = 1e-4, 1e-5


class Counts(NamedTuple):
    real: Floats
    made: Floats
    since_warning: Floats  # NaN without a warning
    windows: Records  # for warnings, and for drifts

    def validate(self, schema: Schema) -> None:
        validate_windows(self.windows)


def new_counts() -> Counts:
    return Counts(np.zeros(2), np.zeros(2), np.full(2, np.nan), np.zeros(2, WINDOW))


@inlined
def smaller_class(counts: Counts) -> int:
    return NEGATIVE if counts.real[NEGATIVE] < counts.real[POSITIVE] else POSITIVE


@tight_kernel
def count(counts: Counts, y: int, is_error: bool) -> bool:
    """Take in a label, and whether the model got it wrong. Returns whether that shows a drift."""
    counts.real[y] += 1.0
    counts.since_warning[y] += 1.0
    if change_after(counts.windows[0], 1.0 * is_error, _WARNING_DELTA, CHECK_PERIOD) > 0.0:
        restart(counts.windows[0])
        counts.since_warning[NEGATIVE] = counts.since_warning[POSITIVE] = 0.0
    if not change_after(counts.windows[1], 1.0 * is_error, _DRIFT_DELTA, CHECK_PERIOD) > 0.0:
        return False
    restart(counts.windows[1])
    for c in range(2):
        if counts.since_warning[c] >= 0.0:
            counts.real[c], counts.made[c] = counts.since_warning[c], 0.0
        counts.since_warning[c] = np.nan
    return True
