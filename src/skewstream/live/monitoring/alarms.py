"""The alarms of a live model in words: on its features, its alerts and scores, and its errors."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import numpy as np

from skewstream.arrays import Floats
from skewstream.live.monitoring.comparison import CATEGORY, DRIFT, MISSING, NUMBER, UNSEEN
from skewstream.live.monitoring.days import LAST_DATE, SECONDS_IN_DAY
from skewstream.live.monitoring.monitor import Monitor

# A day is compared with so many before it, but not the very last, which may have been just as odd.
_USUAL_DAYS, _FEWEST_USUAL_DAYS, _DAYS_LEFT_OUT = 28, 3, 2
# A count of alerts is odd if it lies outside the usual range by this factor and by so many standard
# deviations. A median score is odd if its odds differ from every usual day's by a factor of 20.
_ODD_FACTOR, _CLEAR_DEVIATIONS, _ODD_LOG_ODDS = 2.5, 5.0, math.log(20)
_FEWEST_ROWS = 30  # for a day to be judged
_DAYS_WITH_ALARMS = 30  # Only so many of the latest days are judged.


def date_text(date: float) -> str | None:
    """Write seconds since 1970 in ISO 8601, or give None for NaN."""
    if math.isnan(date):
        return None
    moment = datetime.fromtimestamp(min(max(date, 0.0), LAST_DATE), UTC)
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def alarms_of(monitor: Monitor) -> list[dict[str, Any]]:
    """List all alarms, the newest first.

    An alarm on errors has no end, as the detector starts afresh at once.
    """
    alarms = [*_on_errors(monitor), *_on_days(monitor), *_on_features(monitor)]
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


def _on_days(monitor: Monitor) -> Iterator[dict[str, Any]]:
    """The alarms on days whose alert rates or scores lie far outside those of the days before."""
    days = monitor.features.days
    slots = days.slots()[-(_DAYS_WITH_ALARMS + _USUAL_DAYS + _DAYS_LEFT_OUT) :]
    dates, n_rows, n_alerts = days.counts[slots].T
    rates, medians = n_alerts / n_rows, days.median_log_odds(slots)
    first_judged = max(len(slots) - _DAYS_WITH_ALARMS, _DAYS_LEFT_OUT + _FEWEST_USUAL_DAYS)
    for i in range(first_judged, len(slots)):
        start, end = dates[i] * float(SECONDS_IN_DAY), (dates[i] + 1) * float(SECONDS_IN_DAY)
        if end <= monitor.end_of_first_rows or n_rows[i] < _FEWEST_ROWS:
            continue
        usual = slice(max(i - _DAYS_LEFT_OUT - _USUAL_DAYS, 0), i - _DAYS_LEFT_OUT)
        is_latest = i == len(slots) - 1
        when = start, math.nan if is_latest else end, is_latest
        if _is_odd_count(n_alerts[i], n_rows[i] * rates[usual]):
            usual_rate = np.median(rates[usual])
            text = (
                f"{rates[i]:.2%} of the day's rows were flagged, against a usual {usual_rate:.2%}."
            )
            yield _alarm("alert_rate", text, *when)
        if np.abs(medians[i] - medians[usual]).min() > _ODD_LOG_ODDS:
            log_odds = np.array([medians[i], np.median(medians[usual])])
            score, usual_score = 1 / (1 + np.exp(-log_odds))
            text = (
                f"The day's median score is about {score:.2g}, against a usual {usual_score:.2g}."
            )
            yield _alarm("scores", text, *when)


def _is_odd_count(count: int, usual_counts: Floats) -> bool:
    nearest = min(max(count, usual_counts.min()), usual_counts.max())
    is_far = not nearest / _ODD_FACTOR <= count <= nearest * _ODD_FACTOR
    return is_far and abs(count - nearest) > _CLEAR_DEVIATIONS * math.sqrt(nearest + 1)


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
