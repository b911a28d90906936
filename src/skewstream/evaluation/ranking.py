"""How well scores rank one class above the others, over any number of rows."""

import numpy as np

from skewstream.arrays import Floats
from skewstream.evaluation.bootstrap import N_STRETCHES, resampled
from skewstream.evaluation.measures import areas_under_curves

OTHERS, OWN, ROWS, AMOUNT = range(4)  # the last axis of `ScoreRanking.tallies`
_MOST_THRESHOLDS = 300


class ScoreRanking:
    """Measures how well scores put one class's rows above the others, in bounded memory.

    The areas under the curves depend only on where the other rows fall among the class's own
    scores. So those scores are given first, and every row is then counted at one of them or between
    two, which gives exact areas. For curves and for the bootstrap, each stretch's rows are also
    counted between a few hundred thresholds.

    Attributes
    ----------
    thresholds : shape (n_thresholds,)
        They rise from 0.
    tallies : shape (N_STRETCHES, n_thresholds, 4)
        From each threshold up to the next: the weight of the OTHERS and of the class's OWN rows,
        all ROWS with or without a label, and the AMOUNT of the class's own rows.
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
        """Count some rows of a stretch. `own` and `others` are their weights on each side."""
        places = self._edges.searchsorted(scores)
        groups = 2 * places + (self._edges[places] == scores)
        groups_per_threshold = 2 * self._edges_per_threshold
        threshold_numbers = (groups + groups_per_threshold - 1) // groups_per_threshold
        for side, weights in ((OTHERS, others), (OWN, own)):
            self._groups[:, side] += np.bincount(groups, weights, len(self._groups))
        counted = {OTHERS: others, OWN: own, ROWS: None}
        if amounts is not None:
            counted[AMOUNT] = amounts * own
        for column, column_weights in counted.items():
            self.tallies[stretch, :, column] += np.bincount(
                threshold_numbers, column_weights, len(self.thresholds)
            )

    def areas(self) -> tuple[Floats, Floats]:
        """Return the ROC AUC and the average precision, each followed by its resamples."""
        # Resamples exist only between the thresholds, so they are shifted to the exact value.
        resamples = resampled(self.tallies[..., : OWN + 1])
        rough = np.array([areas_under_curves(groups) for groups in resamples])
        roc, precision = (rough - rough[0] + areas_under_curves(self._groups)).T
        return roc, precision
