"""A study's page, with the sections that its streams allow."""

import polars as pl

from skewstream.evaluation.measures import TITLES
from skewstream.evaluation.result import Result
from skewstream.reports.parts import Bullets, Section
from skewstream.reports.sections import how_to_repeat
from skewstream.reports.tables import ReportTable
from skewstream.streams.scenarios.base import Generated
from skewstream.studies.report.chunks import chunk_sections
from skewstream.studies.report.comparison import by_stream
from skewstream.studies.report.difficulty import difficulty_sections
from skewstream.studies.report.explorer import explorer
from skewstream.studies.report.groups import group_sections
from skewstream.wording import listed

_MOST_STREAMS_DESCRIBED = 30  # With more, only the files among them are described.
_LEAST_DEFINED_SHARE = 0.9  # A stream gets a note if fewer of its windows have a G-mean.
_MOST_NOTES = 5


def study_page(
    name: str,
    result: Result,
    failures: pl.DataFrame,
    left_out: list[tuple[str, str]],
    tuning: pl.DataFrame | None,
    command: str | None,
) -> Section:
    """Lay out a study's page. `failures`, `left_out` and `tuning` are as in `StudyResult`."""
    summary = result.summary
    parts: list = [
        f"{len(result.runs):,} runs of {summary['model'].n_unique()} models on "
        f"{summary['stream'].n_unique()} streams. A run's figure is a measure's mean over windows "
        f"of {result.settings['window']:,} rows, each predicted before it was learned."
    ]
    if len(failures):
        parts.append(
            Section(f"Failed runs: {len(failures):,}", [ReportTable(failures.drop("details"))])
        )
    notes = window_notes(summary)
    if result.settings["undefined"] == "zero":
        notes.append(
            "As in the survey, a window's undefined measure counts as 0, or 1 for the AUC."
        )
    if left_out:
        models = listed(list(dict.fromkeys(model for _, model in left_out)))
        notes.append(f"These take two classes, and were not run on streams with more: {models}.")
    parts.append(Bullets(notes))
    if tuning is not None:
        caption = "On streams or with seeds that have no part in the comparison below."
        parts.append(Section("Tuning", [ReportTable(tuning, caption, "tuning")]))
    parts += [
        *group_sections(result),
        *difficulty_sections(summary),
        *chunk_sections(result),
        _hardest_first(summary, result.settings["rank_by"][0]),
        *_around_the_drift(result),
        Section("The curves of any stream", [explorer(result)]),
    ]
    has_few_streams = len(result.streams) <= _MOST_STREAMS_DESCRIBED
    described = {
        key: stream
        for key, stream in result.streams.items()
        if has_few_streams or not isinstance(stream, Generated)
    }
    described_models = "\n".join(
        dict.fromkeys(f"{run.model}: {run.description}" for run in result.runs)
    )
    parts.append(how_to_repeat(command, result.settings | {"models": described_models}, described))
    return Section(f"Study: {name}", parts)


def window_notes(summary: pl.DataFrame) -> list[str]:
    """Return notes on the streams whose G-mean rests on only some of their windows."""
    streams = summary.unique("stream", keep="first", maintain_order=True)
    lacking = streams.filter(pl.col("defined_windows") < _LEAST_DEFINED_SHARE * pl.col("windows"))
    rows = lacking["stream", "defined_windows", "windows"].rows()
    notes = [
        f"In {name}, only {n_defined:,} of {n_windows:,} windows hold two classes. The others have "
        "no G-mean; a larger window would count them."
        for name, n_defined, n_windows in rows[:_MOST_NOTES]
    ]
    if len(rows) > len(notes):
        notes.append(f"So it is in {len(rows) - len(notes):,} more streams.")
    return notes


def _hardest_first(summary: pl.DataFrame, measure: str) -> Section:
    table = by_stream(summary, measure)
    models = table.columns[1:]
    table = table.sort(pl.mean_horizontal(pl.exclude("stream")), "stream")
    caption = f"{TITLES[measure]}; the stream with the lowest mean over the models comes first."
    return Section(
        "The streams by difficulty", [ReportTable(table, caption, "streams", best_across=models)]
    )


def _around_the_drift(result: Result) -> list[Section]:
    """Tabulate G-mean and recall before and after the first drift, if any is known."""
    spans = [
        (name, stream.drift_spans[0].start, stream.drift_spans[0].end)
        for name, stream in result.streams.items()
        if stream.drift_spans
    ]
    if not spans:
        return []
    drifts = pl.DataFrame(spans, ["stream", "first", "last"], orient="row")
    is_before, is_after = pl.col("end") <= pl.col("first"), pl.col("end") >= pl.col("last")
    values = {}
    for measure in ("gmean", "recall"):
        value = pl.col(measure).fill_nan(None)
        values[f"{measure}_before"] = value.filter(is_before).last()
        values[f"{measure}_after"] = value.filter(is_after).first()
        values[f"{measure}_at_the_end"] = value.last()
    runs = result.windows.select("stream", "model", "seed", "end", "gmean", "recall").join(
        drifts, on="stream", maintain_order="left"
    )
    runs = runs.group_by("stream", "model", "seed", maintain_order=True).agg(**values)
    each, means = (
        runs.group_by(keys, maintain_order=True).agg(pl.col(list(values)).mean())
        for keys in (["stream", "model"], ["model"])
    )
    caption = (
        "In the windows that end where the first drift starts, where it ends, and with the stream; "
        f"means over {len(spans)} streams."
    )
    details = Section("Each stream", [ReportTable(each, name="before and after")], folded=True)
    return [
        Section(
            "Before and after the drift",
            [ReportTable(means, caption, "before and after means", list(values)), details],
        )
    ]
