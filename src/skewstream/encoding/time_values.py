"""Reading times that come one by one, in dicts, to the same numbers as a column of them gives."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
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
_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)
_EPOCH_IN_UTC = _EPOCH.replace(tzinfo=UTC)


class TimeValues:
    """Plain numbers and ISO 8601 take a microsecond. The rest go through a `TimeReader`."""

    def __init__(self, name: str, style: TimeStyle, marks: Marks) -> None:
        self._name, self._style, self._marks = name, style, marks

    def read(self, values: Sequence[Any]) -> list[Any]:
        """For each value its time, NaN if it is missing, or the `InputError` that it gives."""
        times = list(map(self._plain, values))
        if None in times:
            others = iter(
                self._in_column([v for v, t in zip(values, times, strict=True) if t is None])
            )
            times = [next(others) if time is None else time for time in times]
        return times

    def _plain(self, value: Any) -> float | None:
        if value is None:
            return math.nan
        if self._style.is_date is False and not self._style.pattern:
            is_plain = type(value) in (int, float) and not self._marks.missing
            return float(value) if is_plain and abs(value) <= LARGEST_NUMBER else None
        if type(value) is str and not self._style.pattern and _ISO_8601.fullmatch(value):
            with suppress(ValueError):
                value = datetime.fromisoformat(value)
        if type(value) is not datetime:
            return None
        return (value - (_EPOCH_IN_UTC if value.tzinfo else _EPOCH)) // _MICROSECOND / 1e6

    def _in_column(self, values: list[Any]) -> list[Any]:
        table = FrameTable("", [(self._name, values)], self._marks.decimal)
        reader = TimeReader(
            ColumnReader(table, ReadOptions(), self._marks), self._name, self._style
        )
        try:
            return [time for cells in table.parts() for time in reader.read(cells).tolist()]
        except InputError as error:
            if len(values) == 1:
                return [InputError(re.sub(r"^(, row 1)?, ", "", str(error)))]
        half = len(values) // 2
        return self._in_column(values[:half]) + self._in_column(values[half:])
