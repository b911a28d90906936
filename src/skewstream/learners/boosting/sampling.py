"""The derivatives of the loss at the kept rows, and the sample on which the next tree is grown."""

import numpy as np

from skewstream.arrays import Floats32, Ints
from skewstream.jit import kernel
from skewstream.jit.lane_math import sigmoid
from skewstream.jit.lanes import WIDTH_32, load, store
from skewstream.learners.boosting.growing import CURVATURE, GRADIENT, Sample
from skewstream.random import subkey, uniform

# Splits are searched on about this many rows. No row has more than an even chance to be among them.
_SAMPLED_ROWS = 8_192
_MIN_SAMPLED_FEATURES, _MAX_SAMPLED_FEATURES = 3, 100
_ROWS_PER_PROBE = 7  # The rows' mean importance is estimated from one row in this many.
_32_BITS = 2**32 - 1


def features_per_tree(n_features: int) -> int:
    """Return how many features a tree searches: half of them, within bounds."""
    half = min(max((n_features + 1) // 2, _MIN_SAMPLED_FEATURES), _MAX_SAMPLED_FEATURES)
    return min(half, n_features)


@kernel
def loss_derivatives(y: Floats32, w: Floats32, margins: Floats32, n_rows: int) -> Floats32:
    """Return the gradient and the curvature of the log loss at each row, of shape (n_rows, 2).

    y, w, margins : at least (n_rows,), and `margins` is padded to whole lanes
    """
    proba, derivatives = np.empty(n_rows + WIDTH_32, np.float32), np.empty((n_rows, 2), np.float32)
    for start in range(0, n_rows, WIDTH_32):
        store(proba, start, sigmoid(load(margins, start)))
    for i in range(n_rows):
        derivatives[i, GRADIENT] = w[i] * (y[i] - proba[i])
        derivatives[i, CURVATURE] = w[i] * proba[i] * (np.float32(1.0) - proba[i])
    return derivatives


@kernel
def draw_sample(
    bins: np.ndarray, derivatives: Floats32, candidates: Ints, n_features: int, key: int
) -> Sample:
    """Draw `n_features` of the candidate features evenly, and rows by their importance.

    Most rows of an imbalanced stream are easy, and tell little about where to split. So a row's
    chance follows the size of its derivatives, which are then divided by it to keep sums unbiased.

    bins : (n_all_features, at least n_rows)
    derivatives : (n_rows, 2)
    candidates : (n_candidates,)
    """
    importances = np.empty(len(derivatives), np.float32)
    for i in range(len(derivatives)):
        importances[i] = abs(derivatives[i, GRADIENT]) + derivatives[i, CURVATURE]
    total = importances[::_ROWS_PER_PROBE].mean() * len(importances)
    scale = np.float32(2 * _SAMPLED_ROWS / (total + 1e-30))

    # These draws are independent in pairs, which is enough here, and far quicker than `uniform`.
    rows, n_sampled = np.empty(len(derivatives) + 1, np.uint32), 0
    draw, stride = subkey(key, 0) & _32_BITS, subkey(key, 1) & _32_BITS
    for i in range(len(derivatives)):
        draw = (draw + stride) & _32_BITS
        twice_the_chance = min(scale * importances[i], np.float32(1.0))
        # Each row is written, and stays only if it is counted. A branch would be unpredictable.
        rows[n_sampled] = i
        n_sampled += int(np.float32(draw) < twice_the_chance * np.float32(2**31))

    features = candidates[_draw_features(len(candidates), n_features, subkey(key, 2))]
    sample = Sample(
        features,
        np.empty((len(features), n_sampled), np.uint8),
        np.empty((n_sampled, 2), np.float32),
    )
    for k, i in enumerate(rows[:n_sampled]):
        for part in (GRADIENT, CURVATURE):
            twice_the_chance = min(scale * importances[i], np.float32(1.0))
            sample.derivatives[k, part] = derivatives[i, part] / twice_the_chance
    for place, feature in enumerate(features):
        for k in range(n_sampled):
            sample.bins[place, k] = bins[feature, rows[k]]
    return sample


@kernel
def _draw_features(n_features: int, n_wanted: int, key: int) -> Ints:
    """Draw `n_wanted` different numbers below `n_features`, in order, by selection sampling."""
    features, n_chosen = np.empty(n_wanted, np.int64), 0
    for feature in range(n_features):
        if uniform(key, feature) * (n_features - feature) < n_wanted - n_chosen:
            features[n_chosen] = feature
            n_chosen += 1
    return features
