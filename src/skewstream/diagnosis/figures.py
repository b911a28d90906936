"""The figures of a diagnosis."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from skewstream.diagnosis.example_types import TYPES
from skewstream.diagnosis.findings import Findings
from skewstream.diagnosis.sample import Sample, slice_means
from skewstream.diagnosis.sentences import time_at
from skewstream.plotting import (
    COLOURS,
    MINORITY_COLOUR,
    legend,
    line_style,
    new_figure,
    row_axis,
    shade,
)

_TYPE_COLOURS = (COLOURS[2], COLOURS[5], COLOURS[4], COLOURS[1])
_MOST_POINTS_FOR_COMPONENTS = 3_000
_LARGEST_DOT = 120  # square points
# The features that moved most are drawn as a mean for each period that has enough minority points.
_FEATURES_SHOWN, _N_PERIODS, _FEWEST_POINTS = 5, 20, 5


def _new_figure_over_rows(
    findings: Findings, criterion: str | None, title: str
) -> tuple[Figure, Axes, np.ndarray]:
    """Start a figure with one criterion's drifts shaded. Also return the blocks' edges."""
    figure, (axes,) = new_figure(height=2.7)
    edges = np.r_[0, findings.blocks["end"]]
    shade(
        axes,
        [
            (event.start, event.end)
            for event in findings.found_events
            if event.criterion == criterion
        ],
    )
    axes.set_ylabel(title)
    axes.set_xlim(0, edges[-1])
    row_axis(axes)
    if findings.stream.has_dates:
        _date_ticks(axes, findings.sample)
    return figure, axes, edges


def _date_ticks(axes: Axes, sample: Sample) -> None:
    """Add a date under each row number. The dates need not be evenly spaced."""
    axes.xaxis.set_major_locator(MaxNLocator(6))
    axes.xaxis.set_major_formatter(lambda row, _: f"{row:,.0f}\n{time_at(sample, row, True)}")
    axes.set_xlabel("Row and date")


def _share(findings: Findings) -> Figure:
    figure, axes, edges = _new_figure_over_rows(findings, "ratio", "Minority share")
    axes.stairs(
        findings.blocks["minority_share"].to_numpy(),
        edges,
        baseline=None,
        color=MINORITY_COLOUR,
        lw=1.5,
    )
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_ylim(bottom=0)
    return figure


def _types(findings: Findings) -> Figure:
    figure, axes, edges = _new_figure_over_rows(findings, None, "Share of the minority")
    shares = findings.blocks[list(TYPES)].fill_null(0).to_numpy().T
    layers = axes.stackplot(edges, np.c_[shares, shares[:, -1]], step="post", colors=_TYPE_COLOURS)
    legend(axes, dict(zip(TYPES[::-1], layers[::-1], strict=True)))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_ylim(0, 1)
    return figure


def _clusters(findings: Findings) -> Figure:
    figure, axes, edges = _new_figure_over_rows(findings, "composition", "Sub-clusters")
    axes.stairs(
        findings.blocks["clusters"].cast(float).to_numpy(),
        edges,
        baseline=None,
        color=COLOURS[0],
        lw=1.5,
    )
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_ylim(bottom=0)
    return figure


def _map(findings: Findings) -> Figure:
    """Draw the sub-clusters' exemplars in the plane of the first two principal components."""
    figure, (axes,) = new_figure(height=5)
    sample, blocks = findings.sample, findings.map_blocks
    everything = np.r_[sample.minority, sample.majority]
    everything = everything[:: len(everything) // _MOST_POINTS_FOR_COMPONENTS + 1]
    centre = everything.mean(axis=0)
    components = np.linalg.svd(everything - centre, full_matrices=False)[2][:2]
    exemplars = np.concatenate([block.exemplars for block in blocks])
    points = (sample.space.points(exemplars) - centre) @ components.T
    sizes = np.concatenate([block.cluster_sizes for block in blocks])
    rows = np.repeat(
        [block.row["start"] for block in blocks], [len(block.exemplars) for block in blocks]
    )
    x, y = np.pad(points, ((0, 0), (0, 2 - points.shape[1]))).T  # There may be only one component.
    dots = axes.scatter(
        x, y, _LARGEST_DOT * sizes / sizes.max(initial=1), rows, alpha=0.7, lw=0, rasterized=True
    )
    figure.colorbar(dots, label="Row", format="{x:,.0f}")
    axes.set(xlabel="First principal component", ylabel="Second principal component")
    return figure


def _features(findings: Findings) -> Figure:
    """Draw the minority's mean over time in the features in which it moved most."""
    figure, axes, edges = _new_figure_over_rows(
        findings, "composition", "Minority's mean,\nin deviations"
    )
    sample = findings.sample
    n_periods = min(_N_PERIODS, sample.n_slices)
    means, counts = slice_means(
        sample.minority, sample.minority_slices * n_periods // sample.n_slices, n_periods
    )
    means -= sample.minority.mean(axis=0)
    movement = counts @ means**2
    means[counts < _FEWEST_POINTS] = np.nan
    middles = (np.arange(n_periods) + 0.5) * edges[-1] / n_periods
    names, lines = sample.space.names, {}
    for i, column in enumerate(np.argsort(-movement)[: min(_FEATURES_SHOWN, len(names))]):
        (lines[names[column]],) = axes.plot(middles, means[:, column], marker=".", **line_style(i))
    legend(axes, lines)
    return figure


FIGURES = {
    "share": _share,
    "types": _types,
    "clusters": _clusters,
    "map": _map,
    "features": _features,
}
