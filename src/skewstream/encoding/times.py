"""Reading the column of rows' times, or of their labels' times."""

import re

import polars as pl

from skewstream.arrays import Floats
from skewstream.encoding.columns import ColumnReader
from skewstream.encoding.kinds import stripped
from skewstream.formats.table import Cells, Kind

_DAY_FIRST, _MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"
_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y")
_CLOCKS = (" %H:%M:%S%.f", "", " %H:%M", " %H:%M:%S%.f%#z", " %I:%M:%S %p", " %I:%M %p")


class TimeReader:
    """Numbers as they are, dates as seconds since 1970; a time without a zone counts as UTC."""

    def __init__(self, reader: ColumnReader, name: str, pattern: str | None) -> None:
        self.reader, self.name = reader, name
        self.pattern = pattern or reader.table.columns[name].time_format
        self.is_date: bool | None = True if self.pattern else None
        self._date_pattern: str | None = None

    def read(self, cells: Cells) -> Floats:
        column = cells[self.name]
        if self.is_date is None and (kind := self.reader.kind(cells, self.name)):
            self.is_date = kind is not Kind.NUMBER
        if not self.is_date or column.dtype.is_nested():
            return self.reader.numbers(cells, [self.name])[:, 0]
        if column.dtype not in (pl.Date, pl.Datetime):
            text = stripped(column)
            text = text.set(text.is_in(["?", "NA", "NaT", *self.reader.marks.missing]), None)
            column = (
                self._by_pattern(text, self.pattern) if self.pattern else self._guessed(cells, text)
            )
            problem = "is not a time like the others; say how they are written with --time-format"
            cells.reject(self.name, column.is_null() & text.is_not_null(), problem)
        return (column.dt.epoch("us") / 1e6).to_numpy()

    def _by_pattern(self, text: pl.Series, pattern: str) -> pl.Series:
        if re.search("%[HI]", pattern) and "%M" not in pattern:  # Polars wants the minutes too.
            text, pattern = text + " 00", pattern + " %M"
        try:
            return _parsed(text, pattern)
        except pl.exceptions.PolarsError as error:
            problem = f"{self.pattern!r} is no usable format for times: {error}".partition("\n")[0]
            raise self.reader.table.error(problem, column=self.name) from None

    def _guessed(self, cells: Cells, text: pl.Series) -> pl.Series:
        text = text.str.replace(r"(\d)T(\d)", "$1 $2")
        if self._date_pattern is None:
            sample = text.drop_nulls().str.extract(r"^(\S+( \w+,? \d{4})?)").unique()
            n_read = {
                pattern: _parsed(sample, pattern).count()
                for pattern in (*_DATES, _DAY_FIRST, _MONTH_FIRST)
            }
            self._date_pattern = max(n_read, key=n_read.__getitem__)
            if n_read[_DAY_FIRST] == n_read[_MONTH_FIRST] > 0:
                problem = "may have the day or the month first; pass e.g. --time-format '%d/%m/%Y'"
                cells.reject(self.name, text.is_not_null(), problem)
        times = _parsed(text, self._date_pattern + _CLOCKS[0])
        for clock in _CLOCKS[1:]:
            if times.null_count() > text.null_count():
                times = times.fill_null(_parsed(text, self._date_pattern + clock))
        return times


def _parsed(text: pl.Series, pattern: str) -> pl.Series:
    times = text.str.to_datetime(pattern, time_unit="us", strict=False, time_zone="UTC")
    # %Y also takes two digits, which would turn 01/02/24 into a day of the year 1.
    return times.set(times.dt.year() < 1000, None)
