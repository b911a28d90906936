"""Each remembered row's pull on the next tree, and the sample on which that tree is grown."""

import numpy as np

from skewstream.arrays import Floats32, Ints
from skewstream.jit import kernel
from skewstream.jit.lane_math import sigmoid
from skewstream.jit.lanes import WIDTH_32, load, store
from skewstream.learners.boosting.growing import CURVATURE, GRADIENT, Sample
from skewstream.random import subkey, uniform

# Splits are searched on about so many rows, and on at most half of all.
_SAMPLED_ROWS = 8_192
_FEWEST_SAMPLED_FEATURES, _MOST_SAMPLED_FEATURES = 3, 100
_ROWS_PER_PROBE = 7  # The rows' mean pull is estimated from one in so many.
_32_BITS = 2**32 - 1


def features_per_tree(n_features: int) -> int:
    half = min(max((n_features + 1) // 2, _FEWEST_SAMPLED_FEATURES), _MOST_SAMPLED_FEATURES)
    return min(half, n_features)


@kernel
def slopes_of(labels: Floats32, weights: Floats32, margins: Floats32, n_rows: int) -> Floats32:
    """The gradient and the curvature of each row's loss. `margins` is padded to whole lanes."""
    proba, slopes = np.empty(n_rows + WIDTH_32, np.float32), np.empty((n_rows, 2), np.float32)
    for start in range(0, n_rows, WIDTH_32):
        store(proba, start, sigmoid(load(margins, start)))
    for i in range(n_rows):
        slopes[i, GRADIENT] = weights[i] * (labels[i] - proba[i])
        slopes[i, CURVATURE] = weights[i] * proba[i] * (np.float32(1.0) - proba[i])
    return slopes


@kernel
def sample_of(
    bins: np.ndarray, slopes: Floats32, candidates: Ints, n_features: int, key: int
) -> Sample:
    """Some of the `candidates`, and rows by their pull, weighted so that sums stay unbiased.

    Most rows of a scarce class's stream are easy, and tell little about where to split.
    """
    pulls = np.empty(len(slopes), np.float32)
    for i in range(len(slopes)):
        pulls[i] = abs(slopes[i, GRADIENT]) + slopes[i, CURVATURE]
    scale = np.float32(2 * _SAMPLED_ROWS / (pulls[::_ROWS_PER_PROBE].mean() * len(pulls) + 1e-30))

    # These draws are independent in pairs, which is enough here, and far quicker than `uniform`.
    rows, n_sampled = np.empty(len(slopes) + 1, np.uint32), 0
    draw, stride = subkey(key, 0) & _32_BITS, subkey(key, 1) & _32_BITS
    for i in range(len(slopes)):
        rows[n_sampled], draw = i, (draw + stride) & _32_BITS
        n_sampled += int(
            np.float32(draw) < min(scale * pulls[i], np.float32(1.0)) * np.float32(2**31)
        )

    features = candidates[_draw_features(len(candidates), n_features, subkey(key, 2))]
    sample = Sample(
        features,
        np.empty((len(features), n_sampled), np.uint8),
        np.empty((n_sampled, 2), np.float32),
    )
    for k, i in enumerate(rows[:n_sampled]):
        for part in (GRADIENT, CURVATURE):
            sample.slopes[k, part] = slopes[i, part] / min(scale * pulls[i], np.float32(1.0))
    for place, feature in enumerate(features):
        for k in range(n_sampled):
            sample.bins[place, k] = bins[feature, rows[k]]
    return sample


@kernel
def _draw_features(n_features: int, n_wanted: int, key: int) -> Ints:
    features, n_chosen = np.empty(n_wanted, np.int64), 0
    for feature in range(n_features):
        if uniform(key, feature) * (n_features - feature) < n_wanted - n_chosen:
            features[n_chosen] = feature
            n_chosen += 1
    return features
