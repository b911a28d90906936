"""A diagnosis in plain words."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from skewstream.diagnosis.advice import advice
from skewstream.diagnosis.blocks import FEWEST_MINORITY
from skewstream.diagnosis.events import Event, overlapping
from skewstream.diagnosis.example_types import TYPES, types_of
from skewstream.diagnosis.sample import Sample
from skewstream.durations import SECONDS_IN
from skewstream.schema import NEGATIVE
from skewstream.streams.base import Stream
from skewstream.wording import listed, percent

_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_MOST_DRIFTS_TOLD = 5
_PERSISTENCE_OF_RUNS = 0.5  # From this on, a block may hold little but one class, and misleads.
_MOST_TYPED = 20_000  # rows, when types are taken over the whole stream
# The minority comes in bursts if its share jumps between slices so often, by so many deviations.
_FEWEST_JUMPS, _LEAST_JUMP, _FEWEST_SLICES_FOR_BURSTS = 3, 6, 10
# From these shares on, a minority is called mostly safe, or else scattered.
_MOSTLY_SAFE, _SCATTERED = 0.7, 0.4
_LONGEST_SPAN_WITH_CLOCK = 100 * SECONDS_IN["d"]  # A longer stream's dates have no time of day.


def summary(stream: Stream, blocks: pl.DataFrame, events: list[Event], sample: Sample) -> list[str]:
    """Describe the minority's share, its drifts, why it is hard, and which models may suit it."""
    share = sample.positives.sum() / sample.labelled.sum()
    paragraphs = [
        f"The positive class, {stream.schema.positive!r}, makes up {percent(share)} of "
        f"{sample.labelled.sum():,} labelled rows.",
        *_drifts(events, sample, stream.has_dates),
        *_bursts(sample, share),
    ]
    if sample.persistence >= _PERSISTENCE_OF_RUNS and sample.shows_regions:
        paragraphs.append(
            "Labels come in runs: just repeating the last one is right for "
            f"{percent(1 - sample.n_label_changes / sample.labelled.sum())} of the rows, whatever "
            "the features say. Compare any model with `no-change`, and if the rows were sorted, "
            "put them in the order in which they arrived. A block may hold little but one class, "
            "so what follows is over the whole stream."
        )
        types = _types_over_whole_stream(sample)
    else:
        reliable = blocks.filter("reliable")
        if len(reliable) < len(blocks):
            paragraphs.append(
                f"{len(blocks) - len(reliable)} of {len(blocks)} blocks have under "
                f"{FEWEST_MINORITY} minority examples, too few to tell their types or clusters."
            )
        if not len(reliable):
            return [*paragraphs, _what_would_help(stream)]
        types = {name: np.average(reliable[name], weights=reliable["positives"]) for name in TYPES}
    return [*paragraphs, _difficulty(types), advice(sample, types, events)]


def _drifts(events: list[Event], sample: Sample, has_dates: bool) -> Iterator[str]:
    """Describe the strongest drifts, in the order in which they happened."""
    drifts = overlapping([event for event in events if event.criterion != "locality"])
    by_severity = sorted(drifts, key=lambda group: -max(event.severity for event in group))
    strongest = by_severity[:_MOST_DRIFTS_TOLD]
    yield from (_drift(group, sample, has_dates) for group in drifts if group in strongest)
    if len(drifts) > len(strongest):
        yield f"The table of events has {len(drifts) - len(strongest)} weaker drifts too."
    if not drifts:
        yield "No lasting drift stands out from the stream's ordinary variation."
    if not sample.shows_regions:
        yield "There are too few rows of a class to look for drifts in anything but the ratio."


def _bursts(sample: Sample, share: float) -> Iterator[str]:
    """Say so if the minority's share swings between slices far more than by chance."""
    has_labels = sample.labelled > 0
    shares = sample.positives[has_labels] / sample.labelled[has_labels]
    deviation = np.sqrt(2 * share * (1 - share) / sample.labelled.mean())
    n_jumps = np.count_nonzero(np.abs(np.diff(shares)) > _LEAST_JUMP * deviation)
    if len(shares) >= _FEWEST_SLICES_FOR_BURSTS and n_jumps >= _FEWEST_JUMPS:
        yield (
            f"The minority comes in bursts: over stretches of {sample.edges[1]:,} rows, its share "
            f"swings between {percent(shares.min())} and {percent(shares.max())}."
        )


def _types_over_whole_stream(sample: Sample) -> dict[str, float]:
    """Return the share of each type in a subsample that has the stream's class ratio."""
    share, everywhere = sample.positives.sum() / sample.labelled.sum(), slice(0, sample.n_slices)
    n_rows = min(len(sample.minority) / share, len(sample.majority) / (1 - share), _MOST_TYPED)
    minority = sample.points(everywhere, math.ceil(n_rows * share))
    points = np.r_[minority, sample.points(everywhere, int(n_rows * (1 - share)), minority=False)]
    types = types_of(points, np.arange(len(points)) < len(minority))
    return {name: (types == number).mean() for number, name in enumerate(TYPES)}


def _what_would_help(stream: Stream) -> str:
    remedy = "a larger --block"
    if stream.schema.n_classes > 2:
        usual = stream.schema.classes[NEGATIVE]
        remedy += f", or take all classes but {usual!r} as one with --negative"
    return (
        "So its blocks show neither how hard that class is nor which model suits it. Try "
        f"{remedy}, or compare models with `skewstream evaluate`."
    )


def time_at(sample: Sample, row: float, has_dates: bool) -> str:
    """Write the time of a row, as interpolated between the edges of its slice."""
    assert sample.times is not None
    time = float(np.interp(row, sample.edges, sample.times))
    if not has_dates:
        return f"{time:.10g}"
    is_long = sample.times[-1] - sample.times[0] > _LONGEST_SPAN_WITH_CLOCK
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=time)
    return moment.strftime("%Y-%m-%d" if is_long else "%Y-%m-%d %H:%M")


def _drift(group: list[Event], sample: Sample, has_dates: bool) -> str:
    """Describe overlapping events in one sentence, by the strongest of each criterion."""
    start, end = group[0].start, max(event.end for event in group)
    when = f"Between rows {start:,} and {end:,}"
    if sample.times is not None:
        when += f" ({time_at(sample, start, has_dates)} to {time_at(sample, end, has_dates)})"
    strongest = {event.criterion: event for event in sorted(group, key=lambda e: e.severity)}
    clauses = [_clause(strongest[c]) for c in ("ratio", "composition", "types") if c in strongest]
    suddenly = " suddenly" if all(event.speed == "sudden" for event in group) else ""
    return f"{when}, the minority{suddenly} {listed(clauses)}."


def _clause(event: Event) -> str:
    """Complete the sentence "The minority …" for one event."""
    assert event.before is not None and event.after is not None
    if event.criterion == "composition":
        n = int(event.after)
        groups = f"about {_NUMBERS[n] if n < len(_NUMBERS) else n} groups"
        verbs = {
            "split": f"split into {groups}",
            "spread": "spread over a wider region",
            "shrink": "drew together into a narrower region",
            "merge": f"merged into {groups}" if n > 1 else "drew together into one group",
            "move": f"moved (most in {event.feature})",
        }
        return verbs.get(event.value, "split and merged again")
    if abs(event.after - event.before) < event.severity / 3:  # It ended near its start.
        what = "share" if event.criterion == "ratio" else "example types"
        return f"changed its {what} for a while" if event.recurring else f"changed its {what}"
    if event.criterion == "types":
        return f"became {'more' if event.after < event.before else 'less'} mixed with the majority"
    verb = "rose" if event.after > event.before else "fell"
    change = f"{verb} from {percent(event.before)} to {percent(event.after)}"
    return f"{change} (the classes swapped)" if event.value == "swap" else change


def _difficulty(types: dict[str, float]) -> str:
    if types["safe"] >= _MOSTLY_SAFE:
        verdict = "It mostly has regions of its own, so it is not hard in itself"
    elif types["rare"] + types["outlier"] >= _SCATTERED:
        verdict = "It is hard because much of it lies scattered among the majority"
    else:
        verdict = "It is hard because it overlaps with the majority"
    shares = ", ".join(f"{100 * share:.0f} % {name}" for name, share in types.items())
    return f"{verdict}: its examples are {shares}."
