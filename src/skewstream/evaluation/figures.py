"""Measures over time."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from skewstream.evaluation.measures import TITLES
from skewstream.plotting import (
    MINORITY_COLOUR,
    legend,
    line_style,
    new_figure,
    plain,
    row_axis,
    shade,
)
from skewstream.streams.base import DriftSpan

_MOST_POINTS = 1_000


def smoothing_for(n_windows: int) -> int:
    """20 windows on the catalogue's 200, as in the paper's plots; fewer on short streams."""
    return max(min(n_windows // 10, 20), n_windows // _MOST_POINTS, 1)


def smoothed(measure: str, span: int) -> pl.Expr:
    return pl.col(measure).fill_nan(None).rolling_mean(span, min_samples=1, center=True)


def curves(
    windows: pl.DataFrame,
    measure: str,
    streams: Mapping[str, Sequence[DriftSpan]],
    alarms: pl.DataFrame | None = None,
    smooth: int | None = None,
) -> Figure:
    figure, panels = new_figure(rows=len(streams), height=3.4)
    is_share = measure == "minority_share"
    for axes, (stream, spans) in zip(panels, streams.items(), strict=True):
        own = windows.filter(stream=stream)
        own = own.with_columns(minority_share=pl.col("positives") / pl.col("labelled"))
        models = own["model"].unique(maintain_order=True)[: 1 if is_share else None]
        n_windows = own["end"].n_unique()
        span = 1 if measure.startswith("cumulative") else smooth or smoothing_for(n_windows)
        lines = {}
        for i, model in enumerate(models):
            seeds = own.filter(model=model).group_by("end", maintain_order=True)
            curve = seeds.agg(pl.col(measure).drop_nans().mean()).select(
                "end", smoothed(measure, span)
            )
            style = {"color": MINORITY_COLOUR} if is_share else line_style(i)
            points = curve.gather_every(n_windows // _MOST_POINTS + 1).to_numpy().T
            marker = "." if n_windows < 20 or np.isnan(points).any() else None
            (lines[model],) = axes.plot(*points, marker=marker, **style)
            if alarms is not None and not is_share:
                rows = alarms.filter(stream=stream, model=model)["row"].to_numpy()
                if len(rows):
                    heights = np.interp(rows, points[0], np.nan_to_num(points[1]))
                    axes.scatter(rows, heights, marker="v", color=style["color"], zorder=3)
        if not is_share:
            legend(axes, lines)
        shade(axes, [(drift.start, drift.end) for drift in spans])
        row_axis(axes)
        name = measure.removeprefix("cumulative_")
        title = "Cumulative " * (name != measure) + TITLES.get(
            name, name.replace("_", " ").capitalize()
        )
        axes.set_ylabel(title + f"\n(mean of {span} windows)" * (span > 1))
        axes.set_title(plain(stream), loc="left")
        if is_share:
            axes.set_ylim(bottom=0)
    return figure
