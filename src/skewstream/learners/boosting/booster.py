"""One class against the others: the memory of rows, and renewing the trees from it."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np

from skewstream.arrays import DERIVED, DerivedFloats, DerivedInts, Floats, Floats32, Ints
from skewstream.base.turns import Turns
from skewstream.jit import entry_kernel, inlined, kernel
from skewstream.jit.lanes import WIDTH_32, padded
from skewstream.jit.stack import stack_array
from skewstream.learners.boosting.growing import (
    MISSING_BIN,
    N_BINS,
    find_splits,
    leaf_steps,
    plant,
)
from skewstream.learners.boosting.sampling import features_per_tree, sample_of, slopes_of
from skewstream.learners.boosting.trees import Trees, find_leaves, new_trees
from skewstream.learners.calibration.runs import ENDLESS_RUN
from skewstream.online.logistic import followed_share, slowly_followed_share
from skewstream.online.recent import fill_ring, latest_places, require_encoded
from skewstream.random import subkey, uniform
from skewstream.schema import UNLABELLED, Schema
from skewstream.storage.states import Stored, stored_fields

N_TREES, DEPTH, LEARNING_RATE, MEMORY_SIZE = 96, 5, 0.2, 65_536
# Log odds are halved, to be on the scale of other opinions.
OPINION_SCALE = 0.5

_MOST_REMEMBERED_VALUES = 2**26  # for all classes; about 330 MB
_FEWEST_REMEMBERED_ROWS = 256
# The commoner class is sampled down to this many rows for each of the other.
_MOST_RATIO = 8.0
# A tree is renewed after so many further rows have been kept, by how many there have been in all.
# Early rows are worth more, and a renewal takes longer as the memory fills.
_ROWS_KEPT = (2_000, 8_000, 16_000, 32_000, 64_000)
_PERIODS = (4, 24, 80, 400, 2_048)
_FEATURES_IN_PERIODS = 20  # Trees that search more features than this come as much more rarely.
# Each feature's gain is blurred by this much, so that near ties do not always go the same way.
_JITTER = 1.0
_ROWS_FOR_EDGES = 8_192
_LARGEST_WEIGHT = 1e12  # so that sums of them fit into 32 bits
_LARGEST_FLOAT_32 = float(np.finfo(np.float32).max)

_N_SEEN, _N_KEPT, _N_RENEWED, _NEXT_RENEWAL = range(4)
# A margin is the sum of the trees, and of the log odds that the row had before any tree, given the
# class shares at its time and how its class was sampled.
_LABEL, _WEIGHT, _MARGIN = range(3)
_USUAL, _LATEST = range(2)


class Booster(NamedTuple):
    trees: Trees
    learning_rate: DerivedFloats  # of shape (1,)
    switches: DerivedInts  # the place of each feature's switch, or -1
    edges: Floats32  # of shape (n_features, N_BINS): the highest value of each bin
    shares: Floats  # of the class: usually, and among the latest labels
    counts: Ints
    # A ring of the kept rows. All but `rows` are padded.
    rows: Floats32  # of shape (size, n_features)
    kept: Floats32  # of shape (3, size)
    bins: Annotated[np.ndarray, DERIVED]  # of shape (n_features, size)
    leaves: Annotated[np.ndarray, DERIVED]  # of shape (n_trees, size)

    @property
    def n_rows(self) -> int:
        return min(int(self.counts[_N_KEPT]), len(self.rows))

    def opine_then_learn(self, key: int, turns: Turns, opinions: Floats32, column: int) -> None:
        """The opinion is how much the trees add to the usual log odds of the class."""
        done = 0
        while done < len(turns.y):
            done, is_due = _opine_then_keep(self, key, turns, done, opinions, column)
            if is_due:
                _renew_oldest_tree(self, key)

    def stored_parts(self) -> dict[str, Any]:
        if not self.counts[_N_SEEN]:
            return {"counts": self.counts}
        places = latest_places(self.counts[_N_KEPT], len(self.rows))
        return stored_fields(self) | {"rows": self.rows[places], "kept": self.kept.T[places]}

    def restore(self, stored: Stored) -> None:
        stored.fill("counts", self.counts)
        if not self.counts[_N_SEEN]:
            return
        stored.fill_each({name: getattr(self, name) for name in ("trees", "edges", "shares")})
        for name, ring in (("rows", self.rows), ("kept", self.kept.T[: len(self.rows)])):
            fill_ring(
                ring, self.counts[_N_KEPT], stored.array(name, np.float32, None, ring.shape[1])
            )
        require_encoded(self.rows[: self.n_rows], np.zeros(0, np.int64), stored.schema)
        _place_all_rows(self, self.n_rows)


def new_booster(
    schema: Schema,
    n_trees: int = N_TREES,
    depth: int = DEPTH,
    learning_rate: float = LEARNING_RATE,
    size: int = MEMORY_SIZE,
) -> Booster:
    n_features = schema.n_features
    values_per_row = (n_features + n_trees // 4) * (schema.n_classes - 1)
    size = min(size, max(_MOST_REMEMBERED_VALUES // values_per_row, _FEWEST_REMEMBERED_ROWS))
    # Arrays that lie a power of two apart would all compete for the same lines of the cache.
    room = padded(size, WIDTH_32) + 4 * WIDTH_32
    return Booster(
        trees=new_trees(schema, n_trees, depth),
        learning_rate=np.array([learning_rate], np.float64),
        switches=schema.switches,
        edges=np.full((n_features, N_BINS), np.inf, np.float32),
        shares=np.full(2, 0.5),
        counts=np.zeros(4, np.int64),
        rows=np.zeros((size, n_features), np.float32),
        kept=np.zeros((3, room), np.float32),
        bins=np.zeros((n_features, room), np.uint8),
        leaves=np.zeros((n_trees, room), np.uint8),
    )


@entry_kernel
def _opine_then_keep(
    booster: Booster, key: int, turns: Turns, start: int, opinions: Floats32, column: int
) -> tuple[int, bool]:
    """Take the rows from `start` until a tree is due for renewal. Returns where, and whether."""
    X, y, keeping_key = turns.X, turns.y, subkey(key, 0)
    leaves, row = stack_array(len(booster.leaves), np.uint32), stack_array(X.shape[1], np.float32)
    counts, shares = booster.counts, booster.shares
    for i in range(start, len(y)):
        # Partial labels have a share of their own, which the trees must not take for the rows'.
        share, is_kept = shares[_USUAL if turns.is_complete[i] else _LATEST], False
        odds = share / (1.0 - share)
        if y[i] != UNLABELLED and turns.runs[i] <= ENDLESS_RUN:
            shares[_LATEST] = followed_share(shares[_LATEST], y[i], counts[_N_SEEN])
            if turns.is_complete[i]:
                shares[_USUAL] = slowly_followed_share(share, y[i], counts[_N_SEEN])
            counts[_N_SEEN] += 1
            is_kept = uniform(keeping_key, counts[_N_SEEN]) < _MOST_RATIO * (
                1.0 / odds if y[i] else odds
            )
        if not (is_kept or turns.is_asked[i]):
            continue
        for j in range(len(row)):
            row[j] = (
                math.copysign(_LARGEST_FLOAT_32, X[i, j])
                if abs(X[i, j]) > _LARGEST_FLOAT_32
                else X[i, j]
            )
        boost = find_leaves(booster.trees, row, leaves)
        if turns.is_asked[i]:
            opinions[i, column] = OPINION_SCALE * boost
        if is_kept:
            place, kept = counts[_N_KEPT] % len(booster.rows), booster.kept
            kept[_LABEL, place], kept[_WEIGHT, place] = y[i], min(turns.w[i], _LARGEST_WEIGHT)
            kept[_MARGIN, place] = boost + math.log(min(max(odds, 1 / _MOST_RATIO), _MOST_RATIO))
            for j in range(len(row)):
                booster.rows[place, j] = row[j]
            _place_row(booster, place, leaves)
            counts[_N_KEPT] += 1
            if counts[_N_KEPT] >= max(counts[_NEXT_RENEWAL], _PERIODS[0]):
                return i + 1, True
    return len(y), False


@inlined
def _bin_of(booster: Booster, feature: int, value: float) -> int:
    if value != value:
        return MISSING_BIN
    if booster.trees.is_categorical[feature]:
        return min(int(value), N_BINS - 1)
    own_bin, step = 0, (N_BINS + 1) // 2
    while step:
        own_bin += step * (value > booster.edges[feature, np.uint32(own_bin + step - 1)])
        step //= 2
    return own_bin


@inlined
def _place_row(booster: Booster, place: int, leaves: np.ndarray) -> None:
    for j in range(len(booster.bins)):
        booster.bins[j, place] = _bin_of(booster, j, booster.rows[place, j])
    for tree in range(len(leaves)):
        booster.leaves[tree, place] = leaves[tree]


@entry_kernel
def _place_all_rows(booster: Booster, n_rows: int) -> None:
    leaves = stack_array(len(booster.leaves), np.uint32)
    for place in range(n_rows):
        find_leaves(booster.trees, booster.rows[place], leaves)
        _place_row(booster, place, leaves)


def _renew_oldest_tree(booster: Booster, key: int) -> None:
    """Take the tree out, and fit a new one to what the others leave unexplained."""
    _, n_kept, number, _ = booster.counts.tolist()
    candidates = _features_in_use(booster)
    n_features = features_per_tree(len(candidates))
    period = np.interp(n_kept, _ROWS_KEPT, _PERIODS) * max(n_features / _FEATURES_IN_PERIODS, 1)
    period = min(int(period), _PERIODS[-1])
    booster.counts[_N_RENEWED:] = number + 1, n_kept + period

    # Each feature's bins move before half of the memory is new, and a few at a time.
    cycle = 1 << (booster.n_rows // period // 4).bit_length()
    for feature in range(number % cycle, len(booster.bins), cycle):
        if not booster.trees.is_categorical[feature]:
            _move_bins(booster, feature)
    _refit(
        booster,
        number % len(booster.leaves),
        booster.n_rows,
        candidates,
        n_features,
        subkey(subkey(key, 1), number),
    )


def _features_in_use(booster: Booster) -> Ints:
    """All but those that the latest row's switches turn off, unless that leaves none."""
    latest = booster.rows[(booster.counts[_N_KEPT] - 1) % len(booster.rows)]
    is_on = (booster.switches < 0) | (latest[booster.switches] != 0)
    return np.flatnonzero(is_on | ~is_on.any())


def _move_bins(booster: Booster, feature: int) -> None:
    """Put the feature's edges at the quantiles of the remembered rows."""
    values = booster.rows[: booster.n_rows : booster.n_rows // _ROWS_FOR_EDGES + 1, feature]
    if len(values := np.sort(values[values == values])):
        booster.edges[feature, :-1] = values[np.arange(1, N_BINS) * len(values) // N_BINS]
        _bin_again(booster, feature, booster.n_rows)


@entry_kernel
def _bin_again(booster: Booster, feature: int, n_rows: int) -> None:
    for place in range(n_rows):
        booster.bins[feature, place] = _bin_of(booster, feature, booster.rows[place, feature])


@kernel
def _refit(
    booster: Booster, tree: int, n_rows: int, candidates: Ints, n_features: int, key: int
) -> None:
    trees, margins = booster.trees, booster.kept[_MARGIN]
    leaves, values = booster.leaves[tree, :n_rows], trees.values[tree]
    for i in range(n_rows):
        margins[i] -= values[leaves[i]]
    slopes = slopes_of(booster.kept[_LABEL], booster.kept[_WEIGHT], margins, n_rows)
    sample = sample_of(booster.bins, slopes, candidates, n_features, subkey(key, 0))
    splits = find_splits(sample, trees.is_categorical, len(values) - 1, subkey(key, 1), _JITTER)
    features = sample.features[splits.features]
    plant(trees, tree, features, splits.bins_to_right, booster.edges)

    leaves[:], width = 0, 1
    while width < len(values):
        own_features = features[width - 1 :].view(np.uint64)  # Signed indices are slower.
        to_right = splits.bins_to_right[width - 1 :]
        for i in range(n_rows):
            place = leaves[i]
            leaves[i] = 2 * place + to_right[place, booster.bins[own_features[place], i]]
        width *= 2
    for leaf, step in enumerate(leaf_steps(leaves, slopes, len(values))):
        values[leaf] = booster.learning_rate[0] * step
    for i in range(n_rows):
        margins[i] += values[leaves[i]]
