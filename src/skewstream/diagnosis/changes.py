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
_NEAR = 3  # slices
_SLICES_OF_NOISE = 25
_FEWEST_ROWS = 60


class Change(NamedTuple):
    """In slices. It may be a single slice wide, when it is sudden."""

    before: slice
    during: slice
    after: slice
    is_sudden: bool


def find_changes(means: Floats, counts: Ints) -> list[Change]:
    """`means[i]` averages `counts[i]` vectors whose components have about unit variance."""
    n = len(means)
    if np.count_nonzero(counts) < 4:
        return []
    root = np.sqrt(counts / _overdispersion(means, counts))
    starts, ends = np.triu_indices(n)
    starts, ends = starts[ends > 0], ends[ends > 0]
    ramps = (
        np.clip((np.arange(n) + 1 - starts[:, None]) / (ends - starts + 1)[:, None], 0, 1) * root
    )
    signal = means * root[:, None]
    bar = chi2.isf(_CHANCE_PER_RAMP, means.shape[1])

    def best_beside(chosen: list[int]) -> tuple[int, float]:
        basis = np.linalg.qr(np.column_stack([root, *ramps[chosen]]))[0]
        unexplained = signal - basis @ (basis.T @ signal)
        lengths = (ramps**2).sum(axis=1) - ((ramps @ basis) ** 2).sum(axis=1)
        gains = ((ramps @ unexplained) ** 2).sum(axis=1) / np.maximum(lengths, 1e-6)
        return int(gains.argmax()), gains.max()

    chosen: list[int] = []
    for _ in range(_MOST_RAMPS):
        ramp, gain = best_beside(chosen)
        if gain < bar:
            break
        chosen.append(ramp)
        for _ in range(2 * len(chosen)):  # Each is placed anew, and may have become needless.
            ramp, gain = best_beside(chosen := chosen[1:])
            chosen += [ramp] * int(gain >= bar)
    return _as_changes(sorted(zip(starts[chosen].tolist(), ends[chosen].tolist(), strict=True)), n)


def _overdispersion(means: Floats, counts: Ints) -> Floats:
    """By how much nearby slices differ more than chance allows, around each slice.

    Real rows come in bursts, and the noise is not the same before a drift as after it.
    """
    filled = np.flatnonzero(counts)
    means, lag = means[filled], 2
    steps = ((means[lag:] - means[:-lag]) ** 2).sum(axis=1) / (
        1 / counts[filled[lag:]] + 1 / counts[filled[:-lag]]
    )
    local = percentile_filter(steps, 60, size=_SLICES_OF_NOISE, mode="mirror")
    factors = np.maximum(local, np.percentile(steps, 60)) / chi2.ppf(0.6, means.shape[1])
    return np.interp(np.arange(len(counts)), filled[1:-1], np.maximum(factors, 1.0))


def _as_changes(spans: list[tuple[int, int]], n: int) -> list[Change]:
    merged: list[tuple[int, int]] = []
    for start, end in spans:
        if merged and start - merged[-1][1] <= _NEAR:
            earlier = merged.pop()
            start, end = earlier[0], max(end, earlier[1])
        merged.append((start, end))
    changes = []
    for i, (start, end) in enumerate(merged):
        before = slice(merged[i - 1][1] if i else 0, max(start, 1))
        after = slice(end, merged[i + 1][0] if i + 1 < len(merged) else n)
        during = slice(start, end) if end > start else slice(start - 1, end + 1)
        changes.append(Change(before, during, after, end - start <= 1))
    return changes


def whitened(values: Floats, slices: Ints, means: Floats) -> Floats:
    """The slices' `means` in the directions and units of the variation within slices."""
    # Every slice counts the same, or the states in which the minority is scarce would be ignored.
    sizes = np.bincount(slices)
    within = (values - means[slices]) / np.sqrt(np.maximum(sizes - 1, 1))[slices, None]
    variances, axes = np.linalg.eigh(within.T @ within / max(int((sizes > 1).sum()), 1))
    kept = variances >= 1e-2 * variances.max()
    return means @ axes[:, kept] / np.sqrt(variances[kept] + 1e-12)


def holds_up(change: Change, values: Floats, slices: Ints) -> bool:
    """Hotelling's test of the rows before, during and after, by their own variation alone."""

    def rows(part: slice) -> Floats:
        return values[slice(*np.searchsorted(slices, [part.start, part.stop]))]

    def differ(a: Floats, b: Floats) -> bool:
        if min(len(a), len(b)) < _FEWEST_ROWS:
            return False
        spread, gap = np.cov(np.r_[a, b].T), a.mean(axis=0) - b.mean(axis=0)
        spread += np.eye(len(gap)) * (1e-2 * np.trace(spread) / len(gap) + 1e-12)
        statistic = gap @ np.linalg.solve(spread, gap) / (1 / len(a) + 1 / len(b))
        return statistic > chi2.isf(_CHANCE_PER_RAMP, len(gap))

    return any(differ(rows(a), rows(b)) for a, b in combinations(change[:3], 2))
