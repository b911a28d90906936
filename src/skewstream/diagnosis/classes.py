"""With more than two classes: how hard each is, and which others it lies among."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from skewstream.arrays import Floats, Ints
from skewstream.diagnosis.example_types import (
    N_NEIGHBOURS,
    TYPE_BY_OWN_NEIGHBOURS,
    TYPES,
    coordinates,
    neighbours_of,
)
from skewstream.schema import NEGATIVE, Schema
from skewstream.wording import listed, percent

_MOST_PER_CLASS = 100  # rows of a block whose neighbours are found
_MOST_TOLD = 8  # classes that the summary describes
# Of the classes among a class's neighbours, so many are named, if each has at least this share.
_MOST_NAMED, _LEAST_NAMED_SHARE = 3, 0.05


def tally_classes(X: Floats, y: Ints, schema: Schema, distance: str) -> Floats:
    """Count, for each class of a block, its rows of each type and its neighbours' classes.

    The result has shape (n_classes, len(TYPES) + n_classes). A large class is sampled, and its
    counts are scaled up.
    """
    n_classes, sizes = schema.n_classes, np.bincount(y, minlength=schema.n_classes)
    tallies = np.zeros((n_classes, len(TYPES) + n_classes))
    if len(y) <= N_NEIGHBOURS:
        return tallies
    # Equally near rows would be chosen by their place, so the order must not follow the class.
    order = np.random.default_rng(0).permutation(len(y))
    X, y = X[order], y[order]
    rows = np.concatenate([np.flatnonzero(y == c)[:_MOST_PER_CLASS] for c in np.unique(y)])
    neighbours = y[neighbours_of(coordinates(X, y != NEGATIVE, schema.slots > 0, distance), rows)]
    row_classes, weights = y[rows], np.maximum(sizes[y[rows]] / _MOST_PER_CLASS, 1)
    types = TYPE_BY_OWN_NEIGHBOURS[(neighbours == row_classes[:, None]).sum(axis=1)]
    np.add.at(tallies, (row_classes, types), weights)
    np.add.at(
        tallies, (row_classes[:, None], len(TYPES) + neighbours), weights[:, None] / N_NEIGHBOURS
    )
    return tallies


def classes_table(tallies: Floats, schema: Schema) -> pl.DataFrame:
    """Make `Diagnosis.classes` from the blocks' summed tallies, the commonest class first."""
    sizes, rows = tallies[:, : len(TYPES)].sum(axis=1), []
    for c in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]:
        types, neighbours = np.split(tallies[c] / sizes[c], [len(TYPES)])
        neighbours[c] = 0
        others = [
            k for k in np.argsort(-neighbours)[:_MOST_NAMED] if neighbours[k] >= _LEAST_NAMED_SHARE
        ]
        named = listed([f"{str(schema.classes[k])!r} ({percent(neighbours[k])})" for k in others])
        rows.append(
            (str(schema.classes[c]), round(sizes[c]), sizes[c] / sizes.sum(), *types, named)
        )
    return pl.DataFrame(rows, ["class", "rows", "share", *TYPES, "confused_with"], orient="row")


def class_sentences(table: pl.DataFrame) -> Iterator[str]:
    """Describe each class but the commonest, starting with the least safe."""
    hard = table[1:].filter(pl.col("confused_with") != "").sort("safe", maintain_order=True)
    for row in hard.head(_MOST_TOLD).iter_rows(named=True):
        yield (
            f"Of the class {row['class']!r}, with {percent(row['share'])} of the rows, "
            f"{percent(row['safe'])} is safe. Its nearest rows are often of {row['confused_with']}."
        )
    if len(hard) > _MOST_TOLD:
        yield f"The table of classes has {len(hard) - _MOST_TOLD} more that lie among others."
    if clear := table[1:].filter(confused_with="")["class"].head(_MOST_TOLD).to_list():
        yield f"These have regions of their own: {listed([*map(repr, clear)])}."
