"""Naming a stream's changes by the criteria of Brzezinski et al. (2021).

Changes are looked for in three signals: the minority's share ("ratio"), its example types
("types"), and where it lies ("composition"). Each set of overlapping events is then called local or
global ("locality").
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist

from skewstream.arrays import Floats
from skewstream.diagnosis.changes import Change, find_changes, is_significant, whitened
from skewstream.diagnosis.example_types import TYPES, types_of
from skewstream.diagnosis.regions import (
    core_points,
    covered_share,
    displacement,
    pieces_of,
    regions_of,
)
from skewstream.diagnosis.sample import RUN_LENGTH, Sample, slice_means

# Smaller changes than these are not reported, however significant they are.
_LEAST_ODDS_RATIO = 1.25  # between the minority's highest and lowest share
_LEAST_TYPE_SHIFT = 0.07  # the share of the minority that changes its type
_LEAST_DISPLACEMENT = 1.0  # standard deviations

# The classes have swapped if the minority's share passes from below the one to above the other.
_CLEARLY_FEWER, _CLEARLY_MORE = 0.48, 0.52
# A change is local if the minority's regions cover less than this share of the majority.
_LARGEST_LOCAL_SHARE = 0.25
# A change recurs if it ends within this share of its own length from an earlier state.
_NEAR_EARLIER_STATE = 0.25
# Regions that end within so many standard deviations of their start have come back.
_NEAR_START = 0.3
# The number of regions, which is easily off by one, must change by this factor to split or merge.
_LEAST_GROWTH = 1.4
_SPREAD_EXPONENT = 0.75  # It puts a ratio of variances on the same scale as one of counts.
# A change is a mixture if its middle strays from the straight way by less than this share of it.
_LARGEST_DETOUR = 0.15

# Types are taken at a fixed class ratio, a run of the minority among this many majority rows.
_MAJORITY_PER_RUN = 1_200
_CLEARNESS = np.array([0.9, 0.5, 0.2, 0.0])  # each type's usual share of minority neighbours
# The frequencies span this range, in units of the median distance between so many points.
_N_FREQUENCIES, _FREQUENCY_RANGE, _POINTS_FOR_SCALE = 32, (0.7, 3), 300
# How many points describe the minority before, during or after a change.
_POINTS_PER_STATE, _FEWEST_POINTS = 1_200, 30


class Event(NamedTuple):
    """A drift by one criterion. The fields up to `recurring` are a row of `Diagnosis.events`."""

    start: int  # the first row
    end: int
    criterion: str  # "ratio", "types", "composition" or "locality"
    value: str  # the category within the criterion, such as "swap" or "split"
    severity: float  # total variation distance
    speed: str  # "sudden", "incremental" or "gradual"
    # By criterion: the minority's share, how clear of the majority it is, or its number of regions.
    before: float | None
    after: float | None
    recurring: bool = False  # It leads back to an earlier state.
    is_local: bool = False
    feature: str = ""  # in which the minority moved most


def find_events(sample: Sample) -> list[Event]:
    """Find the drifts by all criteria, in the order of their starts."""
    events = list(_ratio_events(sample))
    if sample.shows_regions:
        type_events = list(_type_events(sample))
        events += type_events
        for event in _region_events(sample):
            is_found_already = event.criterion == "types" and any(
                other.start <= event.end and event.start <= other.end for other in type_events
            )
            if not is_found_already:
                events.append(event)
    events.sort()
    return sorted([*events, *_locality_events(events)], key=lambda event: event.start)


def _new_event(
    sample: Sample, change: Change, criterion: str, value: str, severity: float, states: list[float]
) -> Event:
    """Make an event of a change. The first and last of `states` are its before and after."""
    start, end = sample.edges[[change.during.start, change.during.stop]].tolist()
    speed = "sudden" if change.is_sudden else "incremental"
    return Event(
        start, end, criterion, value, float(severity), speed, float(states[0]), float(states[-1])
    )


def _states(change: Change, means: Floats, counts: np.ndarray) -> tuple[Floats, Floats, Floats]:
    """Return the averages of the slices before, in the middle of, and after a change."""
    parts = change.before, _middle(change), change.after
    before, middle, after = (np.average(means[p], axis=0, weights=counts[p] + 1e-9) for p in parts)
    return before, middle, after


def _middle(change: Change) -> slice:
    """Return the middle fifth of a change."""
    start, end = change.during.start, change.during.stop
    margin = (end - start) * 2 // 5
    return slice(start + margin, end - margin)


def _recurs(change: Change, changes: list[Change], means: Floats, counts: np.ndarray) -> bool:
    """Whether a change ends near the state before itself, or before an earlier change."""
    before, middle, after = _states(change, means, counts)
    reach = max(np.linalg.norm(after - before), np.linalg.norm(after - middle))
    earlier = [_states(other, means, counts)[0] for other in changes[: changes.index(change) + 1]]
    return any(np.linalg.norm(after - state) < _NEAR_EARLIER_STATE * reach for state in earlier)


def _ratio_events(sample: Sample) -> Iterator[Event]:
    """Yield the changes in the minority's share."""
    counts = sample.labelled
    shares = (sample.positives / np.maximum(counts, 1))[:, None]
    # Anscombe's transform gives a share the same variance, however large it is.
    transformed = 2 * np.arcsin(np.sqrt((sample.positives + 3 / 8) / (counts + 3 / 4)))
    changes = find_changes(transformed[:, None], counts)
    for change in changes:
        path = np.concatenate(_states(change, shares, counts))
        odds = (path + 1e-6) / (1 - path + 1e-6)
        if odds.max() >= _LEAST_ODDS_RATIO * odds.min():
            lower, higher = sorted((path[0], path[-1]))
            value = "swap" if lower < _CLEARLY_FEWER and higher > _CLEARLY_MORE else "dynamic"
            event = _new_event(sample, change, "ratio", value, np.ptp(path), list(path))
            yield event._replace(recurring=_recurs(change, changes, shares, counts))


def _types_at_fixed_ratio(sample: Sample) -> Floats:
    """Return the types of the kept minority points, one-hot, up to the last whole run.

    Each run is typed among the majority points of its own time. Their number is fixed, since a
    scarcer minority would look less safe even where it has not changed.
    """
    minority, majority = (
        sample.minority[:, sample.informative],
        sample.majority[:, sample.informative],
    )
    size, types = min(_MAJORITY_PER_RUN, len(majority)), []
    for first in range(0, len(minority) - RUN_LENGTH + 1, RUN_LENGTH):
        now = sample.minority_slices[first + RUN_LENGTH // 2]
        middle = np.searchsorted(sample.majority_slices, [now, now + 1]).sum() // 2
        start = np.clip(middle - size // 2, 0, len(majority) - size)
        points = np.r_[minority[first : first + RUN_LENGTH], majority[start : start + size]]
        types.append(types_of(points, np.arange(len(points)) < RUN_LENGTH))
    return np.eye(len(TYPES))[np.concatenate(types)]


def _type_events(sample: Sample) -> Iterator[Event]:
    """Yield the changes in the shares of the example types."""
    types = _types_at_fixed_ratio(sample)
    slices = sample.minority_slices[: len(types)]
    shares, counts = slice_means(types, slices, sample.n_slices)
    changes = find_changes(whitened(types, slices, shares), counts)
    for change in changes:
        before, middle, after = _states(change, shares, counts)
        shift = np.abs([after - before, middle - before]).sum(axis=1).max() / 2
        if shift >= _LEAST_TYPE_SHIFT and is_significant(change, types, slices):
            event = _new_event(
                sample, change, "types", "dynamic", shift, [before @ _CLEARNESS, after @ _CLEARNESS]
            )
            yield event._replace(recurring=_recurs(change, changes, shares, counts), is_local=True)


def _fourier_features(points: Floats) -> Floats:
    """Return random Fourier features, whose means tell distributions apart.

    See Rahimi & Recht (2007).
    """
    random = np.random.default_rng(0)
    scale = np.median(pdist(points[random.integers(len(points), size=_POINTS_FOR_SCALE)])) + 1e-9
    directions = random.normal(size=(points.shape[1], _N_FREQUENCIES))
    frequencies = directions * np.geomspace(*_FREQUENCY_RANGE, _N_FREQUENCIES) / scale
    return np.c_[np.cos(points @ frequencies), np.sin(points @ frequencies)]


def _region_events(sample: Sample) -> Iterator[Event]:
    """Yield the changes of composition, and those of types that show only in the regions' sizes."""
    features = _fourier_features(sample.minority[:, sample.informative])
    slices = sample.minority_slices
    means, counts = slice_means(features, slices, sample.n_slices)
    changes = find_changes(whitened(features, slices, means), counts)
    for change in changes:
        if not is_significant(change, features, slices):
            continue
        event = _region_event(sample, change)
        if event is None:
            continue
        is_slow_composition = event.criterion == "composition" and not change.is_sudden
        if is_slow_composition and _is_mixture(*_states(change, means, counts)):
            event = event._replace(speed="gradual")
        yield event._replace(recurring=_recurs(change, changes, means, counts))


def _region_event(sample: Sample, change: Change) -> Event | None:
    """Name a change in where the minority lies, or return None if it is too slight."""
    parts = change.before, _middle(change), change.after
    before, middle, after = (_core_points_in(sample, part) for part in parts)
    # Between categories or whole numbers there is always a valley, so they make no regions.
    is_continuous = np.array(sample.space.is_continuous)[sample.informative]
    regions = [regions_of(points, is_continuous) for points in (before, middle, after)]
    old_regions, _, new_regions = regions
    value = _name_composition_change(*regions)
    if value is None:
        # The regions have stayed. If more or less of the minority is in them, its types changed.
        inside = [
            covered_share(old_regions, sample.points(part, _POINTS_PER_STATE)) for part in parts
        ]
        event = _new_event(sample, change, "types", "dynamic", abs(inside[-1] - inside[0]), inside)
        return event._replace(is_local=True) if event.severity >= _LEAST_TYPE_SHIFT else None

    farthest = middle if displacement(old_regions, new_regions) < _NEAR_START else after
    severity = _total_variation(before, farthest)
    event = _new_event(sample, change, "composition", value, severity, [*map(len, regions)])
    majority = sample.points(change.during, _POINTS_PER_STATE, minority=False)
    is_local = covered_share(old_regions + new_regions, majority) < _LARGEST_LOCAL_SHARE
    column = sample.informative[np.abs(farthest.mean(axis=0) - before.mean(axis=0)).argmax()]
    return event._replace(is_local=is_local, feature=sample.space.names[column])


def _core_points_in(sample: Sample, part: slice) -> Floats:
    """Return the minority's core points in some slices, widened until there are enough."""
    while len(minority := sample.points(part, _POINTS_PER_STATE)) < _FEWEST_POINTS:
        part = slice(part.start - 1, part.stop + 1)
    return core_points(minority, sample.points(part, _POINTS_PER_STATE, minority=False))


def _name_composition_change(
    before: list[Floats], middle: list[Floats], after: list[Floats]
) -> str | None:
    """Name what happened to the regions, or return None if only their fringes changed."""
    if max(displacement(before, after), displacement(after, before)) >= _LEAST_DISPLACEMENT:
        growth, grown, shrunk = len(after) / len(before), "split", "merge"
        if len(before) == len(after) == 1:  # Groups that still touch show only in their spread.
            variances = after[0].var(axis=0).sum() / (before[0].var(axis=0).sum() + 1e-12)
            growth, grown, shrunk = variances**_SPREAD_EXPONENT, "spread", "shrink"
        if growth > _LEAST_GROWTH:
            return grown
        return shrunk if growth < 1 / _LEAST_GROWTH else "move"
    if displacement(before, middle) < _LEAST_DISPLACEMENT:
        return None
    return "move" if len(middle) == len(before) else "split-merge"


def _is_mixture(before: Floats, middle: Floats, after: Floats) -> bool:
    """Whether the middle of a change is a mixture of the states before and after it.

    A mixture's mean features lie on the line between theirs, and those of a moving region do not.
    """
    line = after - before
    off = middle - before - line * ((middle - before) @ line) / (line @ line)
    return bool(np.linalg.norm(off) < _LARGEST_DETOUR * np.linalg.norm(line))


def _total_variation(a: Floats, b: Floats) -> float:
    """Estimate the total variation distance of two sets of points, over small pieces of space."""
    pieces = pieces_of(np.r_[a, b])
    shares_of_a, shares_of_b = (
        np.bincount(part, minlength=pieces.max() + 1) / len(part)
        for part in np.split(pieces, [len(a)])
    )
    return np.abs(shares_of_a - shares_of_b).sum() / 2


def _locality_events(events: list[Event]) -> Iterator[Event]:
    """Yield an event for each set of overlapping ones, which says whether it is local or global."""
    for group in overlapping(events):
        kinds = sorted({"local" if event.is_local else "global" for event in group})
        longest = max(group, key=lambda event: event.end - event.start)
        yield Event(
            start=group[0].start,
            end=max(event.end for event in group),
            criterion="locality",
            value="-".join(kinds),
            severity=max(event.severity for event in group),
            speed=longest.speed,
            before=None,
            after=None,
            recurring=longest.recurring,
        )


def overlapping(events: list[Event]) -> list[list[Event]]:
    """Group the events that overlap in time. They must be in the order of their starts."""
    groups: list[list[Event]] = []
    for event in events:
        if not groups or event.start >= max(other.end for other in groups[-1]):
            groups.append([])
        groups[-1].append(event)
    return groups
