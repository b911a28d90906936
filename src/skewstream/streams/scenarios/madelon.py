"""Madelon-style concepts that replace one another, as in Wegier & Ksieniewicz (2020)."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from typing import Any

import numpy as np
from scipy.special import expit
lazy from sklearn.datasets import make_classification

from skewstream.arrays import Floats, Ints
from skewstream.errors import InputError
from skewstream.parameters import require_choice, require_count, require_range
from skewstream.schema import MAX_FEATURES, Schema, rows_per_block
from skewstream.streams.base import Block, DriftSpan
from skewstream.streams.scenarios.base import Generated

STUDY_STREAMS = tuple(
    f"{drift}{percent}-seed{seed}"
    for drift, percent, seed in product(
        ("Sudden", "Gradual"), (5, 10, 20, 30), (4, 13, 42, 44, 666)
    )
)

_NAME = re.compile(r"(recurring)?(sudden|gradual|incremental)(\d+\.?\d*)(?:-seed(\d+))?")
_SUDDEN_STEEPNESS = 9999.0
# `make_classification` draws a concept whole, so unlike the other scenarios these fit in memory.
_MAX_CELLS = 100_000_000


def described_by(name: str) -> dict[str, Any] | None:
    """The parameters that a name such as Sudden5-seed4 stands for, if it is such a name."""
    match = _NAME.fullmatch(name.lower())
    if not match:
        return None
    recurring, drift, percent, seed = match.groups(default="")
    return {
        "name": recurring.title() + drift.title() + percent + (seed and f"-seed{seed}"),
        "drift": drift,
        "recurring": bool(recurring),
        "minority_share": float(percent) / 100,
        "seed": int(seed or 1),
    }


@dataclass(frozen=True)
class Madelon(Generated):
    """`n_drifts` changes between concepts of scikit-learn's `make_classification`.

    `imbalance` is "static" at `minority_share`; "oscillating" `n_oscillations` times about one
    half, by `amplitude`; or "per_chunk", where each chunk's share is normal about `minority_share`,
    with `share_deviation`. Features beyond the `n_informative` (all by default) are noise.

    >>> X, y = Madelon(drift="sudden", minority_share=0.05, seed=4).to_numpy()
    >>> int(y.sum())
    2937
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

    def __post_init__(self) -> None:
        require_choice(self, drift=("sudden", "gradual", "incremental"), recurring=(False, True))
        require_choice(self, imbalance=("static", "oscillating", "per_chunk"))
        require_count(self, n_rows=(4, _MAX_CELLS), n_features=(2, MAX_FEATURES), seed=(0, 2**31))
        require_count(self, n_drifts=(0, self.n_rows // 2), n_oscillations=(1, self.n_rows // 2))
        require_count(self, chunk_size=(2, _MAX_CELLS))
        require_range(self, minority_share=(0, 1), amplitude=(0, 1), label_noise=(0, 1))
        require_range(self, share_deviation=(0, 1), steepness=(0.01, 1e6))
        require_range(self, oscillation_steepness=(0.01, 1e6))
        if self.n_informative is not None:
            require_count(self, n_informative=(2, self.n_features))
        if self.n_rows * self.n_features > _MAX_CELLS:
            raise InputError(f"{self.name}: n_rows times n_features must be at most {_MAX_CELLS:,}")

    @cached_property
    def schema(self) -> Schema:  # type: ignore[override]
        return Schema.numeric(self.n_features)

    @cached_property
    def drift_spans(self) -> tuple[DriftSpan, ...]:  # type: ignore[override]
        """Where the new concept's part rises from 5 % to 95 %."""
        period = self.n_rows // max(self.n_drifts, 1)
        reach = int(period / 2 * min(np.log(19) / self._steepness, 1))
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
        rows, size = self._rows(), rows_per_block(self.n_features)
        return (
            rows.take(np.arange(i, min(i + size, self.n_rows))) for i in range(0, self.n_rows, size)
        )

    @lru_cache(maxsize=1)  # noqa: B019 (A study runs many models on one stream in a row.)
    def _rows(self) -> Block:
        # The published streams need this legacy generator, and this order of draws.
        random = np.random.RandomState(self.seed)
        period, next_part = self._ramp(self.n_drifts, self._steepness)
        if self.n_drifts:
            u = random.rand(self.n_rows)
            if self.drift != "incremental":
                next_part = np.where(period % 2, u <= next_part, u > 1 - next_part).astype(float)
        y = self._classes(random)

        X = np.zeros((self.n_rows, self.n_features))
        n_concepts = min(self.n_drifts + 1, 2) if self.recurring else self.n_drifts + 1
        for concept in range(n_concepts):
            part = (period % n_concepts == concept) * (1 - next_part)
            part += ((period + 1) % n_concepts == concept) * next_part
            for label in (0, 1):
                rows = (part > 0) & (y == label)
                X[rows] += part[rows, None] * self._table(concept, label)[rows]
        return Block(X, y ^ (random.rand(self.n_rows) < self.label_noise))

    def _ramp(self, count: int, steepness: float) -> tuple[Ints, Floats]:
        """Each row's period, and its progress from 0 to 1 within it."""
        if not count:
            return np.zeros(self.n_rows, np.int64), np.zeros(self.n_rows)
        length = self.n_rows // count
        period, offset = np.divmod(np.minimum(np.arange(self.n_rows), count * length - 1), length)
        return period, expit(steepness * (2 * offset / (length - 1) - 1))

    def _classes(self, random: np.random.RandomState) -> Ints:
        v, majority_share = random.rand(self.n_rows), np.array(1 - self.minority_share)
        if self.imbalance == "oscillating":
            period, progress = self._ramp(self.n_oscillations, self.oscillation_steepness)
            majority_share = 0.5 - np.where(period % 2, -1, 1) * self.amplitude * (progress - 0.5)
        elif self.imbalance == "per_chunk":
            chunks = np.arange(self.n_rows) // self.chunk_size
            shares = random.normal(majority_share, self.share_deviation, chunks[-1] + 1)
            v, majority_share = random.rand(self.n_rows), shares[chunks]
            v[:: self.chunk_size], v[self.chunk_size - 1 :: self.chunk_size] = 0, 1
        return (v > majority_share).astype(np.int64)

    def _table(self, concept: int, label: int) -> Floats:
        return make_classification(
            n_samples=self.n_rows,
            n_features=self.n_features,
            n_informative=self.n_informative or self.n_features,
            n_redundant=0,
            weights=[1.0 - label, float(label)],
            random_state=self.seed + concept,
        )[0]
