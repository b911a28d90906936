"""A live model's running measures and drift alarms."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from skewstream.arrays import Floats, Ints
from skewstream.errors import InvalidStateError
from skewstream.evaluation.measures import (
    ACTUAL,
    N_SCORE_BINS,
    areas_under_curves,
    count_outcomes,
    measures_of,
    score_bins,
)
from skewstream.schema import POSITIVE, UNLABELLED
from skewstream.storage.states import Stored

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


class Monitor:
    def __init__(self, n_classes: int) -> None:
        self.overall = _new_tally(n_classes)
        self.recent = np.empty((0, 3))  # the latest labels, each with its chosen class and score
        self.alarms = np.empty(0, np.int64)  # how many labels had come at each of the latest

    def add(self, y: Ints, chosen: Ints, scores: Floats, alarms: Ints) -> None:
        """Take in events with the answers that their rows got, and those at which alarms came."""
        labelled = y != UNLABELLED
        numbers = self.overall.counts[ACTUAL].sum() + np.cumsum(labelled)
        self.alarms = np.r_[self.alarms, numbers[alarms]][-_ALARMS_KEPT:]
        outcomes = y[labelled], chosen[labelled], scores[labelled]
        latest = np.column_stack([column[-RECENT_LABELS:] for column in outcomes])
        self.recent = np.r_[self.recent, latest][-RECENT_LABELS:]
        self.overall.add(*outcomes)

    def add_classes(self, n_added: int) -> None:
        self.overall = self.overall._replace(
            counts=np.pad(self.overall.counts, ((0, 0), (0, n_added)))
        )

    def measures(self) -> pl.DataFrame:
        y, chosen, scores = self.recent.T
        latest = _new_tally(self.overall.counts.shape[1]).add(
            y.astype(np.int64), chosen.astype(np.int64), scores
        )
        return pl.DataFrame(
            [{"span": "latest"} | latest.row(), {"span": "all"} | self.overall.row()]
        )

    def stored_parts(self) -> dict[str, Any]:
        return vars(self)

    def restore(self, stored: Stored) -> None:
        stored.fill("overall", self.overall)
        self.recent = stored.array("recent", np.float64, None, 3)
        self.alarms = stored.counts("alarms", None)
        if not ((self.recent >= 0) & (self.recent <= stored.schema.n_classes - 1)).all():
            raise InvalidStateError("the latest labels do not fit the schema")
