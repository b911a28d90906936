"""Levelling a chunk's classes with one of imbalanced-learn's samplers."""

from typing import Any

import numpy as np
from sklearn.base import clone
lazy from scipy.spatial.distance import cdist

from skewstream.errors import InputError
from skewstream.learners.chunk.rows import Chunk
from skewstream.schema import Schema

_USUAL_NEIGHBOURS = 5  # what a sampler that holds another, such as SMOTEENN, asks for


def resampled_by(
    sampler: Any, rows: Chunk, schema: Schema, random: np.random.Generator
) -> Chunk | None:
    """The sampler's rows, shuffled, or None if a class has too few rows for its neighbours."""
    sampler, given = clone(sampler), sampler.get_params()
    if "random_state" in given:
        sampler.set_params(random_state=int(random.integers(2**32)))
    for name in ("sampling_strategy", "shrinkage"):
        if isinstance(given.get(name), dict | list):
            sampler.set_params(**{name: _in_codes(given[name], schema, rows)})

    # Samplers take no missing values, so they see the column's mean there.
    missing = np.isnan(rows.X)
    means = np.nansum(rows.X, axis=0) / np.maximum((~missing).sum(axis=0), 1)
    complete = np.where(missing, means, rows.X)
    try:
        X, y = sampler.fit_resample(complete, rows.y)
    except (ValueError, RuntimeError) as error:
        # The error for a wrong parameter is a TypeError as well.
        if isinstance(error, TypeError) or not _has_too_few_rows(rows, given):
            raise InputError(f"{type(sampler).__name__} failed on a chunk: {error}") from error
        return None

    if hasattr(sampler, "sample_indices_") and (complete[sampler.sample_indices_] == X).all():
        return rows.take(random.permutation(sampler.sample_indices_))
    # Nothing lies between two categories, so a new row takes those of the nearest real row of its
    # class, and that row's missing values too.
    nearest = np.where(y[:, None] == rows.y, cdist(X, complete), np.inf).argmin(axis=1)
    X = np.where(missing[nearest] | (schema.slots > 0), rows.X[nearest], X)
    return Chunk(X, y, rows.w[nearest]).shuffled(random)


def undersamples(sampler: Any) -> bool:
    return "over" not in getattr(sampler, "_sampling_type", "over")


def _in_codes(strategy: dict | list, schema: Schema, rows: Chunk) -> dict | list:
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


def _has_too_few_rows(rows: Chunk, parameters: dict[str, Any]) -> bool:
    """Whether a class has no more rows than the sampler wants neighbours."""
    counts = [
        own for name, own in parameters.items() if "_neighbors" in name and isinstance(own, int)
    ]
    smallest = int(np.unique(rows.y, return_counts=True)[1].min())
    return smallest <= max(counts, default=_USUAL_NEIGHBOURS)
