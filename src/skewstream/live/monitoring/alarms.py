"""The alarms of a live model in words: on its features, its alert rate and its errors."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import numpy as np

from skewstream.live.monitoring.comparison import CATEGORY, DRIFT, MISSING, NUMBER, UNSEEN
from skewstream.live.monitoring.days import LAST_DATE, SECONDS_IN_DAY
from skewstream.live.monitoring.monitor import Monitor

# A day's alert rate is compared with the median of so many days before it.
_USUAL_DAYS, _FEWEST_USUAL_DAYS = 14, 3
_ODD_FACTOR, _CLEAR_DEVIATIONS = 3.0, 5.0
_DAYS_WITH_ALARMS = 30


def date_text(date: float) -> str | None:
    """In ISO 8601, from seconds since 1970."""
    if math.isnan(date):
        return None
    moment = datetime.fromtimestamp(min(max(date, 0.0), LAST_DATE), UTC)
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def alarms_of(monitor: Monitor) -> list[dict[str, Any]]:
    """The newest first. An alarm on errors has no end, as the detector starts afresh at once."""
    alarms = [*_on_errors(monitor), *_on_alerts(monitor), *_on_features(monitor)]
    return sorted(alarms, key=lambda alarm: alarm["since"] or "")[::-1]


def _alarm(
    signal: str, text: str, since: float, until: float, lasts: bool, feature: str | None = None
) -> dict[str, Any]:
    dates = {"since": date_text(since), "until": date_text(until)}
    return {"signal": signal, "feature": feature, "is_active": lasts, **dates, "text": text}


def _on_errors(monitor: Monitor) -> Iterator[dict[str, Any]]:
    for n_labels, date in zip(monitor.alarms.tolist(), monitor.alarm_dates.tolist(), strict=True):
        text = f"Errors on one class rose: a drift alarm came at label {n_labels:,}."
        yield _alarm("errors", text, date, math.nan, lasts=False)


def _on_alerts(monitor: Monitor) -> Iterator[dict[str, Any]]:
    days = monitor.features.days
    dates, n_rows, n_alerts = days.counts[days.slots()].T
    rates = n_alerts / n_rows
    for i in range(max(len(dates) - _DAYS_WITH_ALARMS, _FEWEST_USUAL_DAYS), len(dates)):
        start, end = dates[i] * float(SECONDS_IN_DAY), (dates[i] + 1) * float(SECONDS_IN_DAY)
        usual = float(np.median(rates[max(i - _USUAL_DAYS, 0) : i]))
        expected = usual * n_rows[i]
        is_odd = not usual / _ODD_FACTOR <= rates[i] <= usual * _ODD_FACTOR
        is_clear = abs(n_alerts[i] - expected) > _CLEAR_DEVIATIONS * math.sqrt(expected + 1)
        if is_odd and is_clear and not end <= monitor.end_of_first_rows:
            text = f"{rates[i]:.2%} of the day's rows were flagged, against a usual {usual:.2%}."
            is_latest = i == len(dates) - 1
            yield _alarm("alert_rate", text, start, math.nan if is_latest else end, is_latest)


def _on_features(monitor: Monitor) -> Iterator[dict[str, Any]]:
    watch, kinds = monitor.features, monitor.features.kinds
    for alarm in watch.alarms:
        name, found, kind = watch.names[alarm["feature"]], alarm["found"], kinds[alarm["feature"]]
        drift, _, unseen = found["levels"]
        if alarm["signal"] == MISSING:
            signal = "missing"
            text = (
                f"{name!r} is missing in {found['missing']:.0%} of the rows, against a usual "
                f"{found['usual_missing']:.0%}."
            )
        elif alarm["signal"] == UNSEEN and kind != NUMBER:
            signal, what = "unseen", "categories" if kind == CATEGORY else "values"
            text = f"{name!r} has {what} that were never seen before in {unseen:.0%} of the rows."
        else:
            signal = "drift" if alarm["signal"] == DRIFT else "unseen"
            text = f"{name!r} has drifted by {drift:.2f}, on a scale from 0 to 1."
            if kind == NUMBER:
                text += (
                    f" Its median is {found['median']:,.6g} against a usual "
                    f"{found['usual_median']:,.6g}, and {unseen:.0%} of its values lie outside "
                    "the usual range."
                )
        if alarm["is_accepted"]:
            text += " That has lasted, and now counts as usual."
        since, until = float(alarm["since"]), float(alarm["until"])
        yield _alarm(signal, text, since, until, math.isnan(until), name)
