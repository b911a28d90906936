"""Spans such as `90s`, `3h` or `7d`, or a bare number of rows."""

import re
from datetime import timedelta
from numbers import Integral
from typing import NamedTuple

from skewstream.errors import InputError

AnyDuration = int | str | timedelta

SECONDS_IN = {"w": 604_800, "d": 86_400, "h": 3_600, "min": 60, "m": 60, "s": 1, "ms": 0.001}
_MOST_ROWS = 2**50


class Duration(NamedTuple):
    amount: float  # seconds, or rows
    counts_rows: bool


def parse_duration(value: AnyDuration, option: str) -> Duration:
    """`option` is what a message calls the value."""
    if isinstance(value, timedelta) and value >= timedelta():
        return Duration(value.total_seconds(), False)
    if isinstance(value, str | Integral):
        text = str(value).strip()
        if text.isdecimal() and len(text) < 20 and int(text) <= _MOST_ROWS:
            return Duration(int(text), True)
        if (parts := re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?(\w+)", text)) and parts[2] in SECONDS_IN:
            return Duration(float(parts[1]) * SECONDS_IN[parts[2]], False)
    raise InputError(
        f"{option} must be a number of rows, or a time such as 90s, 15min, 3h, 7d or 2w, "
        f"not {value!r}"
    )


def format_seconds(seconds: float) -> str:
    """In the largest unit of which it is a whole number, where weeks count as days."""
    units = (unit for unit in ("d", "h", "min", "s") if seconds % SECONDS_IN[unit] == 0)
    unit = next(units, "ms")
    return f"{seconds / SECONDS_IN[unit]:.12g}{unit}"


def format_duration(value: AnyDuration) -> str:
    """One spelling for equal durations."""
    amount, counts_rows = parse_duration(value, "a duration")
    return str(int(amount)) if counts_rows or not amount else format_seconds(amount)
