"""The critical difference diagram of Demšar (2006)."""

import numpy as np
from matplotlib.figure import Figure

from skewstream.arrays import Floats
from skewstream.colours import COLOURS
from skewstream.plotting import new_figure, plain

# Heights are in lines of text, counted down from the axis of ranks.
_FIRST_BAR, _BAR_SPACING = 0.5, 0.45
_INCHES_PER_LINE, _INCHES_FOR_AXIS = 0.24, 0.8
_MOST_TICKS = 15
_POINTER_COLOUR = "#566070"


def cliques(ranks: Floats, distance: float) -> list[tuple[int, int]]:
    """Find the longest runs of sorted ranks that lie within `distance`, as (first, last)."""
    ends = np.searchsorted(ranks, ranks + distance) - 1
    return [(i, int(end)) for i, end in enumerate(ends) if end > max(i, ends[i - 1] if i else 0)]


def critical_difference_diagram(models: list[str], ranks: Floats, distance: float) -> Figure:
    """Draw the models on an axis of mean ranks, and join those within `distance` by a bar."""
    order, n_models = np.argsort(ranks), len(models)
    ranks, n_left = ranks[order], (n_models + 1) // 2
    bars = cliques(ranks, distance)
    top_of_labels = 1 + _BAR_SPACING * len(bars)
    n_lines, margin = top_of_labels + n_left, n_models / 40
    figure, (axes,) = new_figure(height=_INCHES_FOR_AXIS + _INCHES_PER_LINE * n_lines)
    for place, (model, rank) in enumerate(zip(order, ranks, strict=True)):
        if place < n_left:
            edge, alignment = 1 - margin, "right"
            height = top_of_labels + place
        else:
            edge, alignment = n_models + margin, "left"
            height = top_of_labels + (n_models - 1 - place)
        pointer = [rank, rank, edge], [0, height, height]
        axes.plot(*pointer, color=_POINTER_COLOUR, lw=0.9, clip_on=False)
        axes.text(edge, height, f" {plain(models[model])} ({rank:.2f}) ", ha=alignment, va="center")
    for level, (first, last) in enumerate(bars):
        height = _FIRST_BAR + _BAR_SPACING * level
        bar = ranks[[first, last]], [height, height]
        axes.plot(*bar, color=COLOURS[1], lw=3.5, solid_capstyle="round")
    axes.set(
        xlim=(1, n_models),
        ylim=(n_lines - 0.5, 0),
        yticks=[],
        xticks=range(1, n_models + 1, n_models // _MOST_TICKS + 1),
    )
    axes.xaxis.tick_top()
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    axes.grid(False)
    return figure
