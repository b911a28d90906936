"""A live model's running measures and drift alarms."""

from typing import NamedTuple

import numpy as np
import polars as pl

from skewstream.arrays import Floats, Ints
from skewstream.detectors.base import DRIFT, Detector
from skewstream.detectors.class_adwin import ClassADWIN
from skewstream.evaluation.measures import (
    ACTUAL,
    N_SCORE_BINS,
    areas_under_curves,
    count_outcomes,
    measures_of,
    score_bins,
)
from skewstream.online.recent import RecentRows, new_recent_rows
from skewstream.schema import POSITIVE, Schema

RECENT_LABELS = 5_000
_ALARMS_KEPT = 100


class Tally(NamedTuple):
    counts: Ints
    histogram: Floats

    def add(self, y: Ints, chosen: Ints, scores: Floats) -> "Tally":
        self.counts[:] += count_outcomes(y, chosen, max(len(y), 1), self.counts.shape[1]).sum(
            axis=0
        )
        np.add.at(self.histogram, (score_bins(scores), (y == POSITIVE).astype(int)), 1)
        return self

    def row(self) -> dict[str, float]:
        sizes = {"labels": self.counts[ACTUAL].sum(), "positives": self.counts[ACTUAL, POSITIVE]}
        measures = {name: values[0] for name, values in measures_of(self.counts[None]).items()}
        return (
            sizes
            | measures
            | dict(zip(("auc", "pr_auc"), areas_under_curves(self.histogram), strict=True))
        )


def _new_tally(n_classes: int) -> Tally:
    return Tally(np.zeros((3, n_classes), np.int64), np.zeros((N_SCORE_BINS, 2)))


class Monitor(NamedTuple):
    overall: Tally
    recent: RecentRows  # of the chosen class and the score
    detector: Detector
    alarms: Ints  # how many labels had come at each of the latest; zeros fill the rest

    def add(self, X: Floats, y: Ints, chosen: Ints, scores: Floats) -> int:
        """Take in labels with the predictions that their rows got. Returns the number of alarms."""
        fired = np.flatnonzero(self.detector.process(X, y, chosen, scores) == DRIFT)
        self.alarms[:] = np.r_[self.alarms, self.recent.n_added[0] + fired + 1][-_ALARMS_KEPT:]
        self.overall.add(y, chosen, scores)
        self.recent.add(np.column_stack([chosen, scores]), y, np.ones(len(y)))
        return len(fired)

    def measures(self) -> pl.DataFrame:
        outcomes, y, _ = self.recent.in_order()
        latest = _new_tally(self.overall.counts.shape[1]).add(
            y, outcomes[:, 0].astype(np.int64), outcomes[:, 1]
        )
        return pl.DataFrame(
            [{"span": "latest"} | latest.row(), {"span": "all"} | self.overall.row()]
        )


def new_monitor(schema: Schema) -> Monitor:
    recent = new_recent_rows(RECENT_LABELS, Schema.numeric(2))
    return Monitor(
        _new_tally(schema.n_classes),
        recent,
        ClassADWIN().start(schema, 0),
        np.zeros(_ALARMS_KEPT, np.int64),
    )
