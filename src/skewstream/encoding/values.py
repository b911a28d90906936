"""What a single value stands for: a number, a category, an id, or nothing."""

import math
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any

from skewstream.formats.header import MISSING_NUMBERS
from skewstream.formats.series import BOOLEAN_TYPES, NUMBER_TYPES, is_null, text_of_bytes
from skewstream.formats.writing import FORMULA

_THOUSANDS_MARKS = {".": r"[,\s'’]", ",": r"[.\s'’]"}

# A number by its decimal mark, with or without marks between the thousands.
NUMBER_PATTERNS = {
    mark: rf"^[+-]?([1-9]\d{{0,2}}({thousands}\d{{3}})+|\d*)(\{mark}\d*)?([eE][+-]?\d+)?$"
    for mark, thousands in _THOUSANDS_MARKS.items()
}
# Infinity counts as missing in the end, so its sign does not matter.
_WORDS_FOR_NUMBERS = {"true": 1.0, "false": 0.0} | {
    sign + word: math.inf for sign in ("", "+", "-") for word in ("inf", "infinity", "∞")
}
# What word processors and input methods put in place of plain characters: spaces that do not break,
# curly quotes, and full-width letters.
PLAIN_CHARACTERS = str.maketrans("\xa0\u202f\u2018\u2019\u201c\u201d", "  ''\"\"") | {
    0xFEE0 + code: code for code in range(ord("!"), ord("~") + 1)
}
_WHOLE_WITH_ZEROS = re.compile(r"(-?\d+)\.0+")


@dataclass(frozen=True)
class Marks:
    """How a user's data is written.

    Parameters
    ----------
    decimal : {".", ","}, default=None
        The decimal mark, if the data has shown it or the user has named it.
    missing : tuple of str, default=()
        What stands for a missing value, besides the usual marks.
    """

    decimal: str | None = None
    missing: tuple[str, ...] = ()

    @cached_property
    def missing_numbers(self) -> list[float]:
        """Those marks, such as -999, that may also come as numbers."""
        numbers = (parse_number(mark, self.decimal or ".") for mark in self.missing)
        return [number for number in numbers if number is not None]

    def category(self, value: Any) -> str | None:
        """The category's one spelling, or None if the value is missing.

        "NA" is not missing here, as it may be a country.
        """
        text = plain_text(value)
        if text is None or text == "?" or text in self.missing:
            return None
        return text if text.isascii() else text.translate(PLAIN_CHARACTERS)

    def number(self, value: Any, decimal: str) -> float | None:
        """The value as a float, which may be infinite: NaN if missing, None if it is no number."""
        number: float | None
        if isinstance(value, str):
            text = value.strip()
            is_missing = text.lower() in MISSING_NUMBERS or text in self.missing
            number = math.nan if is_missing else parse_number(text, decimal)
        elif is_null(value):
            number = math.nan
        elif isinstance(value, timedelta):
            number = value.total_seconds()
        elif isinstance(value, NUMBER_TYPES + BOOLEAN_TYPES):
            # Through text, a whole number beyond the floats' range becomes infinite.
            number = float(str(value) if type(value) is int else value)
        else:
            number = None
        return math.nan if number in self.missing_numbers else number


def plain_text(value: Any) -> str | None:
    """A value as text in which 7, 7.0 and " 7" are the same, as are True and "TRUE".

    None stands for a blank. An apostrophe with which we guarded a formula is taken off again.
    """
    if type(value) is not str:
        if is_null(value):
            return None
        if isinstance(value, float) and value.is_integer():
            return str(int(value))
        value = text_of_bytes(value) if isinstance(value, bytes) else str(value)
    text: str = value.strip()
    if not text.isascii():
        text = unicodedata.normalize("NFC", text)
    if text.startswith("'") and not text.endswith("'") and re.match(FORMULA, text[1:]):
        return text[1:].strip()
    if text.endswith("0") and (whole := _WHOLE_WITH_ZEROS.fullmatch(text)):
        return whole[1]
    if len(text) in (4, 5) and text.lower() in ("true", "false"):
        return text.lower()
    return text or None


def parse_number(text: str, decimal: str) -> float | None:
    """The number that the text spells with this decimal mark, or None if it spells none."""
    text = text.replace("−", "-")
    if re.match(NUMBER_PATTERNS[decimal], text):
        with suppress(ValueError):  # The pattern also lets a sign or a mark pass alone.
            return float(re.sub(_THOUSANDS_MARKS[decimal], "", text).replace(decimal, "."))
    return _WORDS_FOR_NUMBERS.get(text.lower())
