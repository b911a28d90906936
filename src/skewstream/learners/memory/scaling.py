"""Putting all features on one scale, and weighing them by how far the classes differ in them.

A value is scaled in two steps. First it is transformed: a number becomes the asinh of its distance
from the median, which tames heavy tails, and a category becomes its weight of evidence, the log
ratio of its frequencies in the two classes. Then the result is standardised and clipped.
"""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Bools, DerivedInts, Floats, Floats32, Ints
from skewstream.jit import entry_kernel, inlined
from skewstream.jit.lane_math import log, maximum, minimum
from skewstream.jit.lanes import WIDTH, load, load_ragged, padded, sqrt, store, where
from skewstream.jit.stack import stack_array
from skewstream.learners.memory.memory import Memory
from skewstream.schema import UNLABELLED, Schema
from skewstream.storage.states import stored_fields

_CLIP = 6.0  # in standard deviations
_MAX_GAP = 1e100  # keeps the square within the asinh finite
_SPREAD_PER_DEVIATION = 1.5  # A normal variable's deviation is about 1.5 median deviations.
# If most values equal the median, the spread is the lowest tenth's bound among the other gaps.
_LOW_QUANTILE_DIVISOR = 10
_MIN_DEVIATION = 0.3  # keeps a nearly constant feature from being blown up

_SMOOTHING = 10.0  # Every category counts as if it had this many more rows of the scarcer class.
_CATEGORY_DECAY = 0.9995  # per row

_MIN_ROWS_TO_WEIGH = 6  # of each class
_VARIANCE_FLOOR = 0.05  # keeps a feature that is constant within a class from taking all weight
_MIN_WEIGHING_RATE = 0.2
_WEIGHT_FLOOR = 0.2  # for features that show nothing alone, but may matter together with others

# A feature has changed its units if the distance between its quartiles has grown or shrunk by the
# first factor, or if its median has moved by the second factor times that distance.
_CHANGED_SPREAD, _CHANGED_MEDIAN = 20.0, 10.0
_ROWS_FOR_QUARTILES = 256

# The rows of `Scaler.moments`. The first two describe the raw values, and the others the
# transformed ones. An infinite deviation marks a feature that has no scale yet, and scales it to 0.
_MEDIAN, _SPREAD, _MEAN, _DEVIATION = range(4)


class Scaler(NamedTuple):
    """The scales. A categorical feature has a slot for each code, and a last one for "missing"."""

    offsets: DerivedInts  # (n_features + 1,): where each feature's slots start; a number has none
    # (n_features,): the column that turns the feature off where it is 0, or -1. Only features of
    # the history have such a switch, and a switch is its own.
    switches: DerivedInts
    counts: Floats  # (2, n_slots): the decayed number of rows of each class
    evidence: Floats  # (n_slots,): the weight of evidence
    moments: Floats  # (4, n_features padded to whole lanes): see above
    divergences: Floats  # (n_features,): the Bhattacharyya distance between the classes
    relevance: Floats32  # (n_features,): 0 if ignored, and else weights with a mean square of 1

    @property
    def is_categorical(self) -> Bools:
        return np.diff(self.offsets) > 0

    @property
    def is_switch(self) -> Bools:
        return self.switches == np.arange(len(self.switches))

    def stored_parts(self) -> dict[str, np.ndarray]:
        return stored_fields(self) | {"moments": self.moments[:, : len(self.relevance)]}


def new_scaler(schema: Schema) -> Scaler:
    slots, n_features = schema.slots, schema.n_features
    offsets = np.r_[0, np.cumsum(np.where(slots > 0, slots + 1, 0))]
    scaler = Scaler(
        offsets=offsets,
        switches=schema.switches,
        counts=np.zeros((2, offsets[-1])),
        evidence=np.zeros(offsets[-1]),
        moments=np.zeros((4, padded(n_features))),
        divergences=np.zeros(n_features),
        relevance=np.ones(n_features, np.float32),
    )
    scaler.moments[_SPREAD] = 1.0
    scaler.moments[_DEVIATION] = np.inf
    scaler.relevance[scaler.is_switch] = 0.0
    _hide_blank_features(scaler)
    return scaler


def _hide_blank_features(scaler: Scaler) -> None:
    """Scale the blanks of a categorical feature to NaN for as long as it has had no value.

    A column that is blank so far then acts the same whether it later has numbers or categories.
    """
    n_used_before = np.r_[0, np.cumsum(scaler.counts.any(axis=0))]
    starts, missing_slots = scaler.offsets[:-1], scaler.offsets[1:] - 1
    is_blank = (missing_slots > starts) & (n_used_before[missing_slots] == n_used_before[starts])
    scaler.evidence[missing_slots[is_blank]] = np.nan


def scaled(scaler: Scaler, X: Floats) -> Floats32:
    """Return the rows transformed and standardised. Missing numbers stay NaN."""
    Z = np.empty(X.shape, np.float32)
    _scale(scaler, X, True, Z)
    return Z


def _transformed(scaler: Scaler, X: Floats) -> Floats32:
    """Return the rows after the first step of scaling only."""
    Z = np.empty(X.shape, np.float32)
    _scale(scaler, X, False, Z)
    return Z


def refit(scaler: Scaler, X: Floats, y: Ints, n_new: int, rate: float) -> None:
    """Move the scales by the fraction `rate` towards those of the remembered rows, `X` and `y`.

    They do not jump there, because the network's weights were learned on the old ones. `n_new` rows
    have been learned since the last refit.
    """
    _refit_evidence(scaler, n_new)
    _refit_median_and_spread(scaler, X, rate)
    transformed = _transformed(scaler, X)
    _refit_mean_and_deviation(scaler, transformed, rate)
    if min(np.bincount(y, minlength=2)) >= _MIN_ROWS_TO_WEIGH:
        deviation = scaler.moments[_DEVIATION, : X.shape[1]]
        _refit_relevance(scaler, transformed / deviation, y, max(rate, _MIN_WEIGHING_RATE))


def _refit_evidence(scaler: Scaler, n_new: int) -> None:
    scaler.counts[:] *= _CATEGORY_DECAY**n_new
    ends = scaler.offsets[1:][scaler.is_categorical]
    if not len(ends):
        return
    # Every row is counted once in each feature, so the first one's slots give the classes' totals.
    # Unlike `sum`, `cumsum` rounds alike however many empty slots there are.
    totals = scaler.counts[:, : ends[0]].cumsum(axis=1)[:, -1:] + 1
    log_shares = np.log(scaler.counts / totals + _SMOOTHING / totals.min())
    scaler.evidence[:] = log_shares[1] - log_shares[0]
    _hide_blank_features(scaler)


def _refit_median_and_spread(scaler: Scaler, X: Floats, rate: float) -> None:
    median, spread, _, deviation = scaler.moments[:, : X.shape[1]]
    new_median, median_gap = _median_and_gap(X)
    varies = median_gap > 0
    rates = np.where(np.isfinite(deviation), rate, 1.0)
    rates[~varies | scaler.is_categorical] = 0.0
    median += rates * np.nan_to_num(new_median - median)
    spread *= (np.where(varies, _SPREAD_PER_DEVIATION * median_gap, 1.0) / spread) ** rates


def _refit_mean_and_deviation(scaler: Scaler, transformed: Floats32, rate: float) -> None:
    _, _, mean, deviation = scaler.moments[:, : transformed.shape[1]]
    new_mean, variance = _mean_and_variance(transformed)
    varies, is_new = variance > 0, np.isinf(deviation)
    rates = np.where(is_new, 1.0, rate)
    rates[~varies] = 0.0
    mean += rates * (new_mean - mean)
    new_deviation = np.maximum(np.sqrt(variance), _MIN_DEVIATION)
    deviation[is_new & varies] = new_deviation[is_new & varies]
    deviation[~is_new] += rate * (new_deviation - deviation)[~is_new]


def _refit_relevance(scaler: Scaler, Z: Floats, y: Ints, rate: float) -> None:
    """Weigh each feature by the Bhattacharyya distance between normal fits to the two classes."""
    mean_0, variance_0 = _mean_and_variance(Z[y == 0])
    mean_1, variance_1 = _mean_and_variance(Z[y == 1])
    variance_0, variance_1 = variance_0 + _VARIANCE_FLOOR, variance_1 + _VARIANCE_FLOOR
    both = variance_0 + variance_1
    of_means = (mean_0 - mean_1) ** 2 / (4 * both)
    of_variances = np.log(both / 2 / np.sqrt(variance_0 * variance_1)) / 2
    scaler.divergences[:] += rate * (of_means + of_variances - scaler.divergences)

    is_in_use = scaler.relevance > 0
    if is_in_use.any():
        divergences = scaler.divergences[is_in_use]
        weights = np.maximum(divergences, 0) / (divergences.mean() + 1e-9) + _WEIGHT_FLOOR
        scaler.relevance[is_in_use] = np.sqrt(weights / weights.mean())


def forget_changed_units(scaler: Scaler, memory: Memory) -> None:
    """Start a feature's scale afresh if its latest values are nothing like the earlier ones.

    The scarcer class's rows are from long ago and would hold the new scale back, so the feature is
    set to missing in them.
    """
    rows, _, n_seen = memory
    common = int(np.argmax(n_seen))
    if n_seen[common] < max(rows.shape[1], _ROWS_FOR_QUARTILES):
        return
    latest = (n_seen[common] - 1 - np.arange(_ROWS_FOR_QUARTILES)) % rows.shape[1]
    quartiles = np.arange(1, 4) * _ROWS_FOR_QUARTILES // 4
    low, middle, high = np.sort(rows[common, latest], axis=0)[quartiles]
    median, spread, _, deviation = scaler.moments[:, : rows.shape[2]]
    wider, narrower = np.maximum(high - low, spread), np.minimum(high - low, spread)
    is_far = (wider > _CHANGED_SPREAD * narrower) | (abs(middle - median) > _CHANGED_MEDIAN * wider)
    # We make the features that have switches ourselves, so their units cannot change.
    has_units = ~scaler.is_categorical & (scaler.switches < 0)
    has_changed = is_far & has_units & (low < middle) & (middle < high) & np.isfinite(deviation)
    rows[1 - common][:, has_changed] = np.nan
    deviation[has_changed] = np.inf


def follow_switches(scaler: Scaler, row: Floats) -> None:
    """Ignore the features that this row's switches turn off, and take up those turned on."""
    switched = np.flatnonzero((scaler.switches >= 0) & ~scaler.is_switch)
    before = scaler.relevance[switched]
    is_on = row[scaler.switches[switched]] != 0
    scaler.relevance[switched] = np.where(is_on, np.where(before > 0, before, 1.0), 0.0)


def _median_and_gap(X: Floats) -> tuple[Floats, Floats]:
    """Return each feature's median, and the median gap from it, without the missing values.

    Where most values are equal that gap would be 0, so a low one of the other gaps is taken.
    """
    columns, features = np.sort(X.T), np.arange(X.shape[1])  # NaN is sorted last.
    n_present = np.count_nonzero(columns == columns, axis=1)
    medians = columns[features, n_present // 2]
    gaps = np.sort(np.abs(columns - medians[:, None]))
    n_equal = np.count_nonzero(gaps == 0, axis=1)
    ranks = np.maximum(n_present // 2, n_equal + (n_present - n_equal) // _LOW_QUANTILE_DIVISOR)
    return medians, np.nan_to_num(gaps[features, np.minimum(ranks, len(X) - 1)])


def _mean_and_variance(Z: np.ndarray) -> tuple[Floats, Floats]:
    """Return each feature's mean and variance without the missing values, or 0 if all are."""
    columns = np.ascontiguousarray(Z.T, np.float64)
    counts = np.maximum(np.count_nonzero(columns == columns, axis=1), 1)
    means = np.nansum(columns, axis=1) / counts
    return means, np.nansum((columns - means[:, None]) ** 2, axis=1) / counts


@inlined
def _slot(scaler: Scaler, feature: int, code: float) -> int:
    if code != code:
        return scaler.offsets[feature + 1] - 1
    return scaler.offsets[feature] + int(code)


@entry_kernel
def count_categories(scaler: Scaler, X: Floats, y: Ints) -> None:
    """Add the categories of the labelled rows to the counts of their classes.

    X : (n_rows, n_features)
    y : (n_rows,)
    """
    for j in range(X.shape[1]):
        if scaler.offsets[j + 1] == scaler.offsets[j]:
            continue
        for i in range(len(y)):
            if y[i] != UNLABELLED:
                scaler.counts[y[i], _slot(scaler, j, X[i, j])] += 1.0


@entry_kernel
def _scale(scaler: Scaler, X: Floats, standardise: bool, out: Floats32) -> None:
    """Fill `out` with the transformed rows, which are standardised too if asked.

    X, out : (n_rows, n_features)
    """
    moments, row = scaler.moments, stack_array(scaler.moments.shape[1], np.float64)
    for i in range(len(X)):
        for start in range(0, X.shape[1], WIDTH):
            centred = load_ragged(X[i], start) - load(moments[_MEDIAN], start)
            gap = centred / load(moments[_SPREAD], start)
            size = minimum(maximum(gap, 0.0 - gap), _MAX_GAP)
            asinh = log(size + sqrt(size * size + 1.0))
            # A NaN fails both comparisons, and so is kept.
            store(row, start, where(gap >= 0.0, asinh, where(gap < 0.0, 0.0 - asinh, gap)))
        for j in range(X.shape[1]):
            value = row[j]
            if scaler.offsets[j + 1] > scaler.offsets[j]:
                value = scaler.evidence[_slot(scaler, j, X[i, j])]
            if standardise:
                value = (value - moments[_MEAN, j]) / moments[_DEVIATION, j]
                if value > _CLIP:
                    value = _CLIP
                elif value < -_CLIP:
                    value = -_CLIP
            out[i, j] = value
