"""The measures, from counts of what was predicted. An undefined measure is NaN."""

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.jit import kernel, tight_kernel
from skewstream.schema import POSITIVE, UNLABELLED

TITLES = {
    "gmean": "G-mean",
    "recall": "Recall",
    "specificity": "Specificity",
    "precision": "Precision",
    "f1": "F1",
    "bac": "Balanced accuracy",
    "kappa": "Kappa",
    "auc": "ROC AUC",
    "pr_auc": "PR AUC",
}
MEASURES = tuple(TITLES)

ACTUAL, PREDICTED, CORRECT = range(3)

# Scores are binned for the cumulative AUCs, which would otherwise need every score ever seen.
N_SCORE_BINS = 2_048
_WIDEST_LOG_ODDS = 700.0


@kernel
def count_outcomes(truth: Ints, chosen: Ints, window: int, n_classes: int) -> Ints:
    """[window, ACTUAL or PREDICTED or CORRECT, class]"""
    counts = np.zeros((-(-len(truth) // window), 3, n_classes), np.int64)
    for w in range(len(counts)):
        for i in range(w * window, min((w + 1) * window, len(truth))):
            if truth[i] != UNLABELLED:
                counts[w, ACTUAL, truth[i]] += 1
                counts[w, PREDICTED, chosen[i]] += 1
                counts[w, CORRECT, truth[i]] += truth[i] == chosen[i]
    return counts


@np.errstate(divide="ignore", invalid="ignore")
def measures_of(counts: Ints) -> dict[str, Floats]:
    """G-mean, balanced accuracy and kappa take in all classes; the rest see positive or not."""
    actual, predicted, correct = counts.astype(float).transpose(1, 0, 2)
    n, present = actual.sum(axis=1), actual > 0
    positives, flagged, caught = actual[:, POSITIVE], predicted[:, POSITIVE], correct[:, POSITIVE]
    n_present = np.where((positives > 0) & (positives < n), present.sum(axis=1), np.nan)
    recalls, chance = correct / actual, (actual * predicted).sum(axis=1) / n**2
    return {
        "gmean": np.exp(np.log(recalls).sum(axis=1, where=present) / n_present),
        "recall": caught / positives,
        "specificity": 1 - (flagged - caught) / (n - positives),
        "precision": caught / flagged,
        "f1": np.where(positives > 0, 2 * caught / (positives + flagged), np.nan),
        "bac": recalls.sum(axis=1, where=present) / n_present,
        "kappa": (correct.sum(axis=1) / n - chance) / (1 - chance),
    }


@tight_kernel
def areas_under_curves(groups: Floats) -> tuple[float, float]:
    """ROC AUC and average precision from [negatives, positives] per score, the lowest first."""
    negatives, positives, ordered, precisions = 0.0, 0.0, 0.0, 0.0
    for g in range(len(groups) - 1, -1, -1):
        ordered += groups[g, 0] * (positives + groups[g, 1] / 2)
        negatives, positives = negatives + groups[g, 0], positives + groups[g, 1]
        precisions += groups[g, 1] * positives / max(positives + negatives, 1.0)
    return ordered / (positives * negatives), precisions / positives if negatives else np.nan


def score_bins(scores: Floats) -> Ints:
    """Fine near one half and ever wider in log odds, since trees' scores crowd at 0 and 1."""
    with np.errstate(divide="ignore"):
        log_odds = np.log(scores / (1 - scores)).clip(-_WIDEST_LOG_ODDS, _WIDEST_LOG_ODDS)
    position = np.arcsinh(log_odds) / np.arcsinh(_WIDEST_LOG_ODDS)
    return ((position + 1) * ((N_SCORE_BINS - 1) / 2)).astype(np.int64)


def ranking_measures(truth: Ints, scores: Floats, window: int, histogram: Floats) -> Floats:
    """[window, own or cumulative, ROC or PR], adding the scores to `histogram` on the way."""
    whole = len(scores) - len(scores) % window
    order = np.r_[scores[:whole].reshape(-1, window).argsort().ravel(), scores[whole:].argsort()]
    return _ranking_measures(truth, scores, order, score_bins(scores), window, histogram)


@kernel
def _ranking_measures(
    truth: Ints, scores: Floats, order: Ints, bins: Ints, window: int, histogram: Floats
) -> Floats:
    areas = np.empty((-(-len(truth) // window), 2, 2))
    for w in range(len(areas)):
        first, end = w * window, min((w + 1) * window, len(truth))
        groups, g, previous = np.zeros((end - first + 1, 2)), 0, -1.0
        for place in range(first, end):
            i = first + order[place]
            if truth[i] != UNLABELLED:
                g, previous, side = (
                    g + (scores[i] != previous),
                    scores[i],
                    int(truth[i] == POSITIVE),
                )
                groups[g, side] += 1.0
                histogram[bins[i], side] += 1.0
        areas[w, 0, 0], areas[w, 0, 1] = areas_under_curves(groups)
        areas[w, 1, 0], areas[w, 1, 1] = areas_under_curves(histogram)
    return areas
