"""Comparing models (Demšar 2006). `scores` has a row per stream, and higher is better."""

from itertools import combinations

import numpy as np
from scipy import stats

from skewstream.arrays import Floats

ALPHA = 0.05


def mean_ranks(scores: Floats) -> Floats:
    return stats.rankdata(-scores, axis=1).mean(axis=0)


def friedman(scores: Floats) -> tuple[float, float]:
    """The statistic and its p-value, for three models or more."""
    if (scores == scores[:, :1]).all():
        return 0.0, 1.0
    statistic, p = stats.friedmanchisquare(*scores.T)
    return float(statistic), float(p)


def _rank_error(n_streams: int, n_models: int) -> float:
    return np.sqrt(n_models * (n_models + 1) / (12 * n_streams))


def critical_difference(n_streams: int, n_models: int) -> float:
    """How far apart two mean ranks must be for Nemenyi's test to tell them apart."""
    return stats.studentized_range.ppf(1 - ALPHA, n_models, np.inf) * _rank_error(
        n_streams, n_models
    )


def nemenyi(scores: Floats) -> Floats:
    """The p-value of each pair of models."""
    ranks = mean_ranks(scores)
    gaps = np.abs(ranks[:, None] - ranks) / _rank_error(*scores.shape)
    return stats.studentized_range.sf(gaps, len(ranks), np.inf)


def wilcoxon_holm(scores: Floats) -> Floats:
    """The signed-rank test's p-value for each pair of models, with Holm's correction."""
    pairs = np.array(list(combinations(range(scores.shape[1]), 2)))
    p = np.array([_signed_rank(scores[:, a] - scores[:, b]) for a, b in pairs])
    order = p.argsort()
    p[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)), 1)
    table = np.ones((scores.shape[1],) * 2)
    table[tuple(pairs.T)] = table[tuple(pairs.T[::-1])] = p
    return table


def _signed_rank(differences: Floats) -> float:
    return stats.wilcoxon(differences).pvalue if differences.any() else 1.0


def wilcoxon_can_tell(n_streams: int, n_models: int) -> bool:
    """Whether even a win on every stream would be significant."""
    return 2.0 ** (1 - n_streams) * n_models * (n_models - 1) / 2 <= ALPHA


def worse_by_t_test(scores: Floats) -> np.ndarray:
    """[a, b] says whether b is below a by an unpaired t-test, as in the chunk study's tables."""
    means, deviations, n = scores.mean(axis=0), scores.std(axis=0, ddof=1), len(scores)
    with np.errstate(divide="ignore", invalid="ignore"):
        test = stats.ttest_ind_from_stats(
            means[:, None], deviations[:, None], n, means, deviations, n
        )
    return (test.pvalue <= ALPHA) & (means < means[:, None])
