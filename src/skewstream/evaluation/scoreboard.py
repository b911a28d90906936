"""One model's measures over a stream, gathered block by block."""

import numpy as np
import polars as pl

from skewstream.arrays import Floats, Ints
from skewstream.evaluation.measures import (
    ACTUAL,
    N_SCORE_BINS,
    count_outcomes,
    measures_of,
    ranking_measures,
)
from skewstream.schema import POSITIVE


class Scoreboard:
    def __init__(self, window: int, n_classes: int) -> None:
        self.window, self.n_rows = window, 0
        self._totals = np.zeros((3, n_classes), np.int64)
        self._histogram = np.zeros((N_SCORE_BINS, 2))
        self._parts: list[dict[str, np.ndarray]] = []

    def add(self, truth: Ints, chosen: Ints, scores: Floats) -> None:
        """Rows that make whole windows, unless they are the stream's last."""
        counts = count_outcomes(truth, chosen, self.window, self._totals.shape[1])
        totals = self._totals + counts.cumsum(axis=0)
        areas = ranking_measures(truth, np.ascontiguousarray(scores), self.window, self._histogram)
        ends = np.minimum(np.arange(1, len(counts) + 1) * self.window, len(truth))
        part = {
            "end": self.n_rows + ends,
            "labelled": counts[:, ACTUAL].sum(axis=1),
            "positives": counts[:, ACTUAL, POSITIVE].copy(),
        }
        for i, (prefix, own) in enumerate({"": counts, "cumulative_": totals}.items()):
            measures = measures_of(own) | {"auc": areas[:, i, 0], "pr_auc": areas[:, i, 1]}
            part |= {prefix + name: values for name, values in measures.items()}
        self._parts.append(part)
        self._totals, self.n_rows = totals[-1], self.n_rows + len(truth)

    def windows(self) -> pl.DataFrame:
        return pl.DataFrame(
            {name: np.concatenate([part[name] for part in self._parts]) for name in self._parts[0]}
        )
