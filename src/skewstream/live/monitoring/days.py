"""Each day's rows, alerts and scores, and how far its features stood from the usual."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Floats32, Ints
from skewstream.durations import SECONDS_IN
from skewstream.errors import InvalidStateError
from skewstream.jit import row_kernel
from skewstream.schema import POSITIVE
from skewstream.storage.states import Stored

DAYS_KEPT = 400
SECONDS_IN_DAY = SECONDS_IN["d"]
LAST_DATE = 253_402_214_400.0  # 31 December 9999

DAY, N_ROWS, N_ALERTS = range(3)  # the columns of `Days.counts`
# The scores are counted in bins of equal width in log odds.
_N_BINS, _WIDEST_LOG_ODDS = 128, 16.0
_BIN_WIDTH = 2 * _WIDEST_LOG_ODDS / _N_BINS
_ROWS_ABOVE = 20  # So many rows above a threshold are enough to place it.
_LEAST_SCORE = 1e-9  # Scores are kept this far from 0 and 1, so that their log odds are finite.


class Days(NamedTuple):
    """The figures of the latest days.

    A day since 1970, in UTC, has the slot day % DAYS_KEPT until a later one takes that.
    """

    counts: Ints  # of shape (DAYS_KEPT, 3)
    scores: Ints  # of shape (DAYS_KEPT, _N_BINS): a histogram for each day
    highest: Floats32  # of shape (DAYS_KEPT, n_features, 3): of drift, missing and unseen values

    def slots(self) -> Ints:
        """The slots in use, from the first day to the last."""
        used = np.flatnonzero(self.counts[:, N_ROWS])
        return used[self.counts[used, DAY].argsort()]

    def latest_slots(self, n_rows: float) -> Ints:
        """The slots of as many of the latest days as it takes to have so many rows."""
        slots = self.slots()[::-1]
        return slots[: self.counts[slots, N_ROWS].cumsum().searchsorted(n_rows) + 1]

    def alert_rate(self, n_rows: int) -> float:
        """The share of flagged rows in the latest days that have at least so many rows."""
        counts = self.counts[self.latest_slots(n_rows)].sum(axis=0)
        return counts[N_ALERTS] / max(counts[N_ROWS], 1)

    def median_log_odds(self, slots: Ints) -> Floats:
        """The median log odds of each of these days' scores, to within a bin."""
        reached = self.scores[slots].cumsum(axis=1)
        middle_bins = (2 * reached < reached[:, -1:]).sum(axis=1)
        return (middle_bins + 0.5) * _BIN_WIDTH - _WIDEST_LOG_ODDS

    def score_exceeded_by(self, share: float) -> float | None:
        """The score that this share of the latest rows have exceeded, if there are any rows."""
        counts = self.scores[self.latest_slots(_ROWS_ABOVE / share)].sum(axis=0)
        return float(quantiles(counts, [1 - share])[0]) if counts.any() else None

    def stored_parts(self) -> dict[str, np.ndarray]:
        slots = self.slots()
        return {name: column[slots] for name, column in self._asdict().items()}

    def restore(self, stored: Stored) -> None:
        days = stored.counts("counts", None, 3)[:, DAY]
        for name, column in self._asdict().items():
            column[days % DAYS_KEPT] = stored.array(
                name, column.dtype, len(days), *column.shape[1:]
            )
        are_counted = (self.scores.sum(axis=1) == self.counts[:, N_ROWS]).all()
        if not are_counted or days.max(initial=0) > LAST_DATE / SECONDS_IN_DAY:
            raise InvalidStateError("its days are broken")


def quantiles(counts: Ints, shares: Sequence[float]) -> Floats:
    """The quantiles of the scores in one histogram, interpolated within its bins."""
    bins = np.flatnonzero(counts)
    reached = np.cumsum(counts)[bins]
    edges = np.stack([bins, bins + 1], axis=1).ravel() * _BIN_WIDTH - _WIDEST_LOG_ODDS
    below_edges = np.stack([reached - counts[bins], reached], axis=1).ravel() / reached[-1]
    return 1 / (1 + np.exp(-np.interp(shares, below_edges, edges)))


def new_days(n_features: int) -> Days:
    return Days(
        np.zeros((DAYS_KEPT, 3), np.int64),
        np.zeros((DAYS_KEPT, _N_BINS), np.int64),
        np.zeros((DAYS_KEPT, n_features, 3), np.float32),
    )


@row_kernel
def count_answers(days: Days, dates: Floats, proba: Floats, chosen: Ints, latest: float) -> float:
    """Count each answer for its day. Returns the latest of `dates` and `latest`, which may be NaN.

    Parameters
    ----------
    dates : shape (n_rows,)
        In seconds since 1970.
    proba : shape (n_rows, n_classes)
    chosen : shape (n_rows,)
    """
    for i in range(len(dates)):
        latest = latest if latest > dates[i] else dates[i]
        day = int(min(max(dates[i], 0.0), LAST_DATE) // SECONDS_IN_DAY)
        slot = day % DAYS_KEPT
        counts = days.counts[slot]
        if day > counts[DAY]:
            counts[DAY], counts[N_ROWS], counts[N_ALERTS] = day, 0, 0
            for score_bin in range(_N_BINS):
                days.scores[slot, score_bin] = 0
            for feature in range(days.highest.shape[1]):
                for signal in range(3):
                    days.highest[slot, feature, signal] = 0.0
        if day == counts[DAY]:
            score = min(max(proba[i, POSITIVE], _LEAST_SCORE), 1 - _LEAST_SCORE)
            position = (math.log(score / (1 - score)) + _WIDEST_LOG_ODDS) / _BIN_WIDTH
            days.scores[slot, min(max(int(position), 0), _N_BINS - 1)] += 1
            counts[N_ROWS] += 1
            counts[N_ALERTS] += chosen[i] == POSITIVE
    return latest
