"""Ranks and tests for one group of streams."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from skewstream.arrays import Floats
from skewstream.evaluation.result import Result
from skewstream.evaluation.verdict import in_sentence
from skewstream.plotting import COLOURS, new_figure, plain
from skewstream.reports.page import Picture
from skewstream.reports.parts import Section
from skewstream.reports.tables import Table
from skewstream.studies import statistics

_OF_TWO_CLASSES = ("gmean", "recall", "specificity", "precision", "f1", "kappa")
_OF_MANY_CLASSES = ("gmean", "bac", "macro_precision", "macro_f1", "pmauc", "kappa")
_COSTS = ("seconds", "megabytes")


def measures_for(result: Result, summary: pl.DataFrame) -> tuple[str, ...]:
    """Measures of the positive class say little once a stream has more classes than two."""
    has_many = any(result.streams[name].schema.n_classes > 2 for name in summary["stream"].unique())
    usual = _OF_MANY_CLASSES if has_many else _OF_TWO_CLASSES
    return tuple(dict.fromkeys([*result.settings["rank_by"], *usual]))


def by_stream(summary: pl.DataFrame, measure: str) -> pl.DataFrame:
    """A row per stream and a column per model, with seeds averaged."""
    return summary.pivot(
        "model", index="stream", values=measure, aggregate_function="mean", sort_columns=True
    )


def _complete(summary: pl.DataFrame, measure: str) -> pl.DataFrame:
    """Of the streams on which every model has the measure."""
    return by_stream(summary, measure).fill_nan(None).drop_nulls()


def ranks_table(
    title: str, summary: pl.DataFrame, measures: Sequence[str] = _OF_TWO_CLASSES
) -> Table:
    """The first of `measures` ranks the models."""
    table = _complete(summary, measures[0])
    models, scores = table.columns[1:], table[:, 1:].to_numpy()
    ranks = statistics.mean_ranks(scores) if len(table) else np.full(len(models), np.nan)
    own = summary.filter(pl.col("stream").is_in(table["stream"].implode()))
    means = own.group_by("model").agg(pl.col(*measures, *_COSTS).drop_nans().mean())
    frame = pl.DataFrame({"model": models, "mean_rank": ranks}).join(means, on="model", how="left")
    caption = (
        f"Means over the {len(table)} streams that every model finished; ranks are by "
        f"{in_sentence(measures[0])}. "
    )
    if len(table) > 1 and len(models) > 2:
        caption += "Friedman's test: χ² = {:.1f}, p = {:.2g}.".format(*statistics.friedman(scores))
    return Table(frame.sort("mean_rank", "model"), caption, f"ranks {title}", best_down=measures)


def with_deviations(
    summary: pl.DataFrame, keys: list[str], measures: Sequence[str]
) -> pl.DataFrame:
    """Each seed's figure is its mean over the runs that share the keys."""
    columns = [*measures, *_COSTS]
    numbered = summary.with_columns(pl.col("seed").rank("ordinal").over("stream", "model"))
    by_seed = numbered.group_by(*keys, "seed", maintain_order=True).agg(
        pl.col(columns).drop_nans().mean()
    )
    figures = by_seed.group_by(keys, maintain_order=True).agg(columns)

    def text(values: list[float | None]) -> str | None:
        known = [value for value in values if value is not None]
        return f"{np.mean(known):.3f} ± {np.std(known, ddof=1):.3f}" if len(known) > 1 else None

    return figures.with_columns(
        pl.Series(name, map(text, figures[name].to_list()), pl.String) for name in columns
    )


def comparison(
    title: str, summary: pl.DataFrame, measures: Sequence[str] = _OF_TWO_CLASSES
) -> list:
    table, parts = _complete(summary, measures[0]), [ranks_table(title, summary, measures)]
    models, scores = table.columns[1:], table[:, 1:].to_numpy()
    if min(scores.shape) < 2:
        return parts
    ranks = statistics.mean_ranks(scores)
    distance = statistics.critical_difference(*scores.shape)
    caption = (
        f"Mean ranks. A bar joins models that Nemenyi's test cannot tell apart at α = "
        f"{statistics.ALPHA}: the critical difference is {distance:.2f}."
    )
    diagram = Picture(
        f"ranks {title}", caption, critical_difference_diagram(models, ranks, distance)
    )
    return [
        *parts,
        diagram,
        Section("Tests of each pair", [_pairs(title, models, scores)], folded=True),
    ]


def _pairs(title: str, models: list[str], scores: Floats) -> Table:
    nemenyi, wilcoxon, means = (
        statistics.nemenyi(scores),
        statistics.wilcoxon_holm(scores),
        scores.mean(axis=0),
    )
    rows = [
        (models[a], models[b], means[a] - means[b], nemenyi[a, b], wilcoxon[a, b])
        for a, b in combinations(np.argsort(-means).tolist(), 2)
    ]
    caption = (
        "P-values by Nemenyi's test, and by Wilcoxon's signed-rank test with Holm's correction."
    )
    if not statistics.wilcoxon_can_tell(*scores.shape):
        caption += (
            f" With {len(scores)} streams, Wilcoxon's test has too few pairs to find anything."
        )
    columns = ["model", "against", "lead", "nemenyi_p", "wilcoxon_p"]
    return Table(pl.DataFrame(rows, columns, orient="row"), caption, f"pairs {title}")


def cliques(ranks: Floats, distance: float) -> list[tuple[int, int]]:
    """The first and last of each longest run of sorted ranks that lie within `distance`."""
    ends = np.searchsorted(ranks, ranks + distance) - 1
    return [(i, int(end)) for i, end in enumerate(ends) if end > max(i, ends[i - 1] if i else 0)]


def critical_difference_diagram(models: list[str], ranks: Floats, distance: float) -> Figure:
    order, n = np.argsort(ranks), len(models)
    ranks, half = ranks[order], (n + 1) // 2
    bars = cliques(ranks, distance)
    top_of_labels = 1 + 0.45 * len(bars)
    figure, (axes,) = new_figure(height=0.8 + 0.24 * (top_of_labels + half))
    for place, (model, rank) in enumerate(zip(order, ranks, strict=True)):
        is_left = place < half
        edge, depth = (1 - n / 40, place) if is_left else (n + n / 40, n - 1 - place)
        axes.plot(
            [rank, rank, edge],
            [0, *[top_of_labels + depth] * 2],
            color="#566070",
            lw=0.9,
            clip_on=False,
        )
        label = f" {plain(models[model])} ({rank:.2f}) "
        axes.text(
            edge, top_of_labels + depth, label, ha="right" if is_left else "left", va="center"
        )
    for level, (first, last) in enumerate(bars):
        axes.plot(
            ranks[[first, last]],
            [0.5 + 0.45 * level] * 2,
            color=COLOURS[1],
            lw=3.5,
            solid_capstyle="round",
        )
    axes.set(
        xlim=(1, n),
        ylim=(top_of_labels + half - 0.5, 0),
        yticks=[],
        xticks=range(1, n + 1, n // 15 + 1),
    )
    axes.xaxis.tick_top()
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    axes.grid(False)
    return figure
