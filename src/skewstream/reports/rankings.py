"""The tables of an evaluation that people read, in its report and on a terminal."""

import numpy as np
import polars as pl

from skewstream.evaluation.alarms import GRACE
from skewstream.evaluation.measures import (
    BASIC_MEASURES,
    LOWER_IS_BETTER,
    MEASURES,
    POOLED_MEASURES,
    name_in_sentence,
)
from skewstream.evaluation.result import Result
from skewstream.evaluation.standings import Standings
from skewstream.reports.tables import ReportTable

_OF_BENCHMARKS = ("gmean", "recall", "specificity", "precision", "f1", "pr_auc")
_OF_MANY_CLASSES = ("bac", "gmean", "macro_precision", "macro_f1", "pmauc", "kappa")
_MOST_CLASSES_IN_MATRIX = 30
_MOST_MEASURES_BESIDE_GMEAN = 4  # With more, a table has no room for it on a terminal.


def _headline_measures(standings: Standings) -> list[str]:
    """Choose the measures of the main table, by the kind of stream and the options."""
    protocol = standings.protocol
    if len(standings.class_sizes) > 2:
        return list(_OF_MANY_CLASSES)
    measures = ["pr_auc", "precision", "recall"] if protocol.is_pooled else list(_OF_BENCHMARKS)
    if protocol.amount:
        measures.append("amount_share")
    if protocol.top:
        measures += ["top_precision", "top_recall"]
    if len(measures) <= _MOST_MEASURES_BESIDE_GMEAN:
        measures.append("gmean")
    return measures


def _measures_frame(standings: Standings, measures: list[str]) -> pl.DataFrame:
    """Select measures under their plain names, pooled or not as the protocol has it."""
    prefix = "overall_" if standings.protocol.is_pooled else ""
    return standings.summary.select(
        "model", **{name: prefix + name if name in MEASURES else name for name in measures}
    )


def ranking(standings: Standings) -> ReportTable:
    """Return the main table. The measure that ranks the models is first, with its interval."""
    column, is_pooled = standings.ranked_by, standings.protocol.is_pooled
    first = column.removeprefix("overall_") if is_pooled else column
    measures = list(dict.fromkeys([first, *_headline_measures(standings)]))
    frame = _measures_frame(standings, measures)
    estimates = [standings.estimate(model, column) for model in standings.pooled]
    texts = [None if np.isnan(low) else f"{low:.3f}–{high:.3f}" for _, low, high in estimates]
    if any(texts):
        frame.insert_column(2, pl.Series("interval", texts))
    if is_pooled and len(standings.class_sizes) == 2:
        alerts = "alerts_per_day" if standings.backtest.has_days else "alerts"
        frame.insert_column(frame.get_column_index("precision"), standings.summary[alerts])
    frame = frame.with_columns(standings.summary["seconds"]).with_row_index("rank", 1)
    how = (
        "taken over all scored rows"
        if is_pooled
        else f"a mean over windows of {standings.protocol.window_text}"
    )
    caption = f"Ranked by {name_in_sentence(column)}. Each figure is {how}."
    best_down = [name for name in measures if name not in LOWER_IS_BETTER]
    return ReportTable(frame, caption, best_down=best_down, rounded=["alerts_per_day"])


def further_measures(standings: Standings) -> ReportTable:
    """Return the table of the measures that are defined but not in the main table."""
    wanted = [*(MEASURES if len(standings.class_sizes) > 2 else BASIC_MEASURES), *POOLED_MEASURES]
    frame = _measures_frame(
        standings, [m for m in wanted if m not in _headline_measures(standings)]
    )
    if standings.protocol.amount:
        frame = frame.with_columns(standings.summary["amount_caught"])
    defined = [name for name in frame.columns[1:] if frame[name].is_not_nan().any()]
    caption = (
        "Those that concern one class are about "
        f"{standings.backtest.schema.positive!r}. Lower is better for the Brier score and the "
        "calibration error."
    )
    best_down = [name for name in defined if name not in LOWER_IS_BETTER]
    return ReportTable(frame.select("model", *defined), caption, best_down=best_down)


def recall_by_class(standings: Standings) -> ReportTable:
    """Return the table of each model's recall on each class, the commonest class first."""
    # The space keeps a model that is named "class" or "rows" apart from those columns.
    recalls = {
        f"{model} ": standings.classes.filter(model=model)["recall"] for model in standings.pooled
    }
    frame = pl.DataFrame({"class": standings.labels, "rows": standings.class_sizes} | recalls)
    frame = frame.sort("rows", descending=True, maintain_order=True)
    return ReportTable(
        frame, "The share of each class that each model found.", best_across=[*recalls]
    )


def confusion_matrix(standings: Standings, model: str) -> ReportTable:
    """Return one model's confusion matrix, the commonest class first."""
    order = np.argsort(-standings.class_sizes, kind="stable")[:_MOST_CLASSES_IN_MATRIX]
    counts, labels = standings.pooled[model].confusion[np.ix_(order, order)], standings.labels
    columns = {f"as {labels[c]}": counts[:, i].copy() for i, c in enumerate(order)}
    caption = f"The rows of each class, by what {model} took them for."
    if len(order) < len(labels):
        caption += f" These are the {len(order)} commonest classes; tables/confusion.csv has all."
    frame = pl.DataFrame({"class": [labels[c] for c in order]} | columns)
    return ReportTable(frame, caption, verbatim=list(columns))


def detections(result: Result, stream: str) -> ReportTable | None:
    """Return the table of the detectors' scores, or of their alarms if drifts are unknown."""
    if len(result.detector_scores) and stream in result.detector_scores["stream"]:
        caption = f"An alarm counts for a drift from its start until {GRACE:,} rows after its end."
        return ReportTable(result.detector_scores.filter(stream=stream).drop("stream"), caption)
    counts = [
        {"model": run.model, "detector": detector, "alarms": len(rows)}
        for run in result.runs
        for detector, rows in run.alarms.items()
        if run.stream == stream
    ]
    return (
        ReportTable(pl.DataFrame(counts), "This stream's true drifts are not known.")
        if counts
        else None
    )
