"""The three questions of Brzezinski et al. (2021), asked of scenarios named by their factors."""

import polars as pl

from skewstream.reports.parts import Section
from skewstream.reports.tables import ReportTable
from skewstream.streams.scenarios.difficulty.names import is_post_drift, parts_of
from skewstream.studies.report.comparison import by_stream, comparison

# The group of the streams that have only this factor.
_GROUP_OF_FACTOR = {
    "imbalance": "Static imbalance",
    "ratio drift": "Ratio drifts",
    "swap": "Ratio swaps",
    **dict.fromkeys(("split", "move", "join"), "Composition"),
    **dict.fromkeys(("borderline", "rare", "outlier"), "Example types"),
}
_SINGLE_FACTOR_GROUPS = tuple(dict.fromkeys(_GROUP_OF_FACTOR.values()))
_BALANCED = 50  # the minority's share, in per cent
PAIRS, COMPLEX = "Pairs of factors", "Complex scenarios"


def _factors_of(name: str) -> list[str]:
    """Return the difficulty factors in a stream's name, or none if it is not named by them."""
    name = name.partition("(")[0]
    if not (parts := parts_of(name)):
        return []
    start = parts.get("staticim", _BALANCED)
    end = parts.get("im", start)
    factors = [factor for factor in _GROUP_OF_FACTOR if factor in parts]
    if start != end and not is_post_drift(name):
        passes_balance = (start - _BALANCED) * (end - _BALANCED) < 0
        return ["swap" if passes_balance else "ratio drift", *factors]
    if end != _BALANCED or not factors:
        return ["imbalance", *factors]
    return factors


def group_of(name: str) -> str | None:
    """Return the paper's group for a stream, or None if it is not named by its factors."""
    match _factors_of(name):
        case []:
            return None
        case [factor]:
            return _GROUP_OF_FACTOR[factor]
        case [_, _]:
            return PAIRS
    return COMPLEX


def difficulty_sections(summary: pl.DataFrame) -> list[Section]:
    """Compare the models on single factors, on pairs of them, and on complex scenarios."""

    def section(group: str) -> list[Section]:
        names = [name for name in summary["stream"].unique() if group_of(name) == group]
        of_group = summary.filter(pl.col("stream").is_in(names))
        return [Section(group, comparison(group, of_group))] if names else []

    singles = [found for group in _SINGLE_FACTOR_GROUPS for found in section(group)]
    first = [Section("Single factors", [_by_factor(summary), *singles])] if singles else []
    return [*first, *section(PAIRS), *section(COMPLEX)]


def _by_factor(summary: pl.DataFrame) -> ReportTable:
    factors = {name: _factors_of(name) for name in summary["stream"].unique()}
    only_factor = {name: found[0] for name, found in factors.items() if len(found) == 1}
    renamed = summary.with_columns(pl.col("stream").replace_strict(only_factor, default=None))
    table = by_stream(renamed.drop_nulls("stream"), "gmean")
    models = table.columns[1:]
    table = table.sort(pl.mean_horizontal(pl.exclude("stream"))).rename({"stream": "factor"})
    caption = "Mean G-mean under each factor alone, the hardest first."
    return ReportTable(table, caption, "factors", best_across=models)
