"""One model's measures over each window of a stream, gathered block by block."""

from typing import NamedTuple

import numpy as np
import polars as pl

from skewstream.arrays import Floats, Ints
from skewstream.evaluation.measures import (
    ACTUAL,
    BASIC_MEASURES,
    MEASURES,
    N_SCORE_BINS,
    count_outcomes,
    measures_of,
    pairwise_auc,
    ranking_measures,
)
from skewstream.schema import POSITIVE

# A cumulative PMAUC would need a histogram for each pair of classes.
CUMULATIVE_MEASURES = tuple(name for name in MEASURES if name != "pmauc")


class Answers(NamedTuple):
    """Consecutive rows of a stream, with a model's answers to them."""

    windows: Ints  # the number of each row's window, which never falls
    dates: Floats  # in seconds since 1970, or NaN
    truth: Ints  # UNLABELLED for a row that is not scored
    chosen: Ints  # the predicted classes
    proba: Floats  # of shape (n_rows, n_classes)

    def take(self, rows: slice) -> Answers:
        return Answers._make(column[rows] for column in self)


class Scoreboard:
    """Measures each window as soon as the next one starts, and holds its answers till then."""

    def __init__(self, n_classes: int) -> None:
        self._n_rows, self._totals = 0, np.zeros((3, n_classes), np.int64)
        self._histogram = np.zeros((N_SCORE_BINS, 2))
        self._held: list[Answers] = []
        self._scored: list[dict[str, np.ndarray]] = []

    def add(self, answers: Answers) -> None:
        """Take the next answers, and score the windows that they bring to an end."""
        last_window = answers.windows[-1]
        n_of_earlier_windows = int(answers.windows.searchsorted(last_window))
        if n_of_earlier_windows or (self._held and self._held[-1].windows[-1] != last_window):
            self._held.append(answers.take(slice(n_of_earlier_windows)))
            self._score_held()
        self._held.append(answers.take(slice(n_of_earlier_windows, None)))

    def _score_held(self) -> None:
        windows, dates, truth, chosen, proba = map(np.concatenate, zip(*self._held, strict=True))
        ends = np.append(np.flatnonzero(np.diff(windows)) + 1, len(windows))
        counts = count_outcomes(truth, chosen, ends, self._totals.shape[1])
        totals = self._totals + counts.cumsum(axis=0)
        areas = ranking_measures(truth, proba[:, POSITIVE].copy(), ends, self._histogram)
        pmauc = areas[:, 0, 0]  # With two classes it is the ROC AUC.
        if proba.shape[1] > 2:
            pmauc = pairwise_auc(truth, proba, ends, counts)
        part = {
            "end": self._n_rows + ends,
            "labelled": counts[:, ACTUAL].sum(axis=1),
            "positives": counts[:, ACTUAL, POSITIVE].copy(),
            "classes": np.count_nonzero(counts[:, ACTUAL], axis=1),
            "end_time": dates[ends - 1],
            "pmauc": pmauc,
        }
        for i, (prefix, outcomes) in enumerate({"": counts, "cumulative_": totals}.items()):
            measures = measures_of(outcomes) | {"auc": areas[:, i, 0], "pr_auc": areas[:, i, 1]}
            part |= {prefix + name: values for name, values in measures.items()}
        self._scored.append(part)
        self._totals, self._n_rows, self._held = totals[-1], self._n_rows + len(truth), []

    def windows(self) -> pl.DataFrame:
        """Return a table with a row for each window. Call it after the last row."""
        if self._held:
            self._score_held()
        first = ["end", "labelled", "positives", *BASIC_MEASURES]
        first += [f"cumulative_{name}" for name in BASIC_MEASURES]
        frame = pl.DataFrame(
            {
                name: np.concatenate([part[name] for part in self._scored])
                for name in self._scored[0]
            }
        )
        milliseconds = (pl.col("end_time").fill_nan(None) * 1_000).round().cast(pl.Int64)
        return frame.select(
            *first, pl.exclude(*first, "end_time"), milliseconds.cast(pl.Datetime("ms"))
        )
