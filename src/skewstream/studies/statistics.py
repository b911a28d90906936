"""Tests that compare models over many streams (Demšar 2006).

`scores` always has shape (n_streams, n_models), and higher is better.
"""

from itertools import combinations

import numpy as np
from scipy import stats

from skewstream.arrays import Floats

ALPHA = 0.05


def mean_ranks(scores: Floats) -> Floats:
    """Return each model's mean rank over the streams, where 1 is the best."""
    return stats.rankdata(-scores, axis=1).mean(axis=0)


def friedman(scores: Floats) -> tuple[float, float]:
    """Return the statistic and the p-value of Friedman's test, for three models or more."""
    if (scores == scores[:, :1]).all():
        return 0.0, 1.0
    statistic, p = stats.friedmanchisquare(*scores.T)
    return float(statistic), float(p)


def _rank_error(n_streams: int, n_models: int) -> float:
    """Return the standard error of a mean rank, as the studentised range needs it."""
    return np.sqrt(n_models * (n_models + 1) / (12 * n_streams))


def critical_difference(n_streams: int, n_models: int) -> float:
    """Return how far apart two mean ranks must be for Nemenyi's test to tell them apart."""
    quantile = stats.studentized_range.ppf(1 - ALPHA, n_models, np.inf)
    return quantile * _rank_error(n_streams, n_models)


def nemenyi(scores: Floats) -> Floats:
    """Return the p-value of Nemenyi's test for each pair of models, as a square matrix."""
    ranks = mean_ranks(scores)
    gaps = np.abs(ranks[:, None] - ranks) / _rank_error(*scores.shape)
    return stats.studentized_range.sf(gaps, len(ranks), np.inf)


def wilcoxon_holm(scores: Floats) -> Floats:
    """Return Wilcoxon's signed-rank p-value for each pair, with Holm's correction."""
    pairs = np.array(list(combinations(range(scores.shape[1]), 2)))
    p = np.array([_signed_rank(scores[:, a] - scores[:, b]) for a, b in pairs])
    order = p.argsort()
    p[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)), 1)
    table = np.ones((scores.shape[1],) * 2)
    first, second = pairs.T
    table[first, second] = table[second, first] = p
    return table


def _signed_rank(differences: Floats) -> float:
    return stats.wilcoxon(differences).pvalue if differences.any() else 1.0


def wilcoxon_can_tell(n_streams: int, n_models: int) -> bool:
    """Whether even a win on every stream would be significant."""
    return 2.0 ** (1 - n_streams) * n_models * (n_models - 1) / 2 <= ALPHA


def worse_by_t_test(scores: Floats) -> np.ndarray:
    """Return a matrix whose [a, b] says whether b is below a by an unpaired t-test.

    That is the test behind the tables of the chunk study.
    """
    means, deviations, n = scores.mean(axis=0), scores.std(axis=0, ddof=1), len(scores)
    with np.errstate(divide="ignore", invalid="ignore"):
        test = stats.ttest_ind_from_stats(
            means[:, None], deviations[:, None], n, means, deviations, n
        )
    return (test.pvalue <= ALPHA) & (means < means[:, None])
