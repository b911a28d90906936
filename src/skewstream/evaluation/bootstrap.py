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

# How often each stretch counts, of shape (1 + _N_RESAMPLES, N_STRETCHES). The first row counts each
# once, and so gives the figure itself.
_WEIGHTS = np.r_[
    np.ones((1, N_STRETCHES)),
    np.random.default_rng(0).multinomial(
        N_STRETCHES, np.full(N_STRETCHES, 1 / N_STRETCHES), _N_RESAMPLES
    ),
]
# An interval's half-width in standard deviations, by Student's t. With so few stretches, the
# resamples' percentiles would give too narrow an interval.
_DEVIATIONS = stdtrit(N_STRETCHES - 1, (1 + CONFIDENCE) / 2) * np.sqrt(
    N_STRETCHES / (N_STRETCHES - 1)
)


def resampled(tallies: np.ndarray) -> Floats:
    """Add up tallies of shape (N_STRETCHES, ...), once as they are and once for each resample.

    The result has shape (1 + n_resamples, ...), with the plain total first. Every measure with an
    interval is passed around in this form.
    """
    return np.tensordot(_WEIGHTS, tallies, 1)


@np.errstate(divide="ignore", invalid="ignore")
def resampled_ratio(numerators: np.ndarray, denominators: np.ndarray) -> Floats:
    """Divide two sums over the stretches, as they are and in each resample."""
    return resampled(numerators) / resampled(denominators)


def margin_of(values: Floats) -> float:
    """Return how far the interval reaches on each side of `values[0]`, given its resamples.

    It is NaN unless most of the resamples are defined.
    """
    defined = values[1:][np.isfinite(values[1:])]
    return float(_DEVIATIONS * defined.std()) if 2 * len(defined) > _N_RESAMPLES else np.nan
