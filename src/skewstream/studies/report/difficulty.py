"""The three questions of Brzezinski et al. (2021), asked of scenarios named by their factors."""

import polars as pl

from skewstream.reports.parts import Section
from skewstream.reports.tables import Table
from skewstream.streams.scenarios.difficulty.names import is_post_drift, parts_of
from skewstream.studies.report.comparison import by_stream, comparison

SINGLE_FACTORS = ("Static imbalance", "Ratio drifts", "Ratio swaps", "Composition", "Example types")
PAIRS, COMPLEX = "Pairs of factors", "Complex scenarios"


def factors_of(name: str) -> list[str] | None:
    """None for a stream that is not named by its factors."""
    name = name.partition("(")[0]
    if not (parts := parts_of(name)):
        return None
    start = parts.get("staticim", 50)
    end = parts.get("im", start)
    factors = [
        word for word in ("split", "move", "join", "borderline", "rare", "outlier") if word in parts
    ]
    if start != end and not is_post_drift(name):
        return ["swap" if (start - 50) * (end - 50) < 0 else "ratio drift", *factors]
    return ["imbalance"] * (end != 50 or not factors) + factors


def group_of(name: str) -> str | None:
    if not (factors := factors_of(name)):
        return None
    if len(factors) > 1:
        return PAIRS if len(factors) == 2 else COMPLEX
    ratios = dict(zip(("imbalance", "ratio drift", "swap"), SINGLE_FACTORS, strict=False))
    return ratios.get(
        factors[0], "Composition" if factors[0] in ("split", "move", "join") else "Example types"
    )


def questions(summary: pl.DataFrame) -> list[Section]:
    def section(group: str) -> list[Section]:
        names = [name for name in summary["stream"].unique() if group_of(name) == group]
        own = summary.filter(pl.col("stream").is_in(names))
        return [Section(group, comparison(group, own))] if names else []

    singles = [found for group in SINGLE_FACTORS for found in section(group)]
    first = [Section("Single factors", [*_by_factor(summary), *singles])] if singles else []
    return [*first, *section(PAIRS), *section(COMPLEX)]


def _by_factor(summary: pl.DataFrame) -> list[Table]:
    factors = {name: factors_of(name) or [] for name in summary["stream"].unique()}
    single = {name: own[0] for name, own in factors.items() if len(own) == 1}
    own = summary.with_columns(pl.col("stream").replace_strict(single, default=None)).drop_nulls(
        "stream"
    )
    table = by_stream(own, "gmean")
    models = table.columns[1:]
    table = table.sort(pl.mean_horizontal(pl.exclude("stream"))).rename({"stream": "factor"})
    return [
        Table(
            table,
            "Mean G-mean under each factor alone, the hardest first.",
            "factors",
            best_across=models,
        )
    ]
