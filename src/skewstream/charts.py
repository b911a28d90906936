"""What a chart of lines shows. `plotting` draws it as a figure, and a report in its page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

_FEW_POINTS = 25
_LONGEST_LABEL = 60


class Axis(NamedTuple):
    title: str
    kind: Literal["number", "count", "share", "date"] = "number"  # Dates are seconds since 1970.
    is_logarithmic: bool = False
    limits: tuple[float | None, float | None] = (None, None)


class Line(NamedTuple):
    name: str
    x: np.ndarray
    y: np.ndarray
    details: Mapping[Axis, np.ndarray] = {}  # what else a point shows when it is hovered
    alarms: Sequence[float] | np.ndarray = ()  # where along x the line gets a mark
    is_guide: bool = False  # a reference, such as the diagonal

    @property
    def has_dots(self) -> bool:
        """Without them, a point between two gaps would not show."""
        return not self.is_guide and (len(self.y) < _FEW_POINTS or bool(np.isnan(self.y).any()))

    @property
    def alarm_heights(self) -> np.ndarray:
        return np.interp(self.alarms, self.x, np.nan_to_num(self.y))


@dataclass
class Chart:
    x: Axis
    y: Axis
    lines: Sequence[Line]
    shaded: Sequence[tuple[float, float]] = ()


def label_of(text: object) -> str:
    """Users' text, fit for one line of a legend."""
    shown = "".join(c if c.isprintable() else " " for c in str(text))
    return shown if len(shown) <= _LONGEST_LABEL else shown[: _LONGEST_LABEL - 1] + "…"


def along_stream(rows: np.ndarray, dates: np.ndarray) -> tuple[Axis, np.ndarray]:
    """The dates if all rows have them, and otherwise the rows' numbers."""
    if np.isnan(dates).any():
        return Axis("Row", "count", limits=(0, None)), rows
    return Axis("Date", "date"), dates
