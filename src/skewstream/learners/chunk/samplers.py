"""Levelling a chunk's classes. The rows come back shuffled: sorted by class, they ruin a tree."""

from typing import Any

import numpy as np
lazy from sklearn.cluster import KMeans

from skewstream.arrays import Ints
from skewstream.learners.chunk.imbalanced_learn import resampled_by, undersamples
from skewstream.learners.chunk.neighbours import smote, standardised
from skewstream.learners.chunk.rows import Chunk
from skewstream.schema import Schema

_NAMES = ("over", "under", "scut", "cluster")
_ROWS_PER_CLUSTER, _MOST_CLUSTERS = 5, 8
_SCUT_NEIGHBOURS = 5


class _Sampler:
    """The constraint on a `sampler` parameter."""

    def allows(self, value: object) -> bool:
        return value in (None, *_NAMES) or hasattr(value, "fit_resample")

    def __str__(self) -> str:
        return f"None, {', '.join(map(repr, _NAMES))} or one of imbalanced-learn's"


SAMPLER = _Sampler()


def resampled(rows: Chunk, sampler: Any, schema: Schema, random: np.random.Generator) -> Chunk:
    if sampler is None or rows.y.min() == rows.y.max():
        return rows
    if not isinstance(sampler, str):
        if (levelled := resampled_by(sampler, rows, schema, random)) is not None:
            return levelled
        sampler = "under" if undersamples(sampler) else "over"

    classes = [np.flatnonzero(rows.y == c) for c in np.flatnonzero(np.bincount(rows.y))]
    smallest, largest = min(map(len, classes)), max(map(len, classes))
    if sampler == "scut":
        return _scut(rows, classes, schema, random)
    if sampler == "cluster":
        kept = [_evenly_from_clusters(rows, own, largest, schema, random) for own in classes]
    elif sampler == "under":
        kept = [random.permutation(own)[:smallest] for own in classes]
    else:
        repeats = [own[random.integers(len(own), size=largest - len(own))] for own in classes]
        kept = classes + repeats
    return rows.take(random.permutation(np.concatenate(kept)))


def _scut(rows: Chunk, classes: list[Ints], schema: Schema, random: np.random.Generator) -> Chunk:
    """SCUT (Agrawal, Viktor & Paquet 2015) brings every class to the mean size.

    Smaller classes get SMOTE rows, and larger ones keep as many rows from each of their clusters.
    That the clusters come from k-means, and not from EM, is our reading.
    """
    size, levelled = len(rows.y) // len(classes), rows.take(np.zeros(0, np.int64))
    for own in classes:
        if len(own) < size:
            origins = random.integers(len(own), size=size - len(own))
            made = smote(rows, own, origins, _SCUT_NEIGHBOURS, schema, random)
            levelled = levelled.join(rows.take(own)).join(made)
        else:
            kept = _evenly_from_clusters(rows, own, size, schema, random)
            levelled = levelled.join(rows.take(kept))
    return levelled.shuffled(random)


def _evenly_from_clusters(
    rows: Chunk, of_class: Ints, size: int, schema: Schema, random: np.random.Generator
) -> Ints:
    """`size` rows of one class, with as many from each of its clusters as can be.

    To grow a class so is cluster-based oversampling (Jo & Japkowicz 2004), which keeps a small
    cluster from being drowned. Leaving the largest class alone, and the number of clusters, are our
    reading.
    """
    if len(of_class) == size:
        return of_class
    (points,) = standardised(schema, rows.X, rows.X[of_class])
    n_distinct = len(np.unique(points, axis=0))
    n_clusters = min(max(len(of_class) // _ROWS_PER_CLUSTER, 1), _MOST_CLUSTERS, n_distinct)
    labels = KMeans(n_clusters, n_init=1, random_state=random.integers(2**32)).fit_predict(points)
    clusters = [random.permutation(of_class[labels == number]) for number in np.unique(labels)]
    if size > len(of_class):  # A cluster starts over when it runs out.
        clusters = [np.resize(cluster, size) for cluster in clusters]

    # The clusters take turns, but every row is taken once before any is taken again.
    queue = np.concatenate(clusters)
    turns = np.concatenate([np.arange(len(cluster)) for cluster in clusters])
    is_repeat = np.ones(len(queue), bool)
    is_repeat[np.unique(queue, return_index=True)[1]] = False
    return queue[np.lexsort((turns, is_repeat))[:size]]
