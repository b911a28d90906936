"""A difficulty scenario: a description that is also the stream it describes."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy import polars as pl

from skewstream.arrays import Floats, Ints, Records
from skewstream.errors import InputError
from skewstream.parameters import require_choice, require_count, require_range
from skewstream.random import subkey
from skewstream.schema import MAX_FEATURES, Schema, rows_per_block
from skewstream.streams.base import Block, DriftSpan
from skewstream.streams.scenarios.base import Generated
from skewstream.streams.scenarios.difficulty import placing
from skewstream.streams.scenarios.difficulty.drift import Drift, spans_of
from skewstream.streams.scenarios.difficulty.drifting import DRIFT, KINDS
from skewstream.streams.scenarios.difficulty.sampling import NOT_APPLICABLE, draw_rows
from skewstream.streams.scenarios.difficulty.world import (
    MIXTURE,
    NOW,
    SETTINGS,
    TYPES,
    World,
    seeded_source,
)

# Rejection sampling, which the published geometry needs, becomes hopeless beyond this.
_MAX_PUBLISHED_FEATURES = 10
_LARGEST_RADIUS = 0.9
_SHRINK = 0.9


@dataclass(frozen=True)
class Scenario(Generated):
    """A minority in clusters, within a majority that is uniform on [-1, 1] in every feature.

    `safe`, `borderline`, `rare` and `outlier` weigh the minority's example types. The last
    `n_noise` of the `n_features` are uniform for both classes. `cluster_radius` includes the
    border, and by default is as large as leaves room to move. With `n_rows=None` the stream has no
    end.

    >>> shrinking = Drift("minority_share", 2_000, 3_000, progress=(1, 0.1))
    >>> Scenario(n_rows=5_000, minority_share=0.2, drifts=[shrinking]).drift_spans[0].categories
    {'ratio': 'dynamic', 'locality': 'global'}
    """

    n_rows: int | None = 200_000
    n_features: int = 5
    n_noise: int = 0
    n_clusters: int = 1
    minority_share: float = 0.5
    safe: float = 1.0
    borderline: float = 0.0
    rare: float = 0.0
    outlier: float = 0.0
    drifts: tuple[Drift, ...] = ()
    geometry: str = "ellipsoid"
    distribution: str = "uniform"
    cluster_radius: float | None = None
    seed: int = 1
    name: str = "scenario"

    def __post_init__(self) -> None:
        object.__setattr__(self, "drifts", tuple(self.drifts))
        require_choice(self, geometry=("ellipsoid", "published"))
        require_choice(self, distribution=("uniform", "normal"))
        require_count(self, n_features=(2, MAX_FEATURES), n_clusters=(1, 200), seed=(0, 2**62))
        require_count(self, n_noise=(0, self.n_features - 2))
        require_range(self, minority_share=(0, 1), **dict.fromkeys(TYPES, (0, 1e12)))
        if self.n_rows is not None:
            require_count(self, n_rows=(1, 2**62))
        if self.cluster_radius is not None:
            require_range(self, cluster_radius=(1e-6, 1))
        if self.geometry == "published" and (
            self.cluster_radius or self.n_features - self.n_noise > _MAX_PUBLISHED_FEATURES
        ):
            raise InputError(
                f"a cluster_radius, or over {_MAX_PUBLISHED_FEATURES} features that are not noise, "
                "needs geometry='ellipsoid'"
            )
        if not any(getattr(self, name) for name in TYPES):
            raise InputError("one of safe, borderline, rare and outlier must be above 0")
        for drift in self.drifts:
            if drift.kind in TYPES and not getattr(self, drift.kind):
                raise InputError(
                    f"a {drift.kind} drift scales that weight: set {drift.kind} above 0"
                )

    @cached_property
    def schema(self) -> Schema:  # type: ignore[override]
        return Schema.numeric(self.n_features)

    @cached_property
    def drift_spans(self) -> tuple[DriftSpan, ...]:  # type: ignore[override]
        spans = spans_of(self.drifts, self.minority_share, self.n_clusters)
        return tuple(span for span in spans if self.n_rows is None or span.start < self.n_rows)

    def blocks(self, sample_seed: int | None = None) -> Iterator[Block]:
        """With a `sample_seed`, other rows come from the same clusters."""
        for X, types, _ in self._draw(sample_seed):
            yield Block(X, (types != NOT_APPLICABLE).astype(np.int64))

    def truth(self) -> Iterator[pl.DataFrame]:
        """Each row's true `type` and `cluster`, in step with `blocks`; null where it has none."""
        for _, types, clusters in self._draw():
            yield pl.DataFrame({"type": types, "cluster": clusters}).select(
                pl.col("type").replace_strict(
                    dict(enumerate(TYPES)), default=None, return_dtype=pl.Enum(TYPES)
                ),
                pl.col("cluster").replace(NOT_APPLICABLE, None),
            )

    def layout(self) -> World:
        """The clusters before any drift, and the random source before the first row."""
        ellipsoid = self.geometry == "ellipsoid"
        shape = (len(self.drifts) + 1, self.n_clusters, self.n_features - self.n_noise)
        mixture = (self.minority_share, [getattr(self, name) for name in TYPES], self.n_clusters)
        # Neighbouring seeds start this source off alike, so our own geometry scrambles them.
        layout_seed, sample_seed = (
            subkey(self.seed, i) if ellipsoid else self.seed for i in (0, 1)
        )
        world = World(
            settings=np.array([(ellipsoid, self.distribution == "normal")], SETTINGS),
            mixtures=np.array([mixture] * shape[0], MIXTURE),
            centres=np.zeros(shape),
            radii=np.zeros(shape),
            borders=np.zeros(shape[:2]),
            targets=np.zeros(shape),
            cluster_weights=np.zeros(shape[1]),
            last_rare=np.zeros(shape[2]),
            rare_run=np.zeros(1, np.int64),
            source=seeded_source(sample_seed),
        )
        lay_out = self._lay_out_ellipsoids if ellipsoid else placing.lay_out_published
        if not lay_out(world, seeded_source(layout_seed)):
            raise InputError(
                f"{self.name}: the clusters do not fit; lower n_clusters or cluster_radius"
            )
        return world

    def _lay_out_ellipsoids(self, world: World, source: Ints) -> bool:
        def fits(radius: float) -> bool:
            placing.shape_ellipsoids(world, radius, source)
            centres = world.centres[NOW]
            return placing.scatter_ellipsoids(world, centres, np.full_like(centres, np.inf), source)

        if self.cluster_radius:
            return fits(float(self.cluster_radius))
        radius = _LARGEST_RADIUS
        while not fits(radius):
            radius *= _SHRINK
        return fits(radius * _SHRINK)  # one size down, so that moves find room too

    def _drift_records(self) -> Records:
        rows = [(KINDS.index(d.kind), d.start, d.last, *d.factors, d.periodic) for d in self.drifts]
        return np.array(rows, DRIFT)

    def _draw(self, sample_seed: int | None = None) -> Iterator[tuple[Floats, Ints, Ints]]:
        world, drifts, size = self.layout(), self._drift_records(), rows_per_block(self.n_features)
        if sample_seed is not None:
            world = world._replace(source=seeded_source(sample_seed))
        noise = np.random.default_rng(self.seed)
        for first in range(0, self.n_rows, size) if self.n_rows else itertools.count(0, size):
            n = min(size, self.n_rows - first) if self.n_rows else size
            X = np.empty((n, self.n_features - self.n_noise))
            types, clusters = np.empty(n, np.int64), np.empty(n, np.int64)
            draw_rows(world, drifts, first, X, types, clusters)
            if self.n_noise:
                X = np.hstack([X, noise.uniform(-1, 1, (n, self.n_noise))])
            yield X, types, clusters
