"""A drift as users describe it, and the categories that a list of drifts falls under."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real

from skewstream.errors import InputError
from skewstream.parameters import require_choice, require_count
from skewstream.streams.base import DriftSpan, locality_of
from skewstream.streams.scenarios.difficulty.drifting import KINDS
from skewstream.streams.scenarios.difficulty.world import TYPES

# What is over by this row sets the scene, as in the catalogue's "-post-drift" streams.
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
    """A change of one `kind` over rows `start` to `end`; without an `end` it is sudden.

    Its `progress` runs linearly from the first value to the second or, if `periodic`, there and
    back. For a share or a type's weight, progress is a factor on the value that the drift finds.
    """

    kind: str
    start: int
    end: int | None = None
    progress: tuple[float, float] | None = None
    periodic: bool = False

    def __post_init__(self) -> None:
        require_choice(self, kind=KINDS, periodic=(False, True))
        require_count(self, start=(0, 2**62))
        require_count(self, last=(self.start, 2**62))
        pair = self.progress or _USUAL_PROGRESS.get(self.kind)
        if not (
            isinstance(pair, Sequence)
            and len(pair) == 2
            and all(isinstance(p, Real) and 0 <= float(p) < math.inf for p in pair)
        ):
            raise InputError(f"a {self.kind} drift needs progress=[from, to], neither negative")
        object.__setattr__(self, "progress", (float(pair[0]), float(pair[1])))

    @property
    def last(self) -> int:
        return self.start if self.end is None else self.end

    @property
    def factors(self) -> tuple[float, float]:
        assert self.progress is not None
        return self.progress


def spans_of(drifts: Sequence[Drift], share: float, n_clusters: int) -> tuple[DriftSpan, ...]:
    """One span for each set of drifts that overlap or touch."""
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
            gathered = lasting == 0 if drift.kind == "gather" else gathered and drift.kind != "move"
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
    first, final = drift.factors
    splits = (drift.kind == "move" and gathered) or drift.kind == "appearing_clusters"
    if n_clusters == 1 or not (splits or drift.kind == "gather"):
        return "move"
    if drift.periodic:
        return "split-merge"
    return "split" if final > first else "merge"
