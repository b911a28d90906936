"""What a state's first rows and options have settled for good."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from skewstream.durations import AnyDuration, format_duration
from skewstream.encoding.encoder import Encoder
from skewstream.errors import InvalidStateError
from skewstream.pipeline.schedules import Schedule
from skewstream.storage.encoders import listed
from skewstream.streams.history_plan import N_SCALES, Entity, HistoryPlan
from skewstream.streams.table import TableStream


@dataclass(frozen=True)
class Setup:
    """The columns that are not features, when labels come, and which history is kept.

    Its fields are keys in the manifest of a state file.
    """

    id: str | None = None  # the name of a column, as are the next two
    time: str | None = None
    label_time: str | None = None
    delay: str = "0"  # as `format_duration` writes it, as is the next
    negative_after: str | None = None
    seconds_per_unit: float | None = None  # of the rows' times; None if they are not dates
    history: HistoryPlan | None = None

    @staticmethod
    def of(stream: TableStream, delay: AnyDuration) -> Setup:
        Schedule(delay).for_stream(stream)  # It raises if the delay does not suit the stream.
        roles, after = stream.survey.roles, stream.negative_after
        return Setup(
            roles.row_id,
            roles.time,
            roles.label_time,
            format_duration(delay),
            None if after is None else format_duration(after),
            stream.seconds_per_unit,
            stream.history,
        )

    @cached_property
    def schedule(self) -> Schedule:
        has_label_times, unit = self.label_time is not None, self.seconds_per_unit or 1.0
        return Schedule(self.delay, None, self.negative_after, has_label_times, unit)

    @property
    def entities(self) -> list[str]:
        return [entity.name for entity in self.history.entities] if self.history else []

    @cached_property
    def needs_times(self) -> bool:
        """Whether every row must have a time, for the history or for the schedule."""
        return bool(self.time and (self.history or self.schedule.goes_by_time))

    @cached_property
    def keeps_rows(self) -> bool:
        """Whether a predicted row waits for its label. Without an id it is known by its values."""
        return bool(self.id or self.entities or not self.schedule.is_immediate)

    def described(self) -> dict[str, Any]:
        """The setup in terms of JSON, for `from_description`."""
        return dataclasses.asdict(self)

    @staticmethod
    def from_description(description: Any, encoder: Encoder) -> Setup:
        match description:
            case {
                "id": str() | None,
                "time": str() | None,
                "label_time": str() | None,
                "delay": str(),
                "negative_after": str() | None,
                "seconds_per_unit": float() | None,
                "history": history,
                **others,
            } if not others:
                plan = _history_plan_from(history, encoder) if history else None
                return Setup(**description | {"history": plan})
        raise InvalidStateError("its live part is incomplete")


def _history_plan_from(description: Any, encoder: Encoder) -> HistoryPlan:
    match description:
        case {
            "entities": list(entities),
            "numbers": numbers,
            "are_sizes": are_sizes,
            "has_times": bool(has_times),
            "seconds_per_unit": float() | None as unit,
        }:
            numbers, are_sizes = listed(numbers, str), listed(are_sizes, bool)
            plan = HistoryPlan(
                tuple(map(_entity_from, entities)), numbers, are_sizes, has_times, unit
            )
            has_same_width = len(plan.names) == encoder.n_made <= len(encoder.names)
            has_known_numbers = set(numbers) <= set(encoder.before_stages().names)
            if has_same_width and has_known_numbers and len(numbers) == len(are_sizes):
                return plan
    raise InvalidStateError("its history does not fit its features")


def _entity_from(description: Any) -> Entity:
    match description:
        case {"name": str(name), "scales": list(scales)} if len(scales) == N_SCALES:
            return Entity(name, listed(scales, float))
    raise InvalidStateError("one of its entities is incomplete")
