"""Reading times that come one by one, in dicts, to the same numbers as a column of them gives."""

import math
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from skewstream.encoding.columns import ColumnReader
from skewstream.encoding.times import TimeReader, TimeStyle
from skewstream.encoding.values import Marks
from skewstream.errors import InputError
from skewstream.formats.frames import FrameTable
from skewstream.formats.options import ReadOptions
from skewstream.schema import LARGEST_NUMBER

_ISO_8601 = re.compile(
    r"[1-9]\d{3}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?(Z|[+-]\d\d:[0-5]\d)?)?)?", re.ASCII
)
_EPOCH = datetime(1970, 1, 1)
_EPOCH_IN_UTC = _EPOCH.replace(tzinfo=UTC)


class TimeValues:
    """Reads the times under the key `name`, one at a time.

    Plain numbers and ISO 8601 take a microsecond. The rest go through a `TimeReader`, which is far
    slower for each call.
    """

    def __init__(self, name: str, style: TimeStyle, marks: Marks) -> None:
        self._name, self._style, self._marks = name, style, marks
        self._takes_numbers = style.is_date is False and not (style.pattern or marks.missing)
        self._takes_iso = style.is_date is not False and not style.pattern
        self._expected: Sequence[Any] = ()
        self._known: dict[str, Any] = {}  # for each text that was read, its time or its error

    def expect(self, rows: Sequence[Any]) -> None:
        """Announce the next rows, so that a `TimeReader` can read all their times in one call."""
        self._expected, self._known = rows, {}

    def read(self, value: Any) -> float:
        """The time as `TimeReader.read` gives it, or NaN if it is missing."""
        if self._takes_iso:
            is_iso = type(value) is str and _ISO_8601.fullmatch(value)
            try:
                time = datetime.fromisoformat(value) if is_iso else value
            except ValueError:  # There is no such day, as the reader will say.
                time = value
            if type(time) is datetime:
                return (time - (_EPOCH_IN_UTC if time.tzinfo else _EPOCH)).total_seconds()
        elif self._takes_numbers and type(value) in (int, float) and abs(value) <= LARGEST_NUMBER:
            return float(value)
        if isinstance(result := self._by_reader(value), InputError):
            raise result
        return result

    def _by_reader(self, value: Any) -> Any:
        if value is None:
            return math.nan
        if type(value) is not str:
            return self._in_column([value])[0]
        if value not in self._known:
            others = (row.get(self._name) for row in self._expected if isinstance(row, Mapping))
            plain = (other for other in others if type(other) is str and other.isascii())
            texts = list(dict.fromkeys([value, *plain]))
            self._known.update(zip(texts, self._in_column(texts), strict=True))
            self._expected = ()
        return self._known[value]

    def _in_column(self, values: list[Any]) -> list[Any]:
        """For each value its time, or the `InputError` that it gives."""
        table = FrameTable("", [(self._name, values)], self._marks.decimal)
        reader = TimeReader(
            ColumnReader(table, ReadOptions(), self._marks), self._name, self._style
        )
        try:
            return [time for cells in table.parts() for time in reader.read(cells).tolist()]
        except InputError as error:
            if len(values) == 1:  # The caller says which row it is.
                return [InputError(re.sub(r"^(, row 1)?, ", "", str(error)))]
        # The reader stops at the first bad value, so halving finds each of them.
        half = len(values) // 2
        return self._in_column(values[:half]) + self._in_column(values[half:])
