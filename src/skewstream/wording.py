"""Numbers and lists as they stand in a sentence."""

import math
from collections.abc import Sequence

_SECONDS_IN = {"day": 86_400, "hour": 3_600, "minute": 60, "second": 1}


def number(value: float, digits: int = 4) -> str:
    """Write a number with `digits` significant digits, or with all those before its point."""
    if 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value:,.0f}"
    # Adding zero turns -0.0 into 0.0.
    return f"{value + 0.0:.{digits}g}" if abs(value) < 10**digits - 0.5 else f"{value:.3g}"


def percent(share: float) -> str:
    """Write a share as a percentage, which is never rounded to 0 % or to 100 %."""
    if math.isnan(share):
        return "an unknown share"
    if 0 < share < 1e-5:
        return "under 0.001 %"
    if 0.995 <= share < 1:
        return f"{math.floor(1_000 * share) / 10} %"
    return f"{100 * share:.0f} %" if share >= 0.095 else f"{100 * share:.2g} %"


def length_of_time(seconds: float) -> str:
    """Write a time as a whole number of the largest unit that it equals or fills twice."""
    fitting = (unit for unit, size in _SECONDS_IN.items() if seconds >= 2 * size or seconds == size)
    unit = next(fitting, "second")
    count = round(seconds / _SECONDS_IN[unit])
    return f"1 {unit}" if count == 1 else f"{count:,} {unit}s"


def listed(items: Sequence[str], last: str = "and") -> str:
    """Join items as in "a, b and c", with `last` as the word before the last one."""
    return f"{', '.join(items[:-1])} {last} {items[-1]}" if len(items) > 1 else "".join(items)
