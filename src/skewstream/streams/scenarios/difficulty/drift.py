"""A drift as users describe it, and the categories that a list of drifts falls under."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import ClassVar

from skewstream.errors import InputError
from skewstream.parameters import Choice, Constraints, Count, check_against, check_parameters
from skewstream.streams.base import DriftSpan, locality_of
from skewstream.streams.scenarios.difficulty.drifting import KINDS
from skewstream.streams.scenarios.difficulty.world import TYPES
from skewstream.streams.scenarios.limits import FLAG, LARGEST_COUNT

# A drift that is over by this row only sets the scene, as in the catalogue's "-post-drift" streams,
# and is not reported as one.
LAST_SETUP_ROW = 4

_USUAL_PROGRESS = {
    "gather": (1.0, 0.0),
    "move": (0.0, 1.0),
    "jitter": (0.0, 1.0),
    "appearing_minority": (0.0, 1.0),
    "disappearing_minority": (0.0, 1.0),
    "shape_shift": (0.5, 1.0),
}


@dataclass(frozen=True)
class Drift:
    """One change in a `Scenario`, over some rows or at once.

    Its progress, p, runs linearly between two values. It acts on the scenario as it finds it at
    `start`, and its last effect stays.

    Parameters
    ----------
    kind : str
        What changes.

        - "minority_share", "safe", "borderline", "rare" or "outlier": that share or weight is
          multiplied by p.
        - "move": the clusters are p of the way to new places.
        - "gather": they are p of the way from one common point to their own places.
        - "jitter": their centres take a small random step with each row.
        - "appearing_minority" or "disappearing_minority": the share, the clusters' sizes and the
          unsafe weights are multiplied by p, or by 1 − p.
        - "appearing_clusters": only the first p clusters exist.
        - "border_growth": the borders are multiplied by p, and the half-axes lose half of that.
        - "shape_shift": even half-axes are multiplied by 0.5 + p, and odd ones by 1.5 − p.
    start : int
        The first row of the drift, counted from 0.
    end : int, default=None
        Its last row. Without one it is sudden, and p takes its second value at once.
    progress : tuple of two float, default=None
        The first and the last value of p. The default is (1, 0) for "gather", (0.5, 1) for
        "shape_shift", and (0, 1) for "move", "jitter" and an appearing or disappearing minority.
        The other kinds have none.
    periodic : bool, default=False
        Whether p goes to its second value and back again.

    Examples
    --------
    >>> Drift("gather", 1_000, 2_000).progress
    (1.0, 0.0)
    """

    kind: str
    start: int
    end: int | None = None
    progress: tuple[float, float] | None = None
    periodic: bool = False

    _constraints: ClassVar[Constraints] = {
        "kind": Choice(KINDS),
        "start": Count(0, LARGEST_COUNT),
        "periodic": FLAG,
    }

    def __post_init__(self) -> None:
        check_parameters(self)
        check_against(self, last=Count(self.start, LARGEST_COUNT))
        pair = self.progress or _USUAL_PROGRESS.get(self.kind)
        if not (
            isinstance(pair, Sequence)
            and len(pair) == 2
            and all(isinstance(value, Real) and 0 <= float(value) < math.inf for value in pair)
        ):
            raise InputError(f"a {self.kind} drift needs progress=[from, to], neither negative")
        object.__setattr__(self, "progress", (float(pair[0]), float(pair[1])))

    @property
    def last(self) -> int:
        """The last row of the drift, which for a sudden one is its first."""
        return self.start if self.end is None else self.end

    @property
    def factors(self) -> tuple[float, float]:
        """The two values of `progress`, which is never None once the drift is made."""
        assert self.progress is not None
        return self.progress


def spans_of(drifts: Sequence[Drift], share: float, n_clusters: int) -> tuple[DriftSpan, ...]:
    """Return a span, with its categories, for each set of drifts that overlap or touch.

    `share` is the minority's share before any drift.
    """
    spans: list[DriftSpan] = []
    gathered = False
    for drift in sorted(drifts, key=lambda drift: drift.start):
        first, final = drift.factors
        if drift.kind == "disappearing_minority":
            first, final = 1 - first, 1 - final
        lasting = first if drift.periodic else final
        if drift.kind in TYPES or drift.kind == "border_growth":
            categories = {"types": "dynamic"}
        elif "minority" in drift.kind:
            swaps = (share - 0.5) * (share * final - 0.5) < 0
            categories = {"ratio": "swap" if swaps else "dynamic"}
            share *= lasting
        else:
            categories = {"composition": _composition(drift, gathered, n_clusters)}
            if drift.kind == "gather":
                gathered = lasting == 0
            elif drift.kind == "move":
                gathered = False
        if drift.last <= LAST_SETUP_ROW:
            continue
        if spans and drift.start <= spans[-1].end:
            joined = spans.pop()
            categories |= joined.categories
            spans.append(DriftSpan(joined.start, max(joined.end, drift.last), categories))
        else:
            speed = "sudden" if drift.start == drift.last else "incremental"
            spans.append(DriftSpan(drift.start, drift.last, categories, speed, drift.periodic))
    return tuple(
        replace(span, categories={**span.categories, "locality": locality_of(span.categories)})
        for span in spans
    )


def _composition(drift: Drift, gathered: bool, n_clusters: int) -> str:
    """Name what a drift does to the clusters. `gathered` says whether it finds them in one spot."""
    first, final = drift.factors
    splits = (drift.kind == "move" and gathered) or drift.kind == "appearing_clusters"
    if n_clusters == 1 or not (splits or drift.kind == "gather"):
        return "move"
    if drift.periodic:
        return "split-merge"
    return "split" if final > first else "merge"
