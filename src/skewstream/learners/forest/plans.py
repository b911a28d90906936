"""Rows together with the plan for learning them, which is where the adaptive forests differ."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints, filled


class PlannedRows(NamedTuple):
    """A member learns a row with the weight `w * factor * max(Poisson(rate), least_count)`.

    All of the plan follows from the labels alone, so it is made once for all members.
    """

    X: Floats  # [row, feature]
    y: Ints
    w: Floats
    rates: Floats
    least_counts: Floats
    factors: Floats
    costs: Floats  # [row, class], from before the row's label; one more row for after the last
    scores: Floats  # [row, class], to which the votes are added

    def part(self, start: int, end: int) -> PlannedRows:
        rows = PlannedRows._make(array[start:end] for array in self)
        return rows._replace(costs=self.costs[start : end + 1])


def plain_plan(X: Floats, y: Ints, w: Floats, rate: float, scores: Floats) -> PlannedRows:
    """ARF's plan: the same rate for every row, and the same cost for every class."""
    n_rows, n_classes = scores.shape
    return PlannedRows(
        X,
        y,
        w,
        rates=filled(n_rows, float(rate)),
        least_counts=np.zeros(n_rows),
        factors=filled(n_rows, 1.0),
        costs=filled((n_rows + 1) * n_classes, 1.0).reshape(-1, n_classes),
        scores=scores,
    )
