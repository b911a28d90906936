"""Encoded rows as plain numbers, for learners that know neither categories nor missing values."""

import math
from typing import NamedTuple

import numpy as np

from skewstream.arrays import DerivedInts, Floats, Ints
from skewstream.jit import entry_kernel, inlined, tight_kernel
from skewstream.jit.stack import stack_array
from skewstream.schema import UNLABELLED, Schema

# Further categories of a feature wrap round and share its columns.
_MAX_ONE_HOT = 64
# In standard deviations. One wild value must not throw a gradient step or a least-squares fit.
_CLIP = 6.0
# Nor must it flatten its feature for good, so after some rows the moments take it in clipped.
_WILD, _SETTLED = 30.0, 20
# Those first rows are judged afterwards, and this many of them may be wild.
_MOST_WILD_AT_FIRST = 3

_MOMENTS = np.dtype([("count", "f8"), ("mean", "f8"), ("squares", "f8")])


class Densifier(NamedTuple):
    options: DerivedInts  # whether to standardise, and whether to fill missing values
    offsets: DerivedInts  # where each feature's columns start, and then their total
    one_hot: DerivedInts  # a feature's number of columns; 0 if it is numeric
    moments: np.ndarray
    first_values: Floats  # of shape (n_features, _SETTLED); NaN where there is none yet

    @property
    def width(self) -> int:
        return int(self.offsets[-1])


def new_densifier(schema: Schema, standardise: bool = True, fill: bool = True) -> Densifier:
    one_hot = np.minimum(schema.slots, _MAX_ONE_HOT)
    offsets = np.concatenate([[0], np.cumsum(np.maximum(one_hot, 1))])
    options = np.array([standardise, fill], dtype=np.int64)
    moments, first_values = (
        np.zeros(len(one_hot), _MOMENTS),
        np.full((len(one_hot), _SETTLED), np.nan),
    )
    return Densifier(options, offsets, one_hot, moments, first_values)


def column_names(densifier: Densifier, schema: Schema) -> list[str]:
    names = []
    for feature, width in zip(schema.features, densifier.one_hot, strict=True):
        categories = [*(feature.categories or ()), *(f"#{k}" for k in range(width))][:width]
        names += [f"{feature.name}={category}" for category in categories] or [feature.name]
    return names


def random_column_weights(
    densifier: Densifier, random: np.random.Generator, reach: float, n_sets: int, n_units: int
) -> Floats:
    """Uniform weights within ±`reach`, of shape (n_sets, columns and then a bias, n_units).

    A column's weights do not depend on how many categories any feature has room for, which may
    follow from rows that are yet to come.
    """
    per_feature = random.uniform(-reach, reach, (n_sets, len(densifier.one_hot) + 1, n_units))
    weights = per_feature.repeat([*np.diff(densifier.offsets), 1], axis=1)
    for j, own in enumerate(
        random.spawn(len(densifier.one_hot)) if densifier.one_hot.any() else ()
    ):
        start, width = densifier.offsets[j], densifier.one_hot[j]
        drawn = own.uniform(-reach, reach, (width, n_sets, n_units))
        weights[:, start : start + width] = drawn.swapaxes(0, 1)
    return weights


def densified(densifier: Densifier, X: Floats, y: Ints | None = None) -> Floats:
    """Each row by the moments of the labelled rows up to it; without `y` they stand still."""
    dense = np.zeros((len(X), densifier.width))
    _densify(densifier, X, np.full(len(X), UNLABELLED) if y is None else y, dense)
    return dense


@entry_kernel
def _densify(densifier: Densifier, X: Floats, y: Ints, dense: Floats) -> None:
    for i in range(len(X)):
        for j in range(X.shape[1]):
            value, offset, moments = X[i, j], densifier.offsets[j], densifier.moments[j]
            if densifier.one_hot[j]:
                if value == value:
                    dense[i, offset + int(value) % densifier.one_hot[j]] = 1.0
            elif value == value:
                count, mean, squares = _with_value(moments, value)
                if densifier.options[0]:
                    value = (value - mean) * math.sqrt(count / squares) if squares > 0.0 else 0.0
                    value = min(max(value, -_CLIP), _CLIP)
                dense[i, offset] = value
                if y[i] != UNLABELLED:
                    moments["count"], moments["mean"], moments["squares"] = count, mean, squares
                    if count <= _SETTLED and densifier.options[0]:
                        densifier.first_values[j, int(count) - 1] = X[i, j]
                        if count == _SETTLED:
                            _tame_first_values(densifier.first_values[j], moments)
            elif not densifier.options[0]:
                dense[i, offset] = moments["mean"] if densifier.options[1] else value


@tight_kernel
def _tame_first_values(values: Floats, moments: np.void) -> None:
    """If any is wild, work out the moments again, with it moved to the edge of the others."""
    gaps = stack_array(len(values), np.float64)
    median = _with_rank(values, len(values) // 2)
    for k, value in enumerate(values):
        gaps[k] = abs(value - median)
    reach = _with_rank(gaps, len(gaps) - 1 - _MOST_WILD_AT_FIRST)
    if _with_rank(gaps, len(gaps) - 1) > _WILD * reach > 0.0:
        moments["count"] = moments["mean"] = moments["squares"] = 0.0
        for k, value in enumerate(values):
            tame = (
                value if gaps[k] <= _WILD * reach else median + math.copysign(reach, value - median)
            )
            moments["count"], moments["mean"], moments["squares"] = _with_value(moments, tame)


@inlined
def _with_rank(values: Floats, rank: int) -> float:
    """The value that has `rank` others before it in order, or NaN if any is missing."""
    highest = -math.inf
    for value in values:
        if value != value:
            return math.nan
        n_lower = 0
        for other in values:
            n_lower += other < value
        if n_lower <= rank:
            highest = max(highest, value)
    return highest


@inlined
def _with_value(moments: np.void, value: float) -> tuple[float, float, float]:
    is_wild = (
        (value - moments["mean"]) ** 2 * moments["count"] > _WILD**2 * moments["squares"] > 0.0
    )
    if is_wild and moments["count"] >= _SETTLED:
        reach = _WILD * math.sqrt(moments["squares"] / moments["count"])
        value = moments["mean"] + math.copysign(reach, value - moments["mean"])
    count, gap = moments["count"] + 1.0, value - moments["mean"]
    mean = moments["mean"] + gap / count
    return count, mean, moments["squares"] + gap * (value - mean)
