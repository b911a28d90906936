"""Stages that give way to one another, suddenly or gradually."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import ClassVar

import numpy as np
from scipy.special import expit

from skewstream.calls import call_with
from skewstream.errors import InputError
from skewstream.parameters import (
    Choice,
    Constraints,
    Count,
    OrNone,
    check_against,
    check_parameters,
)
from skewstream.schema import Schema, rows_per_block
from skewstream.streams.base import Block, DriftSpan, locality_of
from skewstream.streams.scenarios.base import LOGIT_OF_95_PERCENT, Generated
from skewstream.streams.scenarios.classic.concepts import source_of
from skewstream.streams.scenarios.classic.stage import Stage
from skewstream.streams.scenarios.limits import LARGEST_COUNT, SEED

_STEEPNESS = 4  # With it, the sigmoid's slope at its middle is 1 / width.


@dataclass(frozen=True)
class Chain(Generated):
    """A stream of the classic generators, in stages of equal length that drift into one another.

    Each row is first asked of the first stage. A stage counts the rows that it was asked for, n,
    and passes a request on to the next with probability `1 / (1 + exp(-4 * (n - length) / width))`.

    Parameters
    ----------
    stages : list of Stage, or of dicts of its parameters
        The stages in order. They must have the same features and the same number of classes.
    n_rows : int, default=200_000
        The number of rows in all.
    drift : {"sudden", "gradual"}, default="sudden"
        The speed of the drifts: a width of one row, or of half a stage.
    width : int, default=None
        Any other width, in rows. It overrides `drift`.
    seed : int, default=1
        The same seed gives the same concepts and rows.
    name : str, default="chain"
        What reports call the stream.

    References
    ----------
    Aguiar, Krawczyk & Cano (2024), "A survey on learning from imbalanced data streams: taxonomy,
    challenges, empirical study, and reproducible experimental framework", Machine Learning.

    Examples
    --------
    >>> stages = [Stage("SEA", shares=(95, 5), function=number) for number in (1, 3)]
    >>> [span.start for span in Chain(stages, n_rows=10_000).drift_spans]
    [5000]
    """

    stages: tuple[Stage, ...]
    n_rows: int = 200_000
    drift: str = "sudden"
    width: int | None = None
    seed: int = 1
    name: str = "chain"

    _constraints: ClassVar[Constraints] = {
        "drift": Choice(("sudden", "gradual")),
        "width": OrNone(Count(1, LARGEST_COUNT)),
        "seed": SEED,
    }

    def __post_init__(self) -> None:
        given = self.stages if isinstance(self.stages, list | tuple) else ()
        if not given or not all(isinstance(stage, Stage | dict) for stage in given):
            raise InputError("stages must be a list of stages; in TOML, start each with [[stages]]")
        stages = tuple(
            stage if isinstance(stage, Stage) else call_with(Stage, stage, "a stage")
            for stage in given
        )
        object.__setattr__(self, "stages", stages)
        check_parameters(self)
        check_against(self, n_rows=Count(len(stages), LARGEST_COUNT))
        if len({(stage.features, len(stage.shares)) for stage in stages}) > 1:
            raise InputError(f"{self.name}: all stages must have the same features and classes")

    @cached_property
    def schema(self) -> Schema:  # type: ignore[override]
        return Schema(self.stages[0].features, tuple(range(len(self.stages[0].shares))))

    @property
    def _stage_length(self) -> int:
        return self.n_rows // len(self.stages)

    @property
    def _width(self) -> int:
        if self.width is not None:
            return self.width
        return max(self._stage_length // 2, 1) if self.drift == "gradual" else 1

    @cached_property
    def drift_spans(self) -> tuple[DriftSpan, ...]:  # type: ignore[override]
        """The rows of each drift over which the next stage's part rises from 5 % to 95 %."""
        half_span = int(self._width * LOGIT_OF_95_PERCENT / _STEEPNESS)
        speed, spans = "gradual" if half_span else "sudden", []
        for number, (stage, following) in enumerate(pairwise(self.stages), 1):
            if categories := stage.changes_to(following):
                has_clusters = stage.generator == "Brzezinski"
                categories["locality"] = locality_of(categories) if has_clusters else "global"
                middle = number * self._stage_length
                start, end = max(middle - half_span, 0), min(middle + half_span, self.n_rows - 1)
                recurs = following in self.stages[:number]
                spans.append(DriftSpan(start, end, categories, speed, recurs))
        return tuple(spans)

    def blocks(self) -> Iterator[Block]:
        """Yield the rows from the start, in blocks."""
        sources = [source_of(stage, self.seed, number) for number, stage in enumerate(self.stages)]
        random, size = np.random.default_rng(self.seed), rows_per_block(self.schema.n_features)
        n_asked = [0] * len(sources)
        for first in range(0, self.n_rows, size):
            n_rows = min(size, self.n_rows - first)
            X, y = np.empty((n_rows, self.schema.n_features)), np.empty(n_rows, np.int64)
            unfilled = np.arange(n_rows)
            for number, source in enumerate(sources):
                counts = n_asked[number] + np.arange(1, len(unfilled) + 1)
                n_asked[number] += len(unfilled)
                chances = expit(_STEEPNESS * (counts - self._stage_length) / self._width)
                is_passed = (random.random(len(unfilled)) < chances) & (source is not sources[-1])
                taken, unfilled = unfilled[~is_passed], unfilled[is_passed]
                X[taken], y[taken], *_ = source(len(taken))
            yield Block(X, y)
