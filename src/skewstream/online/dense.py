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
# Standardised values are clipped here, so that no outlier throws a gradient step or a linear fit.
_CLIP = 6.0
# An outlier must not flatten its feature for good either. So once a feature has had
# `_N_FIRST_VALUES`, its moments take in each value clipped to `_OUTLIER_DEVIATIONS`.
_OUTLIER_DEVIATIONS, _N_FIRST_VALUES = 30.0, 20
# The first values are judged together once they have all come, and this many may be outliers.
_MAX_FIRST_OUTLIERS = 3

# Welford's running moments. "squares" is the sum of the squared deviations from the mean.
_MOMENTS = np.dtype([("count", "f8"), ("mean", "f8"), ("squares", "f8")])
_STANDARDISES, _FILLS = range(2)


class Densifier(NamedTuple):
    """The layout of the dense columns, and the running moments of the numeric features."""

    options: DerivedInts  # (2,): the flags `standardise` and `fill`
    offsets: DerivedInts  # (n_features + 1,): where each feature's columns start, then their total
    one_hot: DerivedInts  # (n_features,): the number of one-hot columns, or 0 for a number
    moments: np.ndarray  # (n_features,) of _MOMENTS
    first_values: Floats  # (n_features, _N_FIRST_VALUES): NaN where there is none yet

    @property
    def width(self) -> int:
        return int(self.offsets[-1])


def new_densifier(schema: Schema, standardise: bool = True, fill: bool = True) -> Densifier:
    """Return a densifier that makes categories one-hot, with all zeros for a missing one.

    With `standardise`, numbers get a mean of 0 and a deviation of 1, and a missing one becomes 0.
    Otherwise they stay as they are, and a missing one becomes the mean if `fill`, or else NaN.
    """
    one_hot = np.minimum(schema.slots, _MAX_ONE_HOT)
    return Densifier(
        options=np.array([standardise, fill], dtype=np.int64),
        offsets=np.concatenate([[0], np.cumsum(np.maximum(one_hot, 1))]),
        one_hot=one_hot,
        moments=np.zeros(len(one_hot), _MOMENTS),
        first_values=np.full((len(one_hot), _N_FIRST_VALUES), np.nan),
    )


def column_names(densifier: Densifier, schema: Schema) -> list[str]:
    """Return a name for each dense column, such as "amount" or "country=DE"."""
    names = []
    for feature, width in zip(schema.features, densifier.one_hot, strict=True):
        if width == 0:
            names.append(feature.name)
            continue
        # The columns for categories that the schema does not list are numbered.
        categories = [*(feature.categories or ()), *(f"#{k}" for k in range(width))][:width]
        names += [f"{feature.name}={category}" for category in categories]
    return names


def random_column_weights(
    densifier: Densifier, random: np.random.Generator, reach: float, n_sets: int, n_units: int
) -> Floats:
    """Draw weights within ±`reach`, of shape (n_sets, width + 1, n_units), with the bias last.

    A column's weights do not depend on how many categories any feature has room for, which may
    follow from rows that are yet to come.
    """
    per_feature = random.uniform(-reach, reach, (n_sets, len(densifier.one_hot) + 1, n_units))
    weights = per_feature.repeat([*np.diff(densifier.offsets), 1], axis=1)
    if densifier.one_hot.any():
        for j, feature_random in enumerate(random.spawn(len(densifier.one_hot))):
            start, width = densifier.offsets[j], densifier.one_hot[j]
            drawn = feature_random.uniform(-reach, reach, (width, n_sets, n_units))
            weights[:, start : start + width] = drawn.swapaxes(0, 1)
    return weights


def densified(densifier: Densifier, X: Floats, y: Ints | None = None) -> Floats:
    """Return the rows as plain numbers, of shape (n_rows, width), and learn the labelled ones.

    Each row is scaled by the moments of itself and of the labelled rows before it. Without `y`,
    the moments do not change.
    """
    dense = np.zeros((len(X), densifier.width))
    _densify(densifier, X, np.full(len(X), UNLABELLED) if y is None else y, dense)
    return dense


@entry_kernel
def _densify(densifier: Densifier, X: Floats, y: Ints, dense: Floats) -> None:
    """Do the work of `densified`.

    X : (n_rows, n_features)
    y : (n_rows,)
    dense : (n_rows, width), which arrives zeroed
    """
    standardises, fills = densifier.options[_STANDARDISES], densifier.options[_FILLS]
    for i in range(len(X)):
        for j in range(X.shape[1]):
            value, offset, moments = X[i, j], densifier.offsets[j], densifier.moments[j]
            if densifier.one_hot[j]:
                if value == value:
                    dense[i, offset + int(value) % densifier.one_hot[j]] = 1.0
            elif value == value:
                count, mean, squares = _moments_with(moments, value)
                if standardises:
                    value = (value - mean) * math.sqrt(count / squares) if squares > 0.0 else 0.0
                    value = min(max(value, -_CLIP), _CLIP)
                dense[i, offset] = value
                if y[i] != UNLABELLED:
                    moments["count"], moments["mean"], moments["squares"] = count, mean, squares
                    if count <= _N_FIRST_VALUES and standardises:
                        densifier.first_values[j, int(count) - 1] = X[i, j]
                        if count == _N_FIRST_VALUES:
                            _clip_first_outliers(densifier.first_values[j], moments)
            elif not standardises:
                dense[i, offset] = moments["mean"] if fills else value


@tight_kernel
def _clip_first_outliers(values: Floats, moments: np.void) -> None:
    """If the first values hold outliers, redo the moments with those moved to the others' edge.

    values : (_N_FIRST_VALUES,)
    """
    gaps = stack_array(len(values), np.float64)
    median = _value_of_rank(values, len(values) // 2)
    for k, value in enumerate(values):
        gaps[k] = abs(value - median)
    reach = _value_of_rank(gaps, len(gaps) - 1 - _MAX_FIRST_OUTLIERS)
    bound = _OUTLIER_DEVIATIONS * reach
    if _value_of_rank(gaps, len(gaps) - 1) > bound > 0.0:
        moments["count"] = moments["mean"] = moments["squares"] = 0.0
        for k, value in enumerate(values):
            clipped = value if gaps[k] <= bound else median + math.copysign(reach, value - median)
            moments["count"], moments["mean"], moments["squares"] = _moments_with(moments, clipped)


@inlined
def _value_of_rank(values: Floats, rank: int) -> float:
    """Return `np.sort(values)[rank]` without allocating, or NaN if any value is missing."""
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
def _moments_with(moments: np.void, value: float) -> tuple[float, float, float]:
    """Return the count, the mean and the squares as they would be with one more value."""
    scaled_square = (value - moments["mean"]) ** 2 * moments["count"]
    is_outlier = scaled_square > _OUTLIER_DEVIATIONS**2 * moments["squares"] > 0.0
    if is_outlier and moments["count"] >= _N_FIRST_VALUES:
        reach = _OUTLIER_DEVIATIONS * math.sqrt(moments["squares"] / moments["count"])
        value = moments["mean"] + math.copysign(reach, value - moments["mean"])
    count, gap = moments["count"] + 1.0, value - moments["mean"]
    mean = moments["mean"] + gap / count
    return count, mean, moments["squares"] + gap * (value - mean)
