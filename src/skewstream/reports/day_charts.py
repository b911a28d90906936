"""Lines over days, laid out for the page's template to draw as SVG.

A service must not stop answering for the half second that Matplotlib would take.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skewstream.colours import COLOURS

_MOST_DATES_SHOWN, _LONGEST_NAME = 6, 22


class Line(NamedTuple):
    name: str
    colour: str
    points: str


@dataclass
class DayChart:
    """`values` has, for each line's name, its value on each ISO date."""

    caption: str
    values: Mapping[str, Mapping[str, float]]
    is_logarithmic: bool = False
    is_share: bool = True

    # The drawing's size, and the edges of the plot within it.
    width, height = 900, 210
    left, right, top, bottom = 70, 720, 10, 180

    @cached_property
    def _days(self) -> range:
        days = [date.fromisoformat(day).toordinal() for own in self.values.values() for day in own]
        return range(min(days), max(days) + 1)

    @cached_property
    def _levels(self) -> list[float]:
        """Round values from below the lowest to above the highest."""
        values = [value for own in self.values.values() for value in own.values()]
        if self.is_logarithmic:
            lowest = min(math.floor(math.log10(min(values))), -1)
            return [10.0**power for power in range(lowest, 1)]
        highest = max(*values, 1e-4)
        unit = 10.0 ** math.floor(math.log10(highest / 5))
        step = next(unit * n for n in (1, 2, 5, 10) if 5 * unit * n >= highest)
        return [step * i for i in range(math.ceil(highest / step - 1e-9) + 1)]

    def _x(self, day: int) -> float:
        return float(np.interp(day, (self._days[0], self._days[-1]), (self.left, self.right)))

    def _y(self, value: float) -> float:
        scale = math.log if self.is_logarithmic else float
        low, high = scale(self._levels[0]), scale(self._levels[-1])
        return self.bottom - (scale(value) - low) / (high - low) * (self.bottom - self.top)

    def date_ticks(self) -> list[tuple[float, str]]:
        days = self._days[:: -math.ceil(len(self._days) / _MOST_DATES_SHOWN)]
        return [(round(self._x(day), 1), date.fromordinal(day).isoformat()) for day in days]

    def level_ticks(self) -> list[tuple[float, str]]:
        return [
            (round(self._y(level), 1), f"{100 * level:.6f}".rstrip("0").rstrip(".") + "%")
            if self.is_share
            else (round(self._y(level), 1), f"{level:g}")
            for level in self._levels
        ]

    def lines(self) -> list[Line]:
        lines = []
        for (name, own), colour in zip(self.values.items(), COLOURS, strict=False):
            days = (date.fromisoformat(day).toordinal() for day in own)
            points = zip(map(self._x, days), map(self._y, own.values()), strict=True)
            shown = name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
            lines.append(Line(shown, colour, " ".join(f"{x:.1f},{y:.1f}" for x, y in points)))
        return lines
