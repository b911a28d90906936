"""Naming the changes of a stream by the paper's criteria."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist

from skewstream.arrays import Floats
from skewstream.diagnosis.changes import Change, find_changes, holds_up, whitened
from skewstream.diagnosis.example_types import TYPES, types_of
from skewstream.diagnosis.regions import (
    core_points,
    covered_share,
    displacement,
    pieces_of,
    regions_of,
)
from skewstream.diagnosis.sample import RUN, Sample, slice_means

_LEAST_ODDS_RATIO = 1.25
_LEAST_TYPE_SHIFT = 0.07
_LEAST_DISPLACEMENT = 1.0
_LARGEST_LOCAL_SHARE = 0.25

# Types are taken at a fixed class ratio, a run of the minority among this many majority rows.
_MAJORITY_PER_RUN = 1_200
_CLEARNESS = np.array([0.9, 0.5, 0.2, 0.0])  # each type's usual share of minority neighbours
_N_WAVES = 32
_POINTS_PER_STATE, _FEWEST_POINTS = 1_200, 30


class Event(NamedTuple):
    start: int
    end: int
    criterion: str
    value: str
    severity: float  # total variation distance
    speed: str
    before: (
        float | None
    )  # the minority's share, how clear of the majority it stands, or its regions
    after: float | None
    recurring: bool = False  # It leads back to an earlier state.
    is_local: bool = False
    feature: str = ""  # in which the minority moved most


def find_events(sample: Sample) -> list[Event]:
    events = list(_ratio_events(sample))
    if sample.shows_regions:
        by_types = list(_type_events(sample))
        events += by_types + [
            event
            for event in _region_events(sample)
            if event.criterion != "types"
            or not any(e.start <= event.end and event.start <= e.end for e in by_types)
        ]
    events.sort()
    return sorted([*events, *_locality_events(events)], key=lambda event: event.start)


def _event(
    sample: Sample, change: Change, criterion: str, value: str, severity: float, states: list
) -> Event:
    start, end = sample.edges[[change.during.start, change.during.stop]].tolist()
    speed = "sudden" if change.is_sudden else "incremental"
    return Event(
        start, end, criterion, value, float(severity), speed, float(states[0]), float(states[-1])
    )


def _states(change: Change, means: Floats, counts: np.ndarray) -> tuple[Floats, Floats, Floats]:
    """The averages before, in the middle of, and after a change."""
    parts = change.before, _middle(change), change.after
    before, middle, after = (np.average(means[p], axis=0, weights=counts[p] + 1e-9) for p in parts)
    return before, middle, after


def _middle(change: Change) -> slice:
    start, end = change.during.start, change.during.stop
    margin = (end - start) * 2 // 5
    return slice(start + margin, end - margin)


def _recurs(change: Change, changes: list[Change], means: Floats, counts: np.ndarray) -> bool:
    before, middle, after = _states(change, means, counts)
    reach = max(np.linalg.norm(after - before), np.linalg.norm(after - middle))
    earlier = [_states(other, means, counts)[0] for other in changes[: changes.index(change) + 1]]
    return any(np.linalg.norm(after - state) < 0.25 * reach for state in earlier)


def _ratio_events(sample: Sample) -> Iterator[Event]:
    counts = sample.labelled
    shares = (sample.positives / np.maximum(counts, 1))[:, None]
    steady = 2 * np.arcsin(np.sqrt((sample.positives + 3 / 8) / (counts + 3 / 4)))  # Anscombe's
    for change in (changes := find_changes(steady[:, None], counts)):
        path = np.concatenate(_states(change, shares, counts))
        odds = (path + 1e-6) / (1 - path + 1e-6)
        if odds.max() >= _LEAST_ODDS_RATIO * odds.min():
            swaps = min(path[0], path[-1]) < 0.48 and max(path[0], path[-1]) > 0.52
            event = _event(
                sample, change, "ratio", "swap" if swaps else "dynamic", np.ptp(path), list(path)
            )
            yield event._replace(recurring=_recurs(change, changes, shares, counts))


def _types_at_fixed_ratio(sample: Sample) -> Floats:
    """Whether each of the kept minority rows is of each type, but for those after the last run."""
    minority, majority = sample.minority[:, sample.telling], sample.majority[:, sample.telling]
    size, types = min(_MAJORITY_PER_RUN, len(majority)), []
    for first in range(0, len(minority) - RUN + 1, RUN):
        now = sample.minority_slices[first + RUN // 2]
        middle = np.searchsorted(sample.majority_slices, [now, now + 1]).sum() // 2
        start = np.clip(middle - size // 2, 0, len(majority) - size)
        points = np.r_[minority[first : first + RUN], majority[start : start + size]]
        types.append(types_of(points, np.arange(len(points)) < RUN))
    return np.eye(len(TYPES))[np.concatenate(types)]


def _type_events(sample: Sample) -> Iterator[Event]:
    types = _types_at_fixed_ratio(sample)
    slices = sample.minority_slices[: len(types)]
    shares, counts = slice_means(types, slices, sample.n_slices)
    for change in (changes := find_changes(whitened(types, slices, shares), counts)):
        before, middle, after = _states(change, shares, counts)
        shift = np.abs([after - before, middle - before]).sum(axis=1).max() / 2
        if shift >= _LEAST_TYPE_SHIFT and holds_up(change, types, slices):
            event = _event(
                sample, change, "types", "dynamic", shift, [before @ _CLEARNESS, after @ _CLEARNESS]
            )
            yield event._replace(recurring=_recurs(change, changes, shares, counts), is_local=True)


def _waves(points: Floats) -> Floats:
    """Random Fourier features, whose averages tell distributions apart (Rahimi & Recht 2007)."""
    random = np.random.default_rng(0)
    scale = np.median(pdist(points[random.integers(len(points), size=300)])) + 1e-9
    frequencies = (
        random.normal(size=(points.shape[1], _N_WAVES)) * np.geomspace(0.7, 3, _N_WAVES) / scale
    )
    return np.c_[np.cos(points @ frequencies), np.sin(points @ frequencies)]


def _region_events(sample: Sample) -> Iterator[Event]:
    """Changes of composition, and those of types that show only in the regions' sizes."""
    waves = _waves(sample.minority[:, sample.telling])
    means, counts = slice_means(waves, sample.minority_slices, sample.n_slices)
    for change in (changes := find_changes(whitened(waves, sample.minority_slices, means), counts)):
        if holds_up(change, waves, sample.minority_slices) and (
            event := _region_event(sample, change)
        ):
            if (
                event.criterion == "composition"
                and not change.is_sudden
                and _is_mixture(*_states(change, means, counts))
            ):
                event = event._replace(speed="gradual")
            yield event._replace(recurring=_recurs(change, changes, means, counts))


def _region_event(sample: Sample, change: Change) -> Event | None:
    parts = change.before, _middle(change), change.after
    before, middle, after = (_cores(sample, part) for part in parts)
    # Between categories or whole numbers there is always a valley, so they make no regions.
    is_continuous = np.array(sample.space.is_continuous)[sample.telling]
    regions = [regions_of(points, is_continuous) for points in (before, middle, after)]
    if not (value := _composition(*regions)):
        inner = [
            covered_share(regions[0], sample.points(part, _POINTS_PER_STATE)) for part in parts
        ]
        event = _event(sample, change, "types", "dynamic", abs(inner[2] - inner[0]), inner)
        return event._replace(is_local=True) if event.severity >= _LEAST_TYPE_SHIFT else None

    farthest = middle if displacement(regions[0], regions[2]) < 0.3 else after
    event = _event(
        sample,
        change,
        "composition",
        value,
        _total_variation(before, farthest),
        [*map(len, regions)],
    )
    others = sample.points(change.during, _POINTS_PER_STATE, minority=False)
    column = sample.telling[np.abs(farthest.mean(axis=0) - before.mean(axis=0)).argmax()]
    is_local = covered_share(regions[0] + regions[2], others) < _LARGEST_LOCAL_SHARE
    return event._replace(is_local=is_local, feature=sample.space.names[column])


def _cores(sample: Sample, part: slice) -> Floats:
    while len(minority := sample.points(part, _POINTS_PER_STATE)) < _FEWEST_POINTS:
        part = slice(part.start - 1, part.stop + 1)
    return core_points(minority, sample.points(part, _POINTS_PER_STATE, minority=False))


def _composition(before: list[Floats], middle: list[Floats], after: list[Floats]) -> str | None:
    """None if the regions have stayed, and only their fringes have changed."""
    moved = max(displacement(before, after), displacement(after, before)) >= _LEAST_DISPLACEMENT
    if moved:
        # Counts of several regions are easily off by one.
        ratio, grown, shrunk = len(after) / len(before), "split", "merge"
        if len(before) == len(after) == 1:  # Groups that still touch show only in their spread.
            ratio = (after[0].var(axis=0).sum() / (before[0].var(axis=0).sum() + 1e-12)) ** 0.75
            grown, shrunk = "spread", "shrink"
        return grown if ratio > 1.4 else shrunk if ratio < 1 / 1.4 else "move"
    if displacement(before, middle) < _LEAST_DISPLACEMENT:
        return None
    return "move" if len(middle) == len(before) else "split-merge"


def _is_mixture(before: Floats, middle: Floats, after: Floats) -> bool:
    """A mixture's average lies on the line between its parts'; a moving region's does not."""
    line = after - before
    off = middle - before - line * ((middle - before) @ line) / (line @ line)
    return bool(np.linalg.norm(off) < 0.15 * np.linalg.norm(line))


def _total_variation(a: Floats, b: Floats) -> float:
    cells = pieces_of(np.r_[a, b])
    shares = [
        np.bincount(own, minlength=cells.max() + 1) / len(own) for own in np.split(cells, [len(a)])
    ]
    return np.abs(shares[0] - shares[1]).sum() / 2


def _locality_events(events: list[Event]) -> Iterator[Event]:
    """One for each set of events that overlap in time."""
    for group in overlapping(events):
        kinds = sorted({"local" if event.is_local else "global" for event in group})
        longest = max(group, key=lambda event: event.end - event.start)
        span = group[0].start, max(event.end for event in group)
        severity = max(event.severity for event in group)
        yield Event(
            *span,
            "locality",
            "-".join(kinds),
            severity,
            longest.speed,
            None,
            None,
            longest.recurring,
        )


def overlapping(events: list[Event]) -> list[list[Event]]:
    """`events` must be in the order of their starts."""
    groups: list[list[Event]] = []
    for event in events:
        if not groups or event.start >= max(other.end for other in groups[-1]):
            groups.append([])
        groups[-1].append(event)
    return groups
