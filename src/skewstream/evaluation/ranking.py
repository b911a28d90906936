"""How well scores rank one class above the others, over any number of rows."""

import numpy as np

from skewstream.arrays import Floats
from skewstream.evaluation.bootstrap import N_STRETCHES, resampled
from skewstream.evaluation.measures import areas_under_curves

OTHERS, OWN, ROWS, AMOUNT = range(4)
_MOST_THRESHOLDS = 300


class Ranking:
    """Counts the rows at and between the scores of the class's own rows, which gives exact areas.

    For curves and for the bootstrap, it also counts each stretch's rows between fewer thresholds.

    Attributes
    ----------
    thresholds : shape (n_thresholds,)
        They rise from 0.
    tallies : shape (N_STRETCHES, n_thresholds, 4)
        From each threshold up to the next: the weight of the OTHERS and of the class's OWN rows,
        all ROWS with or without a label, and the AMOUNT of its own.
    """

    def __init__(self, own_scores: Floats) -> None:
        self._edges = np.append(np.unique(own_scores), np.inf)
        self._groups = np.zeros((2 * len(self._edges), 2))  # below each edge, and at it
        self._edges_per_threshold = len(self._edges) // _MOST_THRESHOLDS + 1
        self.thresholds = np.r_[0.0, self._edges[: -1 : self._edges_per_threshold]]
        self.tallies = np.zeros((N_STRETCHES, len(self.thresholds), 4))

    def add(
        self, stretch: int, scores: Floats, others: Floats, own: Floats, amounts: Floats | None
    ) -> None:
        """`others` and `own` are the weights of the rows on each side."""
        places = self._edges.searchsorted(scores)
        groups = 2 * places + (self._edges[places] == scores)
        step = 2 * self._edges_per_threshold
        levels = (groups + step - 1) // step
        for side, weights in ((OTHERS, others), (OWN, own)):
            self._groups[:, side] += np.bincount(groups, weights, len(self._groups))
        counted = {OTHERS: others, OWN: own, ROWS: None}
        if amounts is not None:
            counted[AMOUNT] = amounts * own
        for column, own_weights in counted.items():
            self.tallies[stretch, :, column] += np.bincount(
                levels, own_weights, len(self.thresholds)
            )

    def areas(self) -> tuple[Floats, Floats]:
        """ROC AUC and average precision, each over all rows and then in each resample."""
        rough = np.array([areas_under_curves(own) for own in resampled(self.tallies[..., :2])])
        roc, precision = (rough - rough[0] + areas_under_curves(self._groups)).T
        return roc, precision
