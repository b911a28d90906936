"""One class against the others: the memory of rows, and renewing the trees from it."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from scipy.special import expit

from skewstream.arrays import DERIVED, Floats, Floats32, Ints
from skewstream.jit import entry_kernel, inlined
from skewstream.jit.stack import stack_array
from skewstream.learners.boosting.trees import (
    MISSING_BIN,
    N_BINS,
    Trees,
    find_leaves,
    fit_tree,
    new_trees,
)
from skewstream.online.logistic import sigmoid
from skewstream.online.recent import require_encoded
from skewstream.random import uniform
from skewstream.schema import UNLABELLED, Schema
from skewstream.storage.states import Stored, stored_fields

# The commoner class is sampled down to this many rows for each of the other.
_MOST_RATIO = 8.0
# The class share is taken over this many rows of the scarcer class. A quicker one would know of a
# burst by the time that its late labels came, and the trees would not learn to foresee it.
_ROWS_IN_SHARE = 4_096
# A tree is renewed after this part of the rows kept so far, within these bounds.
_PART_PER_TREE, _SHORTEST_PERIOD, _LONGEST_PERIOD = 64, 8, 512
# Each renewal moves the bins of so many remembered values, so that there is no long pause.
_VALUES_BINNED_AT_ONCE = 2**17
_ROWS_FOR_EDGES = 2_048
_LARGEST_FLOAT_32 = float(np.finfo(np.float32).max)

# `offset` is the log odds that a row has before any tree, given the class shares at its time and
# how its class was sampled. `margin` adds the trees to that.
KEPT = np.dtype([("y", "f8"), ("weight", "f8"), ("offset", "f8"), ("margin", "f8")])
_N_SEEN, _N_KEPT, _N_RENEWED = range(3)


class Booster(NamedTuple):
    trees: Trees
    edges: Floats32  # of shape (n_features, N_BINS - 1)
    share: Floats  # of the class, of shape (1,)
    counts: Ints
    # A ring of the kept rows.
    rows: Floats32  # of shape (size, n_features)
    kept: np.ndarray  # of shape (size,)
    bins: Annotated[np.ndarray, DERIVED]  # of shape (n_features, size)
    leaves: Annotated[np.ndarray, DERIVED]  # of shape (n_trees, size)

    @property
    def n_rows(self) -> int:
        return min(int(self.counts[_N_KEPT]), len(self.rows))

    def stored_parts(self) -> dict[str, Any]:
        return stored_fields(self) | {
            "rows": self.rows[: self.n_rows],
            "kept": self.kept[: self.n_rows],
        }

    def restore(self, stored: Stored) -> None:
        stored.fill("counts", self.counts)
        stored.fill_each(self.stored_parts())
        require_encoded(self.rows[: self.n_rows], np.zeros(0, np.int64), stored.schema)
        _place_all_rows(self, self.n_rows)


def new_booster(schema: Schema, n_trees: int, depth: int, size: int) -> Booster:
    n_features = schema.n_features
    return Booster(
        trees=new_trees(schema, n_trees, depth),
        edges=np.full((n_features, N_BINS - 1), np.inf, np.float32),
        share=np.array([0.5]),
        counts=np.zeros(3, np.int64),
        rows=np.zeros((size, n_features), np.float32),
        kept=np.zeros(size, KEPT),
        bins=np.zeros((n_features, size), np.uint16),
        leaves=np.zeros((n_trees, size), np.uint8),
    )


def score_then_learn(
    booster: Booster, key: int, learning_rate: float, X: Floats, y: Ints, w: Floats
) -> Floats:
    """Each row's probability of the class, at its true share."""
    X32, proba = X.clip(-_LARGEST_FLOAT_32, _LARGEST_FLOAT_32).astype(np.float32), np.empty(len(y))
    done = 0
    while done < len(y):
        n_kept = int(booster.counts[_N_KEPT])
        period = 1 << (n_kept // _PART_PER_TREE).bit_length()
        period = min(max(period, _SHORTEST_PERIOD), _LONGEST_PERIOD)
        due = (n_kept // period + 1) * period
        done += _score_then_keep(booster, key, due, X32[done:], y[done:], w[done:], proba[done:])
        if booster.counts[_N_KEPT] == due:
            _renew_oldest_tree(booster, key, learning_rate)
    return proba


@entry_kernel
def _score_then_keep(
    booster: Booster, key: int, due: int, X: Floats32, y: Ints, w: Floats, proba: Floats
) -> int:
    """Stops once `due` rows have been kept in all. Returns how many rows it took."""
    leaves, counts = stack_array(len(booster.leaves), np.uint32), booster.counts
    for i in range(len(y)):
        share, boost = booster.share[0], find_leaves(booster.trees, X[i], leaves)
        odds = share / (1.0 - share)
        proba[i] = sigmoid(math.log(odds) + boost)
        if y[i] == UNLABELLED:
            continue
        rate = max(1.0 / (counts[_N_SEEN] + 3.0), min(share, 1.0 - share) / _ROWS_IN_SHARE)
        booster.share[0] += rate * (y[i] - share)
        counts[_N_SEEN] += 1
        if uniform(key, counts[_N_SEEN]) < _MOST_RATIO * (1.0 / odds if y[i] else odds):
            place = counts[_N_KEPT] % len(booster.rows)
            kept, offset = (
                booster.kept[place],
                math.log(min(max(odds, 1 / _MOST_RATIO), _MOST_RATIO)),
            )
            kept["y"], kept["weight"], kept["offset"], kept["margin"] = (
                y[i],
                w[i],
                offset,
                offset + boost,
            )
            for j in range(X.shape[1]):
                booster.rows[place, j] = X[i, j]
            _place_row(booster, place, leaves)
            counts[_N_KEPT] += 1
            if counts[_N_KEPT] == due:
                return i + 1
    return len(y)


@inlined
def _bin_of(booster: Booster, feature: int, value: float) -> int:
    if value != value:
        return MISSING_BIN
    if booster.trees.is_categorical[feature]:
        return int(value)
    own_bin, step = 0, N_BINS // 2
    while step:
        own_bin += step * (value > booster.edges[feature, own_bin + step - 1])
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


@entry_kernel
def _bin_again(booster: Booster, features: Ints, n_rows: int) -> None:
    for place in range(n_rows):
        for j in features:
            booster.bins[j, place] = _bin_of(booster, j, booster.rows[place, j])


def _renew_oldest_tree(booster: Booster, key: int, learning_rate: float) -> None:
    """Take the tree out, and fit a new one to what the others leave unexplained."""
    n_rows, number = booster.n_rows, int(booster.counts[_N_RENEWED])
    booster.counts[_N_RENEWED] += 1
    _move_some_bins(booster, number)
    tree, n_features = number % len(booster.leaves), len(booster.bins)
    kept, leaves, values = (
        booster.kept[:n_rows],
        booster.leaves[tree, :n_rows],
        booster.trees.values[tree],
    )
    margins = kept["margin"] - values[leaves]
    proba = expit(margins)
    slopes = np.column_stack([kept["y"] - proba, proba * (1 - proba)]) * kept["weight"][:, None]
    random = np.random.default_rng([key, number])
    rows = np.flatnonzero(random.random(n_rows) < 0.5)
    features = np.sort(random.permutation(n_features)[: max(n_features // 2, min(n_features, 6))])
    fit_tree(
        booster.trees,
        tree,
        booster.bins,
        booster.edges,
        rows,
        features,
        slopes,
        learning_rate,
        leaves,
    )
    kept["margin"] = margins + values[leaves]


def _move_some_bins(booster: Booster, turn: int) -> None:
    """Put the next few features' edges at the quantiles of the remembered rows."""
    n_rows, n_features = booster.n_rows, len(booster.bins)
    count = min(max(_VALUES_BINNED_AT_ONCE // n_rows, 1), n_features)
    features = (turn * count + np.arange(count)) % n_features
    ordered = np.sort(booster.rows[: n_rows : n_rows // _ROWS_FOR_EDGES + 1, features], axis=0)
    n_present = np.count_nonzero(ordered == ordered, axis=0)
    places = np.arange(1, N_BINS)[:, None] * n_present // N_BINS
    edges = np.take_along_axis(ordered, places, axis=0).T
    booster.edges[features] = np.where(edges == edges, edges, np.inf)
    _bin_again(booster, features, n_rows)
