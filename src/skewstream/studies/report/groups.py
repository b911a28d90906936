"""A study's comparisons: over all its streams, and over each of the survey's experiments."""

import polars as pl

from skewstream.evaluation.measures import TITLES
from skewstream.evaluation.result import Result
from skewstream.reports.parts import Section
from skewstream.reports.tables import ReportTable
from skewstream.streams.scenarios.classic.survey import experiment_of
from skewstream.studies.report.comparison import comparison, measures_for, with_deviations


def widest_groups(result: Result) -> dict[str, pl.DataFrame]:
    """Split the summary into the largest groups of streams on which the same models ran.

    That is one group, unless there are streams with more than two classes that only some models
    take.
    """
    summary = result.summary
    has_two_classes = pl.col("stream").is_in(
        [name for name, stream in result.streams.items() if stream.schema.n_classes == 2]
    )
    two, more = summary.filter(has_two_classes), summary.filter(~has_two_classes)
    if not (len(two) and len(more)) or set(two["model"]) == set(more["model"]):
        return {"all": summary}
    return {"two classes": two, "more classes": more}


def group_sections(result: Result) -> list[Section]:
    """Return a comparison for each widest group, and for each of the survey's experiments."""
    sections = []
    for name, summary in widest_groups(result).items():
        title = "All streams" if name == "all" else name.capitalize()
        sections.append(Section(title, _compared(result, name, summary)))
    experiments: dict[str, list[str]] = {}
    for stream in result.summary["stream"].unique(maintain_order=True):
        if experiment := experiment_of(stream):
            experiments.setdefault(experiment, []).append(stream)
    folded = [
        Section(
            f"{name} ({len(streams)})",
            _compared(result, name, result.summary.filter(pl.col("stream").is_in(streams))),
            folded=True,
        )
        for name, streams in experiments.items()
    ]
    if len(folded) > 1:
        sections.append(Section("The survey's experiments", folded))
    return sections


def _compared(result: Result, title: str, summary: pl.DataFrame) -> list:
    """Compare the models on a group of streams by each ranking measure, and over the seeds."""
    measures = measures_for(result, summary)
    parts = comparison(title, summary, measures)
    for measure in result.settings["rank_by"][1:]:
        by_other = comparison(f"{title} by {measure}", summary, [measure])
        parts.append(Section(f"Ranked by {TITLES[measure]}", by_other, folded=True))
    if len(result.settings["seeds"]) > 1:
        caption = "The mean and the standard deviation over the seeds."
        means, each = (
            with_deviations(summary, keys, measures) for keys in (["model"], ["stream", "model"])
        )
        parts.append(ReportTable(means, caption, f"seeds {title}"))
        parts.append(
            Section(
                "Each stream", [ReportTable(each, caption, f"seeds {title} by stream")], folded=True
            )
        )
    return parts
