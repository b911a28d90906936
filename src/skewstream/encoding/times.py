"""Reading the column of rows' times, or of their labels' times."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from skewstream.arrays import Bools, Floats
from skewstream.encoding.columns import ColumnReader
from skewstream.encoding.kinds import stripped
from skewstream.formats.table import Cells, Kind

_DAY_FIRST, _MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"
# The patterns that are tried for a date, and for the time of day that may follow it.
_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y")
_TIMES_OF_DAY = (" %H:%M:%S%.f", "", " %H:%M", " %H:%M:%S%.f%#z", " %I:%M:%S %p", " %I:%M %p")

# What messages say after a cell that is refused.
NO_LABEL_TIME = "should say when this row's label was known"
NO_TIME = "is no time; each row needs one"
EARLIER_THAN_ROW = "is earlier than the row's own time"
GOES_BACK = "is earlier than the row above; pass --sort to order the rows by time"

UNIX_SECONDS = (6e8, 2.2e9)  # 1989 to 2039
UNIX_UNITS_PER_SECOND = (1, 1e3, 1e6, 1e9)


class TimeStyle(NamedTuple):
    """How a column's times are written, as far as that is known."""

    pattern: str | None = None  # from the user or from a header
    is_date: bool | None = None  # False for plain numbers
    date_pattern: str | None = None  # of the date alone, as it was found


class TimeReader:
    """Reads one column of times: numbers as they are, and dates as seconds since 1970.

    A time without a zone counts as UTC. `usual` is the style that the column had in a model's first
    rows, or the user's pattern.
    """

    def __init__(self, reader: ColumnReader, name: str, usual: TimeStyle) -> None:
        self.reader, self.name, self._usual = reader, name, usual
        self.pattern = usual.pattern or reader.table.columns[name].time_format
        self.is_date: bool | None = True if self.pattern else usual.is_date
        self._date_pattern: str | None = None

    @property
    def style(self) -> TimeStyle:
        return TimeStyle(self._usual.pattern, self.is_date, self._date_pattern)

    def seconds_per_unit(self, a_time: float) -> float | None:
        """The length of the times' unit, or None if they are numbers but no Unix times."""
        if self.is_date:
            return 1.0
        for per_second in UNIX_UNITS_PER_SECOND:
            if UNIX_SECONDS[0] < a_time / per_second < UNIX_SECONDS[1]:
                return 1 / per_second
        return None

    def read(self, cells: Cells) -> Floats:
        """The rows' times, with NaN where one is missing."""
        column = cells[self.name]
        if self.is_date is None and (kind := self.reader.kind(cells, self.name)):
            self.is_date = kind is not Kind.NUMBER
        if not self.is_date or column.dtype.is_nested():
            return self.reader.numbers(cells, [self.name])[:, 0]
        if column.dtype not in (pl.Date, pl.Datetime):
            text = stripped(column)
            text = text.set(text.is_in(["?", "NA", "NaT", *self.reader.marks.missing]), None)
            if self.pattern:
                column = self._by_pattern(text, self.pattern)
            else:
                column = self._by_usual_patterns(cells, text)
            problem = "is not a time like the others; say how they are written with --time-format"
            cells.reject(self.name, column.is_null() & text.is_not_null(), problem)
        # Polars would multiply by a millionth, which differs from dividing in the last bit.
        return column.dt.epoch("us").to_numpy() / 1e6

    def read_all(self, cells: Cells) -> Floats:
        """The rows' own times, of which none may be missing."""
        times = self.read(cells)
        cells.reject(self.name, pl.Series(np.isnan(times)), NO_TIME)
        return times

    def read_label_times(self, cells: Cells, times: Floats, is_needed: Bools) -> Floats:
        """When each label became known: not before its row's time, nor missing if `is_needed`."""
        known_at = self.read(cells)
        cells.reject(self.name, pl.Series(known_at < times), EARLIER_THAN_ROW)
        hint = ". If only positives are ever reported, pass --negative-after, as in 30d"
        cells.reject(self.name, pl.Series(np.isnan(known_at) & is_needed), NO_LABEL_TIME + hint)
        return known_at

    def _by_pattern(self, text: pl.Series, pattern: str) -> pl.Series:
        if re.search("%[HI]", pattern) and "%M" not in pattern:  # Polars wants the minutes too.
            text, pattern = text + " 00", pattern + " %M"
        try:
            return _to_datetime(text, pattern)
        except pl.exceptions.PolarsError as error:
            problem = f"{self.pattern!r} is no usable format for times: {error}".partition("\n")[0]
            raise self.reader.table.error(problem, column=self.name) from None

    def _by_usual_patterns(self, cells: Cells, text: pl.Series) -> pl.Series:
        """All dates must be written alike, but the time of day may vary from row to row."""
        text = text.str.replace(r"(\d)T(\d)", "$1 $2")
        if self._date_pattern is None and text.count():
            self._date_pattern = self._find_date_pattern(cells, text)
        date_pattern = self._date_pattern or _DATES[0]
        times = _to_datetime(text, date_pattern + _TIMES_OF_DAY[0])
        for time_of_day in _TIMES_OF_DAY[1:]:
            if times.null_count() > text.null_count():
                times = times.fill_null(_to_datetime(text, date_pattern + time_of_day))
        return times

    def _find_date_pattern(self, cells: Cells, text: pl.Series) -> str:
        """The pattern that reads the most dates. It is an error if day and month could swap."""
        dates = text.drop_nulls().str.extract(r"^(\S+( \w+,? \d{4})?)").unique()
        if (usual := self._usual.date_pattern) and _to_datetime(dates, usual).count() == len(dates):
            return usual
        patterns = *_DATES, _DAY_FIRST, _MONTH_FIRST
        n_read = {pattern: _to_datetime(dates, pattern).count() for pattern in patterns}
        if n_read[_DAY_FIRST] == n_read[_MONTH_FIRST] > 0:
            problem = "may have the day or the month first; pass e.g. --time-format '%d/%m/%Y'"
            cells.reject(self.name, text.is_not_null(), problem)
        return max(n_read, key=n_read.__getitem__)


def _to_datetime(text: pl.Series, pattern: str) -> pl.Series:
    times = text.str.to_datetime(pattern, time_unit="us", strict=False, time_zone="UTC")
    # %Y also takes two digits, which would turn 01/02/24 into a day of the year 1.
    return times.set(times.dt.year() < 1000, None)
