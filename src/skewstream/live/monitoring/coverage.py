"""What share of the rows the labels cover, and which measures they can therefore support.

If only flagged rows get labels, recall comes out as 1 whatever it is. If only positives do, so does
precision. Such a figure is worse than none.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Records
from skewstream.evaluation.measures import ACTUAL, BASIC_MEASURES, PREDICTED
from skewstream.live.monitoring.scorecard import (
    N_FLAGGED_IN_REACH,
    N_LABELS,
    N_ROWS,
    N_ROWS_IN_REACH,
    Scorecard,
    Tally,
)
from skewstream.schema import POSITIVE

_NEARLY_ALL = 0.9  # Rows of which this share has labels count as completely labelled.
# Flagged rows may be this much likelier to have labels than others, or this much less likely.
_FAIR_RATIO = 1.5
_CLEAR_DEVIATIONS = 3.0  # A smaller difference, in standard deviations, may be chance.
# A stretch without a label for any unflagged negative is no chance once it is so many gaps long.
_USUAL_GAPS, _FEWEST_ROWS = 10, 100

_ONE_SIDED = "lately only positives or flagged rows have got labels"
_UNEVEN = "flagged rows and the others do not get labels alike"


class Span(NamedTuple):
    """Some labels, and the rows from the oldest to the newest that they belong to."""

    tally: Tally
    n_rows: int
    n_flagged: int  # of those rows, the ones that were predicted to be positive

    @staticmethod
    def of(labels: Records, n_classes: int) -> Span:
        tally = Tally.of(labels, n_classes)
        if not len(labels):
            return Span(tally, 0, 0)
        first, last = labels[[labels["n_rows_before"].argmin(), labels["n_rows_before"].argmax()]]
        n_flagged = last["n_flagged_before"] - first["n_flagged_before"]
        n_rows = last["n_rows_before"] - first["n_rows_before"]
        return Span(tally, int(n_rows) + 1, int(n_flagged + (last["chosen"] == POSITIVE)))

    @property
    def n_labels(self) -> int:
        return int(self.tally.counts[ACTUAL].sum())

    @property
    def n_flagged_labels(self) -> int:
        return int(self.tally.counts[PREDICTED, POSITIVE])

    @property
    def covers_flagged(self) -> bool:
        return self.n_flagged_labels >= _NEARLY_ALL * self.n_flagged

    @property
    def is_complete(self) -> bool:
        n_others = self.n_labels - self.n_flagged_labels
        return self.covers_flagged and n_others >= _NEARLY_ALL * (self.n_rows - self.n_flagged)

    @property
    def is_fair_sample(self) -> bool:
        """Whether flagged rows have labels about as often as the others."""
        n_found, n_others = self.n_flagged_labels, self.n_rows - self.n_flagged
        # The two groups' shares of labelled rows, multiplied out since a group may be empty.
        flagged_weight = n_found * n_others
        others_weight = (self.n_labels - n_found) * self.n_flagged
        is_near = others_weight / _FAIR_RATIO <= flagged_weight <= others_weight * _FAIR_RATIO
        expected = self.n_labels * self.n_flagged / max(self.n_rows, 1)
        return is_near or abs(n_found - expected) <= _CLEAR_DEVIATIONS * math.sqrt(expected + 1)


class Measured(NamedTuple):
    """The measures of one span of labels."""

    span: str  # "latest" or "all"
    labels: int
    positives: int
    measures: dict[str, float]  # NaN where the labels cannot support one
    labelled_share: float  # NaN if it is not known
    withheld_because: str | None


def measure(card: Scorecard, alert_rate_of: Callable[[int], float] | None) -> list[Measured]:
    """Measure the latest labels, and all of them.

    Without ids, nothing says which predicted row a label is for. Then the labelled rows are only
    compared with as many of the latest predicted ones, whose rate `alert_rate_of` gives.
    """
    latest, objection = _latest_span(card.latest_labels(), card.overall.counts.shape[1])
    counts = card.counts.tolist()
    overall = Span(card.overall, counts[N_ROWS_IN_REACH], counts[N_FLAGGED_IN_REACH])
    shares = latest.n_labels / max(latest.n_rows, 1), counts[N_LABELS] / max(counts[N_ROWS], 1)
    if alert_rate_of:
        shares = math.nan, math.nan
        latest, overall = (
            span._replace(n_flagged=round(alert_rate_of(span.n_labels) * span.n_rows))
            for span in (latest, overall)
        )
    return [
        _measured("latest", latest, shares[0], objection),
        _measured("all", overall, shares[1], objection),
    ]


def _latest_span(labels: Records, n_classes: int) -> tuple[Span, str | None]:
    """The span to be measured, and what is wrong with its labels if they are one-sided."""
    whole = Span.of(labels, n_classes)
    if whole.is_complete:
        return whole, None
    # A row is cleared if it is found negative without having been flagged.
    cleared = labels[(labels["y"] != POSITIVE) & (labels["chosen"] != POSITIVE)]
    if not len(cleared):
        return whole, _ONE_SIDED
    rows, last_cleared = labels["n_rows_before"], cleared[cleared["n_rows_before"].argmax()]
    usual_gap = (np.ptp(cleared["n_rows_before"]) + 1) / len(cleared)
    n_beyond = int(rows.max() - last_cleared["n_rows_before"])
    # Positives are often known sooner than negatives, which does no harm while both keep coming.
    if n_beyond <= max(_USUAL_GAPS * usual_gap, _FEWEST_ROWS) + 2 * cleared["delay"].max():
        return whole, None
    tail = Tally.of(labels[rows > last_cleared["n_rows_before"]], n_classes)
    newest = labels[rows.argmax()]
    n_flagged_so_far = newest["n_flagged_before"] + (newest["chosen"] == POSITIVE)
    n_flagged = n_flagged_so_far - last_cleared["n_flagged_before"]
    return Span(tail, n_beyond, int(n_flagged)), _ONE_SIDED


def _measured(name: str, span: Span, share: float, objection: str | None) -> Measured:
    """Measure a span, and withhold what its labels cannot support."""
    if not (objection or span.is_complete or span.is_fair_sample):
        objection = _UNEVEN
    measures = span.tally.measures()
    if objection:
        is_supported = span.covers_flagged and not math.isnan(share)
        supported = {"precision": measures["precision"]} if is_supported else {}
        measures = dict.fromkeys(BASIC_MEASURES, math.nan) | supported
    n_positives = int(span.tally.counts[ACTUAL, POSITIVE])
    return Measured(name, span.n_labels, n_positives, measures, share, objection)
