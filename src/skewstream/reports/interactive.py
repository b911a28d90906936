"""Charts that can be hovered and zoomed, drawn by Bokeh within the one offline page."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from bokeh import models
lazy from bokeh.embed import json_item
lazy from bokeh.models.annotations import BoxAnnotation, Legend, LegendItem
lazy from bokeh.plotting import figure
lazy from bokeh.resources import Resources

from skewstream.charts import Axis, Chart, Line, label_of
from skewstream.colours import COLOURS, GRID_COLOUR, GUIDE_COLOUR

_SHADING: dict[str, Any] = {"fill_color": GUIDE_COLOUR, "fill_alpha": 0.18, "line_alpha": 0.5}
_DASHES = ("solid", "dashed", "dotted", "dashdot")
_LABELS_PER_COLUMN = 13
_HOVER_FORMATS = {"number": "0,0.[0000]", "count": "0,0.[0]", "share": "0.[00]%", "date": "%F"}
_TICK_FORMATS = {"number": "0,0.[000000]", "count": "0,0.[000]", "share": "0.[0000]%"}


@dataclass
class Curves:
    """A chart in a page. `name` is that of its file, if the figures are saved too."""

    name: str
    caption: str
    chart: Chart

    def document(self) -> Any:
        """Return the JSON from which Bokeh's script draws the chart."""
        return json_item(_plot(self.chart))

    @property
    def library(self) -> str:
        """The script that a page with any such charts holds once."""
        return Resources("inline", components=["bokeh"]).js_raw[0]


def _without_formulas(text: str) -> str:
    """Break up the marks between which Bokeh would read a user's text as a formula."""
    for mark in ("$$", "\\[", "\\("):
        text = text.replace(mark, f"{mark[0]}\N{ZERO WIDTH SPACE}{mark[1]}")
    return text


def _as_coordinates(axis: Axis, values: Any) -> np.ndarray:
    """Convert values for an axis. Bokeh counts dates in milliseconds."""
    return np.asarray(values, float) * (1_000 if axis.kind == "date" else 1)


def _plot(chart: Chart) -> figure:
    options: dict[str, Any] = {"tools": "box_zoom,pan,reset", "active_drag": "box_zoom"}
    for name, axis in (("x", chart.x), ("y", chart.y)):
        scale = "log" if axis.is_logarithmic else "linear"
        if axis.kind == "date":
            scale = "datetime"
        start, end = (np.nan if limit is None else limit for limit in axis.limits)
        options[f"{name}_axis_type"], options[f"{name}_axis_label"] = (
            scale,
            _without_formulas(axis.title),
        )
        options[f"{name}_range"] = models.DataRange1d(start=start, end=end, range_padding=0.05)
    plot = figure(height=340, sizing_mode="stretch_width", **options)
    plot.toolbar.logo = None
    plot.axis.axis_label_text_font_style = "normal"
    plot.grid.grid_line_color, plot.outline_line_color = GRID_COLOUR, None
    for drawn, axis in ((plot.xaxis, chart.x), (plot.yaxis, chart.y)):
        if axis.kind != "date":
            drawn.formatter = models.NumeralTickFormatter(format=_TICK_FORMATS[axis.kind])
    for span in chart.shaded:
        left, right = _as_coordinates(chart.x, span)
        plot.add_layout(BoxAnnotation(left=left, right=right, level="underlay", **_SHADING))
    items = [_draw_line(plot, chart, line, number) for number, line in enumerate(chart.lines)]
    if any(line.name for line in chart.lines):
        legend = Legend(click_policy="hide", border_line_color=None, location="top_left")
        legend.update(items=items, ncols=len(items) // _LABELS_PER_COLUMN + 1)
        plot.add_layout(legend, "right")
    return plot


def _draw_line(plot: figure, chart: Chart, line: Line, number: int) -> LegendItem:
    """Draw a line with its dots, alarms and tooltip, and return its entry for the legend."""
    axes = {chart.x: line.x, chart.y: line.y, **line.details}
    # Single precision halves the page's size, but is too coarse for dates and row numbers.
    columns = {
        f"c{i}": _as_coordinates(axis, values).astype(
            float if axis.kind in ("date", "count") else "f4"
        )
        for i, (axis, values) in enumerate(axes.items())
    }
    source, name = models.ColumnDataSource(columns), _without_formulas(label_of(line.name))
    round_number, place = divmod(number, len(COLOURS))
    colour = GUIDE_COLOUR if line.is_guide else COLOURS[place]
    dash = "dotted" if line.is_guide else _DASHES[round_number % len(_DASHES)]
    curve = plot.line("c0", "c1", source=source, color=colour, line_dash=dash, line_width=2)
    drawn: list[Any] = [curve]
    if line.has_dots:
        drawn.append(plot.scatter("c0", "c1", source=source, color=colour, size=5))
    if len(line.alarms):
        alarms = _as_coordinates(chart.x, line.alarms), line.alarm_heights
        drawn.append(plot.scatter(*alarms, marker="inverted_triangle", color=colour, size=10))
    if not line.is_guide:
        # Bokeh reads a tooltip's right side as a template, so users' text goes on the left only.
        tooltips = [
            (axis.title, f"@c{i}{{{_HOVER_FORMATS[axis.kind]}}}") for i, axis in enumerate(axes)
        ]
        if name:
            tooltips.insert(0, (name, ""))
        formatters: Any = {"@c0": "datetime"} if chart.x.kind == "date" else {}
        hover = models.HoverTool(renderers=[curve], tooltips=tooltips, formatters=formatters)
        hover.line_policy, hover.visible = "nearest", False
        plot.add_tools(hover)
    return LegendItem(label={"value": name}, renderers=drawn)
