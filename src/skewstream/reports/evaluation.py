"""The report of an evaluation."""

from importlib.metadata import version

import polars as pl

from skewstream.evaluation.measures import TITLES
from skewstream.evaluation.result import Result
from skewstream.evaluation.standings import Standings
from skewstream.evaluation.verdict import scope
from skewstream.explaining.marks import Marks
from skewstream.reports import rankings
from skewstream.reports.interactive import Curves
from skewstream.reports.parts import Bullets, Code, Section, Verdict
from skewstream.reports.tables import Table
from skewstream.streams.base import Stream

_MOST_CSV_WINDOWS = 200_000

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
_BY_THRESHOLD = {
    "budget": "The share of the positives that each number of alerts would have caught. Point at "
    "a curve to see its threshold, drag to zoom, and click a name to hide it.",
    "amount_budget": "The same for the amount at stake.",
    "precision_recall": "Precision against recall, as the threshold falls.",
    "reliability": "Whether probabilities can be taken at their word. Below the diagonal, a model "
    "overstates the risk.",
}


def data_files(result: Result) -> dict[str, pl.DataFrame]:
    """An undefined measure is NaN."""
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
    return files if result.predictions is None else files | {"predictions.csv": result.predictions}


def evaluation_page(result: Result, command: str | None) -> Section:
    sections = [
        _stream_section(result, name, f"{number} {name}"[:50])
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


def _stream_section(result: Result, name: str, file_name: str) -> Section:
    standings = result.standings[name]
    has_two_classes, protocol = len(standings.class_sizes) == 2, standings.protocol

    def curves(kind: str, caption: str) -> Curves:
        return Curves(f"{file_name} {kind}", caption, result.chart(kind, name))

    ranking = rankings.ranking(standings)
    meanings = [text for key, text in _MEANINGS.items() if key in ranking.frame.columns]
    parts = [
        Verdict(result.verdict(name)),
        f"These figures rest on {scope(standings)}. Each row was predicted before it was learned"
        f"{_when_labels_came(standings)}.",
        Bullets(list(result.notes(name))),
        ranking,
        Section("What the measures mean", [Bullets(meanings)], folded=True),
        Section("Further measures", [rankings.further_measures(standings)], folded=True),
    ]
    of_all_rows = []
    if not has_two_classes:
        of_all_rows.append(_classes(standings))
    elif standings.class_sizes.all():
        kinds = [kind for kind in _BY_THRESHOLD if kind != "amount_budget" or protocol.amount]
        charts = [curves(kind, _BY_THRESHOLD[kind]) for kind in kinds]
        of_all_rows.append(Section("Choosing a threshold", charts))

    shown = " Drifts are shaded." * bool(protocol.stream.drift_spans)
    shown += " Triangles are alarms." * bool(len(result.alarms))
    measures = ("gmean", "recall", "precision") if has_two_classes else ("bac", "gmean", "pmauc")
    over_time: list = [
        curves(measure, f"{TITLES[measure]} in windows of {protocol.window_text}.{shown}")
        for measure in (*["pr_auc"] * (has_two_classes and protocol.is_pooled), *measures)
    ]
    positive = protocol.stream.schema.positive
    over_time.append(curves("minority_share", f"The share of the class {positive!r}."))
    in_time = Section("Over time", [*over_time, *filter(None, [rankings.detections(result, name)])])
    parts += [
        *([*of_all_rows, in_time] if protocol.is_pooled else [in_time, *of_all_rows]),
        *marks_section(standings.marks, f"{file_name} marks"),
        *reading_section(protocol.stream),
    ]
    return Section(name, parts)


def _when_labels_came(standings: Standings) -> str:
    stream, schedule = standings.protocol.stream, standings.protocol.schedule
    if stream.has_label_times:
        return ", and each label was used only from its own time on"
    if schedule.chunk:
        return f", in chunks of {schedule.chunk:,}"
    return "" if schedule.is_immediate else ", and labels came late"


def _classes(standings: Standings) -> Section:
    leader, *others = (rankings.confusion_matrix(standings, model) for model in standings.pooled)
    folded = [Section("The other models' confusions", others, folded=True)] * bool(others)
    return Section("Each class", [rankings.recall_by_class(standings), leader, *folded])


def marks_section(marks: Marks, file_name: str) -> list[Section]:
    """None if there are too few rows to tell."""
    parts: list = [" ".join(marks.sentences())]
    if len(marks.table):
        shares = {"of_the_minority": "of_minority", "of_the_rest": "of_others"}
        frame = marks.table.select(about="topic", mark="sign", **shares, strength="strength")
        caption = (
            "Strength is 0 for a feature that says nothing by itself, and 1 for one that parts the "
            "minority from the rest. No model has a part in it."
        )
        parts.append(Table(frame, caption, percentages=[*shares]))
        if len(marks.middles) > 1:
            parts.append(Curves(file_name, "Each mark's strength over time.", marks.chart()))
    return [Section("What marks the minority", parts)] if parts[0] else []


def reading_section(stream: Stream) -> list[Section]:
    return [Section("How the data was read", [Bullets(stream.notes)])] if stream.notes else []


def how_to_repeat(command: str | None, settings: dict, streams: dict[str, Stream]) -> Section:
    rows = {key: str(value) for key, value in settings.items() if value is not None}
    rows["libraries"] = ", ".join(
        f"{name} {version(name)}" for name in ("numpy", "numba", "scikit-learn")
    )
    rows |= {f"stream {name}": stream.description() for name, stream in streams.items()}
    table = Table(pl.DataFrame({"setting": list(rows), "value": list(rows.values())}))
    return Section("How to repeat this", [Code(command), table] if command else [table])
