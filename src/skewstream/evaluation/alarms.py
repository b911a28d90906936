"""Scoring detectors against a scenario's known drifts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from skewstream.streams.base import DriftSpan

# How many rows after a drift's end an alarm still counts for it; 100 positives at a share of 1 %.
GRACE = 10_000


def score_alarms(rows: Sequence[int], spans: Sequence[DriftSpan]) -> dict[str, Any]:
    """The delay runs from a drift's start to its first alarm. Further alarms for it are repeats."""
    alarms, delays = np.array(rows, np.int64), []
    explained = np.zeros(len(alarms), bool)
    for span, following in zip(spans, [*spans[1:], None], strict=False):
        end = min(span.end + GRACE, following.start - 1) if following else span.end + GRACE
        own = (alarms >= span.start) & (alarms <= end)
        explained |= own
        delays += (alarms[own][:1] - span.start).tolist()
    return {
        "drifts": len(spans),
        "missed": len(spans) - len(delays),
        "delay": float(np.mean(delays)) if delays else np.nan,
        "repeats": int(explained.sum()) - len(delays),
        "false_alarms": int((~explained).sum()),
    }
