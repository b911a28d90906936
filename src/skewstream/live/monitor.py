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
    recent: Floats  # a ring of the latest labels, each with its chosen class and score
    detector: Detector
    alarms: Ints  # how many labels had come at each of the latest; zeros fill the rest

    def add(self, X: Floats, y: Ints, chosen: Ints, scores: Floats) -> int:
        """Take in labels with the predictions that their rows got. Returns the number of alarms."""
        fired = np.flatnonzero(self.detector.process(X, y, chosen, scores) == DRIFT)
        numbers = self.n_labels + np.arange(len(y))
        self.alarms[:] = np.r_[self.alarms, numbers[fired] + 1][-_ALARMS_KEPT:]
        self.recent[numbers[-RECENT_LABELS:] % RECENT_LABELS] = np.c_[y, chosen, scores][
            -RECENT_LABELS:
        ]
        self.overall.add(y, chosen, scores)
        return len(fired)

    @property
    def n_labels(self) -> int:
        return int(self.overall.counts[ACTUAL].sum())

    def validate(self, schema: Schema) -> None:
        if not ((self.recent >= 0) & (self.recent <= schema.n_classes - 1)).all():
            raise ValueError("the latest labels do not fit the schema")

    def measures(self) -> pl.DataFrame:
        y, chosen, scores = self.recent[: self.n_labels].T
        latest = _new_tally(self.overall.counts.shape[1]).add(
            y.astype(np.int64), chosen.astype(np.int64), scores
        )
        return pl.DataFrame(
            [{"span": "latest"} | latest.row(), {"span": "all"} | self.overall.row()]
        )


def new_monitor(schema: Schema) -> Monitor:
    recent = np.zeros((RECENT_LABELS, 3))
    return Monitor(
        _new_tally(schema.n_classes),
        recent,
        ClassADWIN().start(schema, 0),
        np.zeros(_ALARMS_KEPT, np.int64),
    )
