"""Madelon-style concepts that replace one another, as in Wegier & Ksieniewicz (2020)."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit
lazy from sklearn.datasets import make_classification

from skewstream.arrays import Floats, Ints
from skewstream.errors import InputError
from skewstream.parameters import (
    SHARE,
    Choice,
    Constraints,
    Count,
    Number,
    OrNone,
    check_against,
    check_parameters,
)
from skewstream.schema import MAX_FEATURES, Schema, rows_per_block
from skewstream.streams.base import Block, DriftSpan
from skewstream.streams.scenarios.base import LOGIT_OF_95_PERCENT, Generated
from skewstream.streams.scenarios.limits import FLAG

STUDY_STREAMS = tuple(
    f"{drift}{percent}-seed{seed}"
    for drift, percent, seed in product(
        ("Sudden", "Gradual"), (5, 10, 20, 30), (4, 13, 42, 44, 666)
    )
)

_NAME = re.compile(r"(recurring)?(sudden|gradual|incremental)(\d+\.?\d*)(?:-seed(\d+))?")
_SUDDEN_STEEPNESS = 9999.0
# `make_classification` draws a concept whole, so these streams must fit in memory.
_MAX_VALUES = 100_000_000
_STEEPNESS = Number(0.01, 1e6)


def parameters_of(name: str) -> dict[str, Any] | None:
    """Return the parameters that a name such as Sudden5-seed4 stands for, or None for any other."""
    match = _NAME.fullmatch(name.lower())
    if not match:
        return None
    recurring, drift, percent, seed = match.groups(default="")
    suffix = f"-seed{seed}" if seed else ""
    return {
        "name": recurring.title() + drift.title() + percent + suffix,
        "drift": drift,
        "recurring": bool(recurring),
        "minority_share": float(percent) / 100,
        "seed": int(seed or 1),
    }


@dataclass(frozen=True)
class Madelon(Generated):
    """A stream of two classes, in which concepts of `make_classification` replace one another.

    The stream is cut into `n_drifts` equal periods, and the concept changes about the middle of
    each. It is made in memory, with at most 100 million values.

    Parameters
    ----------
    n_rows : int, default=50_000
        The number of rows.
    n_features : int, default=2
        The number of features.
    n_informative : int, default=None
        How many of them carry the concept, the others being noise. By default all do.
    n_drifts : int, default=5
        The number of changes of concept.
    drift : {"sudden", "gradual", "incremental"}, default="gradual"
        In a gradual drift, ever more rows come from the new concept. In an incremental one, each
        row is a blend of both concepts.
    steepness : float, default=5.0
        The steepness of the sigmoid that such a drift follows. A higher one makes it shorter.
    recurring : bool, default=False
        Whether two concepts take turns, rather than each drift bringing a new one.
    imbalance : {"static", "oscillating", "per_chunk"}, default="static"
        Whether the share of class 1 is fixed, swings about one half, or is drawn for each chunk.
    minority_share : float, default=0.1
        The share of class 1, or the mean of the chunks' shares, before label noise. An oscillating
        share ignores it.
    n_oscillations : int, default=2
        How often an oscillating share swings from one extreme to the other.
    oscillation_steepness : float, default=5.0
        The steepness of the sigmoid that each swing follows.
    amplitude : float, default=0.9
        The gap between the extremes. With 0.9, the share swings between about 5 % and 95 %.
    share_deviation : float, default=0.02
        The standard deviation of the chunks' shares.
    chunk_size : int, default=500
        The number of rows that have the same drawn share.
    label_noise : float, default=0.01
        The share of the labels that are flipped.
    seed : int, default=1
        The same seed gives the same concepts and rows.
    name : str, default="madelon"
        What reports call the stream.

    References
    ----------
    Wegier & Ksieniewicz (2020), "Application of imbalanced data classification quality metrics as
    weighting methods of the ensemble data stream classification algorithms", Entropy.

    Examples
    --------
    >>> X, y = Madelon(drift="sudden", minority_share=0.05, seed=4).to_numpy()
    >>> X.shape, int(y.sum())
    ((50000, 2), 2937)
    """

    n_rows: int = 50_000
    n_features: int = 2
    n_informative: int | None = None
    n_drifts: int = 5
    drift: str = "gradual"
    steepness: float = 5.0
    recurring: bool = False
    imbalance: str = "static"
    minority_share: float = 0.1
    n_oscillations: int = 2
    oscillation_steepness: float = 5.0
    amplitude: float = 0.9
    share_deviation: float = 0.02
    chunk_size: int = 500
    label_noise: float = 0.01
    seed: int = 1
    name: str = "madelon"

    _constraints: ClassVar[Constraints] = {
        "n_rows": Count(4, _MAX_VALUES),
        "n_features": Count(2, MAX_FEATURES),
        "drift": Choice(("sudden", "gradual", "incremental")),
        "steepness": _STEEPNESS,
        "recurring": FLAG,
        "imbalance": Choice(("static", "oscillating", "per_chunk")),
        "minority_share": SHARE,
        "oscillation_steepness": _STEEPNESS,
        "amplitude": SHARE,
        "share_deviation": SHARE,
        "chunk_size": Count(2, _MAX_VALUES),
        "label_noise": SHARE,
        "seed": Count(0, 2**31),
    }

    def __post_init__(self) -> None:
        check_parameters(self)
        check_against(
            self,
            n_drifts=Count(0, self.n_rows // 2),
            n_oscillations=Count(1, self.n_rows // 2),
            n_informative=OrNone(Count(2, self.n_features)),
        )
        if self.n_rows * self.n_features > _MAX_VALUES:
            raise InputError(
                f"{self.name}: n_rows times n_features must be at most {_MAX_VALUES:,}"
            )

    @cached_property
    def schema(self) -> Schema:  # type: ignore[override]
        return Schema.numeric(self.n_features)

    @cached_property
    def drift_spans(self) -> tuple[DriftSpan, ...]:  # type: ignore[override]
        """The rows of each drift over which the new concept's part rises from 5 % to 95 %."""
        period = self.n_rows // max(self.n_drifts, 1)
        reach = int(period / 2 * min(LOGIT_OF_95_PERCENT / self._steepness, 1))
        categories = {"composition": "move", "locality": "global"}
        middles = (i * period + period // 2 for i in range(self.n_drifts))
        return tuple(
            DriftSpan(middle - reach, middle + reach, categories, self.drift, self.recurring)
            for middle in middles
        )

    @property
    def _steepness(self) -> float:
        return _SUDDEN_STEEPNESS if self.drift == "sudden" else self.steepness

    def blocks(self) -> Iterator[Block]:
        """Return the rows from the start, in blocks."""
        rows, size = self._all_rows(), rows_per_block(self.n_features)
        # Indexing by an array copies the rows, so that no caller can change the cached ones.
        return (
            rows.take(np.arange(first, min(first + size, self.n_rows)))
            for first in range(0, self.n_rows, size)
        )

    @lru_cache(maxsize=1)  # noqa: B019 (A study runs many models on one stream in a row.)
    def _all_rows(self) -> Block:
        # The published streams need this legacy generator, and this order of draws.
        random = np.random.RandomState(self.seed)
        period, next_part = self._ramp(self.n_drifts, self._steepness)
        if self.n_drifts:
            draws = random.rand(self.n_rows)
            if self.drift != "incremental":  # Each row then comes wholly from one concept.
                is_next = np.where(period % 2, draws <= next_part, draws > 1 - next_part)
                next_part = is_next.astype(float)
        y = self._draw_labels(random)

        X = np.zeros((self.n_rows, self.n_features))
        n_concepts = min(self.n_drifts + 1, 2) if self.recurring else self.n_drifts + 1
        for concept in range(n_concepts):
            part = (period % n_concepts == concept) * (1 - next_part)
            part += ((period + 1) % n_concepts == concept) * next_part
            for label in (0, 1):
                rows = (part > 0) & (y == label)
                X[rows] += part[rows, None] * self._concept_rows(concept, label)[rows]
        return Block(X, y ^ (random.rand(self.n_rows) < self.label_noise))

    def _ramp(self, n_periods: int, steepness: float) -> tuple[Ints, Floats]:
        """Return each row's period, and its progress within that, along a sigmoid from 0 to 1."""
        if not n_periods:
            return np.zeros(self.n_rows, np.int64), np.zeros(self.n_rows)
        length = self.n_rows // n_periods
        rows = np.minimum(np.arange(self.n_rows), n_periods * length - 1)
        period, offset = np.divmod(rows, length)
        return period, expit(steepness * (2 * offset / (length - 1) - 1))

    def _draw_labels(self, random: np.random.RandomState) -> Ints:
        draws, majority_share = random.rand(self.n_rows), np.array(1 - self.minority_share)
        if self.imbalance == "oscillating":
            period, progress = self._ramp(self.n_oscillations, self.oscillation_steepness)
            majority_share = 0.5 - np.where(period % 2, -1, 1) * self.amplitude * (progress - 0.5)
        elif self.imbalance == "per_chunk":
            chunks = np.arange(self.n_rows) // self.chunk_size
            shares = random.normal(majority_share, self.share_deviation, chunks[-1] + 1)
            draws, majority_share = random.rand(self.n_rows), shares[chunks]
            # Each chunk starts with class 0 and ends with class 1, so that it has both.
            draws[:: self.chunk_size], draws[self.chunk_size - 1 :: self.chunk_size] = 0, 1
        return (draws > majority_share).astype(np.int64)

    def _concept_rows(self, concept: int, label: int) -> Floats:
        """Return a candidate for every row of the stream, of one class in one concept."""
        return make_classification(
            n_samples=self.n_rows,
            n_features=self.n_features,
            n_informative=self.n_informative or self.n_features,
            n_redundant=0,
            weights=[1.0 - label, float(label)],
            random_state=self.seed + concept,
        )[0]
