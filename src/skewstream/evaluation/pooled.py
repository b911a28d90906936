"""One model's figures over all scored rows at once, from its spooled answers."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from skewstream.arrays import Floats, Ints, Records
from skewstream.evaluation.bootstrap import N_STRETCHES, resampled, resampled_ratio
from skewstream.evaluation.measures import ACTUAL, MEASURES, count_all_outcomes, measures_of
from skewstream.evaluation.ranking import AMOUNT, OTHERS, OWN, ROWS, Ranking
from skewstream.evaluation.spool import Spool
from skewstream.evaluation.top import DailyTop
from skewstream.schema import POSITIVE, UNLABELLED, rows_per_block

# A ranking is exact for up to this many rows of its class, and beyond that to about five digits.
_MOST_EDGES = 2**17
# Where the bins of probabilities meet. Most rows of an imbalanced stream are in the lowest.
PROBABILITY_EDGES = np.array([0.0003, 0.001, 0.003, 0.01, 0.03, *np.arange(1, 10) / 10])
_FEWEST_WINDOWS_FOR_INTERVAL = 8

_BIN_ROWS, _BIN_POSITIVES, _BIN_PROBABILITIES, _BIN_SQUARED_ERRORS = range(4)


class Pooled(NamedTuple):
    figures: dict[str, Floats]  # by the summary's columns: the value, and then its resamples
    n_alerts: int  # with or without a label
    amount_caught: float
    mean_probability: float
    minority_by_stretch: Ints  # the rows of all classes but the commonest
    confusion: Ints  # of shape (n_classes, n_classes): by label, and then by prediction
    budgets: pl.DataFrame  # what each threshold would have caught
    reliability: pl.DataFrame


class _Part(NamedTuple):
    stretch: int
    facts: Records  # `truth`, and perhaps `day`, `amount` and `entity`
    chosen: Ints
    proba: Floats  # of shape (n_rows, n_classes), or (n_rows, 1) for the positive of two

    def scores_of(self, c: int) -> Floats:
        return np.ascontiguousarray(self.proba[:, c if self.proba.shape[1] > 1 else 0])

    @property
    def amounts(self) -> Floats | None:
        return self.facts["amount"] if "amount" in (self.facts.dtype.names or ()) else None


def spool_answers(spool: Spool, chosen: Ints, proba: Floats) -> None:
    spool.append(
        chosen=chosen.astype(np.int16), proba=proba if proba.shape[1] > 2 else proba[:, POSITIVE:]
    )


class Pooling:
    """Goes through the rows after the warm-up: first for each class's scores, and then to count."""

    def __init__(self, facts: Spool, answers: Spool, class_sizes: Ints, top: int | None) -> None:
        self._facts, self._answers, self._class_sizes = facts, answers, class_sizes
        n_classes = len(class_sizes)
        self._counts = np.zeros((N_STRETCHES, 3, n_classes), np.int64)
        self._confusion = np.zeros((n_classes, n_classes), np.int64)
        self._bins = np.zeros((N_STRETCHES, 4, len(PROBABILITY_EDGES) + 1))
        self._amounts_caught, self._n_alerts = np.zeros(N_STRETCHES), 0
        self._top = DailyTop(top) if top else None
        classes = np.flatnonzero(class_sizes).tolist() if n_classes > 2 else []
        own_scores = self._own_scores({POSITIVE, *classes})
        self._ranking = Ranking(own_scores[POSITIVE])
        self._class_rankings = {c: Ranking(own_scores[c]) for c in classes}
        for part in self._parts():
            self._count(part)

    def _parts(self) -> Iterator[_Part]:
        edges = np.arange(N_STRETCHES + 1) * self._facts.n_rows // N_STRETCHES
        size = rows_per_block(len(self._class_sizes))
        for stretch in range(N_STRETCHES):
            for start in range(edges[stretch], edges[stretch + 1], size):
                rows = start, min(start + size, edges[stretch + 1])
                answers = self._answers.read(*rows)
                yield _Part(stretch, self._facts.read(*rows), answers["chosen"], answers["proba"])

    def _own_scores(self, classes: set[int]) -> dict[int, Floats]:
        scores: dict[int, list[Floats]] = {c: [] for c in classes}
        for part in self._parts():
            for c, own in scores.items():
                stride = self._class_sizes[c] // _MOST_EDGES + 1
                own.append(part.scores_of(c)[part.facts["truth"] == c][::stride].copy())
        return {c: np.concatenate(own) for c, own in scores.items()}

    def _count(self, part: _Part) -> None:
        stretch, truth, n_classes = part.stretch, part.facts["truth"], len(self._class_sizes)
        is_labelled, is_positive = truth != UNLABELLED, truth == POSITIVE
        scores, is_flagged = part.scores_of(POSITIVE), part.chosen == POSITIVE
        self._counts[stretch] += count_all_outcomes(truth, part.chosen, n_classes)
        self._n_alerts += int(is_flagged.sum())
        cells = (truth.astype(np.int64) * n_classes + part.chosen)[is_labelled]
        self._confusion += np.bincount(cells, minlength=n_classes**2).reshape(n_classes, -1)
        if part.amounts is not None:
            self._amounts_caught[stretch] += part.amounts[is_positive & is_flagged].sum()
        own, labelled = is_positive.astype(np.float64), is_labelled.astype(np.float64)
        self._ranking.add(stretch, scores, labelled - own, own, part.amounts)
        bins = PROBABILITY_EDGES.searchsorted(scores, "right")
        summed = labelled, own, labelled * scores, labelled * (scores - own) ** 2
        self._bins[stretch] += [np.bincount(bins, each, self._bins.shape[2]) for each in summed]
        if self._class_rankings:  # In PMAUC every class weighs the same.
            weights = labelled / np.maximum(self._class_sizes, 1)[truth]
            for c, ranking in self._class_rankings.items():
                own = weights * (truth == c)
                ranking.add(stretch, part.scores_of(c), weights - own, own, None)
        if self._top:
            self._top.add(stretch, part.facts, scores)

    def pooled(self, window_figures: dict[str, Floats]) -> Pooled:
        overall = measures_of(resampled(self._counts))
        overall["auc"], overall["pr_auc"] = self._ranking.areas()
        by_class = [ranking.areas()[0] for ranking in self._class_rankings.values()]
        overall["pmauc"] = _mean_of_defined(np.array(by_class or [overall["auc"]]))
        bins, n_rows = resampled(self._bins), self._bins[:, _BIN_ROWS].sum(axis=1)
        gaps = np.abs(bins[:, _BIN_PROBABILITIES] - bins[:, _BIN_POSITIVES]).sum(axis=1)
        at_stake = self._ranking.tallies[..., AMOUNT].sum(axis=1)
        figures = {f"overall_{name}": overall[name] for name in MEASURES} | {
            "brier": resampled_ratio(self._bins[:, _BIN_SQUARED_ERRORS].sum(axis=1), n_rows),
            "calibration_error": gaps / np.maximum(resampled(n_rows), 1),
            "amount_share": resampled_ratio(self._amounts_caught, at_stake),
        }
        return Pooled(
            window_figures | figures | (self._top.measures() if self._top else {}),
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
        """From the highest threshold down to that which flags every row."""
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
    """Each measure's mean over the windows that define it, and then in each resample."""
    stretches, means = np.arange(len(windows)) * N_STRETCHES // len(windows), {}
    for name in MEASURES:
        values = windows[name].to_numpy()
        sums = (
            np.bincount(stretches, own, N_STRETCHES)
            for own in (np.nan_to_num(values), values == values)
        )
        means[name] = resampled_ratio(*sums)
        if (values == values).sum() < _FEWEST_WINDOWS_FOR_INTERVAL:
            means[name][1:] = np.nan
    return means
