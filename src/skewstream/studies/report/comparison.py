"""Ranks and tests for one group of streams."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from skewstream.arrays import Floats
from skewstream.evaluation.measures import name_in_sentence
from skewstream.evaluation.result import Result
from skewstream.reports.page import Picture
from skewstream.reports.parts import Section
from skewstream.reports.tables import ReportTable
from skewstream.studies import statistics
from skewstream.studies.report.diagram import critical_difference_diagram

_OF_TWO_CLASSES = ("gmean", "recall", "specificity", "precision", "f1", "kappa")
_OF_MANY_CLASSES = ("gmean", "bac", "macro_precision", "macro_f1", "pmauc", "kappa")
_COSTS = ("seconds", "megabytes")


def measures_for(result: Result, summary: pl.DataFrame) -> tuple[str, ...]:
    """Choose the measures to show for the streams in `summary`, the ranking ones first.

    Those of the positive class say little once a stream has more classes than two.
    """
    has_many = any(result.streams[name].schema.n_classes > 2 for name in summary["stream"].unique())
    usual = _OF_MANY_CLASSES if has_many else _OF_TWO_CLASSES
    return tuple(dict.fromkeys([*result.settings["rank_by"], *usual]))


def by_stream(summary: pl.DataFrame, measure: str) -> pl.DataFrame:
    """Return a measure with a row per stream and a column per model, seeds averaged."""
    return summary.pivot(
        "model", index="stream", values=measure, aggregate_function="mean", sort_columns=True
    )


def _complete_streams(summary: pl.DataFrame, measure: str) -> pl.DataFrame:
    """Return `by_stream` for only the streams on which every model has the measure."""
    return by_stream(summary, measure).fill_nan(None).drop_nulls()


def ranks_table(
    title: str, summary: pl.DataFrame, measures: Sequence[str] = _OF_TWO_CLASSES
) -> ReportTable:
    """Return the table of the models' mean ranks by the first measure, and their means."""
    table = _complete_streams(summary, measures[0])
    models, scores = table.columns[1:], table[:, 1:].to_numpy()
    ranks = statistics.mean_ranks(scores) if len(table) else np.full(len(models), np.nan)
    compared = summary.filter(pl.col("stream").is_in(table["stream"].implode()))
    means = compared.group_by("model").agg(pl.col(*measures, *_COSTS).drop_nans().mean())
    frame = pl.DataFrame({"model": models, "mean_rank": ranks}).join(means, on="model", how="left")
    caption = (
        f"Means over the {len(table)} streams that every model finished; ranks are by "
        f"{name_in_sentence(measures[0])}. "
    )
    if len(table) > 1 and len(models) > 2:
        caption += "Friedman's test: χ² = {:.1f}, p = {:.2g}.".format(*statistics.friedman(scores))
    return ReportTable(
        frame.sort("mean_rank", "model"), caption, f"ranks {title}", best_down=measures
    )


def with_deviations(
    summary: pl.DataFrame, keys: list[str], measures: Sequence[str]
) -> pl.DataFrame:
    """Write each measure as its mean ± its standard deviation over the seeds.

    There is a row for each value of `keys`. A seed's figure is its mean over the runs in that row.
    """
    columns = [*measures, *_COSTS]
    # A model with its own `random_state` reports that as every run's seed, so runs are numbered.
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
) -> list[Any]:
    """Return the table of ranks and, if there is enough to test, the diagram and the tests."""
    table, parts = _complete_streams(summary, measures[0]), [ranks_table(title, summary, measures)]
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
        Section("Tests of each pair", [_pairwise_tests(title, models, scores)], folded=True),
    ]


def _pairwise_tests(title: str, models: list[str], scores: Floats) -> ReportTable:
    nemenyi, wilcoxon = statistics.nemenyi(scores), statistics.wilcoxon_holm(scores)
    means = scores.mean(axis=0)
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
    return ReportTable(pl.DataFrame(rows, columns, orient="row"), caption, f"pairs {title}")
