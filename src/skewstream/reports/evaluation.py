"""The report of an evaluation."""

from typing import Any

import polars as pl

from skewstream.evaluation.measures import TITLES
from skewstream.evaluation.result import Result
from skewstream.evaluation.standings import Standings
from skewstream.evaluation.verdict import describe_scored_rows
from skewstream.reports import rankings
from skewstream.reports.interactive import Curves
from skewstream.reports.parts import Bullets, Section, Verdict
from skewstream.reports.sections import how_to_repeat, marks_section, reading_section

_MOST_CSV_WINDOWS = 200_000  # More are written as Parquet only.
_LONGEST_FILE_PREFIX = 50  # characters of a stream's name in the names of its figures

_MEANINGS = {
    "pr_auc": "PR AUC, or average precision, says how well a model puts positives first, whatever "
    "its threshold. Guessing scores the positives' share, and 1 is perfect.",
    "precision": "Precision is the share of alerts that are true, and recall the share of "
    "positives that get an alert, both at the model's own threshold.",
    "amount_share": "The share of the amount is recall with each positive weighed by its amount.",
    "top_precision": "Top precision and top recall are for a team that looks into a fixed number "
    "of the highest scores each day.",
    "gmean": "G-mean is the geometric mean of the classes' recalls, so it is 0 if a class is "
    "never found.",
    "bac": "Balanced accuracy is the mean of the classes' recalls, and macro precision and macro "
    "F1 likewise count every class the same.",
    "pmauc": "PMAUC is the mean ROC AUC over all pairs of classes. Guessing scores 0.5.",
    "interval": "An interval comes from resampling long stretches of the stream. Two models are "
    "compared on the same stretches, so a lead can be clear although their intervals overlap.",
}
_THRESHOLD_CAPTIONS = {
    "budget": "The share of the positives that each number of alerts would have caught. Point at "
    "a curve to see its threshold, drag to zoom, and click a name to hide it.",
    "amount_budget": "The same for the amount at stake.",
    "precision_recall": "Precision against recall, as the threshold falls.",
    "reliability": "Whether probabilities can be taken at their word. Below the diagonal, a model "
    "overstates the risk.",
}


def data_files(result: Result) -> dict[str, pl.DataFrame]:
    """Return the tables that are written beside a result's page, by file name."""
    files = {"summary.csv": result.summary, "windows.parquet": result.windows}
    if len(result.windows) <= _MOST_CSV_WINDOWS:
        files["windows.csv"] = result.windows
    if any(run.alarms for run in result.runs):
        files["alarms.csv"] = result.alarms
    if len(result.detector_scores):
        files["detectors.csv"] = result.detector_scores
    if result.standings:
        names = ("intervals", "budgets", "reliability", "classes", "confusion", "marks")
        files |= {f"tables/{name}.csv": getattr(result, name) for name in names}
    if result.predictions is not None:
        files["predictions.csv"] = result.predictions
    return files


def evaluation_page(result: Result, command: str | None) -> Section:
    """Lay out an evaluation's page, with a section for each stream if there are several."""
    sections = [
        _stream_section(result, name, f"{number} {name}"[:_LONGEST_FILE_PREFIX])
        for number, name in enumerate(result.streams, 1)
    ]
    models = {run.model: run.description for run in result.runs}
    settings = result.settings | {
        "models": "\n".join(f"{name}: {text}" for name, text in models.items())
    }
    repeating = how_to_repeat(command, settings, result.streams)
    if len(sections) == 1:
        return Section(f"Evaluation on {sections[0].title}", [*sections[0].parts, repeating])
    return Section("Evaluation", [*sections, repeating])


def _stream_section(result: Result, name: str, file_prefix: str) -> Section:
    standings = result.standings[name]
    protocol = standings.protocol
    ranking = rankings.ranking(standings)
    meanings = [text for key, text in _MEANINGS.items() if key in ranking.frame.columns]
    parts: list[Any] = [
        Verdict(result.verdict(name)),
        f"These figures rest on {describe_scored_rows(standings)}. Each row was predicted before "
        f"it was learned{_when_labels_came(standings)}.",
        Bullets(list(result.notes(name))),
        ranking,
        Section("What the measures mean", [Bullets(meanings)], folded=True),
        Section("Further measures", [rankings.further_measures(standings)], folded=True),
    ]
    over_all_rows = []
    if len(standings.class_sizes) > 2:
        over_all_rows.append(_classes_section(standings))
    elif standings.class_sizes.all():
        over_all_rows.append(_threshold_section(result, name, file_prefix))
    over_time = _over_time_section(result, name, file_prefix)
    # What the headline figures rest on comes first.
    parts += [*over_all_rows, over_time] if protocol.is_pooled else [over_time, *over_all_rows]
    parts += marks_section(standings.marks, f"{file_prefix} marks")
    parts += reading_section(protocol.stream)
    return Section(name, parts)


def _threshold_section(result: Result, name: str, file_prefix: str) -> Section:
    charts = [
        Curves(f"{file_prefix} {kind}", caption, result.chart(kind, name))
        for kind, caption in _THRESHOLD_CAPTIONS.items()
        if kind != "amount_budget" or result.standings[name].protocol.amount
    ]
    return Section("Choosing a threshold", charts)


def _over_time_section(result: Result, name: str, file_prefix: str) -> Section:
    protocol, stream = result.standings[name].protocol, result.streams[name]
    if stream.schema.n_classes > 2:
        measures = ["bac", "gmean", "pmauc"]
    elif protocol.is_pooled:
        measures = ["pr_auc", "gmean", "recall", "precision"]
    else:
        measures = ["gmean", "recall", "precision"]
    explanation = f"in windows of {protocol.window_text}."
    if stream.drift_spans:
        explanation += " Drifts are shaded."
    if len(result.alarms):
        explanation += " Triangles are alarms."
    captions = {measure: f"{TITLES[measure]} {explanation}" for measure in measures}
    captions["minority_share"] = f"The share of the class {stream.schema.positive!r}."
    parts: list[Any] = [
        Curves(f"{file_prefix} {kind}", caption, result.chart(kind, name))
        for kind, caption in captions.items()
    ]
    if detections := rankings.detections(result, name):
        parts.append(detections)
    return Section("Over time", parts)


def _when_labels_came(standings: Standings) -> str:
    """Return the clause that ends "Each row was predicted before it was learned"."""
    stream, schedule = standings.protocol.stream, standings.protocol.schedule
    if stream.has_label_times:
        return ", and each label was used only from its own time on"
    if schedule.chunk:
        return f", in chunks of {schedule.chunk:,}"
    return "" if schedule.is_immediate else ", and labels came late"


def _classes_section(standings: Standings) -> Section:
    leader, *others = (rankings.confusion_matrix(standings, model) for model in standings.pooled)
    parts: list[Any] = [rankings.recall_by_class(standings), leader]
    if others:
        parts.append(Section("The other models' confusions", others, folded=True))
    return Section("Each class", parts)
