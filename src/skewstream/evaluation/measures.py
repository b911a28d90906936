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
    "macro_precision": "Macro precision",
    "macro_f1": "Macro F1",
    "pmauc": "PMAUC",
}
# Each is taken over every window, and over all rows.
MEASURES = tuple(TITLES)
# These treat all classes alike, where the others are mostly about the positive one.
MACRO_MEASURES = ("macro_precision", "macro_f1", "pmauc")
BASIC_MEASURES = tuple(name for name in MEASURES if name not in MACRO_MEASURES)

ACTUAL, PREDICTED, CORRECT = range(3)

# Scores are binned for the cumulative AUCs, which would otherwise need every score ever seen.
N_SCORE_BINS = 2_048
_WIDEST_LOG_ODDS = 700.0


@kernel
def count_outcomes(truth: Ints, chosen: Ints, ends: Ints, n_classes: int) -> Ints:
    """Of shape (n_windows, 3, n_classes): the ACTUAL, PREDICTED and CORRECT rows of each class.

    `ends` says where each window ends.
    """
    counts = np.zeros((len(ends), 3, n_classes), np.int64)
    for w in range(len(ends)):
        for i in range(ends[w - 1] if w else 0, ends[w]):
            if truth[i] != UNLABELLED:
                counts[w, ACTUAL, truth[i]] += 1
                counts[w, PREDICTED, chosen[i]] += 1
                counts[w, CORRECT, truth[i]] += truth[i] == chosen[i]
    return counts


def count_all_outcomes(truth: Ints, chosen: Ints, n_classes: int) -> Ints:
    """As `count_outcomes`, for one window."""
    truth, chosen = truth.astype(np.int64), chosen.astype(np.int64)
    return count_outcomes(truth, chosen, np.array([len(truth)]), n_classes)[0]


@np.errstate(divide="ignore", invalid="ignore")
def measures_of(counts: Ints | Floats) -> dict[str, Floats]:
    """Each window's measures. A mean over classes is over those present, and needs two of them."""
    actual, predicted, correct = counts.astype(float).transpose(1, 0, 2)
    n, present = actual.sum(axis=1), actual > 0
    positives, flagged, caught = actual[:, POSITIVE], predicted[:, POSITIVE], correct[:, POSITIVE]
    n_present = np.where(present.sum(axis=1) > 1, present.sum(axis=1), np.nan)
    recalls, chance = correct / actual, (actual * predicted).sum(axis=1) / n**2

    def mean_over_classes(values: Floats) -> Floats:
        return values.sum(axis=1, where=present) / n_present

    return {
        "gmean": np.exp(mean_over_classes(np.log(recalls))),
        "recall": caught / positives,
        "specificity": 1 - (flagged - caught) / (n - positives),
        "precision": caught / flagged,
        "f1": np.where(positives > 0, 2 * caught / (positives + flagged), np.nan),
        "bac": mean_over_classes(recalls),
        "kappa": (correct.sum(axis=1) / n - chance) / (1 - chance),
        "macro_precision": mean_over_classes(np.nan_to_num(correct / predicted)),
        "macro_f1": mean_over_classes(2 * correct / (actual + predicted)),
    }


@tight_kernel
def areas_under_curves(groups: Floats) -> tuple[float, float]:
    """ROC AUC and average precision from [negatives, positives] per score, the lowest first."""
    negatives, positives, ordered, precisions = 0.0, 0.0, 0.0, 0.0
    for g in range(len(groups) - 1, -1, -1):
        ordered += groups[g, 0] * (positives + groups[g, 1] / 2)
        negatives, positives = negatives + groups[g, 0], positives + groups[g, 1]
        precisions += groups[g, 1] * positives / max(positives + negatives, 1e-300)
    return ordered / (positives * negatives), precisions / positives if negatives else np.nan


def score_bins(scores: Floats) -> Ints:
    """Fine near one half and ever wider in log odds, since trees' scores crowd at 0 and 1."""
    with np.errstate(divide="ignore"):
        log_odds = np.log(scores / (1 - scores)).clip(-_WIDEST_LOG_ODDS, _WIDEST_LOG_ODDS)
    position = np.arcsinh(log_odds) / np.arcsinh(_WIDEST_LOG_ODDS)
    return ((position + 1) * ((N_SCORE_BINS - 1) / 2)).astype(np.int64)


def _order_within_windows(scores: Floats, ends: Ints) -> Ints:
    """Each window's places by rising score, counted from its own start, along the last axis."""
    return np.concatenate([own.argsort() for own in np.split(scores, ends[:-1], -1)], -1)


def ranking_measures(truth: Ints, scores: Floats, ends: Ints, histogram: Floats) -> Floats:
    """[window, own or cumulative, ROC or PR], adding the scores to `histogram` on the way."""
    order = _order_within_windows(scores, ends)
    return _ranking_measures(truth, scores, order, score_bins(scores), ends, histogram)


@kernel
def _ranking_measures(
    truth: Ints, scores: Floats, order: Ints, bins: Ints, ends: Ints, histogram: Floats
) -> Floats:
    areas = np.empty((len(ends), 2, 2))
    for w in range(len(areas)):
        first = ends[w - 1] if w else 0
        groups, group, previous = np.zeros((ends[w] - first + 1, 2)), 0, -1.0
        for place in range(first, ends[w]):
            i = first + order[place]
            if truth[i] != UNLABELLED:
                side = int(truth[i] == POSITIVE)
                group, previous = group + (scores[i] != previous), scores[i]
                groups[group, side] += 1.0
                histogram[bins[i], side] += 1.0
        areas[w, 0, 0], areas[w, 0, 1] = areas_under_curves(groups)
        areas[w, 1, 0], areas[w, 1, 1] = areas_under_curves(histogram)
    return areas


def pairwise_auc(truth: Ints, proba: Floats, ends: Ints, counts: Ints) -> Floats:
    """Each window's PMAUC, over the ordered pairs of the classes present.

    `counts` are those of `count_outcomes`.
    """
    scores = np.ascontiguousarray(proba.T)
    return _pairwise_auc(truth, scores, _order_within_windows(scores, ends), ends, counts)


@kernel
def _pairwise_auc(truth: Ints, scores: Floats, order: Ints, ends: Ints, counts: Ints) -> Floats:
    """A class's mean AUC against each other is its AUC against all, if each weighs the same."""
    means = np.empty(len(ends))
    for w in range(len(ends)):
        first, sizes = ends[w - 1] if w else 0, counts[w, ACTUAL]
        total, n_present = 0.0, 0
        for c in range(len(sizes)):
            if not sizes[c]:
                continue
            groups, group, previous = np.zeros((ends[w] - first + 1, 2)), 0, -1.0
            for place in range(first, ends[w]):
                i = first + order[c, place]
                if truth[i] != UNLABELLED:
                    group, previous = group + (scores[c, i] != previous), scores[c, i]
                    groups[group, int(truth[i] == c)] += 1.0 / sizes[truth[i]]
            total, n_present = total + areas_under_curves(groups)[0], n_present + 1
        means[w] = total / n_present if n_present > 1 else np.nan
    return means
