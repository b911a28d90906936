"""Spans such as `90s`, `3h` or `7d`, or a bare number of rows."""

import re
from datetime import timedelta
from numbers import Integral
from typing import NamedTuple

from skewstream.errors import InputError

AnyDuration = int | str | timedelta

SECONDS_IN = {"w": 604_800, "d": 86_400, "h": 3_600, "min": 60, "m": 60, "s": 1, "ms": 0.001}
_MOST_ROWS = 2**50
_MOST_DIGITS = 19  # Python refuses to convert a very long string of digits.
_NUMBER_AND_UNIT = re.compile(r"(\d{1,15}(?:\.\d+)?) ?(\w+)")


class Duration(NamedTuple):
    """A length of a stream: a number of rows if `counts_rows`, and else of seconds."""

    amount: float
    counts_rows: bool


def parse_duration(value: AnyDuration, option: str) -> Duration:
    """Read a duration that a user gave. `option` is its name in an error message."""
    if isinstance(value, timedelta) and value >= timedelta():
        return Duration(value.total_seconds(), False)
    if isinstance(value, str | Integral):
        text = str(value).strip()
        if text.isdecimal() and len(text) <= _MOST_DIGITS and int(text) <= _MOST_ROWS:
            return Duration(int(text), True)
        if (parts := _NUMBER_AND_UNIT.fullmatch(text)) and parts[2] in SECONDS_IN:
            return Duration(float(parts[1]) * SECONDS_IN[parts[2]], False)
    raise InputError(
        f"{option} must be a number of rows, or a time such as 90s, 15min, 3h, 7d or 2w, "
        f"not {value!r}"
    )


def format_seconds(seconds: float) -> str:
    """Write a time in the largest unit that divides it, up to days: "14d" for two weeks."""
    units = (unit for unit in ("d", "h", "min", "s") if seconds % SECONDS_IN[unit] == 0)
    unit = next(units, "ms")
    return f"{seconds / SECONDS_IN[unit]:.12g}{unit}"


def format_duration(value: AnyDuration) -> str:
    """Write a duration so that equal ones, such as "24h" and "1d", are spelt alike."""
    amount, counts_rows = parse_duration(value, "a duration")
    return str(int(amount)) if counts_rows or not amount else format_seconds(amount)
