"""Telling whether a column holds numbers, categories or times."""

import polars as pl

from skewstream.encoding.values import Marks
from skewstream.formats.frames import is_null, kind_of_type
from skewstream.formats.header import MISSING_NUMBERS
from skewstream.formats.table import Column, Kind

_NUMBER_LIKE = r"(?i)^[-+−]?[$€£]? ?[.,]?\d[\d.,\s'’]*(e[+-]?\d+)? ?[%$€£]?$|^[+-]?inf(inity)?$"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIME_LIKE = (
    r"(?i)^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})|\d{4}-\d\d|\d\d?:\d\d(:\d\d)?"
    rf"|([a-z]{{3}},? )?(\d\d?[ -]{_MONTH}[ -]\d+|{_MONTH} \d\d?,? [\d:]+)"
    r"|\d{8}T\d+Z?)([ T,].*)?$"
)
_SAMPLE_SIZE = 1_000


def stripped(cells: pl.Series) -> pl.Series:
    """As text without spaces round it, and null where blank."""
    text = cells.cast(pl.String).str.strip_chars()
    return text.set(text == "", None)


def kind_of(cells: pl.Series, column: Column, marks: Marks) -> Kind | None:
    """What the format declares, or else what most cells are. None while they are all missing."""
    if cells.null_count() == len(cells):
        return None
    if cells.dtype.is_float() and is_null(cells[0]) and cells.is_nan().all():
        return None
    if cells.dtype != pl.String:
        return kind_of_type(cells.dtype)
    if column.categories is not None or column.kind not in (None, Kind.CATEGORY):
        return column.kind
    if column.kind is None and _are_mostly_plain_numbers(cells):
        return Kind.NUMBER
    text = stripped(cells).drop_nulls()
    usual_marks = MISSING_NUMBERS if column.kind is None else ["?"]
    text = text.filter(~(text.str.to_lowercase().is_in(usual_marks) | text.is_in(marks.missing)))
    if not len(text):
        return None
    sample = text.gather_every(len(text) // _SAMPLE_SIZE + 1)
    if 2 * sample.str.contains(_TIME_LIKE).sum() > len(sample):
        return Kind.TIME
    if column.kind is None and 2 * sample.str.contains(_NUMBER_LIKE).sum() >= len(sample):
        return Kind.NUMBER
    return Kind.CATEGORY


def _are_mostly_plain_numbers(text: pl.Series) -> bool:
    numbers = text.cast(pl.Float64, strict=False).to_numpy()
    return 2 * (numbers == numbers).sum() > len(numbers)
