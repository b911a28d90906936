"""A diagnosis in plain words."""

import math
from datetime import UTC, datetime, timedelta
from importlib.resources import files

import numpy as np
import polars as pl

from skewstream.diagnosis.blocks import FEWEST_MINORITY
from skewstream.diagnosis.events import Event, overlapping
from skewstream.diagnosis.example_types import TYPES, types_of
from skewstream.diagnosis.sample import Sample
from skewstream.schema import NEGATIVE
from skewstream.streams.base import Stream
from skewstream.wording import listed, percent

_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_MOST_DRIFTS_TOLD = 5
_RUNS_OF_LABELS = 0.5  # the persistence from which blocks mislead
_MOST_TYPED = 20_000

# The groups of advice.csv, which benchmarks/leaderboard.py measures.
TRAITS = _SAFE, _BORDERLINE, _RARE, _MOVING = (
    "in one safe region",
    "with borderline examples",
    "with rare examples",
    "that splits, merges or moves",
)


def summary(stream: Stream, blocks: pl.DataFrame, events: list[Event], sample: Sample) -> list[str]:
    share = sample.positives.sum() / sample.labelled.sum()
    told = [
        f"The positive class, {stream.schema.positive!r}, makes up {percent(share)} of "
        f"{sample.labelled.sum():,} labelled rows."
    ]
    drifts = overlapping([event for event in events if event.criterion != "locality"])
    strongest = sorted(drifts, key=lambda group: -max(e.severity for e in group))[
        :_MOST_DRIFTS_TOLD
    ]
    told += [_drift(group, sample, stream.has_dates) for group in drifts if group in strongest]
    if len(drifts) > len(strongest):
        told.append(f"The table of events has {len(drifts) - len(strongest)} weaker drifts too.")
    if not drifts:
        told.append("No lasting drift stands out from the stream's ordinary variation.")
    if not sample.shows_regions:
        told.append(
            "There are too few rows of a class to look for drifts in anything but the ratio."
        )
    shares = sample.positives[sample.labelled > 0] / sample.labelled[sample.labelled > 0]
    by_chance = np.sqrt(2 * share * (1 - share) / sample.labelled.mean())
    if len(shares) >= 10 and np.sort(np.abs(np.diff(shares)))[-3] > 6 * by_chance:
        told.append(
            f"The minority comes in bursts: over stretches of {sample.edges[1]:,} rows, its share "
            f"swings between {percent(shares.min())} and {percent(shares.max())}."
        )

    reliable = blocks.filter("reliable")
    if sample.persistence >= _RUNS_OF_LABELS and sample.shows_regions:
        told.append(
            "Labels come in runs: just repeating the last one is right for "
            f"{percent(1 - sample.n_label_changes / sample.labelled.sum())} of the rows, whatever "
            "the features say. Compare any model with `no-change`, and if the rows were sorted, "
            "put them in the order in which they arrived. A block may hold little but one class, "
            "so what follows is over the whole stream."
        )
        types = _types_over_whole_stream(sample)
    else:
        if len(reliable) < len(blocks):
            told.append(
                f"{len(blocks) - len(reliable)} of {len(blocks)} blocks have under "
                f"{FEWEST_MINORITY} minority examples, too few to tell their types or clusters."
            )
        if not len(reliable):
            return [*told, _what_would_help(stream)]
        types = {name: np.average(reliable[name], weights=reliable["positives"]) for name in TYPES}
    return [*told, _difficulty(types), _advice(sample, types, events)]


def _types_over_whole_stream(sample: Sample) -> dict[str, float]:
    """From a sample that has the stream's class ratio."""
    share, everywhere = sample.positives.sum() / sample.labelled.sum(), slice(0, sample.n_slices)
    n_rows = min(len(sample.minority) / share, len(sample.majority) / (1 - share), _MOST_TYPED)
    minority = sample.points(everywhere, math.ceil(n_rows * share))
    points = np.r_[minority, sample.points(everywhere, int(n_rows * (1 - share)), minority=False)]
    types = types_of(points, np.arange(len(points)) < len(minority))
    return {name: (types == number).mean() for number, name in enumerate(TYPES)}


def _what_would_help(stream: Stream) -> str:
    usual = stream.schema.classes[NEGATIVE]
    pooling = f", or take all classes but {usual!r} as one with --negative"
    return (
        "So its blocks show neither how hard that class is nor which model suits it. Try a "
        f"larger --block{pooling * (stream.schema.n_classes > 2)}, or compare models with "
        "`skewstream evaluate`."
    )


def time_at(sample: Sample, row: float, has_dates: bool) -> str:
    assert sample.times is not None
    time = float(np.interp(row, sample.edges, sample.times))
    if not has_dates:
        return f"{time:.10g}"
    is_long = sample.times[-1] - sample.times[0] > 100 * 86_400
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=time)
    return moment.strftime("%Y-%m-%d" if is_long else "%Y-%m-%d %H:%M")


def _drift(group: list[Event], sample: Sample, has_dates: bool) -> str:
    start, end = group[0].start, max(event.end for event in group)
    when = f"Between rows {start:,} and {end:,}"
    if sample.times is not None:
        when += f" ({time_at(sample, start, has_dates)} to {time_at(sample, end, has_dates)})"
    strongest = {event.criterion: event for event in sorted(group, key=lambda e: e.severity)}
    clauses = [_clause(strongest[c]) for c in ("ratio", "composition", "types") if c in strongest]
    suddenly = " suddenly" * all(event.speed == "sudden" for event in group)
    return f"{when}, the minority{suddenly} {listed(clauses)}."


def _clause(event: Event) -> str:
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
    if abs(event.after - event.before) < event.severity / 3:
        what = "share" if event.criterion == "ratio" else "example types"
        return f"changed its {what} for a while" if event.recurring else f"changed its {what}"
    if event.criterion == "types":
        return f"became {'more' if event.after < event.before else 'less'} mixed with the majority"
    verb = "rose" if event.after > event.before else "fell"
    change = f"{verb} from {percent(event.before)} to {percent(event.after)}"
    return change + " (the classes swapped)" * (event.value == "swap")


def _difficulty(types: dict[str, float]) -> str:
    if types["safe"] >= 0.7:
        verdict = "It mostly has regions of its own, so it is not hard in itself"
    elif types["rare"] + types["outlier"] >= 0.4:
        verdict = "It is hard because much of it lies scattered among the majority"
    else:
        verdict = "It is hard because it overlaps with the majority"
    shares = ", ".join(f"{100 * share:.0f} % {name}" for name, share in types.items())
    return f"{verdict}: its examples are {shares}."


def group_name(is_scarce: bool, trait: str) -> str:
    return f"a {'scarce ' if is_scarce else ''}minority {trait}"


def _advice(sample: Sample, types: dict[str, float], events: list[Event]) -> str:
    """From the group of generated scenarios that is most like this stream."""
    late = slice(-max(sample.n_slices // 4, 1), None)
    is_scarce = bool(sample.positives[late].sum() < 0.05 * sample.labelled[late].sum())
    if any(event.criterion == "composition" for event in events):
        trait = _MOVING
    elif types["rare"] + types["outlier"] >= 0.3:
        trait = _RARE
    else:
        trait = _BORDERLINE if types["borderline"] >= 0.25 else _SAFE
    group = group_name(is_scarce, trait)
    measured = pl.read_csv((files(__package__) / "advice.csv").read_bytes()).filter(group=group)
    best = measured.top_k(3, by="gmean").sort("gmean", descending=True)
    models = ", ".join(f"{model} ({gmean:.2f})" for model, gmean in best["model", "gmean"].rows())
    return (
        f"In our study of generated streams with {group}, the best mean G-means were those of "
        f"{models}. Confirm it on this stream with `skewstream evaluate`."
    )
