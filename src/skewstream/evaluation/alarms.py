"""Scoring detectors against a scenario's known drifts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from skewstream.streams.base import DriftSpan

# How many rows after a drift's end an alarm still counts for it; 100 positives at a share of 1 %.
GRACE = 10_000


def score_alarms(rows: Sequence[int], spans: Sequence[DriftSpan]) -> dict[str, Any]:
    """Match the `rows` at which a detector fired with the true drifts.

    An alarm counts for a drift from its start until GRACE rows after its end, or until the next
    drift starts. The delay runs from the start to the first such alarm, and further ones are
    repeats. Every other alarm is false.
    """
    alarms, delays = np.array(rows, np.int64), []
    is_for_any_drift = np.zeros(len(alarms), bool)
    for span, following in zip(spans, [*spans[1:], None], strict=False):
        end = span.end + GRACE
        if following:
            end = min(end, following.start - 1)
        is_for_drift = (alarms >= span.start) & (alarms <= end)
        is_for_any_drift |= is_for_drift
        delays += (alarms[is_for_drift][:1] - span.start).tolist()
    return {
        "drifts": len(spans),
        "missed": len(spans) - len(delays),
        "delay": float(np.mean(delays)) if delays else np.nan,
        "repeats": int(is_for_any_drift.sum()) - len(delays),
        "false_alarms": int((~is_for_any_drift).sum()),
    }
