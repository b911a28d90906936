"""ADWIN on each class's errors."""

from typing import ClassVar, NamedTuple

import numpy as np

from skewstream.arrays import Ints, Records
from skewstream.detectors.base import DRIFT, Detector, Outcomes
from skewstream.jit import entry_kernel
from skewstream.online.adwin import WINDOW, change_after, validate_windows
from skewstream.parameters import CONFIDENCE, Constraints
from skewstream.schema import Schema

# A window looks for a change after this many rows of its class. With the usual 32, it would look
# only every 3,200 rows at a minority of 1 %.
_CHECK_PERIOD = 4


class _State(NamedTuple):
    windows: Records  # (2,): an ADWIN window on the errors of each class

    def validate(self, schema: Schema) -> None:
        validate_windows(self.windows)


class ClassADWIN(Detector):
    """A detector that fires when the errors on either class rise. It is the one to try first.

    Each class has an ADWIN window of its own, since the overall error would hide a collapse of the
    minority's recall. It gives no warnings.

    Parameters
    ----------
    delta : float, default=1e-4
        ADWIN's bound on the chance of a false alarm. A lower one makes alarms rarer and later.

    References
    ----------
    Bifet & Gavaldà (2007), "Learning from time-changing data with adaptive windowing", SIAM
    International Conference on Data Mining.

    Examples
    --------
    From row 400 on, the model misses every positive.

    >>> labels, predicted = [0, 0, 0, 1] * 200, [0, 0, 0, 1] * 100 + [0] * 400
    >>> int(ClassADWIN().update(labels, predicted).argmax())
    495
    """

    _constraints: ClassVar[Constraints] = {"delta": CONFIDENCE}

    def __init__(self, delta: float = 1e-4) -> None:
        self.delta = delta

    def _new_state(self, schema: Schema) -> _State:
        return _State(np.zeros(2, WINDOW))

    def _scan(self, outcomes: Outcomes, signals: Ints) -> int:
        return _watch_errors(self.state_.windows, float(self.delta), outcomes, signals)


@entry_kernel
def _watch_errors(windows: Records, delta: float, outcomes: Outcomes, signals: Ints) -> int:
    for i, y in enumerate(outcomes.actual):
        error = 1.0 * (outcomes.predicted[i] != y)
        if change_after(windows[y], error, delta, _CHECK_PERIOD) > 0.0:
            signals[i] = DRIFT
            return i + 1
    return len(signals)
