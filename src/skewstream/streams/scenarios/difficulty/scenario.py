"""The difficulty scenario, which is both a description of a stream and that stream."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
lazy import polars as pl

from skewstream.arrays import Floats, Ints, Records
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
from skewstream.random import subkey
from skewstream.schema import MAX_FEATURES, Schema, rows_per_block
from skewstream.streams.base import Block, DriftSpan
from skewstream.streams.scenarios.base import Generated
from skewstream.streams.scenarios.difficulty import placing
from skewstream.streams.scenarios.difficulty.drift import Drift, spans_of
from skewstream.streams.scenarios.difficulty.drifting import DRIFT_RECORD, KINDS
from skewstream.streams.scenarios.difficulty.sampling import NOT_APPLICABLE, draw_rows
from skewstream.streams.scenarios.difficulty.world import (
    MIXTURE,
    NOW,
    SETTINGS,
    TYPES,
    World,
    seeded_random,
)
from skewstream.streams.scenarios.limits import LARGEST_COUNT, N_CLUSTERS, SEED

PUBLISHED_LENGTH = 200_000

# Rejection sampling, which the published geometry needs, becomes hopeless beyond this.
_MAX_PUBLISHED_FEATURES = 10
# The default radius starts from the first, and is multiplied by the second until the clusters fit.
_LARGEST_RADIUS, _SHRINK = 0.9, 0.9


@dataclass(frozen=True)
class Scenario(Generated):
    """A stream of two classes, whose minority has controlled difficulty factors and drifts.

    Class 1 lies in clusters, each with a core and a border. Class 0 is uniform from −1 to 1 in
    every feature, outside the cores. To get a published stream by its name, call `scenario`.

    Parameters
    ----------
    n_rows : int or None, default=200_000
        The number of rows. With None the stream has no end.
    n_features : int, default=5
        The number of features, including those that are noise.
    n_noise : int, default=0
        How many of the last features are uniform for both classes.
    n_clusters : int, default=1
        The number of the minority's clusters.
    minority_share : float, default=0.5
        The share of class 1, before any drift.
    safe : float, default=1.0
        The weight of the minority's examples that lie in a core.
    borderline : float, default=0.0
        The weight of those that lie in a border, among the majority.
    rare : float, default=0.0
        The weight of those that lie away from the clusters, in near-identical threes.
    outlier : float, default=0.0
        The weight of those that lie away from the clusters, alone.
    drifts : sequence of Drift, default=()
        The changes over time. They may overlap.
    geometry : {"ellipsoid", "published"}, default="ellipsoid"
        The clusters are true, disjoint ellipsoids, or have the shape that the paper's streams were
        made with. That shape allows up to 10 features that are not noise.
    distribution : {"uniform", "normal"}, default="uniform"
        How safe examples are spread within a core.
    cluster_radius : float, default=None
        An ellipsoid's longest half-axis, with its border. By default it is as large as leaves the
        clusters room to move.
    seed : int, default=1
        The same seed gives the same clusters and rows.
    name : str, default="scenario"
        What reports call the stream.

    References
    ----------
    Brzezinski, Minku, Pewinski, Stefanowski & Szumaczuk (2021), "The impact of data difficulty
    factors on classification of imbalanced and concept drifting data streams", Knowledge and
    Information Systems 63.

    Examples
    --------
    >>> shrinking = Drift("minority_share", 2_000, 3_000, progress=(1, 0.1))
    >>> Scenario(n_rows=5_000, minority_share=0.2, drifts=[shrinking]).drift_spans[0].categories
    {'ratio': 'dynamic', 'locality': 'global'}
    """

    n_rows: int | None = PUBLISHED_LENGTH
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

    _constraints: ClassVar[Constraints] = {
        "n_rows": OrNone(Count(1, LARGEST_COUNT)),
        "n_features": Count(2, MAX_FEATURES),
        "n_clusters": N_CLUSTERS,
        "minority_share": SHARE,
        **dict.fromkeys(TYPES, Number(0, 1e12)),
        "geometry": Choice(("ellipsoid", "published")),
        "distribution": Choice(("uniform", "normal")),
        "cluster_radius": OrNone(Number(1e-6, 1)),
        "seed": SEED,
    }

    def __post_init__(self) -> None:
        object.__setattr__(self, "drifts", tuple(self.drifts))
        check_parameters(self)
        check_against(self, n_noise=Count(0, self.n_features - 2))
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
        """The rows and the categories of each set of drifts that overlap or touch."""
        spans = spans_of(self.drifts, self.minority_share, self.n_clusters)
        return tuple(span for span in spans if self.n_rows is None or span.start < self.n_rows)

    def blocks(self, sample_seed: int | None = None) -> Iterator[Block]:
        """Yield the rows from the start, in blocks.

        Parameters
        ----------
        sample_seed : int, default=None
            A seed with which to draw other rows from the same first clusters.
        """
        for X, types, _ in self._draw(sample_seed):
            yield Block(X, (types != NOT_APPLICABLE).astype(np.int64))

    def truth(self) -> Iterator[pl.DataFrame]:
        """Yield each row's true example type and cluster, as frames in step with `blocks`.

        Their columns are `type` and `cluster`. Both are null for a row of class 0, and the cluster
        is null for a rare example or an outlier.

        Examples
        --------
        >>> truth = next(Scenario(n_rows=100, safe=0, rare=1).truth())
        >>> truth["type"].drop_nulls().unique().to_list()
        ['rare']
        """
        for _, types, clusters in self._draw():
            yield pl.DataFrame({"type": types, "cluster": clusters}).select(
                pl.col("type").replace_strict(
                    dict(enumerate(TYPES)), default=None, return_dtype=pl.Enum(TYPES)
                ),
                pl.col("cluster").replace(NOT_APPLICABLE, None),
            )

    def layout(self) -> World:
        """Return the generator's state before the first row.

        Returns
        -------
        World
            Its `centres[0]` and `radii[0]`, of shape (n_clusters, n_features − n_noise), and its
            `borders[0]` describe the clusters before any drift.
        """
        ellipsoid = self.geometry == "ellipsoid"
        shape = (len(self.drifts) + 1, self.n_clusters, self.n_features - self.n_noise)
        mixture = (self.minority_share, [getattr(self, name) for name in TYPES], self.n_clusters)
        if ellipsoid:  # Java's generator starts alike for neighbouring seeds, so we scramble them.
            layout_seed, sample_seed = subkey(self.seed, 0), subkey(self.seed, 1)
        else:
            layout_seed = sample_seed = self.seed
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
            random=seeded_random(sample_seed),
        )
        lay_out = self._lay_out_ellipsoids if ellipsoid else placing.lay_out_published
        if not lay_out(world, seeded_random(layout_seed)):
            raise InputError(
                f"{self.name}: the clusters do not fit; lower n_clusters or cluster_radius"
            )
        return world

    def _lay_out_ellipsoids(self, world: World, random: Ints) -> bool:
        """Shape and place the clusters, and return whether they fit."""

        def fits(radius: float) -> bool:
            placing.shape_ellipsoids(world, radius, random)
            centres = world.centres[NOW]
            return placing.scatter_ellipsoids(world, centres, np.full_like(centres, np.inf), random)

        if self.cluster_radius:
            return fits(float(self.cluster_radius))
        radius = _LARGEST_RADIUS
        while not fits(radius):
            radius *= _SHRINK
        return fits(radius * _SHRINK)  # one size down, so that moves find room too

    def _drift_records(self) -> Records:
        rows = [
            (KINDS.index(drift.kind), drift.start, drift.last, *drift.factors, drift.periodic)
            for drift in self.drifts
        ]
        return np.array(rows, DRIFT_RECORD)

    def _draw(self, sample_seed: int | None = None) -> Iterator[tuple[Floats, Ints, Ints]]:
        """Yield blocks of rows, with each row's example type and cluster."""
        world, drifts, size = self.layout(), self._drift_records(), rows_per_block(self.n_features)
        if sample_seed is not None:
            world = world._replace(random=seeded_random(sample_seed))
        noise = np.random.default_rng(self.seed)
        firsts = range(0, self.n_rows, size) if self.n_rows else itertools.count(0, size)
        for first in firsts:
            n_rows = min(size, self.n_rows - first) if self.n_rows else size
            X = np.empty((n_rows, self.n_features - self.n_noise))
            types, clusters = np.empty(n_rows, np.int64), np.empty(n_rows, np.int64)
            draw_rows(world, drifts, first, X, types, clusters)
            if self.n_noise:
                X = np.hstack([X, noise.uniform(-1, 1, (n_rows, self.n_noise))])
            yield X, types, clusters
