"""ADWIN on each class's errors."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Ints, Records
from skewstream.detectors.base import DRIFT, Detector, Outcomes
from skewstream.jit import entry_kernel
from skewstream.online.adwin import WINDOW, change_after, validate_windows
from skewstream.parameters import require_range
from skewstream.schema import Schema

# The usual 32 would look only every 3,200 rows at a minority of 1 %.
_CHECK_PERIOD = 4


class _State(NamedTuple):
    windows: Records

    def validate(self, schema: Schema) -> None:
        validate_windows(self.windows)


class ClassADWIN(Detector):
    """An ADWIN window (Bifet & Gavaldà 2007) per class, which fires when that class's errors rise.

    Overall error hides a collapse of minority recall; this does not. It is the one to try first.

    >>> labels, missed = [0, 0, 0, 1] * 200, [0, 0, 0, 1] * 100 + [0] * 400
    >>> int(ClassADWIN().update(labels, missed).argmax())
    495
    """

    def __init__(self, delta: float = 1e-4) -> None:
        self.delta = delta

    def _new_state(self, schema: Schema) -> _State:
        require_range(self, delta=(1e-300, 1))
        return _State(np.zeros(2, WINDOW))

    def _scan(self, outcomes: Outcomes, signals: Ints) -> int:
        return _watch_errors(self.state_.windows, float(self.delta), outcomes, signals)


@entry_kernel
def _watch_errors(windows: Records, delta: float, outcomes: Outcomes, signals: Ints) -> int:
    for i, y in enumerate(outcomes.actual):
        if change_after(windows[y], 1.0 * (outcomes.predicted[i] != y), delta, _CHECK_PERIOD) > 0.0:
            signals[i] = DRIFT
            return i + 1
    return len(signals)
