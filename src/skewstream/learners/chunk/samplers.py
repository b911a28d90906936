"""Levelling a chunk's classes. The rows come back shuffled: sorted by class, they ruin a tree."""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import clone
lazy from sklearn.cluster import KMeans
lazy from sklearn.neighbors import NearestNeighbors

from skewstream.arrays import Floats, Ints
from skewstream.errors import InputError
from skewstream.learners.chunk.base import Rows
from skewstream.online.dense import densified, new_densifier
from skewstream.schema import Schema

_NAMES = ("over", "under", "scut", "cluster")
_ROWS_PER_CLUSTER, _MOST_CLUSTERS = 5, 8
_USUAL_NEIGHBOURS = 5  # what a sampler that holds another, such as SMOTEENN, asks for


def require_sampler(sampler: Any) -> None:
    if sampler not in (None, *_NAMES) and not hasattr(sampler, "fit_resample"):
        names = ", ".join(map(repr, _NAMES))
        raise InputError(f"a sampler is None, {names} or imbalanced-learn's, not {sampler!r}")


def resampled(rows: Rows, sampler: Any, schema: Schema, random: np.random.Generator) -> Rows:
    if sampler is None or rows.y.min() == rows.y.max():
        return rows
    if not isinstance(sampler, str):
        return _by_imbalanced_learn(rows, sampler, schema, random)
    classes = [np.flatnonzero(rows.y == c) for c in np.flatnonzero(np.bincount(rows.y))]
    sizes = [len(own) for own in classes]
    if sampler == "scut":
        return _scut(rows, classes, schema, random)
    if sampler == "cluster":
        kept = [_levelled(rows, own, max(sizes), schema, random) for own in classes]
    elif sampler == "under":
        kept = [random.permutation(own)[: min(sizes)] for own in classes]
    else:
        kept = classes + [
            own[random.integers(len(own), size=max(sizes) - len(own))] for own in classes
        ]
    return rows.take(random.permutation(np.concatenate(kept)))


def _scut(rows: Rows, classes: list[Ints], schema: Schema, random: np.random.Generator) -> Rows:
    """SCUT (Agrawal, Viktor & Paquet 2015) brings every class to the mean size.

    Smaller classes get SMOTE rows, and larger ones keep as many rows from each of their clusters.
    That the clusters come from k-means, and not from EM, is our reading.
    """
    size, levelled = len(rows.y) // len(classes), rows.take(np.zeros(0, np.int64))
    for own in classes:
        if len(own) < size:
            origins = random.integers(len(own), size=size - len(own))
            made = _between_fellows(rows, own, origins, _USUAL_NEIGHBOURS, schema, random)
            levelled = levelled.join(rows.take(own)).join(made)
        else:
            levelled = levelled.join(rows.take(_levelled(rows, own, size, schema, random)))
    return levelled.shuffled(random)


def _levelled(
    rows: Rows, own: Ints, size: int, schema: Schema, random: np.random.Generator
) -> Ints:
    """`size` rows of one class, with as many from each of its clusters as can be.

    To grow a class so is cluster-based oversampling (Jo & Japkowicz 2004), which keeps a small
    cluster from being drowned. Leaving the largest class alone, and the number of clusters, are our
    reading.
    """
    if len(own) == size:
        return own
    (points,) = standardised(schema, rows.X, rows.X[own])
    n_distinct = len(np.unique(points, axis=0))
    n_clusters = min(max(len(own) // _ROWS_PER_CLUSTER, 1), _MOST_CLUSTERS, n_distinct)
    labels = KMeans(n_clusters, n_init=1, random_state=random.integers(2**32)).fit_predict(points)
    clusters = [random.permutation(own[labels == number]) for number in np.unique(labels)]
    # The clusters take turns. To grow, each starts over when it runs out, and all rows are kept.
    length = max(size, len(own))
    turns = np.concatenate([np.arange(length if size > len(own) else len(c)) for c in clusters])
    queue = np.concatenate([np.resize(c, length) if size > len(own) else c for c in clusters])
    is_repeat = np.ones(len(queue), bool)
    is_repeat[np.unique(queue, return_index=True)[1]] = False
    return queue[np.lexsort((turns, is_repeat))[:size]]


def _by_imbalanced_learn(
    rows: Rows, sampler: Any, schema: Schema, random: np.random.Generator
) -> Rows:
    sampler, given = clone(sampler), sampler.get_params()
    if "random_state" in given:
        sampler.set_params(random_state=int(random.integers(2**32)))
    for name in ("sampling_strategy", "shrinkage"):
        if isinstance(given.get(name), dict | list):
            sampler.set_params(**{name: _in_codes(given[name], schema, rows)})
    missing = np.isnan(rows.X)
    means = np.nansum(rows.X, axis=0) / np.maximum((~missing).sum(axis=0), 1)
    complete = np.where(missing, means, rows.X)
    try:
        X, y = sampler.fit_resample(complete, rows.y)
    except (ValueError, RuntimeError) as error:
        # A wrong parameter is a TypeError as well.
        if isinstance(error, TypeError) or not _has_too_few_rows(rows, given):
            raise InputError(f"{type(sampler).__name__} failed on a chunk: {error}") from error
        undersamples = hasattr(sampler, "_sampling_type") and "over" not in sampler._sampling_type
        return resampled(rows, "under" if undersamples else "over", schema, random)
    if hasattr(sampler, "sample_indices_") and (complete[sampler.sample_indices_] == X).all():
        return rows.take(random.permutation(sampler.sample_indices_))
    # Between two categories there is nothing, so a row takes its nearest original's, and its gaps.
    nearest = np.where(y[:, None] == rows.y, cdist(X, complete), np.inf).argmin(axis=1)
    X = np.where(missing[nearest] | (schema.slots > 0), rows.X[nearest], X)
    return Rows(X, y, rows.w[nearest]).shuffled(random)


def _in_codes(strategy: dict | list, schema: Schema, rows: Rows) -> dict | list:
    """A sampler's parameters name the user's labels. Those that the chunk lacks are left out."""
    codes = {str(label): code for code, label in enumerate(schema.classes)}
    if unknown := [label for label in strategy if str(label) not in codes]:
        raise InputError(
            f"the sampler names {unknown[0]!r}, but the classes are {list(schema.classes)}"
        )
    present = {label: codes[str(label)] for label in strategy if codes[str(label)] in rows.y}
    if isinstance(strategy, list):
        return list(present.values())
    return {code: strategy[label] for label, code in present.items()}


def _has_too_few_rows(rows: Rows, parameters: dict[str, Any]) -> bool:
    """Whether a class has no more rows than the sampler wants neighbours."""
    counts = [
        own for name, own in parameters.items() if "_neighbors" in name and isinstance(own, int)
    ]
    smallest = int(np.unique(rows.y, return_counts=True)[1].min())
    return smallest <= max(counts, default=_USUAL_NEIGHBOURS)


def standardised(schema: Schema, reference: Floats, *others: Floats) -> list[Floats]:
    """Rows as plain numbers on the scale of `reference`, for measuring distances."""
    densifier = new_densifier(schema)
    densified(densifier, reference, np.zeros(len(reference), np.int64))
    return [densified(densifier, X) for X in others]


def nearest(points: Floats, among: Floats, k: int) -> Ints:
    """Each point's k nearest, in order."""
    return NearestNeighbors(n_neighbors=min(k, len(among))).fit(among).kneighbors(points)[1]


def smote(chunk: Rows, per_row: int, k: int, schema: Schema, random: np.random.Generator) -> Rows:
    """New minority rows, each between one and one of its k nearest fellows (Chawla et al. 2002)."""
    own = np.flatnonzero(chunk.y == chunk.minority())
    return _between_fellows(chunk, own, np.arange(len(own)).repeat(per_row), k, schema, random)


def _between_fellows(
    chunk: Rows, own: Ints, origins: Ints, k: int, schema: Schema, random: np.random.Generator
) -> Rows:
    """A new row from each of `origins`, which count among the rows `own` of one class."""
    minority = chunk.take(own)
    (points,) = standardised(schema, chunk.X, minority.X)
    neighbours = nearest(points, points, k + 1)[:, int(len(points) > 1) :]
    new = minority.take(origins)
    others = minority.X[
        neighbours[origins, random.integers(neighbours.shape[1], size=len(origins))]
    ]
    steps = np.nan_to_num(others - new.X) * (schema.slots == 0)
    return new._replace(X=new.X + random.random((len(origins), 1)) * steps)
