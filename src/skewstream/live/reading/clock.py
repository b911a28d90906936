"""Recognising a row's time that lies too far ahead to be right.

One mistyped year would make every waiting row overdue, and have them all learned as negative.
"""

import math
import time

from skewstream.durations import SECONDS_IN
from skewstream.live.state import State

TOO_FAR_AHEAD = "lies in the future, and over 30 days after the latest row"

_SECONDS_AHEAD_OF_CLOCK, _SECONDS_AHEAD_OF_ROWS = SECONDS_IN["d"], 30 * SECONDS_IN["d"]


def latest_time(state: State) -> float:
    """The latest row's time, in the units of the state's times, or NaN if they are not dates."""
    return state.monitor.latest_date / (state.setup.seconds_per_unit or math.nan)


def limit_after(latest: float, state: State) -> float:
    """The last time that can follow `latest`.

    Simulated rows may lie in the future, as long as they do not leap ahead of each other.
    """
    if math.isnan(latest) or not (unit := state.setup.seconds_per_unit):
        return math.inf
    return max(
        (time.time() + _SECONDS_AHEAD_OF_CLOCK) / unit, latest + _SECONDS_AHEAD_OF_ROWS / unit
    )
