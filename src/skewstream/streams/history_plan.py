"""Which history features a stream gets. Its first rows settle that, without their labels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.durations import SECONDS_IN, format_seconds, parse_duration
from skewstream.encoding.entities import NO_ENTITY
from skewstream.encoding.entity_search import FIRST_ROWS
from skewstream.schema import Feature, Schema

N_SCALES = 4  # the spans of time over which each entity's past is summed up
# The feature that tells a model whether to heed the others of its entity; see `Feature.switch`.
SWITCH = "may carry a signal"

# How many features are compared with their usual values, and how many values such a one needs.
_MOST_COMPARED_NUMBERS = 3
_FEWEST_VALUES_TO_COMPARE = 20
_MOST_NEGATIVE_SHARE = 0.1  # An amount is a size in spite of so many refunds.

# A scale holds at least so many of the stream's rows, and so many of a typical entity's.
_ROWS_IN_SHORTEST, _VISITS_IN_SHORTEST = 30, 0.05
_ROWS_IN_LONGEST, _VISITS_IN_LONGEST = 20_000, 60

# Scales are rounded to these durations or, if the unit is unknown, to one of so many powers of ten.
_N_POWERS = 12
_ROUND_DURATIONS = "1ms 10ms 100ms 1s 10s 1min 10min 1h 6h 1d 7d 30d 90d 365d 3650d 36500d"
_ROUND_SECONDS = np.array([parse_duration(text, "").amount for text in _ROUND_DURATIONS.split()])


@dataclass(frozen=True)
class Entity:
    """A column that names entities, and the scales over which their past fades."""

    name: str
    scales: tuple[float, ...]


class HistoryFeature(NamedTuple):
    """One of the history features that are made for an entity, by the parts of its name."""

    what: str
    scale: str | None = None  # in words, such as "7d"
    number: str | None = None  # the feature that is compared with its usual value
    is_time_since: bool = False


@dataclass(frozen=True)
class HistoryPlan:
    """The history features of a stream.

    Parameters
    ----------
    entities : tuple of Entity
        Their scales are in the clock's units.
    numbers : tuple of str
        The features that are compared with each entity's usual values.
    are_sizes : tuple of bool
        Whether each of those is hardly ever negative, and so is compared by ratio.
    has_times : bool
        If not, the clock counts rows.
    seconds_per_unit : float or None
        The length of the clock's unit, if its times are dates.
    """

    entities: tuple[Entity, ...]
    numbers: tuple[str, ...]
    are_sizes: tuple[bool, ...]
    has_times: bool
    seconds_per_unit: float | None

    @property
    def calendar_names(self) -> list[str]:
        """The features that come from the time alone, which needs a known unit."""
        return ["hour of day", "day of week"] if self.seconds_per_unit else []

    def made_for(self, entity: Entity) -> list[HistoryFeature]:
        """An entity's features, in the order in which the history stage computes them."""
        scales = [self._scale_name(scale) for scale in entity.scales]
        moments = "last row", "last positive", "last negative", "run of positives began"
        return [
            *(
                HistoryFeature(what, s)
                for what in ("positive rate", "positives", "rows")
                for s in scales
            ),
            *(HistoryFeature(what, is_time_since=True) for what in moments),
            HistoryFeature("positives in a row"),
            HistoryFeature(SWITCH),
            *(
                HistoryFeature("against usual", scale, name)
                for name in self.numbers
                for scale in scales
            ),
        ]

    def names_for(self, entity: Entity) -> list[str]:
        """The names of an entity's features, such as "card: rows over 7d"."""
        since = "time since" if self.has_times else "rows since"
        names = []
        for made in self.made_for(entity):
            lead = since if made.is_time_since else made.number
            words = [lead, made.what, f"over {made.scale}" if made.scale else None]
            names.append(f"{entity.name}: {' '.join(filter(None, words))}")
        return names

    @cached_property
    def names(self) -> list[str]:
        """The names of all history features, in the order of their columns."""
        return [*self.calendar_names, *(n for e in self.entities for n in self.names_for(e))]

    def columns_of_row_counts(self, n_given: int) -> dict[str, int]:
        """Where a served row has each entity's count of rows over its longest scale."""
        columns = {name: n_given + j for j, name in enumerate(self.names)}
        return {
            entity.name: columns[f"{entity.name}: rows over {self._scale_name(entity.scales[-1])}"]
            for entity in self.entities
        }

    def widened(self, schema: Schema) -> Schema:
        """The schema of the rows that come out of the stage."""
        taken = {*schema.names, schema.target}

        def unique(name: str) -> str:
            return f"{name} (made)" if name in taken else name

        made = [Feature(unique(name)) for name in self.calendar_names]
        for entity in self.entities:
            switch = unique(f"{entity.name}: {SWITCH}")
            made += [Feature(unique(name), switch=switch) for name in self.names_for(entity)]
        return replace(schema, features=(*schema.features, *made))

    def _scale_name(self, scale: float) -> str:
        if self.seconds_per_unit:
            return format_seconds(round(scale * self.seconds_per_unit, 3))
        return f"{scale:g}" if self.has_times else f"{scale:,.0f} rows"

    def notes(self) -> Iterator[str]:
        """Sentences that tell the user which features are made."""
        if self.calendar_names:
            yield "From the time: the hour of day and the day of week."
        for entity in self.entities:
            scales = ", ".join(map(self._scale_name, entity.scales))
            yield f"{entity.name!r} is an entity, with a history over {scales}."
        if self.entities:
            compared = "".join(f"{name} against its usual, " for name in self.numbers)
            yield (
                f"History features ({len(self.names)}): for each entity its rows, {compared}its "
                "known positives and their rate, and the times since. "
                "See `skewstream features`, --entity and --no-history."
            )


def plan_history(
    schema: Schema,
    entity_names: tuple[str, ...],
    X: Floats,
    times: Floats | None,
    keys: Ints | None,
    seconds_per_unit: float | None,
) -> HistoryPlan | None:
    """The plan for a stream with these first rows, or None if it would make no feature."""
    if not entity_names:
        return HistoryPlan((), (), (), True, seconds_per_unit) if seconds_per_unit else None
    pace = 1.0  # the mean time from one row to the next
    if times is not None and times[-1] > times[0]:
        pace = (times[-1] - times[0]) / (len(times) - 1)
    elif seconds_per_unit:
        pace = SECONDS_IN["min"] / seconds_per_unit  # The rows show none, so any will do.
    entities = tuple(
        Entity(name, _scales(pace, _rows_between_visits(own), seconds_per_unit))
        for name, own in zip(entity_names, () if keys is None else keys.T, strict=True)
    )
    compared = _numbers_to_compare(schema, X[:FIRST_ROWS], entity_names)
    numbers, are_sizes = tuple(compared), tuple(compared.values())
    return HistoryPlan(entities, numbers, are_sizes, times is not None, seconds_per_unit)


def _rows_between_visits(keys: Ints) -> float:
    """How often a typical entity comes: one over the chance that two rows are of the same one."""
    keys = keys[:FIRST_ROWS]
    counts = np.unique(keys[keys != NO_ENTITY], return_counts=True)[1]
    return max(len(keys) * (len(keys) - 1) / max((counts * (counts - 1)).sum(), 2), 1.0)


def _scales(pace: float, rows_between_visits: float, seconds_per_unit: float | None) -> tuple:
    """An entity's scales: evenly spaced in logarithm, and rounded so that similar streams agree."""
    longest = max(_ROWS_IN_LONGEST, _VISITS_IN_LONGEST * rows_between_visits)
    shortest = max(_ROWS_IN_SHORTEST, _VISITS_IN_SHORTEST * rows_between_visits)
    wanted = pace * np.geomspace(shortest, longest, N_SCALES)
    if seconds_per_unit:
        ladder = _ROUND_SECONDS / seconds_per_unit
    else:
        ladder = 10.0 ** (np.floor(np.log10(wanted[0])) + np.arange(_N_POWERS))
    places: list[int] = []
    for number, scale in enumerate(wanted):
        nearest = int(np.abs(np.log(ladder / scale)).argmin())
        # The scales must all differ, so each leaves room on the ladder for the longer ones.
        lowest, highest = max(places, default=-1) + 1, len(ladder) - N_SCALES + number
        places.append(min(max(nearest, lowest), highest))
    return tuple(ladder[places].tolist())


def _numbers_to_compare(
    schema: Schema, X: Floats, entity_names: tuple[str, ...]
) -> dict[str, bool]:
    """The most skewed numeric features, as amounts are, each with whether it is a size."""
    skews, are_sizes = {}, {}
    for feature, column in zip(schema.features, X.T, strict=True):
        values = column[column == column]
        is_number = feature.categories is None and feature.name not in entity_names
        if is_number and len(np.unique(values)) >= min(_FEWEST_VALUES_TO_COMPARE, len(X) / 2 + 1):
            skews[feature.name] = abs(values.mean() - np.median(values)) / (values.std() or 1.0)
            are_sizes[feature.name] = bool(np.quantile(values, _MOST_NEGATIVE_SHARE) >= 0)
    chosen = sorted(skews, key=skews.__getitem__, reverse=True)[:_MOST_COMPARED_NUMBERS]
    return {name: is_size for name, is_size in are_sizes.items() if name in chosen}
