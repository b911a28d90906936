"""The report of an evaluation."""

from importlib.metadata import version

import polars as pl

from skewstream.evaluation.alarms import GRACE
from skewstream.evaluation.measures import MEASURES, TITLES
from skewstream.evaluation.result import Result
from skewstream.reports.page import Picture
from skewstream.reports.parts import Bullets, Code, Section
from skewstream.reports.tables import Table
from skewstream.streams.base import Stream

_CURVES = ("gmean", "recall", "precision")
_MOST_CSV_WINDOWS = 200_000


def ranking(result: Result, stream: str, measures: tuple[str, ...] = MEASURES) -> Table:
    shown = [*measures, "overall_gmean"]
    frame = result.summary.filter(stream=stream).select("model", *shown, "seconds")
    return Table(frame.with_row_index("rank", 1), best_down=shown)


def detections(result: Result, stream: str) -> Table | None:
    if len(result.detector_scores) and stream in result.detector_scores["stream"]:
        caption = f"An alarm counts for a drift from its start until {GRACE:,} rows after its end."
        return Table(result.detector_scores.filter(stream=stream).drop("stream"), caption)
    counts = [
        {"model": run.model, "detector": detector, "alarms": len(rows)}
        for run in result.runs
        for detector, rows in run.alarms.items()
        if run.stream == stream
    ]
    return (
        Table(pl.DataFrame(counts), "This stream's true drifts are not known.") if counts else None
    )


def data_files(result: Result) -> dict[str, pl.DataFrame]:
    """An undefined measure is NaN."""
    files = {"summary.csv": result.summary, "windows.parquet": result.windows}
    if len(result.windows) <= _MOST_CSV_WINDOWS:
        files["windows.csv"] = result.windows
    if any(run.alarms for run in result.runs):
        files["alarms.csv"] = result.alarms
    if len(result.detector_scores):
        files["detectors.csv"] = result.detector_scores
    return files if result.predictions is None else files | {"predictions.csv": result.predictions}


def evaluation_page(result: Result, command: str | None) -> Section:
    parts: list = [
        "Each row was predicted before it was learned. A figure is a measure's mean over windows "
        f"of {result.settings['window']:,} rows, without those in which it is undefined. G-mean is "
        "the root of recall times specificity; precision says how many alerts are true."
    ]
    for number, (name, stream) in enumerate(result.streams.items(), 1):
        parts.append(_stream_section(result, name, stream, f"{number} {name}"))
    models = {run.model: run.description for run in result.runs}
    settings = result.settings | {
        "models": "\n".join(f"{name}: {text}" for name, text in models.items())
    }
    return Section("Evaluation", [*parts, how_to_repeat(command, settings, result.streams)])


def _stream_section(result: Result, name: str, stream: Stream, file_name: str) -> Section:
    def picture(measure: str, caption: str) -> Picture:
        return Picture(f"{file_name[:50]} {measure}", caption, result.plot(measure, name))

    marks = " Drifts are shaded." * bool(stream.drift_spans) + " Triangles are alarms." * bool(
        len(result.alarms)
    )
    parts = [
        ranking(result, name),
        Bullets([*stream.notes, *result.notes(name)]),
        detections(result, name),
    ]
    parts += [picture(measure, f"{TITLES[measure]} over time.{marks}") for measure in _CURVES]
    parts.append(
        picture("minority_share", f"The share of the positive class, {stream.schema.positive!r}.")
    )
    return Section(name, [part for part in parts if part])


def how_to_repeat(command: str | None, settings: dict, streams: dict[str, Stream]) -> Section:
    rows = {key: str(value) for key, value in settings.items() if value is not None}
    rows["libraries"] = ", ".join(
        f"{name} {version(name)}" for name in ("numpy", "numba", "scikit-learn")
    )
    rows |= {f"stream {name}": stream.description() for name, stream in streams.items()}
    table = Table(pl.DataFrame({"setting": list(rows), "value": list(rows.values())}))
    return Section("How to repeat this", [Code(command), table] if command else [table])
