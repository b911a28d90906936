"""The look that all figures share. They are made without pyplot, so they need no display."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, StrMethodFormatter

from skewstream.charts import Axis, Chart, label_of
from skewstream.colours import COLOURS, GRID_COLOUR, GUIDE_COLOUR

MAJORITY_COLOUR, MINORITY_COLOUR = "#B8BEC6", COLOURS[1]
_DASHES = ("-", "--", ":", "-.")
_LABELS_PER_COLUMN = 15


def plain(text: object) -> str:
    """Make a user's text fit for a label, and keep Matplotlib from reading it as a formula."""
    return label_of(text).replace("$", r"\$")


def new_figure(
    rows: int = 1, columns: int = 1, height: float = 3.0, **options: Any
) -> tuple[Figure, list[Axes]]:
    """Make a figure with a grid of panels, each `height` inches high, and return both."""
    figure = Figure(figsize=(9.0, height * rows), dpi=130, layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color=GRID_COLOUR, linewidth=0.7)
        axes.set_axisbelow(True)
    return figure, panels


def line_style(index: int) -> dict[str, Any]:
    """Return the colour and dashes of a chart's line. Dashes change once colours run out."""
    round_number, place = divmod(index, len(COLOURS))
    return {"color": COLOURS[place], "linestyle": _DASHES[round_number % len(_DASHES)]}


def legend(axes: Axes, artists: Mapping[str, Any]) -> None:
    """Put a legend to the right of a panel, with an entry for each named artist."""
    labels = [plain(label) for label in artists]
    columns = len(labels) // _LABELS_PER_COLUMN + 1
    axes.legend(
        artists.values(),
        labels,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        ncols=columns,
    )


def shade(axes: Axes, spans: Iterable[tuple[float, float]]) -> None:
    """Give each span along the x axis a grey background."""
    for start, end in spans:
        axes.axvspan(start, end, color=GUIDE_COLOUR, alpha=0.18, linewidth=1, zorder=0)


def row_axis(axes: Axes) -> None:
    """Style the x axis as one of row numbers."""
    axes.set_xlabel("Row")
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))


def draw(charts: Mapping[str, Chart]) -> Figure:
    """Draw a figure with a panel for each chart, whose key is the panel's title."""
    figure, panels = new_figure(rows=len(charts), height=3.4)
    for axes, (title, chart) in zip(panels, charts.items(), strict=True):
        artists = {}
        for i, line in enumerate(chart.lines):
            style = {"color": GUIDE_COLOUR, "linestyle": ":"} if line.is_guide else line_style(i)
            x = _as_coordinates(chart.x, line.x)
            marker = "." if line.has_dots else None
            (artists[line.name],) = axes.plot(x, line.y, marker=marker, **style)
            if len(line.alarms):
                alarms = _as_coordinates(chart.x, line.alarms)
                axes.scatter(alarms, line.alarm_heights, marker="v", color=style["color"], zorder=3)
        if any(artists):
            legend(axes, artists)
        shade(axes, [_as_coordinates(chart.x, span) for span in chart.shaded])
        _style_axis(axes, "x", chart.x)
        _style_axis(axes, "y", chart.y)
        axes.set_title(plain(title), loc="left")
    return figure


def _as_coordinates(axis: Axis, values: Any) -> Any:
    """Turn seconds since 1970 into dates if the axis shows dates."""
    return (np.asarray(values) * 1_000).astype("datetime64[ms]") if axis.kind == "date" else values


def _style_axis(axes: Axes, name: str, axis: Axis) -> None:
    ticks = axes.xaxis if name == "x" else axes.yaxis
    ticks.set_label_text(plain(axis.title))
    if axis.is_logarithmic:
        axes.set(**{f"{name}scale": "log"})
    if axis.kind == "date":
        ticks.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))
    elif axis.kind == "share":
        ticks.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:.3g} %"))
    elif axis.kind == "count" or axis.is_logarithmic:
        ticks.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    if axis.limits != (None, None):
        axes.set(**{f"{name}lim": axis.limits})
