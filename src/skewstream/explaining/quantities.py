"""What each column of an encoded row means, and how to put its values into words."""

import calendar
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import date, timedelta
from functools import partial
from typing import NamedTuple

from skewstream.pipeline.history.features import HORIZON, TICKS_IN_SHORTEST_SCALE
from skewstream.schema import Schema
from skewstream.streams.history_plan import SWITCH, Entity, HistoryFeature, HistoryPlan
from skewstream.wording import length_of_time, number, percent

_LONGEST_CATEGORY = 60
_OR_MORE = " or more"

# The history gives each topic in several forms and time scales, which stand in for each other. A
# reason names the one that departs furthest from its usual value, measured in these steps.
_RATE_STEP, _LOG_COUNT_STEP, _LOG_TIME_STEP = 0.1, 1.0, 4.0
_NEARLY_ALL = 0.999  # A bounded value that reaches this fraction of its bound counts as at it.


class Quantity(NamedTuple):
    """The meaning of one column."""

    feature: str  # its name in the schema
    topic: str | None  # Columns of one topic say the same thing. It is None for a mere switch.
    phrase: str  # what a sentence calls it, such as "this customer's number of rows over 7d"
    text_of: Callable[[float], str] = number  # puts a value that is not missing into words
    step: float = 1.0  # the unit in which the columns of one topic are compared
    is_category: bool = False

    def shown(self, value: float) -> str:
        return "missing" if math.isnan(value) else self.text_of(value)

    def as_bound(self, value: float) -> str:
        """Put a value into words as the end of a range, where "or more" would be out of place."""
        return self.shown(value).removesuffix(_OR_MORE)


def quantities_of(
    schema: Schema,
    history: HistoryPlan | None,
    vocabularies: Mapping[str, Collection[str]] | None = None,
    dates: Collection[str] = (),
) -> list[Quantity]:
    """Return a quantity for each feature of `schema`, whose last ones are made by `history`.

    `vocabularies` has categories that the schema does not list, and `dates` the features that are
    days since 1970.
    """
    made = list(_history_quantities(history)) if history else []
    quantities = []
    for feature in schema.features[: schema.n_features - len(made)]:
        quantity = Quantity(feature.name, feature.name, feature.name)
        if feature.categories is not None:
            categories = (vocabularies or {}).get(feature.name, feature.categories)
            quantity = quantity._replace(text_of=partial(_category, categories), is_category=True)
        elif feature.name in dates:
            quantity = quantity._replace(text_of=_date)
        quantities.append(quantity)
    names = schema.names[len(quantities) :]
    for quantity, name in zip(made, names, strict=True):
        quantities.append(quantity._replace(feature=name))
    return quantities


def topics_of(quantities: list[Quantity]) -> dict[str, list[int]]:
    """Return the columns of each topic."""
    topics: dict[str, list[int]] = {}
    for column, quantity in enumerate(quantities):
        if quantity.topic is not None:
            topics.setdefault(quantity.topic, []).append(column)
    return topics


def _history_quantities(plan: HistoryPlan) -> Iterator[Quantity]:
    """Yield the quantities of the history's features, in order, but without their names."""
    if plan.calendar_names:
        yield Quantity("", "the time of day", "the time of day", _time_of_day)
        yield Quantity("", "the weekday", "the weekday", _weekday, is_category=True)
    for entity in plan.entities:
        for made in plan.made_for(entity):
            yield _entity_quantity(plan, entity, made)


def _entity_quantity(plan: HistoryPlan, entity: Entity, made: HistoryFeature) -> Quantity:
    if made.what == SWITCH:
        return Quantity("", None, made.what)
    whose = f"this {entity.name}'s"
    over = f" over {made.scale}" if made.scale else ""
    topic = f"{entity.name}: {'activity' if made.what in ('rows', 'last row') else 'past labels'}"
    if made.number:
        is_size = plan.are_sizes[plan.numbers.index(made.number)]
        topic = f"{entity.name}: {made.number} against usual"
        phrase = f"{made.number} against {whose} own mean{over}"
        return Quantity("", topic, phrase, _ratio if is_size else _difference)
    if made.what == "positive rate":
        return Quantity("", topic, f"{whose} share of positives{over}", percent, _RATE_STEP)
    if made.is_time_since:
        phrase = f"the {'time' if plan.has_times else 'gap'} since {whose} {made.what}"
        return Quantity("", topic, phrase, partial(_time_since, plan, entity), _LOG_TIME_STEP)
    return Quantity("", topic, f"{whose} number of {made.what}{over}", _count, _LOG_COUNT_STEP)


def _category(categories: Collection[str], code: float) -> str:
    if code >= len(categories):
        return "a new or rare category"
    name = list(categories)[int(code)]
    if len(name) > _LONGEST_CATEGORY:
        name = name[:_LONGEST_CATEGORY] + "…"
    return f"'{name}'"


def _date(days: float) -> str:
    return (date(1970, 1, 1) + timedelta(days=math.floor(days))).isoformat()


def _time_of_day(hours: float) -> str:
    minutes = int(hours * 60 + 1e-6)  # A whole minute must not be rounded down to the one before.
    return f"{minutes // 60:02}:{minutes % 60:02}"


def _weekday(day: float) -> str:
    return calendar.day_name[int(day)]


def _count(logarithm: float) -> str:
    """Show a count of rows. Old rows count for less, so it need not be whole."""
    count = math.expm1(logarithm)
    return f"{count:,.0f}" if count >= 10 else f"{round(count, 1):g}"


def _ratio(gap: float) -> str:
    """Show a value as a multiple of its usual one. `gap` is their difference over their sum."""
    return "far above" if gap > _NEARLY_ALL else f"{number((1 + gap) / (1 - gap), 2)} times"


def _difference(gap: float) -> str:
    return f"{number(abs(gap), 3)} {'below' if gap < 0 else 'above'}"


def _time_since(plan: HistoryPlan, entity: Entity, logarithm: float) -> str:
    elapsed = math.expm1(logarithm) * entity.scales[0] / TICKS_IN_SHORTEST_SCALE
    if plan.seconds_per_unit:
        text = length_of_time(elapsed * plan.seconds_per_unit)
    elif plan.has_times:
        text = number(elapsed, 3)
    else:
        text = f"{elapsed:,.0f} rows"
    is_at_horizon = elapsed > _NEARLY_ALL * HORIZON * entity.scales[-1]
    return text + _OR_MORE if is_at_horizon else text
