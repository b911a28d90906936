"""Reading the column of rows' times, or of their labels' times."""

import polars as pl

from skewstream.arrays import Floats
from skewstream.streams.formats.table import Cells, Kind, Table
from skewstream.streams.tabular.cells import as_text, kind_of
from skewstream.streams.tabular.numbers import NumberReader

_DAY_FIRST, _MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"
_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y")
_CLOCKS = (" %H:%M:%S%.f", "", " %H:%M", " %H:%M:%S%.f%#z", " %I:%M:%S %p", " %I:%M %p")


class TimeReader:
    """Numbers as they are, dates as seconds since 1970; a time without a zone counts as UTC."""

    def __init__(self, table: Table, name: str, numbers: NumberReader, pattern: str | None) -> None:
        self.table, self.name, self.numbers = table, name, numbers
        self.pattern = pattern or table.columns[name].time_format
        self.is_date: bool | None = True if self.pattern else None
        self._date_pattern: str | None = None

    def read(self, cells: Cells) -> Floats:
        column = cells.frame[self.name]
        if self.is_date is None and (kind := kind_of(column, self.table.columns[self.name].kind)):
            self.is_date = kind is not Kind.NUMBER
        if not self.is_date:
            return self.numbers.read(cells, [self.name])[:, 0]
        if column.dtype not in (pl.Date, pl.Datetime):
            text = as_text(column)
            text = text.set(text.is_in(["?", "NA", "NaT"]), None)
            column = _parsed(text, self.pattern) if self.pattern else self._guessed(cells, text)
            problem = "is not a time like the others; say how they are written with --time-format"
            self.table.reject(cells, self.name, column.is_null() & text.is_not_null(), problem)
        return (column.dt.epoch("us") / 1e6).to_numpy()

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
                self.table.reject(cells, self.name, text.is_not_null(), problem)
        times = _parsed(text, self._date_pattern + _CLOCKS[0])
        for clock in _CLOCKS[1:]:
            if times.null_count() > text.null_count():
                times = times.fill_null(_parsed(text, self._date_pattern + clock))
        return times


def _parsed(text: pl.Series, pattern: str) -> pl.Series:
    times = text.str.to_datetime(pattern, time_unit="us", strict=False, time_zone="UTC")
    # %Y also takes two digits, which would turn 01/02/24 into a day of the year 1.
    return times.set(times.dt.year() < 1000, None)
