"""The part of a survey that checks when rows arrive, and when their labels do."""

import numpy as np
import polars as pl

from skewstream.arrays import Floats
from skewstream.encoding.classes import NO_LABEL_WORDS, label_key
from skewstream.encoding.columns import ColumnReader
from skewstream.encoding.distinct import Distinct
from skewstream.encoding.roles import Roles
from skewstream.encoding.times import GOES_BACK, NO_LABEL_TIME, TimeReader, TimeStyle
from skewstream.errors import InputError
from skewstream.formats.options import ReadOptions
from skewstream.formats.table import Cells, Kind
from skewstream.schema import NEGATIVE, Label


class TimingSurvey:
    """Checks a table's times, part by part.

    Attributes
    ----------
    times, label_times : TimeReader or None
        The readers of the two columns, as far as the table has them.
    first_time, last_time : float
        The earliest and the latest time of a row, or NaN without times.
    is_sorted : bool
        Whether no row is earlier than the one above it.
    seconds_per_unit : float or None
        The length of the times' unit, if they are dates or Unix times.
    """

    def __init__(self, reader: ColumnReader, roles: Roles, options: ReadOptions) -> None:
        self._reader, self._options = reader, options
        self.times, self.label_times = (
            TimeReader(reader, name, TimeStyle(options.time_format)) if name else None
            for name in (roles.time, roles.label_time)
        )
        self.first_time = self.last_time = np.nan
        self.is_sorted = True
        self.seconds_per_unit: float | None = None
        self._previous_time = -np.inf
        # For each class that has a label without a time, what to say if it proves not negative.
        self._untimed_labels: dict[str, InputError] = {}

    def add(self, cells: Cells, labels: Distinct) -> Floats | None:
        """Check the next rows. Returns their times, if the table has any."""
        if not self.times:
            return None
        times = self.times.read_all(cells)
        if np.isnan(self.first_time):
            self.seconds_per_unit = self.times.seconds_per_unit(times[0])
        self.first_time = float(np.fmin(self.first_time, times.min()))
        self.last_time = float(np.fmax(self.last_time, times.max()))
        goes_back = np.diff(times, prepend=self._previous_time) < 0
        self._previous_time = times[-1]
        self.is_sorted = self.is_sorted and not goes_back.any()
        if not self._options.sort:
            cells.reject(self.times.name, pl.Series(goes_back), GOES_BACK)
        self._check_label_times(cells, times, labels)
        return times

    def _check_label_times(self, cells: Cells, times: Floats, labels: Distinct) -> None:
        if not (self.times and self.label_times):
            return
        reader, name = self._reader, self.label_times.name
        kind = reader.kind(cells, name) if self.label_times.is_date is None else None
        if kind and (kind is not Kind.NUMBER) != self.times.is_date:
            raise reader.table.error("it must be written like the rows' times", column=name)
        is_label = [
            reader.marks.category(label) and label_key(label) not in NO_LABEL_WORDS
            for label in labels.values
        ]
        is_labelled = labels.spread(is_label, bool)
        is_needed = is_labelled & (self._options.negative_after is None)
        known_at = self.label_times.read_label_times(cells, times, is_needed)
        untimed = np.isnan(known_at) & is_labelled
        for place, first in zip(*np.unique(labels.places[untimed], return_index=True), strict=True):
            line = cells.lines[untimed][first]
            error = cells.table.error(f"the blank {NO_LABEL_TIME}", line, name)
            self._untimed_labels.setdefault(label_key(labels.values[place]), error)

    def require_times_of_positives(self, ranked_labels: list[Label]) -> None:
        """With `negative_after`, only the negative class may lack the time of its label."""
        for key, error in self._untimed_labels.items():
            if key != label_key(ranked_labels[NEGATIVE]):
                raise error
        self._untimed_labels.clear()
