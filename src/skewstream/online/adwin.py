"""ADWIN (Bifet & Gavaldà 2007): a window that drops its older part when the mean has changed."""

import math

import numpy as np

from skewstream.arrays import Records
from skewstream.errors import InvalidStateError
from skewstream.jit import inlined, tight_kernel

_LEVELS = 40  # enough for 2^40 inputs
_BUCKETS = 5  # on each level; one more merges the oldest two into one of the next level
# As in MOA, a cut needs so many inputs on each side, and each side's length is taken to be less.
_SHORTEST_SIDE, _SIDE_DISCOUNT = 7, 4.0

# Level i holds buckets of 2^i inputs, the oldest first, each as a sum and squared deviations.
WINDOW = np.dtype(
    [
        ("n_inputs", "i8"),
        ("width", "f8"),
        ("total", "f8"),
        ("squares", "f8"),
        ("n_buckets", "u1", _LEVELS),
        ("buckets", "f8", (_LEVELS, _BUCKETS + 1, 2)),
    ]
)


def validate_windows(windows: Records) -> None:
    if (windows["n_buckets"] > _BUCKETS).any():
        raise InvalidStateError("an ADWIN window has too many buckets")


@inlined
def restart(window: np.void) -> None:
    """Make the window empty."""
    window["n_inputs"], window["width"], window["total"], window["squares"] = 0, 0.0, 0.0, 0.0
    for level in range(_LEVELS):
        window["n_buckets"][level] = 0


@tight_kernel
def change_after(window: np.void, value: float, delta: float, period: int) -> float:
    """Add a value, and every `period` inputs drop the older part if its mean is another.

    Returns how far the mean has moved if the window was cut, and otherwise 0. The smaller `delta`
    is, the surer a change must be.
    """
    mean = window["total"] / window["width"] if window["width"] else value
    window["squares"] += (value - mean) ** 2 * window["width"] / (window["width"] + 1.0)
    window["width"] += 1.0
    window["total"] += value
    window["n_inputs"] += 1
    _add_bucket(window, value)
    was_cut = False
    while window["n_inputs"] % period == 0 and _has_cut(window, delta):
        _drop_oldest(window)
        was_cut = True
    return window["total"] / window["width"] - mean if was_cut else 0.0


@inlined
def _remove_first(window: np.void, level: int, how_many: int) -> None:
    window["n_buckets"][level] -= how_many
    buckets = window["buckets"]
    for bucket in range(_BUCKETS + 1 - how_many):
        buckets[level, bucket, 0] = buckets[level, bucket + how_many, 0]
        buckets[level, bucket, 1] = buckets[level, bucket + how_many, 1]


@inlined
def _add_bucket(window: np.void, total: float) -> None:
    """Add a bucket of one input, and carry upwards from each level that then has too many."""
    buckets, squares, size = window["buckets"], 0.0, 1.0
    for level in range(_LEVELS):
        place = window["n_buckets"][level]
        buckets[level, place, 0], buckets[level, place, 1] = total, squares
        window["n_buckets"][level] += 1
        if place < _BUCKETS:
            return
        first, second = buckets[level, 0, 0], buckets[level, 1, 0]
        total = first + second
        squares = buckets[level, 0, 1] + buckets[level, 1, 1] + (first - second) ** 2 / (2.0 * size)
        _remove_first(window, level, 2)
        size *= 2.0


@inlined
def _top_level(window: np.void) -> int:
    level = 0
    while level + 1 < _LEVELS and window["n_buckets"][level + 1]:
        level += 1
    return level


@inlined
def _has_cut(window: np.void, delta: float) -> bool:
    """Whether the means before and after any bucket's end differ by more than chance allows."""
    width, n_old, old_total = window["width"], 0.0, 0.0
    confidence = math.log(2.0 * math.log(width) / delta)
    variance = max(window["squares"], 0.0) / width
    least = 2.0 * confidence * variance * width
    if variance == 0.0:
        return False
    for level in range(_top_level(window), -1, -1):
        for bucket in range(window["n_buckets"][level]):
            n_old += 1 << level
            old_total += window["buckets"][level, bucket, 0]
            n_new = width - n_old
            # Most places fail a weaker form of the test, which needs no division and no root.
            excess = old_total * width - window["total"] * n_old
            if excess * excess >= least * n_old * n_new and min(n_old, n_new) >= _SHORTEST_SIDE:
                scale = confidence * (
                    1.0 / (n_old - _SIDE_DISCOUNT) + 1.0 / (n_new - _SIDE_DISCOUNT)
                )
                gap = abs(old_total / n_old - (window["total"] - old_total) / n_new)
                if gap > math.sqrt(2.0 * scale * variance) + 2.0 / 3.0 * scale:
                    return True
    return False


@inlined
def _drop_oldest(window: np.void) -> None:
    level = _top_level(window)
    size, total = float(1 << level), window["buckets"][level, 0, 0]
    window["width"] -= size
    window["total"] -= total
    gap = total / size - window["total"] / window["width"]
    between = gap * gap * size * window["width"] / (size + window["width"])
    window["squares"] -= window["buckets"][level, 0, 1] + between
    _remove_first(window, level, 1)
