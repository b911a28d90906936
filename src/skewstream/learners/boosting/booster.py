"""Boosted trees for one class against the others, and the ring of rows that they are fitted on.

Each kept row has its bins, its leaf in every tree and its margin at hand. So renewing a tree takes
a few passes over the rows, and no row goes through the other trees again.
"""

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
    write_splits,
)
from skewstream.learners.boosting.sampling import draw_sample, features_per_tree, loss_derivatives
from skewstream.learners.boosting.trees import Trees, find_leaves, new_trees
from skewstream.learners.calibration.probabilities import OPINION_SCALE
from skewstream.learners.calibration.runs import ENDLESS_RUN
from skewstream.online.logistic import followed_share, slowly_followed_share
from skewstream.online.recent import fill_ring, latest_places, require_encoded
from skewstream.random import subkey, uniform
from skewstream.schema import UNLABELLED, Schema
from skewstream.storage.states import Stored, stored_fields

N_TREES, DEPTH, LEARNING_RATE, MEMORY_SIZE = 96, 5, 0.2, 65_536

_MAX_REMEMBERED_VALUES = 2**26  # for all classes together; about 330 MB
_MIN_REMEMBERED_ROWS = 256
# The commoner class is sampled down to this many rows for each row of the other.
_MAX_RATIO = 8.0
# The period is the number of rows that are kept between two renewals. It is interpolated from the
# number kept in all, since early rows are worth more, and a renewal slows as the memory fills.
_ROWS_KEPT = (2_000, 8_000, 16_000, 32_000, 64_000)
_PERIODS = (4, 24, 80, 400, 2_048)
_FEATURES_IN_PERIODS = 20  # If a tree searches more features, the period grows in proportion.
# The deviation of the noise on each split's gain, so that near ties do not always go the same way.
_JITTER = 1.0
_ROWS_FOR_EDGES = 8_192
_MAX_WEIGHT = 1e12  # so that sums of weights fit into 32-bit floats
_MAX_FLOAT_32 = float(np.finfo(np.float32).max)
_KEEPING_SUBKEY, _GROWING_SUBKEY = range(2)

# `Booster.counts` has the numbers of labels seen, of rows kept and of trees renewed, and the number
# of kept rows at which the next renewal is due.
_N_SEEN, _N_KEPT, _N_RENEWED, _NEXT_RENEWAL = range(4)
# The rows of `Booster.kept`. A margin is the sum of the trees' values, plus the log odds that the
# row had before any tree, given the class shares at its time and how its class was sampled.
_LABEL, _WEIGHT, _MARGIN = range(3)
# `Booster.shares` has the class's share in the long run, and among the latest labels.
_USUAL, _LATEST = range(2)


class Booster(NamedTuple):
    """The trees and their rows. `room` is the size of the ring, `memory_size`, with padding."""

    trees: Trees
    learning_rate: DerivedFloats  # (1,)
    switches: DerivedInts  # (n_features,): the column that turns the feature off where 0, or -1
    edges: Floats32  # (n_features, N_BINS): the highest value of each bin
    shares: Floats  # (2,): see above
    counts: Ints  # (4,): see above
    rows: Floats32  # (memory_size, n_features): the ring of kept rows
    kept: Floats32  # (3, room): each kept row's label, weight and margin
    bins: Annotated[np.ndarray, DERIVED]  # (n_features, room): each kept row's bins
    leaves: Annotated[np.ndarray, DERIVED]  # (n_trees, room): each kept row's leaves

    @property
    def n_rows(self) -> int:
        return min(int(self.counts[_N_KEPT]), len(self.rows))

    def opine_then_learn(self, key: int, turns: Turns, opinions: Floats32, column: int) -> None:
        """For each turn in order, write the opinion if it is asked, and then learn its label.

        The opinion goes into `column`. It is what the trees add to the class's usual log odds,
        times `OPINION_SCALE`.
        """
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
            oldest_first = stored.array(name, np.float32, None, ring.shape[1])
            fill_ring(ring, self.counts[_N_KEPT], oldest_first)
        require_encoded(self.rows[: self.n_rows], np.zeros(0, np.int64), stored.schema)
        _place_all_rows(self, self.n_rows)


def new_booster(
    schema: Schema,
    n_trees: int = N_TREES,
    depth: int = DEPTH,
    learning_rate: float = LEARNING_RATE,
    memory_size: int = MEMORY_SIZE,
) -> Booster:
    n_features = schema.n_features
    # A leaf's number takes one byte, and so counts as a quarter of a value.
    values_per_row = (n_features + n_trees // 4) * (schema.n_classes - 1)
    size = min(memory_size, max(_MAX_REMEMBERED_VALUES // values_per_row, _MIN_REMEMBERED_ROWS))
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
    """Answer the turns from `start` on and keep a sample of them, until a tree is due for renewal.

    Returns the first turn that has not been taken, and whether a tree is due.

    opinions : (n_turns, n_opinions), of which `column` is filled
    """
    X, y, keeping_key = turns.X, turns.y, subkey(key, _KEEPING_SUBKEY)
    leaves, row = stack_array(len(booster.leaves), np.uint32), stack_array(X.shape[1], np.float32)
    counts, shares = booster.counts, booster.shares
    for i in range(start, len(y)):
        # Partial labels have a share of their own, which the trees must not take for the rows'.
        share = shares[_USUAL if turns.is_complete[i] else _LATEST]
        odds = share / (1.0 - share)
        is_kept = False
        if y[i] != UNLABELLED and turns.runs[i] <= ENDLESS_RUN:
            shares[_LATEST] = followed_share(shares[_LATEST], y[i], counts[_N_SEEN])
            if turns.is_complete[i]:
                shares[_USUAL] = slowly_followed_share(share, y[i], counts[_N_SEEN])
            counts[_N_SEEN] += 1
            others_per_row = 1.0 / odds if y[i] else odds
            is_kept = uniform(keeping_key, counts[_N_SEEN]) < _MAX_RATIO * others_per_row
        if not (is_kept or turns.is_asked[i]):
            continue
        for j in range(len(row)):
            value = X[i, j]
            row[j] = math.copysign(_MAX_FLOAT_32, value) if abs(value) > _MAX_FLOAT_32 else value
        boost = find_leaves(booster.trees, row, leaves)
        if turns.is_asked[i]:
            opinions[i, column] = OPINION_SCALE * boost
        if is_kept:
            place, kept = counts[_N_KEPT] % len(booster.rows), booster.kept
            kept[_LABEL, place], kept[_WEIGHT, place] = y[i], min(turns.w[i], _MAX_WEIGHT)
            kept[_MARGIN, place] = boost + math.log(min(max(odds, 1 / _MAX_RATIO), _MAX_RATIO))
            for j in range(len(row)):
                booster.rows[place, j] = row[j]
            _place_row(booster, place, leaves)
            counts[_N_KEPT] += 1
            if counts[_N_KEPT] >= max(counts[_NEXT_RENEWAL], _PERIODS[0]):
                return i + 1, True
    return len(y), False


@inlined
def _bin_of(booster: Booster, feature: int, value: float) -> int:
    """Return a value's bin. That of a number is found by a binary search without branches."""
    if value != value:
        return MISSING_BIN
    if booster.trees.is_categorical[feature]:
        return min(int(value), N_BINS - 1)
    found, step = 0, (N_BINS + 1) // 2
    while step:
        found += step * (value > booster.edges[feature, np.uint32(found + step - 1)])
        step //= 2
    return found


@inlined
def _place_row(booster: Booster, place: int, leaves: np.ndarray) -> None:
    """Note the bins and the leaves of the row at this place of the ring.

    leaves : (n_trees,)
    """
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
    """Replace the oldest tree, move the bins of some features, and schedule the next renewal."""
    _, n_kept, n_renewed, _ = booster.counts.tolist()
    candidates = _features_in_use(booster)
    n_features = features_per_tree(len(candidates))
    period = np.interp(n_kept, _ROWS_KEPT, _PERIODS) * max(n_features / _FEATURES_IN_PERIODS, 1)
    period = min(int(period), _PERIODS[-1])
    booster.counts[_N_RENEWED] = n_renewed + 1
    booster.counts[_NEXT_RENEWAL] = n_kept + period

    # The features take turns, so that each one's bins move before half of the memory is new.
    cycle = 1 << (booster.n_rows // period // 4).bit_length()
    for feature in range(n_renewed % cycle, len(booster.bins), cycle):
        if not booster.trees.is_categorical[feature]:
            _move_bins(booster, feature)
    oldest = n_renewed % len(booster.leaves)
    tree_key = subkey(subkey(key, _GROWING_SUBKEY), n_renewed)
    _replace_tree(booster, oldest, booster.n_rows, candidates, n_features, tree_key)


def _features_in_use(booster: Booster) -> Ints:
    """Return the features that the latest row's switches leave on, or all if they leave none."""
    latest = booster.rows[(booster.counts[_N_KEPT] - 1) % len(booster.rows)]
    is_on = (booster.switches < 0) | (latest[booster.switches] != 0)
    return np.flatnonzero(is_on) if is_on.any() else np.arange(len(is_on))


def _move_bins(booster: Booster, feature: int) -> None:
    """Put the feature's edges at the quantiles of the remembered rows."""
    stride = booster.n_rows // _ROWS_FOR_EDGES + 1
    values = booster.rows[: booster.n_rows : stride, feature]
    values = np.sort(values[~np.isnan(values)])
    if len(values):
        booster.edges[feature, :-1] = values[np.arange(1, N_BINS) * len(values) // N_BINS]
        _bin_again(booster, feature, booster.n_rows)


@entry_kernel
def _bin_again(booster: Booster, feature: int, n_rows: int) -> None:
    for place in range(n_rows):
        booster.bins[feature, place] = _bin_of(booster, feature, booster.rows[place, feature])


@kernel
def _replace_tree(
    booster: Booster, tree: int, n_rows: int, candidates: Ints, n_features: int, key: int
) -> None:
    """Take a tree out of the margins, fit a new one to what the others leave, and put that in.

    candidates : (n_candidates,), the features of which `n_features` are drawn for the tree
    """
    trees, margins = booster.trees, booster.kept[_MARGIN]
    leaves, values = booster.leaves[tree, :n_rows], trees.values[tree]
    for i in range(n_rows):
        margins[i] -= values[leaves[i]]
    derivatives = loss_derivatives(booster.kept[_LABEL], booster.kept[_WEIGHT], margins, n_rows)
    sample = draw_sample(booster.bins, derivatives, candidates, n_features, subkey(key, 0))
    splits = find_splits(sample, trees.is_categorical, len(values) - 1, subkey(key, 1), _JITTER)
    features = sample.features[splits.features]
    write_splits(trees, tree, features, splits.bins_to_right, booster.edges)

    # All rows go down the new tree together. Meanwhile `leaves` has their places within a level.
    leaves[:] = 0
    level_size = 1
    while level_size < len(values):
        level_features = features[level_size - 1 :].view(np.uint64)  # Signed indices are slower.
        to_right = splits.bins_to_right[level_size - 1 :]
        for i in range(n_rows):
            place = leaves[i]
            leaves[i] = 2 * place + to_right[place, booster.bins[level_features[place], i]]
        level_size *= 2
    for leaf, step in enumerate(leaf_steps(leaves, derivatives, len(values))):
        values[leaf] = booster.learning_rate[0] * step
    for i in range(n_rows):
        margins[i] += values[leaves[i]]
