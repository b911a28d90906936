"""Intervals by the block bootstrap.

Neighbouring rows are alike, and positives come in bursts, so single rows cannot be resampled. The
scored rows are cut into a few long stretches, which are drawn with replacement. All models get the
same draws, and so their differences are measured far more precisely than their own figures.
"""

import numpy as np
from scipy.special import stdtrit

from skewstream.arrays import Floats

N_STRETCHES, CONFIDENCE = 24, 0.95
_N_RESAMPLES = 400

# How often each stretch counts: once each for the figure itself, and then in each resample.
_WEIGHTS = np.r_[
    np.ones((1, N_STRETCHES)),
    np.random.default_rng(0).multinomial(
        N_STRETCHES, np.full(N_STRETCHES, 1 / N_STRETCHES), _N_RESAMPLES
    ),
]
# With so few stretches, the resamples' percentiles would give too narrow an interval.
_DEVIATIONS = stdtrit(N_STRETCHES - 1, (1 + CONFIDENCE) / 2) * np.sqrt(
    N_STRETCHES / (N_STRETCHES - 1)
)


def resampled(tallies: np.ndarray) -> Floats:
    """From sums for each stretch, along the first axis, to their total and each resample's."""
    return np.tensordot(_WEIGHTS, tallies, 1)


@np.errstate(divide="ignore", invalid="ignore")
def resampled_ratio(numerators: np.ndarray, denominators: np.ndarray) -> Floats:
    return resampled(numerators) / resampled(denominators)


def margin_of(values: Floats) -> float:
    """How far the interval reaches on each side of `values[0]`. The others are its resamples."""
    defined = values[1:][np.isfinite(values[1:])]
    return float(_DEVIATIONS * defined.std()) if 2 * len(defined) > _N_RESAMPLES else np.nan
