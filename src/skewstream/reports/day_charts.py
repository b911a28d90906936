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


class Polyline(NamedTuple):
    """A line as SVG draws it. `points` is the value of its attribute of that name."""

    name: str
    colour: str
    points: str


@dataclass
class DayChart:
    """A chart of daily values. `values` has, for each line's name, its value by ISO date."""

    caption: str
    values: Mapping[str, Mapping[str, float]]
    is_logarithmic: bool = False
    is_share: bool = True

    # The drawing's size, and the edges of the plot within it.
    width, height = 900, 210
    left, right, top, bottom = 70, 720, 10, 180

    @cached_property
    def _days(self) -> range:
        days = [
            date.fromisoformat(day).toordinal() for by_day in self.values.values() for day in by_day
        ]
        return range(min(days), max(days) + 1)

    @cached_property
    def _levels(self) -> list[float]:
        """The values of the grid lines: round ones that enclose all the chart's values."""
        values = [value for by_day in self.values.values() for value in by_day.values()]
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
        """Return the x and the text of a few evenly spaced dates, the latest among them."""
        days = self._days[:: -math.ceil(len(self._days) / _MOST_DATES_SHOWN)]
        return [(round(self._x(day), 1), date.fromordinal(day).isoformat()) for day in days]

    def level_ticks(self) -> list[tuple[float, str]]:
        """Return the y and the text of each grid line."""
        return [(round(self._y(level), 1), self._level_text(level)) for level in self._levels]

    def _level_text(self, level: float) -> str:
        if self.is_share:
            return f"{100 * level:.6f}".rstrip("0").rstrip(".") + "%"
        return f"{level:g}"

    def lines(self) -> list[Polyline]:
        """Return the lines to draw, which are at most as many as there are colours."""
        lines = []
        for (name, by_day), colour in zip(self.values.items(), COLOURS, strict=False):
            days = (date.fromisoformat(day).toordinal() for day in by_day)
            points = zip(map(self._x, days), map(self._y, by_day.values()), strict=True)
            shown = name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
            lines.append(Polyline(shown, colour, " ".join(f"{x:.1f},{y:.1f}" for x, y in points)))
        return lines
