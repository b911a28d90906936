"""One model's figures over all scored rows at once, from its spooled answers."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from skewstream.arrays import Floats, Ints, Records
from skewstream.evaluation.bootstrap import N_STRETCHES, resampled, resampled_ratio
from skewstream.evaluation.measures import ACTUAL, MEASURES, count_all_outcomes, measures_of
from skewstream.evaluation.ranking import AMOUNT, OTHERS, OWN, ROWS, ScoreRanking
from skewstream.evaluation.spool import Spool
from skewstream.evaluation.top import DailyTop
from skewstream.schema import POSITIVE, UNLABELLED, rows_per_block

# A ranking is exact for up to this many rows of its class, and beyond that to about five digits.
_MOST_EXACT_SCORES = 2**17
# Where the bins of probabilities meet. Most rows of an imbalanced stream are in the lowest.
PROBABILITY_EDGES = np.array([0.0003, 0.001, 0.003, 0.01, 0.03, *np.arange(1, 10) / 10])
_FEWEST_WINDOWS_FOR_INTERVAL = 8

# The sums that are kept for each bin of probabilities.
_BIN_ROWS, _BIN_POSITIVES, _BIN_PROBABILITIES, _BIN_SQUARED_ERRORS = range(4)


class Pooled(NamedTuple):
    """What was measured of one model over all scored rows."""

    measures: dict[str, Floats]  # by the summary's columns: the value, and then its resamples
    n_alerts: int  # the rows predicted positive, with or without a label
    amount_caught: float  # of the positives that got an alert, or NaN if no amount was at stake
    mean_probability: float  # of the positive class
    minority_by_stretch: Ints  # each stretch's rows of all classes but the commonest
    confusion: Ints  # of shape (n_classes, n_classes): by label, and then by prediction
    budgets: pl.DataFrame  # what each threshold would have caught
    reliability: pl.DataFrame  # the share of positives in each bin of probabilities


class _Part(NamedTuple):
    """Consecutive rows of one stretch, with a model's answers to them."""

    stretch: int
    scored_rows: Records  # `truth`, and perhaps `day`, `amount` and `entity`
    chosen: Ints
    proba: Floats  # of shape (n_rows, n_classes), or (n_rows, 1) for the positive of two

    def scores_of(self, c: int) -> Floats:
        return np.ascontiguousarray(self.proba[:, c if self.proba.shape[1] > 1 else 0])

    @property
    def amounts(self) -> Floats | None:
        return (
            self.scored_rows["amount"] if "amount" in (self.scored_rows.dtype.names or ()) else None
        )


def spool_answers(spool: Spool, chosen: Ints, proba: Floats) -> None:
    """Keep a model's answers for `Pooling`. Of two classes, one probability is enough."""
    spool.append(
        chosen=chosen.astype(np.int16), proba=proba if proba.shape[1] > 2 else proba[:, POSITIVE:]
    )


class Pooling:
    """Goes twice through the spooled rows: to collect each class's scores, and to count.

    `scored_rows` and `answers` both hold the rows after the warm-up. `top` is the number of cases
    that are looked into each day, if any.
    """

    def __init__(
        self, scored_rows: Spool, answers: Spool, class_sizes: Ints, top: int | None
    ) -> None:
        self._scored_rows, self._answers, self._class_sizes = scored_rows, answers, class_sizes
        n_classes = len(class_sizes)
        self._counts = np.zeros((N_STRETCHES, 3, n_classes), np.int64)
        self._confusion = np.zeros((n_classes, n_classes), np.int64)
        self._bins = np.zeros((N_STRETCHES, 4, len(PROBABILITY_EDGES) + 1))
        self._amounts_caught, self._n_alerts = np.zeros(N_STRETCHES), 0
        self._top = DailyTop(top) if top else None
        classes = np.flatnonzero(class_sizes).tolist() if n_classes > 2 else []
        own_scores = self._scores_by_class({POSITIVE, *classes})
        self._ranking = ScoreRanking(own_scores[POSITIVE])
        self._class_rankings = {c: ScoreRanking(own_scores[c]) for c in classes}
        for part in self._parts():
            self._count(part)

    def _parts(self) -> Iterator[_Part]:
        """Read the spools from their start, in parts that never cross a stretch's edge."""
        edges = np.arange(N_STRETCHES + 1) * self._scored_rows.n_rows // N_STRETCHES
        size = rows_per_block(len(self._class_sizes))
        for stretch in range(N_STRETCHES):
            for start in range(edges[stretch], edges[stretch + 1], size):
                rows = start, min(start + size, edges[stretch + 1])
                answers = self._answers.read(*rows)
                yield _Part(
                    stretch, self._scored_rows.read(*rows), answers["chosen"], answers["proba"]
                )

    def _scores_by_class(self, classes: set[int]) -> dict[int, Floats]:
        """Collect each class's probability on its own rows, thinned out if they are too many."""
        scores: dict[int, list[Floats]] = {c: [] for c in classes}
        for part in self._parts():
            for c in classes:
                stride = self._class_sizes[c] // _MOST_EXACT_SCORES + 1
                scores[c].append(part.scores_of(c)[part.scored_rows["truth"] == c][::stride].copy())
        return {c: np.concatenate(parts) for c, parts in scores.items()}

    def _count(self, part: _Part) -> None:
        stretch, truth, n_classes = part.stretch, part.scored_rows["truth"], len(self._class_sizes)
        is_labelled, is_positive = truth != UNLABELLED, truth == POSITIVE
        scores, is_flagged = part.scores_of(POSITIVE), part.chosen == POSITIVE
        self._counts[stretch] += count_all_outcomes(truth, part.chosen, n_classes)
        self._n_alerts += int(is_flagged.sum())
        pairs = (truth.astype(np.int64) * n_classes + part.chosen)[is_labelled]
        self._confusion += np.bincount(pairs, minlength=n_classes**2).reshape(n_classes, -1)
        if part.amounts is not None:
            self._amounts_caught[stretch] += part.amounts[is_positive & is_flagged].sum()

        positive, labelled = is_positive.astype(np.float64), is_labelled.astype(np.float64)
        self._ranking.add(stretch, scores, labelled - positive, positive, part.amounts)
        bins, n_bins = PROBABILITY_EDGES.searchsorted(scores, "right"), self._bins.shape[2]
        terms = labelled, positive, labelled * scores, labelled * (scores - positive) ** 2
        self._bins[stretch] += [np.bincount(bins, term, n_bins) for term in terms]
        if self._class_rankings:  # In PMAUC every class weighs the same.
            weights = labelled / np.maximum(self._class_sizes, 1)[truth]
            for c, ranking in self._class_rankings.items():
                of_class = weights * (truth == c)
                ranking.add(stretch, part.scores_of(c), weights - of_class, of_class, None)
        if self._top:
            self._top.add(stretch, part.scored_rows, scores)

    def pooled(self, window_measures: dict[str, Floats]) -> Pooled:
        """Compute the measures from the counts. `window_measures` are passed on with them."""
        overall = measures_of(resampled(self._counts))
        overall["auc"], overall["pr_auc"] = self._ranking.areas()
        by_class = [ranking.areas()[0] for ranking in self._class_rankings.values()]
        overall["pmauc"] = _mean_of_defined(np.array(by_class or [overall["auc"]]))
        bins, n_rows = resampled(self._bins), self._bins[:, _BIN_ROWS].sum(axis=1)
        gaps = np.abs(bins[:, _BIN_PROBABILITIES] - bins[:, _BIN_POSITIVES]).sum(axis=1)
        at_stake = self._ranking.tallies[..., AMOUNT].sum(axis=1)
        measures = {f"overall_{name}": overall[name] for name in MEASURES} | {
            "brier": resampled_ratio(self._bins[:, _BIN_SQUARED_ERRORS].sum(axis=1), n_rows),
            "calibration_error": gaps / np.maximum(resampled(n_rows), 1),
            "amount_share": resampled_ratio(self._amounts_caught, at_stake),
        }
        return Pooled(
            window_measures | measures | (self._top.measures() if self._top else {}),
            self._n_alerts,
            self._amounts_caught.sum() if at_stake.any() else np.nan,
            bins[0, _BIN_PROBABILITIES].sum() / n_rows.sum(),
            self._counts[:, ACTUAL, POSITIVE:].sum(axis=1),
            self._confusion,
            self._budgets(),
            _reliability(bins[0]),
        )

    @np.errstate(divide="ignore", invalid="ignore")
    def _budgets(self) -> pl.DataFrame:
        """Tabulate what each threshold catches, down to the one that flags every row."""
        above = self._ranking.tallies.sum(axis=0)[::-1].cumsum(axis=0).T
        frame = pl.DataFrame(
            {
                "threshold": self._ranking.thresholds[::-1].copy(),
                "alerts": above[ROWS].astype(np.int64),
                "alert_share": above[ROWS] / above[ROWS, -1],
                "precision": above[OWN] / (above[OWN] + above[OTHERS]),
                "recall": above[OWN] / above[OWN, -1],
                "amount_share": above[AMOUNT] / above[AMOUNT, -1],
            }
        )
        return frame.unique("alerts", keep="first", maintain_order=True)


@np.errstate(invalid="ignore")
def _mean_of_defined(values: Floats) -> Floats:
    return np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0)


def _reliability(bins: Floats) -> pl.DataFrame:
    """Tabulate the stated probability and the true share of each bin that has rows."""
    is_used = bins[_BIN_ROWS] > 0
    n_rows, n_positives, probabilities, _ = bins[:, is_used]
    return pl.DataFrame(
        {
            "from_probability": np.r_[0.0, PROBABILITY_EDGES][is_used],
            "rows": n_rows.astype(np.int64),
            "mean_probability": probabilities / n_rows,
            "positive_share": n_positives / n_rows,
        }
    )


def window_means(windows: pl.DataFrame) -> dict[str, Floats]:
    """Return each measure's mean over the windows that define it, followed by its resamples."""
    stretches = np.arange(len(windows)) * N_STRETCHES // len(windows)
    means = {}
    for name in MEASURES:
        values = windows[name].to_numpy()
        is_defined = ~np.isnan(values)
        means[name] = resampled_ratio(
            np.bincount(stretches, np.nan_to_num(values), N_STRETCHES),
            np.bincount(stretches, is_defined, N_STRETCHES),
        )
        if is_defined.sum() < _FEWEST_WINDOWS_FOR_INTERVAL:
            means[name][1:] = np.nan
    return means
