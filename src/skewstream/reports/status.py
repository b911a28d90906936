"""A live model's status for people: as lines of text and tables, and as a page."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from skewstream.live.monitoring.status import COUNTED
from skewstream.reports.day_charts import DayChart
from skewstream.reports.parts import Alarms, Bullets, Section
from skewstream.reports.tables import ReportTable

Status = Mapping[str, Any]  # what `LiveModel.status` returns, or a part of it

_QUEUED = {
    "held": "Labels held back until a row arrives at or after their time",
    "in_line": "Labels in line until those of earlier rows come or are overdue",
}
_DAYS_IN_TABLE = 7
_SPANS = {"latest": "the latest labels", "all": "all labels"}
_SCORE_NAMES = {"p99": "99th percentile", "p90": "90th", "median": "median", "p10": "10th"}
_CHARTS_OF_FEATURES = {
    "drift": "Drift: the highest of each day, for the features that have moved most.",
    "missing": "The share of missing values: the highest of each day.",
    "unseen": "The share of new categories or entities, or of numbers outside the usual range.",
}


def counted(counts: Mapping[str, Any]) -> list[str]:
    """Return a line for each count that is not zero."""
    texts = COUNTED | _QUEUED
    return [f"{text}: {counts[name]:,}" for name, text in texts.items() if counts.get(name)]


def headline(status: Status) -> str:
    """Name the model, its target and its positive class."""
    return f"{status['model']}: {status['target']!r} = {status['positive']!r}"


def count_lines(status: Status) -> list[str]:
    """Return the lines on how many rows and labels have come, and how many are waiting."""
    waiting = (
        f"Rows waiting for a label: {status['waiting']:,} of at most {status['max_waiting']:,}"
    )
    return [*counted({**status["counts"], **{name: status[name] for name in _QUEUED}}), waiting]


def alarm_line(alarm: Status) -> str:
    """Return an alarm's text, after the time for which it lasted if that is known."""
    since, until = (_minute(alarm[end]) for end in ("since", "until"))
    if alarm["is_active"]:
        return f"Since {since}: {alarm['text']}"
    when = f"{since} to {until}" if until else since
    return f"{when}: {alarm['text']}" if when else alarm["text"]


def _minute(date: str | None) -> str | None:
    """Shorten an ISO time to "2026-03-01 12:30"."""
    return date[:16].replace("T", " ") if date else None


def measures_table(status: Status) -> ReportTable:
    """Return the table of the measures, over the latest labels and over all."""
    rows = pl.DataFrame(status["measures"]).drop("bac", "kappa", "withheld_because")
    numbers = pl.exclude("span", "labels", "positives").cast(pl.Float64)
    caption = (
        "Each label is scored against the answer that its row got. The labelled share is of all "
        "rows, or of those from the oldest to the newest that the latest labels are for."
    )
    return ReportTable(rows.with_columns(numbers), caption, percentages=["labelled_share"])


def measures_notes(status: Status) -> Iterator[str]:
    """Yield what a reader must know before trusting the measures."""
    for measures in status["measures"]:
        span, reason = _SPANS[measures["span"]], measures["withheld_because"]
        if reason:
            yield f"Measures over {span} are left out: {reason}."
    if status["measures"][0]["labelled_share"] is None:
        yield "Without ids, it is not known what share of the predicted rows get labels."
    elif n_rows := status["rows_since_latest_labelled"]:
        yield f"The newest {n_rows:,} rows have no labels yet, so no measure takes them in."


def days_table(status: Status, n_days: int) -> ReportTable:
    """Return the table of the alerts and the scores on each of the latest days."""
    rows = [
        {name: day[name] for name in ("date", "rows", "alerts", "alert_rate")}
        | {f"{name}_score": score for name, score in day["scores"].items()}
        for day in status["days"][-n_days:]
    ]
    caption = "Days are in UTC. The scores are percentiles of the positive class's probability."
    scores = [f"{name}_score" for name in _SCORE_NAMES]
    return ReportTable(pl.DataFrame(rows), caption, percentages=["alert_rate", *scores])


def features_table(status: Status, n_features: int | None = None) -> ReportTable:
    """Return the table of features: first those with alarms, then those that moved most."""
    features = sorted(
        status["features"], key=lambda feature: (-feature["has_alarm"], -(feature["drift"] or 0))
    )
    rows = pl.DataFrame(features[:n_features], infer_schema_length=None)
    rows = rows.with_columns(pl.exclude("name", "kind", "has_alarm").cast(pl.Float64))
    caption = (
        "The latest few hundred rows against the usual ones. Drift is the Kolmogorov-Smirnov "
        "distance, from 0 to 1. Unseen are new categories or entities, and numbers outside the "
        "usual range."
    )
    rows = rows.rename({"name": "feature", "has_alarm": "alarm"})
    return ReportTable(rows, caption, percentages=["missing", "usual_missing", "unseen"])


def status_page(status: Status) -> Section:
    """Lay out the page of a live model's status, with the active alarms at its top."""
    active = [alarm_line(alarm) for alarm in status["alarms"] if alarm["is_active"]]
    past = [alarm_line(alarm) for alarm in status["alarms"] if not alarm["is_active"]]
    opening = f"The positive class is {status['target']!r} = {status['positive']!r}."
    if status["latest_row"]:
        opening += f" The latest row is of {_minute(status['latest_row'])} UTC."
    parts: list[Any] = [opening, Alarms(active)]
    if past:
        parts.append(Section(f"Past alarms ({len(past)})", [Bullets(past)], folded=True))
    if status["days"]:
        parts.append(
            Section(
                "Alerts and scores", [days_table(status, _DAYS_IN_TABLE), *_daily_charts(status)]
            )
        )
    parts.append(Section("Measures", [*measures_notes(status), measures_table(status)]))
    if status["features"]:
        parts.append(Section("Features", [features_table(status), *_feature_charts(status)]))
    parts.append(Section("Counts", [Bullets([*count_lines(status), *status["history"]])]))
    return Section(f"Status of {status['model']}", parts)


def _daily_charts(status: Status) -> list[DayChart]:
    days = status["days"]
    rates = {"alert rate": {day["date"]: day["alert_rate"] for day in days}}
    scores = {
        title: {day["date"]: day["scores"][name] for day in days}
        for name, title in _SCORE_NAMES.items()
    }
    charts = [
        DayChart("The share of each day's rows that were flagged.", rates),
        DayChart("The spread of each day's scores.", scores, is_logarithmic=True),
    ]
    return charts if len(days) > 1 else []


def _feature_charts(status: Status) -> Iterator[DayChart]:
    for signal, caption in _CHARTS_OF_FEATURES.items():
        days = [day for day in status["days"] if day[signal]]
        if len(days) > 1:
            lines = {
                name: {day["date"]: day[signal][name] for day in days} for name in days[0][signal]
            }
            yield DayChart(caption, lines, is_share=signal != "drift")
