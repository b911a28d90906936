"""A bounded sample of a stream, on one fixed scale, from which its drifts are found."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata, skew

from skewstream.arrays import Floats, Ints
from skewstream.schema import POSITIVE, UNLABELLED, Schema
from skewstream.streams.base import Block, Stream

# The minority is kept in runs of consecutive rows, so that bursts survive at any class ratio.
RUN = 64

_MOST_SLICES, _SHORTEST_SLICE = 100, 200
_KEPT_PER_SLICE = (800, 4 * RUN)  # majority, minority
_MOST_VALUES = 2**24
_MOST_CATEGORIES, _MOST_COLUMNS = 12, 40


class Space:
    """Rows as points: standardised numbers, or their ranks if skewed, and one-hot categories."""

    def __init__(self, schema: Schema, X: Floats) -> None:
        self.names: list[str] = []
        self.is_continuous: list[bool] = []
        self._columns: list[tuple[int, Floats, Floats] | tuple[int, float]] = []
        for j, feature in enumerate(schema.features):
            values, counts = np.unique(X[X[:, j] == X[:, j], j], return_counts=True)
            if len(values) < 2:
                continue
            if feature.categories is None:
                self.names.append(feature.name)
                self.is_continuous.append(
                    bool(len(values) > 30 and counts.max() < 0.1 * counts.sum())
                )
                self._columns.append((j, *_standard_scores(values, counts)))
                continue
            for code in values[np.argsort(-counts)[: 1 if len(values) == 2 else _MOST_CATEGORIES]]:
                self.names.append(f"{feature.name} = {feature.categories[int(code)]}")
                self.is_continuous.append(False)
                self._columns.append((j, code))

    def points(self, X: Floats) -> Floats:
        points = np.zeros((len(X), max(len(self.names), 1)))
        for k, (j, *rule) in enumerate(self._columns):
            points[:, k] = (
                np.interp(X[:, j], *rule) if len(rule) == 2 else 2.0 * (X[:, j] == rule[0])
            )
        return np.nan_to_num(points)


def _standard_scores(values: Floats, counts: Ints) -> tuple[Floats, Floats]:
    """A few hundred knots of the map from a value to its score."""
    every = (values / np.abs(values).max()).repeat(counts)
    scores = rankdata(every) if not abs(skew(every - every[0])) < 2 else every
    knots = np.unique(np.linspace(0, len(every) - 1, 400).astype(int))
    return values.repeat(counts)[knots], ((scores - scores.mean()) / scores.std())[knots]


@dataclass
class Sample:
    """Some rows from each of a stream's equal slices, in order, with their slices' numbers."""

    edges: Ints
    times: Floats | None  # at the edges
    labelled: Ints
    positives: Ints
    space: Space
    telling: Ints  # the columns in which the minority differs from the majority, or drifts
    minority: Floats
    minority_slices: Ints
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
        return len(self.minority) >= 4 * RUN and len(self.majority) >= RUN

    def points(self, slices: slice, most: int, minority: bool = True) -> Floats:
        """The telling columns of some rows of these slices."""
        points, owners = (
            (self.minority, self.minority_slices)
            if minority
            else (self.majority, self.majority_slices)
        )
        first, end = np.searchsorted(owners, [slices.start, slices.stop])
        rows = first + np.random.default_rng(0).permutation(end - first)[:most]
        return points[rows][:, self.telling]


def slice_means(values: Floats, slices: Ints, n_slices: int) -> tuple[Floats, Ints]:
    sums, counts = np.zeros((n_slices, values.shape[1])), np.bincount(slices, minlength=n_slices)
    np.add.at(sums, slices, values)
    return sums / np.maximum(counts, 1)[:, None], counts


class Sampler:
    """Keeps the rows of each slice and class that have the lowest random keys."""

    def __init__(self, stream: Stream) -> None:
        self.schema, self.n_rows = stream.schema, stream.require_end()
        self.length = max(-(-self.n_rows // _MOST_SLICES), _SHORTEST_SLICE)
        n_slices = -(-self.n_rows // self.length)
        shrink = min(_MOST_VALUES / (n_slices * sum(_KEPT_PER_SLICE) * self.schema.n_features), 1)
        self.quotas = [max(int(kept * shrink), RUN) for kept in _KEPT_PER_SLICE]
        self.counts = np.zeros((2, n_slices), np.int64)
        self.n_label_changes, self.last_label = 0, np.empty(0, bool)
        self.times: dict[int, float] = {}
        empty = Block(np.empty((0, self.schema.n_features)), np.empty(0, np.int64))
        self.kept = [[empty] * n_slices, [empty] * n_slices]  # with keys for labels

    def add(self, start: int, block: Block) -> None:
        labels = np.r_[self.last_label, block.y[block.y != UNLABELLED] == POSITIVE]
        self.n_label_changes += int(np.diff(labels).sum())
        self.last_label = labels[-1:]
        for i in range(start // self.length, (start + len(block.y) - 1) // self.length + 1):
            part = block.take(slice(max(i * self.length - start, 0), (i + 1) * self.length - start))
            if part.times is not None:
                self.times.setdefault(i, part.times[0])
                self.times[self.counts.shape[1]] = part.times[-1]
            is_minority = part.y == POSITIVE
            for c, own in enumerate((~is_minority & (part.y != UNLABELLED), is_minority)):
                numbers = (self.counts[c, i] + np.arange(own.sum())) // (RUN if c else 1)
                keys = numbers * 2_654_435_761 % 2**32  # Knuth's multiplier spreads them evenly.
                both = Block.join([self.kept[c][i], Block(part.X[own], keys)])
                self.kept[c][i] = both.take(
                    np.sort(both.y.argsort(kind="stable")[: self.quotas[c]])
                )
                self.counts[c, i] += own.sum()

    def finish(self) -> Sample:
        n_slices = self.counts.shape[1]
        rows = [Block.join(parts).X for parts in self.kept]
        owners = [
            np.arange(n_slices).repeat([len(part.y) for part in parts]) for parts in self.kept
        ]
        space = Space(self.schema, np.concatenate(rows))
        majority, minority = map(space.points, rows)
        return Sample(
            edges=np.minimum(np.arange(n_slices + 1) * self.length, self.n_rows),
            times=np.array([self.times[i] for i in range(n_slices + 1)]) if self.times else None,
            labelled=self.counts.sum(axis=0),
            positives=self.counts[1],
            space=space,
            telling=_telling_columns(minority, owners[1] * 10 // n_slices, majority),
            minority=minority,
            minority_slices=owners[1],
            majority=majority,
            majority_slices=owners[0],
            n_label_changes=self.n_label_changes,
        )


def _telling_columns(minority: Floats, tenths: Ints, majority: Floats) -> Ints:
    """Columns of pure noise would drown the distances in the others."""
    scores = np.zeros(minority.shape[1])
    for power in (1, 2) if len(minority) and len(majority) else ():
        means, counts = slice_means(minority**power, tenths, 10)
        scores += counts @ (means - (majority**power).mean(axis=0)) ** 2
    best = np.argsort(-scores)[:_MOST_COLUMNS]
    return np.sort(best[scores[best] >= 0.02 * scores.max()])
