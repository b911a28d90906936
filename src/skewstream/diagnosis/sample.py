"""A bounded sample of a stream, on one fixed scale, from which its drifts are found."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata, skew

from skewstream.arrays import Floats, Ints
from skewstream.schema import POSITIVE, UNLABELLED, Schema
from skewstream.streams.base import Block, Stream

# The minority is kept in runs of consecutive rows, so that bursts survive at any class ratio.
RUN_LENGTH = 64

_MOST_SLICES, _SHORTEST_SLICE = 100, 200
_MAJORITY, _MINORITY = range(2)
_KEPT_PER_SLICE = (800, 4 * RUN_LENGTH)  # rows of the majority and of the minority
_MOST_VALUES = 2**24  # in the whole sample; a wide stream keeps fewer rows
_KNUTH_MULTIPLIER = 2_654_435_761  # It spreads consecutive numbers evenly over 32 bits.

_MOST_CATEGORIES = 12  # of a feature, which each get a column
_CATEGORY_HEIGHT = 2.0  # a category's column, in standard deviations of a number
# A number is continuous if it has more values than this, and none makes up this share of the rows.
_MOST_DISCRETE_VALUES, _LARGEST_TIE = 30, 0.1
_MOST_SKEWNESS = 2  # From this on, a number is replaced by its rank.
_N_KNOTS = 400

# So many columns are informative at most, each with at least this share of the best one's score.
_MOST_COLUMNS, _LEAST_SCORE = 40, 0.02
_N_PERIODS = 10  # over which a column's drift is scored


class Space:
    """Turns rows into points on the scale of the rows `X`.

    A number is standardised, after ranking if it is skewed. Each common category gets a column, and
    constant features get none.

    Attributes
    ----------
    names : list of str
        What each column of the points stands for.
    is_continuous : list of bool
        Whether each column has so many values that a gap between them means something.
    """

    def __init__(self, schema: Schema, X: Floats) -> None:
        self.names: list[str] = []
        self.is_continuous: list[bool] = []
        # For each column: the feature, and either the knots of its scores or a category's code.
        self._columns: list[tuple[int, tuple[Floats, Floats] | float]] = []
        for j, feature in enumerate(schema.features):
            values, counts = np.unique(X[~np.isnan(X[:, j]), j], return_counts=True)
            if len(values) < 2:
                continue
            if feature.categories is None:
                has_large_tie = counts.max() >= _LARGEST_TIE * counts.sum()
                self.names.append(feature.name)
                self.is_continuous.append(len(values) > _MOST_DISCRETE_VALUES and not has_large_tie)
                self._columns.append((j, _standard_scores(values, counts)))
                continue
            n_columns = 1 if len(values) == 2 else _MOST_CATEGORIES
            for code in values[np.argsort(-counts)[:n_columns]]:
                self.names.append(f"{feature.name} = {feature.categories[int(code)]}")
                self.is_continuous.append(False)
                self._columns.append((j, code))

    def points(self, X: Floats) -> Floats:
        """Return the rows' points. A missing value becomes 0."""
        points = np.zeros((len(X), max(len(self.names), 1)))
        for k, (j, rule) in enumerate(self._columns):
            if isinstance(rule, tuple):
                points[:, k] = np.interp(X[:, j], *rule)
            else:
                points[:, k] = _CATEGORY_HEIGHT * (X[:, j] == rule)
        return np.nan_to_num(points)


def _standard_scores(values: Floats, counts: Ints) -> tuple[Floats, Floats]:
    """Return some of a number's values and their standard scores, to interpolate between."""
    scaled = (values / np.abs(values).max()).repeat(counts)  # Huge values would overflow below.
    scores = scaled if abs(skew(scaled - scaled[0])) < _MOST_SKEWNESS else rankdata(scaled)
    knots = np.unique(np.linspace(0, len(scaled) - 1, _N_KNOTS).astype(int))
    return values.repeat(counts)[knots], ((scores - scores.mean()) / scores.std())[knots]


@dataclass
class Sample:
    """Some rows from each of a stream's equal slices, as points, in the order of their arrival."""

    edges: Ints  # (n_slices + 1,): the row at which each slice starts, and the stream's end
    times: Floats | None  # at the edges
    labelled: Ints  # (n_slices,): how many labelled rows each slice has, kept or not
    positives: Ints  # (n_slices,): how many of them are minority
    space: Space
    informative: Ints  # the columns in which the minority differs from the majority, or drifts
    minority: Floats  # (n_kept, n_columns)
    minority_slices: Ints  # (n_kept,): the slice of each point
    majority: Floats
    majority_slices: Ints
    n_label_changes: int  # from the minority to the rest or back, between consecutive labels

    @property
    def persistence(self) -> float:
        """The kappa of repeating the last label: 0 if labels come at random, and 1 if sorted."""
        n_rows, n_positives = self.labelled.sum(), self.positives.sum()
        by_chance = 2 * n_positives * (n_rows - n_positives) / n_rows
        return 1 - self.n_label_changes / by_chance if by_chance else 0.0

    @property
    def n_slices(self) -> int:
        return len(self.labelled)

    @property
    def shows_regions(self) -> bool:
        """Whether there are enough rows to see changes in the minority's types and position."""
        return len(self.minority) >= 4 * RUN_LENGTH and len(self.majority) >= RUN_LENGTH

    def points(self, slices: slice, most: int, minority: bool = True) -> Floats:
        """Draw up to `most` points of one side from these slices, in the informative columns."""
        points = self.minority if minority else self.majority
        slice_numbers = self.minority_slices if minority else self.majority_slices
        first, end = np.searchsorted(slice_numbers, [slices.start, slices.stop])
        rows = first + np.random.default_rng(0).permutation(end - first)[:most]
        return points[rows][:, self.informative]


def slice_means(values: Floats, slices: Ints, n_slices: int) -> tuple[Floats, Ints]:
    """Return the mean of the rows of `values` in each slice, and how many each has."""
    sums, counts = np.zeros((n_slices, values.shape[1])), np.bincount(slices, minlength=n_slices)
    np.add.at(sums, slices, values)
    return sums / np.maximum(counts, 1)[:, None], counts


class Sampler:
    """Builds a `Sample` block by block.

    Each row gets a key that is a hash of its place, and each slice keeps the majority and the
    minority rows with the lowest keys. A run of minority rows shares one key, and so stays whole.
    """

    def __init__(self, stream: Stream) -> None:
        self._schema, self._n_rows = stream.schema, stream.require_end()
        self._slice_length = max(math.ceil(self._n_rows / _MOST_SLICES), _SHORTEST_SLICE)
        self._n_slices = n_slices = math.ceil(self._n_rows / self._slice_length)
        n_values = n_slices * sum(_KEPT_PER_SLICE) * self._schema.n_features
        shrink = min(_MOST_VALUES / n_values, 1)
        self._quotas = [max(int(kept * shrink), RUN_LENGTH) for kept in _KEPT_PER_SLICE]
        self._counts = np.zeros((2, n_slices), np.int64)  # the rows seen, by side and slice
        self._n_label_changes, self._last_label = 0, np.empty(0, bool)
        self._edge_times: dict[int, float] = {}
        empty = Block(np.empty((0, self._schema.n_features)), np.empty(0, np.int64))
        # The rows kept, by side and slice. In these blocks, `y` holds the keys.
        self._kept = [[empty] * n_slices, [empty] * n_slices]

    def add(self, start: int, block: Block) -> None:
        """Take the next block, whose first row has the number `start`."""
        labels = np.r_[self._last_label, block.y[block.y != UNLABELLED] == POSITIVE]
        self._n_label_changes += int(np.diff(labels).sum())
        self._last_label = labels[-1:]
        length = self._slice_length
        for i in range(start // length, (start + len(block.y) - 1) // length + 1):
            part = block.take(slice(max(i * length - start, 0), (i + 1) * length - start))
            if part.times is not None:
                self._edge_times.setdefault(i, part.times[0])
                self._edge_times[self._n_slices] = part.times[-1]
            is_minority = part.y == POSITIVE
            self._offer(_MAJORITY, i, part.X[~is_minority & (part.y != UNLABELLED)])
            self._offer(_MINORITY, i, part.X[is_minority])

    def _offer(self, side: int, i: int, X: Floats) -> None:
        """Let more rows of slice `i` compete with those that it has kept so far."""
        places = self._counts[side, i] + np.arange(len(X))
        if side == _MINORITY:
            places //= RUN_LENGTH
        keys = places * _KNUTH_MULTIPLIER % 2**32
        both = Block.join([self._kept[side][i], Block(X, keys)])
        lowest = both.y.argsort(kind="stable")[: self._quotas[side]]
        self._kept[side][i] = both.take(np.sort(lowest))
        self._counts[side, i] += len(X)

    def finish(self) -> Sample:
        """Return the sample, once all blocks have been added."""
        n_slices = self._n_slices
        rows = [Block.join(parts).X for parts in self._kept]
        majority_slices, minority_slices = (
            np.arange(n_slices).repeat([len(part.y) for part in parts]) for parts in self._kept
        )
        space = Space(self._schema, np.concatenate(rows))
        majority, minority = map(space.points, rows)
        times = None
        if self._edge_times:
            times = np.array([self._edge_times[i] for i in range(n_slices + 1)])
        periods = minority_slices * _N_PERIODS // n_slices
        return Sample(
            edges=np.minimum(np.arange(n_slices + 1) * self._slice_length, self._n_rows),
            times=times,
            labelled=self._counts.sum(axis=0),
            positives=self._counts[_MINORITY],
            space=space,
            informative=_informative_columns(minority, periods, majority),
            minority=minority,
            minority_slices=minority_slices,
            majority=majority,
            majority_slices=majority_slices,
            n_label_changes=self._n_label_changes,
        )


def _informative_columns(minority: Floats, periods: Ints, majority: Floats) -> Ints:
    """Choose the columns in which the minority's mean or spread is at times unlike the majority's.

    Columns of pure noise would drown the distances in the others.
    """
    scores = np.zeros(minority.shape[1])
    if len(minority) and len(majority):
        for power in (1, 2):
            means, counts = slice_means(minority**power, periods, _N_PERIODS)
            scores += counts @ (means - (majority**power).mean(axis=0)) ** 2
    best = np.argsort(-scores)[:_MOST_COLUMNS]
    return np.sort(best[scores[best] >= _LEAST_SCORE * scores.max()])
