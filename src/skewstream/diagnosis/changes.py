"""Finding when a sequence of averages changed, as a sum of ramps.

A ramp is 0 up to one slice, rises evenly, and is 1 from another on; a sudden change is a ramp of no
length. Ramps are added while they explain more than noise could, and those that overlap or touch
are one change. So a slow drift comes out once, and not as a staircase.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.ndimage import percentile_filter
from scipy.stats import chi2

from skewstream.arrays import Floats, Ints

_CHANCE_PER_RAMP = 1e-6  # Neighbouring ramps are alike, so this makes under 1 % for a stream.
_MOST_RAMPS = 12
_WIDEST_GAP = 3  # Ramps with no more slices between them are one change.
_FEWEST_SLICES = 4
# The noise at a slice is this percentile of the steps between so many slices around it. A
# percentile ignores the few large steps that true changes make.
_NOISE_PERCENTILE, _SLICES_OF_NOISE = 60, 25
_LEAST_VARIANCE = 1e-2  # A direction that varies less than this, relatively, is not trusted.
_FEWEST_ROWS = 60  # on each side of Hotelling's test


class Change(NamedTuple):
    """The slices before, during and after a change. Even a sudden one has some `during`."""

    before: slice
    during: slice
    after: slice
    is_sudden: bool


def find_changes(means: Floats, counts: Ints) -> list[Change]:
    """Fit ramps to the slices' means by weighted least squares, and return the changes.

    `means` has shape (n_slices, n_components). Its row i is the mean of `counts[i]` vectors whose
    components have about unit variance.
    """
    n_slices = len(means)
    if np.count_nonzero(counts) < _FEWEST_SLICES:
        return []
    weights = np.sqrt(counts / _overdispersion(means, counts))
    starts, ends = np.triu_indices(n_slices)
    starts, ends = starts[ends > 0], ends[ends > 0]
    heights = (np.arange(n_slices) + 1 - starts[:, None]) / (ends - starts + 1)[:, None]
    ramps = np.clip(heights, 0, 1) * weights  # of shape (n_ramps, n_slices): every possible one
    signal = means * weights[:, None]
    least_gain = chi2.isf(_CHANCE_PER_RAMP, means.shape[1])

    def best_beside(chosen: list[int]) -> tuple[int, float]:
        """Return the ramp that explains most of what the chosen ones leave, and how much."""
        basis = np.linalg.qr(np.column_stack([weights, *ramps[chosen]]))[0]
        unexplained = signal - basis @ (basis.T @ signal)
        lengths = (ramps**2).sum(axis=1) - ((ramps @ basis) ** 2).sum(axis=1)
        gains = ((ramps @ unexplained) ** 2).sum(axis=1) / np.maximum(lengths, 1e-6)
        return int(gains.argmax()), gains.max()

    chosen: list[int] = []
    for _ in range(_MOST_RAMPS):
        ramp, gain = best_beside(chosen)
        if gain < least_gain:
            break
        chosen.append(ramp)
        # The new ramp may have displaced earlier ones, or made them needless. So each in turn is
        # taken out and placed anew, twice over.
        for _ in range(2 * len(chosen)):
            chosen = chosen[1:]
            ramp, gain = best_beside(chosen)
            if gain >= least_gain:
                chosen.append(ramp)
    spans = sorted(zip(starts[chosen].tolist(), ends[chosen].tolist(), strict=True))
    return _as_changes(spans, n_slices)


def _overdispersion(means: Floats, counts: Ints) -> Floats:
    """Return, for each slice, by what factor nearby slices differ more than by chance.

    Real rows come in bursts, and the noise is not the same before a drift as after it.
    """
    filled = np.flatnonzero(counts)
    means, lag = means[filled], 2
    steps = ((means[lag:] - means[:-lag]) ** 2).sum(axis=1) / (
        1 / counts[filled[lag:]] + 1 / counts[filled[:-lag]]
    )
    local = percentile_filter(steps, _NOISE_PERCENTILE, size=_SLICES_OF_NOISE, mode="mirror")
    by_chance = chi2.ppf(_NOISE_PERCENTILE / 100, means.shape[1])
    factors = np.maximum(local, np.percentile(steps, _NOISE_PERCENTILE)) / by_chance
    return np.interp(np.arange(len(counts)), filled[1:-1], np.maximum(factors, 1.0))


def _as_changes(spans: list[tuple[int, int]], n_slices: int) -> list[Change]:
    """Merge the sorted spans of ramps that lie close, and make a change of each result."""
    merged: list[tuple[int, int]] = []
    for start, end in spans:
        if merged and start - merged[-1][1] <= _WIDEST_GAP:
            earlier = merged.pop()
            start, end = earlier[0], max(end, earlier[1])
        merged.append((start, end))
    changes = []
    for i, (start, end) in enumerate(merged):
        before = slice(merged[i - 1][1] if i else 0, max(start, 1))
        after = slice(end, merged[i + 1][0] if i + 1 < len(merged) else n_slices)
        during = slice(start, end) if end > start else slice(start - 1, end + 1)
        changes.append(Change(before, during, after, end - start <= 1))
    return changes


def whitened(values: Floats, slices: Ints, means: Floats) -> Floats:
    """Transform the slices' `means` so that the noise within slices has unit variance.

    `values` has a row for each point, and `slices` the number of its slice.
    """
    # Every slice counts the same, or the states in which the minority is scarce would be ignored.
    sizes = np.bincount(slices)
    within = (values - means[slices]) / np.sqrt(np.maximum(sizes - 1, 1))[slices, None]
    variances, axes = np.linalg.eigh(within.T @ within / max(int((sizes > 1).sum()), 1))
    kept = variances >= _LEAST_VARIANCE * variances.max()
    return means @ axes[:, kept] / np.sqrt(variances[kept] + 1e-12)


def is_significant(change: Change, values: Floats, slices: Ints) -> bool:
    """Whether any two of the rows before, during and after differ by Hotelling's test.

    The test goes by those rows' own variation, and not by that of the whole stream.
    """

    def rows(part: slice) -> Floats:
        return values[slice(*np.searchsorted(slices, [part.start, part.stop]))]

    def differ(a: Floats, b: Floats) -> bool:
        if min(len(a), len(b)) < _FEWEST_ROWS:
            return False
        spread, gap = np.cov(np.r_[a, b].T), a.mean(axis=0) - b.mean(axis=0)
        spread += np.eye(len(gap)) * (_LEAST_VARIANCE * np.trace(spread) / len(gap) + 1e-12)
        statistic = gap @ np.linalg.solve(spread, gap) / (1 / len(a) + 1 / len(b))
        return statistic > chi2.isf(_CHANCE_PER_RAMP, len(gap))

    parts = change.before, change.during, change.after
    return any(differ(rows(a), rows(b)) for a, b in combinations(parts, 2))
