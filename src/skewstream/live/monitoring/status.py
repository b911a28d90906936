"""All that is known of how a live model is doing, in terms of JSON."""

import math
from datetime import UTC, datetime
from typing import Any

import numpy as np

from skewstream.live.monitoring.alarms import alarms_of, date_text
from skewstream.live.monitoring.comparison import DRIFT, ENTITY, NUMBER, UNSEEN
from skewstream.live.monitoring.coverage import Measured
from skewstream.live.monitoring.days import SECONDS_IN_DAY, Days, quantiles
from skewstream.live.monitoring.features import FeatureWatch
from skewstream.live.monitoring.scorecard import N_ROWS, N_ROWS_IN_REACH
from skewstream.live.state import State
from skewstream.registry import name_of
from skewstream.schema import POSITIVE

# What `learn` and `predict` count, and how that is put to people.
COUNTED = {
    "learned": "Rows learned",
    "presumed": "Of those, taken as negative because no label came in time",
    "corrected": "Labels corrected",
    "repeated": "Skipped, as they were learned before",
    "conflicting": "Skipped, as their labels have been corrected since (see --overrule)",
    "too_late": "Skipped, as they correct rows that are no longer kept (see --max-waiting)",
    "unlabelled": "Not learned, as they have no label",
    "unknown": "Skipped, as their ids were never predicted or have expired",
    "predicted": "Rows predicted",
    "asked_again": "Rows that were asked about again, and count once",
    "changed": "Rows whose ids wait already with other values, which their labels will go with",
    "expired": "Rows that expired without a label",
    "alarms": "Drift alarms",
}
SCORE_QUANTILES = {"p10": 0.1, "median": 0.5, "p90": 0.9, "p99": 0.99}
SIGNALS = ("drift", "missing", "unseen")

_KINDS = ("number", "category", "entity")
_FEATURES_BY_DAY = 6  # for each signal


def status_of(state: State, n_days: int | None = None) -> dict[str, Any]:
    """Describe the state. With `n_days`, only so many of the latest days are listed."""
    monitor, ledger, history = state.monitor, state.timeline.ledger, state.setup.history
    counts, watch = monitor.scorecard.counts.tolist(), monitor.features
    labels_have_rows = state.setup.keeps_rows or not state.totals["predicted"]
    return {
        "model": name_of(state.model),
        "target": state.model.schema_.target,
        "positive": state.model.encoder_.classes.labels[POSITIVE],
        "history": list(history.notes()) if history else [],
        "counts": {name: state.totals[name] for name in COUNTED},
        "waiting": ledger.n_waiting,
        "max_waiting": state.max_waiting,
        "held": len(state.timeline.queue.held.y),
        "in_line": state.n_in_line,
        "latest_row": date_text(monitor.latest_date),
        "rows_since_latest_labelled": counts[N_ROWS] - counts[N_ROWS_IN_REACH],
        "measures": list(map(_measures, monitor.measured(labels_have_rows))),
        "alarms": alarms_of(monitor),
        "features": _features(watch),
        "days": _days(watch.days, watch.names, watch.days.slots()[-(n_days or 0) :]),
    }


def _number(value: Any) -> float | None:
    """JSON has no NaN, so a value that is not finite becomes None."""
    return float(value) if math.isfinite(value) else None


def _measures(measured: Measured) -> dict[str, Any]:
    return {
        "span": measured.span,
        "labels": measured.labels,
        "positives": measured.positives,
        "labelled_share": _number(measured.labelled_share),
        **{name: _number(value) for name, value in measured.measures.items()},
        "withheld_because": measured.withheld_because,
    }


def _features(watch: FeatureWatch) -> list[dict[str, Any]]:
    """Describe each feature in the latest window of rows."""
    if not watch.n_compared:
        return []
    return [
        {
            "name": name,
            "kind": _KINDS[kind],
            "has_alarm": bool(feature["n_windows_alarmed"]),
            "drift": None if kind == ENTITY else float(feature["levels"][DRIFT]),
            "missing": _number(feature["missing"]),
            "usual_missing": _number(feature["usual_missing"]),
            "unseen": float(feature["levels"][UNSEEN]),
            "median": _number(feature["median"]) if kind == NUMBER else None,
            "usual_median": _number(feature["usual_median"]) if kind == NUMBER else None,
        }
        for name, kind, feature in zip(watch.names, watch.kinds, watch.features, strict=True)
    ]


def _days(days: Days, names: list[str], slots: np.ndarray) -> list[dict[str, Any]]:
    """Describe these days. Each signal is given for the features in which it has been highest."""
    peaks = days.highest[slots].max(axis=0, initial=0)
    shown = [
        [
            j
            for j in np.argsort(-of_signal, kind="stable")[:_FEATURES_BY_DAY].tolist()
            if of_signal[j]
        ]
        for of_signal in peaks.T
    ]
    listed = []
    for slot in slots:
        day, n_rows, n_alerts = days.counts[slot].tolist()
        scores = quantiles(days.scores[slot], list(SCORE_QUANTILES.values())).tolist()
        highest = days.highest[slot].astype(float).round(4)
        levels: dict[str, dict[str, float]] = {signal: {} for signal in SIGNALS}
        if highest.any():  # On a day of few rows, no window may have ended.
            for k, signal in enumerate(SIGNALS):
                levels[signal] = {names[j]: float(highest[j, k]) for j in shown[k]}
        listed.append(
            {
                "date": datetime.fromtimestamp(day * SECONDS_IN_DAY, UTC).date().isoformat(),
                "rows": n_rows,
                "alerts": n_alerts,
                "alert_rate": n_alerts / n_rows,
                "scores": dict(zip(SCORE_QUANTILES, scores, strict=True)),
                **levels,
            }
        )
    return listed
