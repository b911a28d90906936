"""What a state's first rows and options have settled.

A later option cannot change that, and must not seem to.
"""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from skewstream.durations import AnyDuration, format_duration
from skewstream.encoding.classes import find_label
from skewstream.encoding.encoder import Encoder
from skewstream.errors import InputError, InvalidStateError
from skewstream.formats.options import ReadOptions
from skewstream.formats.table import find_name, loose_name
from skewstream.pipeline.schedules import Schedule
from skewstream.schema import POSITIVE
from skewstream.storage.encoders import listed
from skewstream.streams.history_plan import N_SCALES, Entity, HistoryPlan
from skewstream.streams.table import TableStream


@dataclass(frozen=True)
class Setup:
    """The columns that are not features, when labels come, and which history is kept."""

    id: str | None = None
    time: str | None = None
    label_time: str | None = None
    delay: str = "0"
    negative_after: str | None = None
    seconds_per_unit: float | None = None
    history: HistoryPlan | None = None

    @staticmethod
    def of(stream: TableStream, delay: AnyDuration) -> Setup:
        Schedule(delay).for_stream(stream)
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
        return bool(self.time and (self.history or self.schedule.goes_by_time))

    @cached_property
    def keeps_rows(self) -> bool:
        """Whether a predicted row waits for its label. Without an id it is known by its values."""
        return bool(self.id or self.entities or not self.schedule.is_immediate)

    def described(self) -> dict[str, Any]:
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
                return Setup(**description | {"history": history and _plan(history, encoder)})
        raise InvalidStateError("its live part is incomplete")

    def require_agreement(
        self, state: object, encoder: Encoder, options: ReadOptions, delay: AnyDuration | None
    ) -> None:
        """Refuse options that contradict this setup. Messages call the state `state`."""
        options.require_time(self.time)
        _require_same_classes(state, encoder, options)
        _require_same_features(state, encoder, options, self.entities)
        # A state without ids may take some up. One without times has no use for any.
        columns: dict[str, tuple] = {"id": (self.id, options.id)} if self.id else {}
        if self.time:
            columns |= {"time": (self.time, options.time)}
            columns |= {"label-time": (self.label_time, options.label_time)}
        for option, (settled, given) in columns.items():
            if given and loose_name(given) != loose_name(settled or ""):
                raise refusal(state, option, settled, given)
        durations = {
            "delay": (self.delay, delay),
            "negative-after": (self.negative_after, options.negative_after),
        }
        for option, (own, wanted) in durations.items():
            if wanted is not None and format_duration(wanted) != own:
                raise refusal(state, option, own, wanted)
        if self.history and not options.history:
            raise InputError(f"{state} keeps a history; for --no-history, start a new state")


def refusal(state: object, option: str, settled: object, given: object) -> InputError:
    how = f"without --{option}" if settled is None else f"with --{option} {settled}"
    return InputError(f"{state} was started {how}; for {given}, start a new state")


def _plan(description: Any, encoder: Encoder) -> HistoryPlan:
    match description:
        case {
            "entities": list(entities),
            "numbers": numbers,
            "are_sizes": are_sizes,
            "has_times": bool(has_times),
            "seconds_per_unit": float() | None as unit,
        }:
            numbers, are_sizes = listed(numbers, str), listed(are_sizes, bool)
            plan = HistoryPlan(tuple(map(_entity, entities)), numbers, are_sizes, has_times, unit)
            given = encoder.before_stages().names
            fits = len(plan.names) == encoder.n_made <= len(encoder.names) and set(numbers) <= set(
                given
            )
            if fits and len(numbers) == len(are_sizes):
                return plan
    raise InvalidStateError("its history does not fit its features")


def _entity(description: Any) -> Entity:
    match description:
        case {"name": str(name), "scales": list(scales)} if len(scales) == N_SCALES:
            return Entity(name, listed(scales, float))
    raise InvalidStateError("one of its entities is incomplete")


def _require_same_features(
    state: object, encoder: Encoder, options: ReadOptions, entities: list[str]
) -> None:
    used = [*(name for name in encoder.names if name not in encoder.blank), *entities]
    for column in options.ignore:
        if name := find_name(column, set(used)):
            raise InputError(f"{state} uses the column {name!r}; to ignore it, start a new state")
    for column in (*options.keep, *options.categorical):
        if find_name(column, encoder.names) is None:
            raise InputError(f"{state} has no feature {column!r}; to use it, start a new state")
    for column in options.categorical:
        name = find_name(column, encoder.names)
        if name not in encoder.vocabularies and name not in encoder.blank:
            raise InputError(
                f"{state} takes {name!r} as numbers; for categories, start a new state"
            )
    for column in options.entity:
        if find_name(column, entities) is None:
            raise InputError(f"{state} has no entity {column!r}; to use it, start a new state")


def _require_same_classes(state: object, encoder: Encoder, options: ReadOptions) -> None:
    classes = encoder.classes
    negative, positive = classes.labels[0], classes.labels[POSITIVE]
    if options.positive is not None:
        found = find_label(options.positive, classes.codes)
        if found != positive:
            raise refusal(state, "positive", positive, options.positive)
    if options.negative is not None:
        is_same = find_label(options.negative, classes.codes) == negative
        if not (is_same and classes.others_are_positive):
            settled = negative if classes.others_are_positive else None
            raise refusal(state, "negative", settled, options.negative)
