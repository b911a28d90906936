"""Telling a time that cannot be right.

One mistyped year would make every waiting row overdue, and have them all learned as negative.
"""

import math
import time

from skewstream.durations import SECONDS_IN
from skewstream.live.state import State

TOO_FAR_AHEAD = "lies in the future, and over 30 days after the latest row"

_AHEAD_OF_CLOCK, _AHEAD_OF_ROWS = SECONDS_IN["d"], 30 * SECONDS_IN["d"]


def latest_time(state: State) -> float:
    """That of the state's latest row, in the units of its times, or NaN if they are no dates."""
    return state.monitor.latest_date / (state.setup.seconds_per_unit or math.nan)


def limit_after(latest: float, state: State) -> float:
    """The last time that can follow `latest`. Made-up rows may be in the future, but not leap."""
    if math.isnan(latest) or not (unit := state.setup.seconds_per_unit):
        return math.inf
    return max((time.time() + _AHEAD_OF_CLOCK) / unit, latest + _AHEAD_OF_ROWS / unit)
