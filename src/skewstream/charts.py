"""Descriptions of line charts, which `plotting` draws as figures and reports draw in a page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

_FEW_POINTS = 25  # A line with fewer shows each as a dot.
_LONGEST_LABEL = 60


class Axis(NamedTuple):
    """An axis of a chart. Its `kind` decides how values are written, and None is an open limit."""

    title: str
    kind: Literal["number", "count", "share", "date"] = "number"  # Dates are seconds since 1970.
    is_logarithmic: bool = False
    limits: tuple[float | None, float | None] = (None, None)


class Line(NamedTuple):
    """One named curve of a chart."""

    name: str
    x: np.ndarray
    y: np.ndarray
    details: Mapping[Axis, np.ndarray] = {}  # what else a point shows when it is hovered
    alarms: Sequence[float] | np.ndarray = ()  # where along x the line gets a mark
    is_guide: bool = False  # a reference, such as the diagonal

    @property
    def has_dots(self) -> bool:
        """Whether to mark each point. Otherwise one between two gaps would not show."""
        return not self.is_guide and (len(self.y) < _FEW_POINTS or bool(np.isnan(self.y).any()))

    @property
    def alarm_heights(self) -> np.ndarray:
        """The line's height at each of its alarms."""
        return np.interp(self.alarms, self.x, np.nan_to_num(self.y))


@dataclass
class Chart:
    """Lines on two axes. `shaded` holds the spans along x, such as drifts, that stand out."""

    x: Axis
    y: Axis
    lines: Sequence[Line]
    shaded: Sequence[tuple[float, float]] = ()


def label_of(text: object) -> str:
    """Make a user's text printable, and short enough for one line of a legend."""
    shown = "".join(c if c.isprintable() else " " for c in str(text))
    return shown if len(shown) <= _LONGEST_LABEL else shown[: _LONGEST_LABEL - 1] + "…"


def along_stream(rows: np.ndarray, dates: np.ndarray) -> tuple[Axis, np.ndarray]:
    """Return an axis and the places on it: dates if every row has one, or else row numbers."""
    if np.isnan(dates).any():
        return Axis("Row", "count", limits=(0, None)), rows
    return Axis("Date", "date"), dates
