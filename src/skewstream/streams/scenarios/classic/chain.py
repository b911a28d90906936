"""Stages that give way to one another, suddenly or gradually."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.special import expit

from skewstream.calls import call_with
from skewstream.errors import InputError
from skewstream.parameters import require_choice, require_count
from skewstream.schema import Schema, rows_per_block
from skewstream.streams.base import Block, DriftSpan, locality_of
from skewstream.streams.scenarios.base import Generated
from skewstream.streams.scenarios.classic.concepts import source_of
from skewstream.streams.scenarios.classic.stage import Stage


@dataclass(frozen=True)
class Chain(Generated):
    """Rows of the classic generators, in stages of equal length.

    Each stage counts the rows that are asked of it, n, and passes a request on to the next with
    probability 1 / (1 + exp(-4 (n - length) / width)).

    Parameters
    ----------
    stages : list of Stage, or of dicts of its parameters
        They must have the same features and the same number of classes.
    n_rows : int, default=200_000
        The number of rows in all.
    drift : {"sudden", "gradual"}, default="sudden"
        A width of one row, or of half a stage.
    width : int, default=None
        Any other width.
    seed : int, default=1
        The same seed gives the same concepts and rows.
    name : str, default="chain"
        What reports call it.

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

    def __post_init__(self) -> None:
        given = self.stages if isinstance(self.stages, list | tuple) else ()
        if not given or not all(isinstance(own, Stage | dict) for own in given):
            raise InputError("stages must be a list of stages; in TOML, start each with [[stages]]")
        stages = (
            own if isinstance(own, Stage) else call_with(Stage, own, "a stage") for own in given
        )
        object.__setattr__(self, "stages", tuple(stages))
        require_count(self, n_rows=(len(given), 2**62), seed=(0, 2**62))
        require_choice(self, drift=("sudden", "gradual"))
        if self.width is not None:
            require_count(self, width=(1, 2**62))
        if len({(stage.features, len(stage.shares)) for stage in self.stages}) > 1:
            raise InputError(f"{self.name}: all stages must have the same features and classes")

    @cached_property
    def schema(self) -> Schema:  # type: ignore[override]
        return Schema(self.stages[0].features, tuple(range(len(self.stages[0].shares))))

    @property
    def _length(self) -> int:
        return self.n_rows // len(self.stages)

    @property
    def _width(self) -> int:
        return self.width or (max(self._length // 2, 1) if self.drift == "gradual" else 1)

    @cached_property
    def drift_spans(self) -> tuple[DriftSpan, ...]:  # type: ignore[override]
        """Where the next stage's part rises from 5 % to 95 %."""
        reach, spans = int(self._width * math.log(19) / 4), []
        for number, (stage, following) in enumerate(pairwise(self.stages), 1):
            if categories := stage.changes_to(following):
                categories["locality"] = locality_of(categories)
                if stage.generator != "Brzezinski":
                    categories["locality"] = "global"
                middle, speed = number * self._length, "gradual" if reach else "sudden"
                ends = max(middle - reach, 0), min(middle + reach, self.n_rows - 1)
                spans.append(DriftSpan(*ends, categories, speed, following in self.stages[:number]))
        return tuple(spans)

    def blocks(self) -> Iterator[Block]:
        sources = [source_of(stage, self.seed, number) for number, stage in enumerate(self.stages)]
        random, size = np.random.default_rng(self.seed), rows_per_block(self.schema.n_features)
        n_asked = [0] * len(sources)
        for first in range(0, self.n_rows, size):
            asking = np.arange(min(size, self.n_rows - first))
            X, y = np.empty((len(asking), self.schema.n_features)), np.empty(len(asking), np.int64)
            for number, source in enumerate(sources):
                counts = n_asked[number] + np.arange(1, len(asking) + 1)
                chances = expit(4 * (counts - self._length) / self._width)
                is_passed = (random.random(len(asking)) < chances) & (source is not sources[-1])
                own, asking = asking[~is_passed], asking[is_passed]
                n_asked[number] += len(counts)
                X[own], y[own], *_ = source(len(own))
            yield Block(X, y)
