"""Rows on one scale: numbers through a robust asinh, categories as their weight of evidence."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import DerivedInts, Floats, Floats32, Ints
from skewstream.jit import entry_kernel, inlined
from skewstream.jit.lane_math import log, maximum, minimum
from skewstream.jit.lanes import WIDTH, load, load_ragged, padded, sqrt, store, where
from skewstream.jit.stack import stack_array
from skewstream.learners.memory.memory import Memory
from skewstream.schema import UNLABELLED, Schema
from skewstream.storage.states import stored_fields

_CLIP = 6.0
_SMOOTHING = 10.0  # imagined rows of the scarcer class in every category
_CATEGORY_DECAY = 0.9995  # per row
# A feature has changed its units if its quartiles are this many times nearer or further apart, or
# have moved by this many times their distance. That is judged on so many rows.
_CHANGED_SPREAD, _CHANGED_PLACE, _ROWS_FOR_QUARTILES = 20.0, 10.0, 256

_MEDIAN, _SPREAD, _MEAN, _DEVIATION = range(4)


class Scaler(NamedTuple):
    offsets: DerivedInts  # of each feature's categories, the last of which stands for "missing"
    switches: DerivedInts  # the place of each feature's switch, or -1
    counts: Floats  # [class, offset + category]
    evidence: Floats
    moments: Floats  # [statistic, feature padded to whole lanes]
    divergences: Floats  # between the classes, per feature
    relevance: Floats32  # their weights: 0 for those passed over, a mean square of 1 for the others

    def stored_parts(self) -> dict[str, np.ndarray]:
        return stored_fields(self) | {"moments": self.moments[:, : len(self.relevance)]}


def new_scaler(schema: Schema) -> Scaler:
    slots, n = schema.slots, schema.n_features
    offsets = np.r_[0, np.cumsum(slots + (slots > 0))]
    moments = np.zeros((4, padded(n)))
    moments[_SPREAD], moments[_DEVIATION] = 1.0, np.inf  # All is 0 until the first `refit`.
    counts, evidence = np.zeros((2, offsets[-1])), np.zeros(offsets[-1])
    switches = schema.switches
    relevance = (switches != np.arange(n)).astype(np.float32)
    scaler = Scaler(offsets, switches, counts, evidence, moments, np.zeros(n), relevance)
    _hide_blank_features(scaler)
    return scaler


def _hide_blank_features(scaler: Scaler) -> None:
    """Until a categorical feature has had a value, its blanks are just like those of a number."""
    n_counted = np.r_[0, np.cumsum(scaler.counts.any(axis=0))]
    starts, missing_slots = scaler.offsets[:-1], scaler.offsets[1:] - 1
    is_blank = (missing_slots > starts) & (n_counted[missing_slots] == n_counted[starts])
    scaler.evidence[missing_slots[is_blank]] = np.nan


def scaled(scaler: Scaler, X: Floats) -> Floats32:
    """Missing numbers stay NaN."""
    Z = np.empty(X.shape, np.float32)
    _scale(scaler, X, True, Z)
    return Z


def refit(scaler: Scaler, X: Floats, y: Ints, n_new: int, rate: float) -> None:
    """Move the scales by `rate` towards those of the remembered rows: smoothly, for the network."""
    scaler.counts[:] *= _CATEGORY_DECAY**n_new
    is_category = np.diff(scaler.offsets) > 0
    if is_category.any():
        # Unlike `sum`, this rounds alike however many empty slots the feature has.
        totals = scaler.counts[:, : scaler.offsets[1:][is_category][0]].cumsum(axis=1)[:, -1:] + 1
        shares = np.log(scaler.counts / totals + _SMOOTHING / totals.min())
        scaler.evidence[:] = shares[1] - shares[0]
        _hide_blank_features(scaler)

    median, spread, mean, deviation = scaler.moments[:, : X.shape[1]]
    middle, typical = _median_and_spread(X)
    rates = np.where(np.isfinite(deviation), rate, 1.0) * (typical > 0) * ~is_category
    median += rates * np.nan_to_num(middle - median)
    spread *= (np.where(typical > 0, 1.5 * typical, 1.0) / spread) ** rates

    bent = np.empty(X.shape, np.float32)
    _scale(scaler, X, False, bent)
    (middle,), (variance,) = _moments(bent, [slice(None)])
    varies, is_new = variance > 0, np.isinf(deviation)
    mean += np.where(is_new, 1.0, rate) * varies * (middle - mean)
    target = np.maximum(np.sqrt(variance), 0.3)
    deviation[is_new & varies] = target[is_new & varies]
    deviation[~is_new] += rate * (target - deviation)[~is_new]

    if min(np.bincount(y, minlength=2)) > 5:
        means, variances = _moments(bent / deviation, [y == 0, y == 1])
        _weigh_features(scaler, means, variances + 0.05, max(rate, 0.2))


def forget_changed_units(scaler: Scaler, memory: Memory) -> None:
    """Start a feature's scale afresh if its latest values are nothing like the earlier ones.

    The scarcer class's rows are from long ago and would hold the scale back, so they lose it.
    """
    rows, _, n_seen = memory
    common = int(np.argmax(n_seen))
    if n_seen[common] < max(rows.shape[1], _ROWS_FOR_QUARTILES):
        return
    places = (n_seen[common] - 1 - np.arange(_ROWS_FOR_QUARTILES)) % rows.shape[1]
    quartiles = np.arange(1, 4) * _ROWS_FOR_QUARTILES // 4
    low, middle, high = np.sort(rows[common, places], axis=0)[quartiles]
    median, spread, _, deviation = scaler.moments[:, : rows.shape[2]]
    wider, narrower = np.maximum(high - low, spread), np.minimum(high - low, spread)
    is_far = (wider > _CHANGED_SPREAD * narrower) | (abs(middle - median) > _CHANGED_PLACE * wider)
    # Features of the history have switches, and units that cannot change.
    is_given_number = (np.diff(scaler.offsets) == 0) & (scaler.switches < 0)
    changed = is_far & is_given_number & (low < middle) & (middle < high) & np.isfinite(deviation)
    rows[1 - common][:, changed], deviation[changed] = np.nan, np.inf


def follow_switches(scaler: Scaler, row: Floats) -> None:
    """Pass over the features that this row's switches turn off. A switch itself never counts."""
    switched = np.flatnonzero((scaler.switches >= 0) & (scaler.switches != np.arange(len(row))))
    weights = scaler.relevance[switched]
    is_on = row[scaler.switches[switched]] != 0
    scaler.relevance[switched] = is_on * np.where(weights > 0, weights, 1.0)


def _median_and_spread(X: Floats) -> tuple[Floats, Floats]:
    """The spread is the median deviation or, if most values are equal, a low one of the rest."""
    columns, features = np.sort(X.T), np.arange(X.shape[1])
    n_present = np.count_nonzero(columns == columns, axis=1)
    medians = columns[features, n_present // 2]
    deviations = np.sort(np.abs(columns - medians[:, None]))
    n_equal = np.count_nonzero(deviations == 0, axis=1)
    places = np.maximum(n_present // 2, n_equal + (n_present - n_equal) // 10)
    return medians, np.nan_to_num(deviations[features, np.minimum(places, len(X) - 1)])


def _moments(Z: np.ndarray, groups: list) -> tuple[Floats, Floats]:
    """Means and variances by group, without the missing values."""
    columns = [np.ascontiguousarray(Z[rows].T, np.float64) for rows in groups]
    counts = np.maximum([np.count_nonzero(own == own, axis=1) for own in columns], 1)
    means = np.array([np.nansum(own, axis=1) for own in columns]) / counts
    squares = [
        np.nansum((own - mean[:, None]) ** 2, axis=1)
        for own, mean in zip(columns, means, strict=True)
    ]
    return means, np.array(squares) / counts


def _weigh_features(scaler: Scaler, means: Floats, variances: Floats, rate: float) -> None:
    """By Bhattacharyya distance, with a floor for features that matter only together."""
    both = variances.sum(axis=0)
    distances = (means[0] - means[1]) ** 2 / (4 * both) + np.log(
        both / 2 / np.sqrt(variances.prod(axis=0))
    ) / 2
    scaler.divergences[:] += rate * (distances - scaler.divergences)
    in_use = scaler.relevance > 0
    if not len(divergences := scaler.divergences[in_use]):
        return
    weights = np.maximum(divergences, 0) / (divergences.mean() + 1e-9) + 0.2
    scaler.relevance[in_use] = np.sqrt(weights / weights.mean())


@inlined
def _slot(scaler: Scaler, j: int, value: float) -> int:
    return scaler.offsets[j] + int(value) if value == value else scaler.offsets[j + 1] - 1


@entry_kernel
def count_categories(scaler: Scaler, X: Floats, y: Ints) -> None:
    for j in range(X.shape[1]):
        for i in range(len(y) if scaler.offsets[j + 1] > scaler.offsets[j] else 0):
            if y[i] != UNLABELLED:
                scaler.counts[y[i], _slot(scaler, j, X[i, j])] += 1.0


@entry_kernel
def _scale(scaler: Scaler, X: Floats, standardise: bool, Z: Floats32) -> None:
    moments, row = scaler.moments, stack_array(scaler.moments.shape[1], np.float64)
    for i in range(len(X)):
        for start in range(0, X.shape[1], WIDTH):
            gap = (load_ragged(X[i], start) - load(moments[_MEDIAN], start)) / load(
                moments[_SPREAD], start
            )
            size = minimum(maximum(gap, 0.0 - gap), 1e100)
            bent = log(size + sqrt(size * size + 1.0))
            store(row, start, where(gap >= 0.0, bent, where(gap < 0.0, 0.0 - bent, gap)))
        for j in range(X.shape[1]):
            value = row[j]
            if scaler.offsets[j + 1] > scaler.offsets[j]:
                value = scaler.evidence[_slot(scaler, j, X[i, j])]
            if standardise:
                value = (value - moments[_MEAN, j]) / moments[_DEVIATION, j]
                value = _CLIP if value > _CLIP else -_CLIP if value < -_CLIP else value
            Z[i, j] = value
