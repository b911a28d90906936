"""The measures: their names, and their values for each window. An undefined one is NaN."""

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

# These are taken over all scored rows only, and not over windows.
POOLED_TITLES = {
    "top_precision": "Top precision",
    "top_recall": "Top recall",
    "top_amount_share": "Top share of the amount",
    "amount_share": "Share of the amount",
    "brier": "Brier score",
    "calibration_error": "Calibration error",
}
POOLED_MEASURES = tuple(POOLED_TITLES)
LOWER_IS_BETTER = ("brier", "calibration_error")

# The three counts that are kept for each class: the rows that have it as their label, those that
# have it as their prediction, and those that have it as both.
ACTUAL, PREDICTED, CORRECT = range(3)

# Scores are binned for the cumulative AUCs, which would otherwise need every score ever seen.
N_SCORE_BINS = 2_048
_WIDEST_LOG_ODDS = 700.0  # about those of the smallest positive float


def name_in_sentence(column: str) -> str:
    """Return the name of a summary column's measure as it is written within a sentence."""
    name = column.removeprefix("overall_")
    title = "Average precision" if name == "pr_auc" else (TITLES | POOLED_TITLES)[name]
    keeps_capital = name in ("gmean", "f1", "auc", "pmauc", "brier")
    return title if keeps_capital else title[0].lower() + title[1:]


@kernel
def count_outcomes(truth: Ints, chosen: Ints, ends: Ints, n_classes: int) -> Ints:
    """Count the ACTUAL, PREDICTED and CORRECT rows of each class in each window.

    truth, chosen : (n_rows,), the labels and the predictions. Unlabelled rows are skipped.
    ends : (n_windows,), the row before which each window ends.
    Returns (n_windows, 3, n_classes).
    """
    counts = np.zeros((len(ends), 3, n_classes), np.int64)
    for window in range(len(ends)):
        for i in range(ends[window - 1] if window else 0, ends[window]):
            if truth[i] != UNLABELLED:
                counts[window, ACTUAL, truth[i]] += 1
                counts[window, PREDICTED, chosen[i]] += 1
                counts[window, CORRECT, truth[i]] += truth[i] == chosen[i]
    return counts


def count_all_outcomes(truth: Ints, chosen: Ints, n_classes: int) -> Ints:
    """Count as `count_outcomes` does, over all rows at once. Returns (3, n_classes)."""
    truth, chosen = truth.astype(np.int64), chosen.astype(np.int64)
    return count_outcomes(truth, chosen, np.array([len(truth)]), n_classes)[0]


@np.errstate(divide="ignore", invalid="ignore")
def measures_of(counts: Ints | Floats) -> dict[str, Floats]:
    """Compute each window's measures from `counts` of shape (n_windows, 3, n_classes).

    A mean over classes is over those that the window holds, and is undefined unless there are two.
    """
    actual, predicted, correct = counts.astype(float).transpose(1, 0, 2)
    n_rows, present = actual.sum(axis=1), actual > 0
    positives, flagged, caught = actual[:, POSITIVE], predicted[:, POSITIVE], correct[:, POSITIVE]
    n_present = np.where(present.sum(axis=1) > 1, present.sum(axis=1), np.nan)
    recalls, chance = correct / actual, (actual * predicted).sum(axis=1) / n_rows**2

    def mean_over_classes(values: Floats) -> Floats:
        return values.sum(axis=1, where=present) / n_present

    return {
        "gmean": np.exp(mean_over_classes(np.log(recalls))),
        "recall": caught / positives,
        "specificity": 1 - (flagged - caught) / (n_rows - positives),
        "precision": caught / flagged,
        "f1": np.where(positives > 0, 2 * caught / (positives + flagged), np.nan),
        "bac": mean_over_classes(recalls),
        "kappa": (correct.sum(axis=1) / n_rows - chance) / (1 - chance),
        "macro_precision": mean_over_classes(np.nan_to_num(correct / predicted)),
        "macro_f1": mean_over_classes(2 * correct / (actual + predicted)),
    }


@tight_kernel
def areas_under_curves(groups: Floats) -> tuple[float, float]:
    """Return the ROC AUC and the average precision of rows that are grouped by score.

    groups : (n_scores, 2), the weight of the negatives and of the positives, the lowest score
    first.
    """
    negatives, positives, ordered_pairs, precision_sum = 0.0, 0.0, 0.0, 0.0
    for g in range(len(groups) - 1, -1, -1):
        ordered_pairs += groups[g, 0] * (positives + groups[g, 1] / 2)
        negatives, positives = negatives + groups[g, 0], positives + groups[g, 1]
        precision_sum += groups[g, 1] * positives / max(positives + negatives, 1e-300)
    return ordered_pairs / (
        positives * negatives
    ), precision_sum / positives if negatives else np.nan


def score_bins(scores: Floats) -> Ints:
    """Return each score's bin, of N_SCORE_BINS.

    Trees' scores crowd at 0 and 1, so bins are laid out in log odds: narrow near even odds, and
    ever wider away from them.
    """
    with np.errstate(divide="ignore"):
        log_odds = np.log(scores / (1 - scores)).clip(-_WIDEST_LOG_ODDS, _WIDEST_LOG_ODDS)
    position = np.arcsinh(log_odds) / np.arcsinh(_WIDEST_LOG_ODDS)
    return ((position + 1) * ((N_SCORE_BINS - 1) / 2)).astype(np.int64)


def _order_within_windows(scores: Floats, ends: Ints) -> Ints:
    """Sort each window's scores along the last axis, and return the indices within it."""
    return np.concatenate([own.argsort() for own in np.split(scores, ends[:-1], -1)], -1)


def ranking_measures(truth: Ints, scores: Floats, ends: Ints, histogram: Floats) -> Floats:
    """Compute ROC AUC and average precision, in each window and up to its end.

    The scores are added to `histogram`, which carries the cumulative figures from call to call. The
    result has shape (n_windows, 2, 2): the window's own or cumulative, and ROC or precision.
    """
    order = _order_within_windows(scores, ends)
    return _ranking_measures(truth, scores, order, score_bins(scores), ends, histogram)


@kernel
def _ranking_measures(
    truth: Ints, scores: Floats, order: Ints, bins: Ints, ends: Ints, histogram: Floats
) -> Floats:
    """Do the work of `ranking_measures`.

    truth, scores, bins : (n_rows,)
    order : (n_rows,), from `_order_within_windows`.
    ends : (n_windows,)
    histogram : (N_SCORE_BINS, 2), the negatives and the positives so far.
    """
    areas = np.empty((len(ends), 2, 2))
    for window in range(len(areas)):
        first = ends[window - 1] if window else 0
        groups, group, previous = np.zeros((ends[window] - first + 1, 2)), 0, -1.0
        for place in range(first, ends[window]):
            i = first + order[place]
            if truth[i] != UNLABELLED:
                side = int(truth[i] == POSITIVE)
                group, previous = group + (scores[i] != previous), scores[i]
                groups[group, side] += 1.0
                histogram[bins[i], side] += 1.0
        areas[window, 0, 0], areas[window, 0, 1] = areas_under_curves(groups)
        areas[window, 1, 0], areas[window, 1, 1] = areas_under_curves(histogram)
    return areas


def pairwise_auc(truth: Ints, proba: Floats, ends: Ints, counts: Ints) -> Floats:
    """Compute each window's PMAUC: the mean AUC over the ordered pairs of its classes.

    `proba` has shape (n_rows, n_classes), and `counts` come from `count_outcomes`.
    """
    scores = np.ascontiguousarray(proba.T)
    return _pairwise_auc(truth, scores, _order_within_windows(scores, ends), ends, counts)


@kernel
def _pairwise_auc(truth: Ints, scores: Floats, order: Ints, ends: Ints, counts: Ints) -> Floats:
    """Do the work of `pairwise_auc`.

    If every class has the same total weight, a class's AUC against all the others equals its mean
    AUC against each of them. So one pass for each class is enough.

    truth : (n_rows,)
    scores, order : (n_classes, n_rows)
    ends : (n_windows,)
    counts : (n_windows, 3, n_classes)
    """
    means = np.empty(len(ends))
    for window in range(len(ends)):
        first, sizes = ends[window - 1] if window else 0, counts[window, ACTUAL]
        total, n_present = 0.0, 0
        for c in range(len(sizes)):
            if not sizes[c]:
                continue
            groups, group, previous = np.zeros((ends[window] - first + 1, 2)), 0, -1.0
            for place in range(first, ends[window]):
                i = first + order[c, place]
                if truth[i] != UNLABELLED:
                    group, previous = group + (scores[c, i] != previous), scores[c, i]
                    groups[group, int(truth[i] == c)] += 1.0 / sizes[truth[i]]
            total, n_present = total + areas_under_curves(groups)[0], n_present + 1
        means[window] = total / n_present if n_present > 1 else np.nan
    return means
