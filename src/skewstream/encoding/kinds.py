"""Telling whether a column holds numbers, categories or times."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from skewstream.encoding.values import Marks
from skewstream.formats.header import MISSING_NUMBERS
from skewstream.formats.series import is_null, kind_of_type
from skewstream.formats.table import Column, Kind

_NUMBER_LIKE = r"(?i)^[-+−]?[$€£]? ?[.,]?\d[\d.,\s'’]*(e[+-]?\d+)? ?[%$€£]?$|^[+-]?inf(inity)?$"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIME_LIKE = (
    r"(?i)^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})|\d{4}-\d\d|\d\d?:\d\d(:\d\d)?"
    rf"|([a-z]{{3}},? )?(\d\d?[ -]{_MONTH}[ -]\d+|{_MONTH} \d\d?,? [\d:]+)"
    r"|\d{8}T\d+Z?)([ T,].*)?$"
)
_SAMPLE_SIZE = 1_000  # So many cells, from all over a column, are matched against the patterns.
_FEW_VALUES = 200  # With no more among as many first cells, the distinct ones are tried first.


def stripped(cells: pl.Series) -> pl.Series:
    """The cells as text without spaces round it, and null where they are blank."""
    text = cells.cast(pl.String).str.strip_chars()
    return text.set(text == "", None)


def kind_of(cells: pl.Series, column: Column, marks: Marks) -> Kind | None:
    """The kind that the format declares, or else that of most cells. None if all are missing."""
    if cells.null_count() == len(cells):
        return None
    if cells.dtype.is_float() and is_null(cells[0]) and cells.is_nan().all():
        return None
    if cells.dtype != pl.String:
        return kind_of_type(cells.dtype)
    if column.categories is not None or column.kind not in (None, Kind.CATEGORY):
        return column.kind
    may_be_numbers = column.kind is None
    if may_be_numbers and _are_plain_numbers(cells, marks):
        return Kind.NUMBER
    missing_words = MISSING_NUMBERS if may_be_numbers else ("?",)
    if len(cells) > _SAMPLE_SIZE and cells.head(_SAMPLE_SIZE).n_unique() <= _FEW_VALUES:
        # If no value looks like anything else, there is no need to count how often each comes.
        values = _present(cells.unique(), missing_words, marks)
        if len(values) and not values.str.contains(f"{_TIME_LIKE}|{_NUMBER_LIKE}").any():
            return Kind.CATEGORY
    text = _present(cells, missing_words, marks)
    if not len(text):
        return None
    sample = text.gather_every(len(text) // _SAMPLE_SIZE + 1)
    if 2 * sample.str.contains(_TIME_LIKE).sum() > len(sample):
        return Kind.TIME
    if may_be_numbers and 2 * sample.str.contains(_NUMBER_LIKE).sum() >= len(sample):
        return Kind.NUMBER
    return Kind.CATEGORY


def _are_plain_numbers(text: pl.Series, marks: Marks) -> bool:
    """Whether Polars can read most cells as numbers, or else all that are not blank."""
    numbers = text.cast(pl.Float64, strict=False).to_numpy()
    n_numbers = int(np.count_nonzero(numbers == numbers))
    are_all = n_numbers == len(text) - text.null_count()
    return 2 * n_numbers > len(text) or (are_all and not marks.missing)


def _present(cells: pl.Series, missing_words: Sequence[str], marks: Marks) -> pl.Series:
    """The cells that are not missing, without the spaces round them."""
    text = stripped(cells).drop_nulls()
    return text.filter(~(text.str.to_lowercase().is_in(missing_words) | text.is_in(marks.missing)))
