"""Reading cells as categories, and telling which kind of values a column holds."""

import polars as pl

from skewstream.streams.formats.header import MISSING_NUMBERS
from skewstream.streams.formats.table import Kind

_NUMBER_LIKE = r"(?i)^[-+−]?[$€£]? ?[.,]?\d[\d.,\s'’]*(e[+-]?\d+)? ?[%$€£]?$|^[+-]?inf(inity)?$"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIME_LIKE = (
    r"(?i)^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})|\d{4}-\d\d|\d\d?:\d\d(:\d\d)?"
    rf"|([a-z]{{3}},? )?(\d\d?[ -]{_MONTH}[ -]\d+|{_MONTH} \d\d?,? [\d:]+)"
    r"|\d{8}T\d+Z?)([ T,].*)?$"
)
_SAMPLE = 1_000


def as_text(column: pl.Series) -> pl.Series:
    """Stripped, and null where blank."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
    text = column.cast(pl.String).str.strip_chars()
    return text.set(text == "", None)


def is_missing_number(text: pl.Series) -> pl.Series:
    return text.fill_null("").str.to_lowercase().is_in(MISSING_NUMBERS)


def as_categories(column: pl.Series) -> pl.Series:
    """Spelled as `category_text` would. Only a blank or "?" is missing: "NA" may be a country."""
    text = as_text(column)
    distinct = text.unique()
    spelled = distinct.str.normalize("NFC").str.replace(r"^(-?\d+)\.0+$", "$1")
    spelled = spelled.str.replace("(?i)^true$", "true").str.replace("(?i)^false$", "false")
    spelled = spelled.set(spelled == "?", None)
    return text if spelled.equals(distinct) else text.replace_strict(distinct, spelled)


def kind_of(column: pl.Series, declared: Kind | None) -> Kind | None:
    """What most of the cells are; None while they are all missing."""
    if declared not in (None, Kind.CATEGORY) or column.dtype != pl.String:
        return declared
    text = as_text(column.drop_nulls())
    text = text.filter(~is_missing_number(text))
    if not len(text):
        return None
    sample = text.gather_every(len(text) // _SAMPLE + 1)
    if 2 * sample.str.contains(_TIME_LIKE).sum() > len(sample):
        return Kind.TIME
    if declared is None and 2 * sample.str.contains(_NUMBER_LIKE).sum() >= len(sample):
        return Kind.NUMBER
    return Kind.CATEGORY
