"""Finding columns that give the label away, alone or between them."""

from collections.abc import Iterable, Iterator

import numpy as np

from skewstream.arrays import Bools, Floats
from skewstream.schema import POSITIVE, UNLABELLED, Schema, rows_per_block
from skewstream.streams.base import Block
from skewstream.streams.separation import binned

_FEWEST_ROWS = 20  # of each class
_CLEAR_SEPARATION = 0.96  # which is a balanced accuracy of 98 %
# The sample has up to an eighth of a block's rows of positives, and so many more. The search for
# them ends after so many rows for each that is wanted.
_EXTRA_POSITIVES, _MOST_ROWS_PER_POSITIVE = 100, 50
# A flag is set on at most this share of the other rows, and on at least so many positives.
_MOST_STRAY_FLAGS, _FEWEST_FLAGGED = 0.001, 3
# Together, such flags must cover this share of the positives. Among few other rows, or with very
# many columns, some would be set on positives alone by chance.
_LEAST_COVERED, _FEWEST_OTHERS_FOR_FLAGS, _LEAST_SHARE_PER_FLAG = 0.5, 200, 0.02
_MOST_NAMED = 10

_ADVICE = "when a row is to be predicted, leave {} out with --ignore"


def leak_warnings(schema: Schema, blocks: Iterable[Block]) -> Iterator[str]:
    """A warning for each column that tells the classes apart alone, and one for flags that do."""
    n_wanted = rows_per_block(schema.n_features) // 8 + _EXTRA_POSITIVES
    positives, others = _sample(blocks, n_wanted)
    if min(len(positives), len(others)) < _FEWEST_ROWS:
        return
    is_reported = np.zeros(schema.n_features, bool)
    for j, feature in enumerate(schema.features):
        bins = binned(positives[:, j], others[:, j], feature.categories is not None)
        is_reported[j] = bins.separation() >= _CLEAR_SEPARATION
        if is_reported[j]:
            yield (
                f"the column {feature.name!r} all but gives the label away. If it is not known "
                + _ADVICE.format("it")
            )
    is_set = _flags_on_positives(positives, others) & ~is_reported
    if len(others) >= _FEWEST_OTHERS_FOR_FLAGS and is_set.any(axis=1).mean() >= _LEAST_COVERED:
        names = [repr(schema.features[j].name) for j in np.flatnonzero(is_set.any(axis=0))]
        listed = ", ".join(names[:_MOST_NAMED]) + (" and more" if len(names) > _MOST_NAMED else "")
        yield (
            f"only positives have values set in {listed}, and {is_set.any(axis=1).mean():.0%} of "
            "them do. That gives the label away. If those values are not known "
            + _ADVICE.format("each column")
        )


def _sample(blocks: Iterable[Block], n_wanted: int) -> tuple[Floats, Floats]:
    """The first positives, and other rows from all over the same stretch of the stream.

    The first rows of each class would come from different times, and any trend tell them apart.
    """
    positives: list[Floats] = []
    others, n_read, n_others, stride = [], 0, 0, 1
    for X, y, *_ in blocks:
        is_positive, n_lacking = y == POSITIVE, n_wanted - sum(map(len, positives))
        is_other = ~is_positive & (y != UNLABELLED)
        has_enough = (is_positive.cumsum() >= n_lacking) & (
            n_others + is_other.cumsum() >= _FEWEST_OTHERS_FOR_FLAGS
        )
        end = has_enough.argmax() + 1 if has_enough.any() else len(y)
        positives.append(X[np.flatnonzero(is_positive)[:n_lacking]])
        rows = np.flatnonzero(is_other[:end])
        others.append(X[rows[-n_others % stride :: stride]])
        n_read, n_others = n_read + end, n_others + len(rows)
        # Every `stride`-th other row is kept, and the stride doubles whenever those grow too many.
        while n_others > 2 * n_wanted * stride:
            others, stride = [np.concatenate(others)[::2]], 2 * stride
        if has_enough.any() or n_read > _MOST_ROWS_PER_POSITIVE * n_wanted:
            break
    return np.concatenate(positives), np.concatenate(others)


def _flags_on_positives(positives: Floats, others: Floats) -> Bools:
    """Where each positive departs from the one value, or blank, that all other rows have."""
    positives, others = (np.nan_to_num(own, nan=np.inf) for own in (positives, others))
    usual = np.partition(others, len(others) // 2, axis=0)[len(others) // 2]
    is_set = positives != usual
    fewest = max(_FEWEST_FLAGGED, _LEAST_SHARE_PER_FLAG * len(positives))
    is_flag = ((others != usual).mean(axis=0) <= _MOST_STRAY_FLAGS) & (is_set.sum(axis=0) >= fewest)
    return is_set & is_flag
