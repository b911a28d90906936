"""What share of the rows the labels cover, and which measures they can therefore support.

If only flagged rows get labels, recall comes out as 1 whatever it is. If only positives do, so does
precision. Such a figure is worse than none.
"""

import math
from typing import NamedTuple

from skewstream.arrays import Records
from skewstream.evaluation.measures import ACTUAL, MEASURES, PREDICTED
from skewstream.live.monitoring.scorecard import (
    N_FLAGGED_IN_REACH,
    N_LABELS,
    N_ROWS,
    N_ROWS_IN_REACH,
    Scorecard,
    Tally,
)
from skewstream.schema import POSITIVE

_NEARLY_ALL = 0.9
# Flagged rows may be this much likelier to have labels than others, or this much less likely.
_FAIR_RATIO = 1.5
_CLEAR_DEVIATIONS = 3.0
# A stretch without a label for any unflagged negative is no chance once it is so many gaps long.
_USUAL_GAPS, _FEWEST_ROWS = 10, 100

_ONE_SIDED = "lately only positives or flagged rows have got labels"
_UNEVEN = "flagged rows and the others do not get labels alike"


class Span(NamedTuple):
    """Some labels, and the rows from the oldest to the newest that they belong to."""

    tally: Tally
    n_rows: int
    n_flagged: int

    @staticmethod
    def of(labels: Records, n_classes: int) -> "Span":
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
        """Whether about as many of the labelled rows were flagged as of all."""
        found, expected = (
            self.n_flagged_labels,
            self.n_labels * self.n_flagged / max(self.n_rows, 1),
        )
        is_near = expected / _FAIR_RATIO <= found <= expected * _FAIR_RATIO
        return is_near or abs(found - expected) <= _CLEAR_DEVIATIONS * math.sqrt(expected + 1)


class Measured(NamedTuple):
    span: str
    labels: int
    positives: int
    measures: dict[str, float]  # NaN where the labels cannot support one
    labelled_share: float
    withheld_because: str | None


def measure(card: Scorecard) -> list[Measured]:
    """Over the latest labels, and over all."""
    latest, fault = _latest_span(card.latest_labels(), card.overall.counts.shape[1])
    counts = card.counts.tolist()
    overall = Span(card.overall, counts[N_ROWS_IN_REACH], counts[N_FLAGGED_IN_REACH])
    return [
        _measured("latest", latest, latest.n_labels / max(latest.n_rows, 1), fault),
        _measured("all", overall, counts[N_LABELS] / max(counts[N_ROWS], 1), fault),
    ]


def _latest_span(labels: Records, n_classes: int) -> tuple[Span, str | None]:
    """The span to be measured, and what is wrong with its labels if they are one-sided."""
    whole = Span.of(labels, n_classes)
    if whole.is_complete:
        return whole, None
    cleared = labels[(labels["y"] != POSITIVE) & (labels["chosen"] != POSITIVE)]
    if not len(cleared):
        return whole, _ONE_SIDED
    rows, front = labels["n_rows_before"], cleared["n_rows_before"].max()
    usual_gap = (front - cleared["n_rows_before"].min() + 1) / len(cleared)
    by_chance = max(_USUAL_GAPS * usual_gap, _FEWEST_ROWS)
    if rows.max() - front <= by_chance:
        return whole, None
    # Positives are often known sooner than negatives. They count once those have caught up.
    if rows.max() - front <= by_chance + 2 * cleared["delay"].max():
        return Span.of(labels[rows <= front], n_classes), None
    tail = Span.of(labels[rows > front], n_classes)
    newest_cleared = labels[rows == front][0]
    n_flagged = labels[rows.argmax()]["n_flagged_before"] - newest_cleared["n_flagged_before"]
    return Span(tail.tally, int(rows.max() - front), max(n_flagged, tail.n_flagged)), _ONE_SIDED


def _measured(name: str, span: Span, share: float, fault: str | None) -> Measured:
    if not (fault or span.is_complete or span.is_fair_sample):
        fault = _UNEVEN
    measures = span.tally.measures()
    if fault:
        supported = {"precision": measures["precision"]} if span.covers_flagged else {}
        measures = dict.fromkeys(MEASURES, math.nan) | supported
    n_positives = int(span.tally.counts[ACTUAL, POSITIVE])
    return Measured(name, span.n_labels, n_positives, measures, share, fault)
