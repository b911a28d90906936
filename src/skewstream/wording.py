"""Numbers and lists as they stand in a sentence."""

import math
from collections.abc import Sequence

_SECONDS_IN = {"day": 86_400, "hour": 3_600, "minute": 60, "second": 1}


def number(value: float, digits: int = 4) -> str:
    """With so many significant digits, or with all that come before the point."""
    if 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value + 0.0:.{digits}g}" if abs(value) < 10**digits - 0.5 else f"{value:.3g}"


def percent(share: float) -> str:
    """It rounds nothing to all or none."""
    if math.isnan(share):
        return "an unknown share"
    if 0 < share < 1e-5:
        return "under 0.001 %"
    if 0.995 <= share < 1:
        return f"{math.floor(1_000 * share) / 10} %"
    return f"{100 * share:.0f} %" if share >= 0.095 else f"{100 * share:.2g} %"


def length_of_time(seconds: float) -> str:
    """In the largest unit that it fills, and rounded to that."""
    fitting = (unit for unit, size in _SECONDS_IN.items() if seconds >= 2 * size or seconds == size)
    unit = next(fitting, "second")
    count = round(seconds / _SECONDS_IN[unit])
    return f"{count:,} {unit}{'s' * (count != 1)}"


def listed(items: Sequence[str], last: str = "and") -> str:
    return f"{', '.join(items[:-1])} {last} {items[-1]}" if len(items) > 1 else "".join(items)
