"""Schedules, which say when each row's label comes, and so turn rows into events."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.base.turns import NOWHERE
from skewstream.durations import AnyDuration, Duration, parse_duration
from skewstream.errors import InputError
from skewstream.parameters import Constraints, Count, OrNone, check_parameters
from skewstream.pipeline.events import Events
from skewstream.pipeline.label_queue import HeldLabels, LabelQueue
from skewstream.pipeline.waiting import WaitingRows
from skewstream.schema import NEGATIVE, UNLABELLED
from skewstream.streams.base import Block, Stream


class Step(NamedTuple):
    """All that happens while one block of the stream arrives."""

    events: Events
    stream_rows: Ints  # how far the stream has come at each event
    truth: Ints  # the labels by which the block's rows are scored


@dataclass(frozen=True)
class Schedule:
    """Labels come at once, after a `delay`, at the end of each `chunk`, or at their own times.

    A row whose label has not come within `negative_after` is learned as negative then, and a
    later report corrects that. A duration in time is turned into the units of the rows' times by
    `seconds_per_unit`. `end` is the clock at the end of a finite stream.
    """

    delay: AnyDuration = 0
    chunk: int | None = None
    negative_after: AnyDuration | None = None
    has_label_times: bool = False
    seconds_per_unit: float = 1.0
    end: float = math.inf

    _constraints: ClassVar[Constraints] = {"chunk": OrNone(Count(1, 2**50))}

    def __post_init__(self) -> None:
        check_parameters(self)
        if self.has_label_times and (self._delay.amount or self.chunk):
            raise InputError("labels that have their own times take no delay or chunk")
        if self.goes_by_time and (self.chunk or any(span.counts_rows for span in self._durations)):
            raise InputError(
                "a number of rows does not go with times; give --delay and --negative-after as "
                "times, such as 7d, and no --chunk"
            )

    def for_stream(self, stream: Stream) -> Schedule:
        """This schedule, completed by what the stream says of its labels' times."""
        schedule = replace(
            self,
            negative_after=stream.negative_after,
            has_label_times=stream.has_label_times,
            seconds_per_unit=stream.seconds_per_unit or 1.0,
        )
        if schedule.goes_by_time and not stream.has_times:
            raise InputError(
                f"{stream.name}: a duration such as 7d needs --time, the column of each row's "
                "time; a bare number counts rows"
            )
        return schedule

    def for_replay(self, stream: Stream) -> Schedule:
        """As `for_stream`, where the stream is all that will ever be known of its labels."""
        schedule = self.for_stream(stream)
        if schedule.negative_after is None:
            return schedule
        start, end = 0.0, float(stream.require_end())
        if schedule.goes_by_time:
            _, start, end = stream.outline()
        if start + schedule.patience > end:
            raise InputError(
                f"{stream.name}: it is shorter than --negative-after, so any of its rows may still "
                "be reported; give a longer file or a shorter duration"
            )
        return replace(schedule, end=end)

    @cached_property
    def _delay(self) -> Duration:
        return parse_duration(self.delay, "the delay")

    @cached_property
    def _patience(self) -> Duration | None:
        after = self.negative_after
        return None if after is None else parse_duration(after, "--negative-after")

    @property
    def _durations(self) -> list[Duration]:
        return [span for span in (self._delay, self._patience) if span and span.amount]

    @cached_property
    def goes_by_time(self) -> bool:
        """Whether the clock is the rows' times. Otherwise it counts rows."""
        return self.has_label_times or not all(span.counts_rows for span in self._durations)

    @cached_property
    def is_immediate(self) -> bool:
        """Whether every label comes together with its row."""
        return not (self.has_label_times or self._delay.amount or self.chunk or self._patience)

    def steps(self, blocks: Iterable[Block], waiting: WaitingRows) -> Iterator[Step]:
        """Yield a step for each block.

        Each step must have gone through the pipeline before the next is asked for.
        """
        queue = LabelQueue()
        for block in blocks:
            events, truth = Events.of(block), block.y
            rows = queue.count_arrivals(events)
            if self.is_immediate:
                yield Step(events, rows, truth)
                continue
            events = self.hold_back(events, rows, block.label_times, queue, waiting)
            now = self.clock(events, rows)
            events = queue.release_into(events, rows, now)
            if (deadlines := self.deadlines(now)) is not None:
                # The last rows may still be reported. Those that have been already are left out
                # too, since positives alone would flatter any model's precision.
                truth = np.where(truth == UNLABELLED, NEGATIVE, truth)
                truth = np.where(deadlines > self.end, UNLABELLED, truth)
            if self.chunk:  # The first chunk is only learned.
                truth = np.where(rows < self.chunk, UNLABELLED, truth)
            yield Step(events, rows[0] + np.cumsum(events.is_arrival) - events.is_arrival, truth)

    def clock(self, events: Events, rows: Ints) -> Floats:
        """When each row arrives: at its time, or at its number."""
        if not self.goes_by_time:
            return rows.astype(np.float64)
        assert events.times is not None
        return np.maximum.accumulate(events.times) if len(rows) > 1 else events.times

    def deadlines(self, now: Floats) -> Floats | None:
        """When rows that arrive `now` count as negative, if they ever do."""
        return None if self._patience is None else self._after(now, self._patience)

    @cached_property
    def patience(self) -> float:
        """How long after its arrival a row counts as negative."""
        if self._patience is None:
            return math.inf
        return float(self._after(np.zeros(1), self._patience)[0])

    def _after(self, now: Floats, duration: Duration) -> Floats:
        if self.goes_by_time:
            return now + duration.amount / self.seconds_per_unit
        # So many further rows arrive first, and the label comes before the next one.
        return now + duration.amount + 1

    def hold_back(
        self,
        events: Events,
        rows: Ints,
        label_times: Floats | None,
        queue: LabelQueue,
        waiting: WaitingRows,
    ) -> Events:
        """Move the arrivals' labels into the queue, and return the events without them.

        This leaves alone the rows that have a place, in which they wait for a label to be sent.
        """
        arrivals, now = np.flatnonzero(events.is_arrival), self.clock(events, rows)
        y, due = events.y[arrivals], self._after(now, self._delay)
        if label_times is not None:
            due = label_times
        elif self.chunk:
            due = np.ceil(due / self.chunk) * self.chunk
        row_places, reports = events.places[arrivals], None
        is_held = y != UNLABELLED
        if (deadlines := self.deadlines(now)) is not None:
            # A report that comes after the deadline is held too, and corrects the presumed label.
            reports = y, due, (y > NEGATIVE) & (due > deadlines)
            is_held |= row_places == NOWHERE
            is_presumed = (y == UNLABELLED) | ~(due <= deadlines)
            y, due = np.where(is_presumed, NEGATIVE, y), np.where(is_presumed, deadlines, due)

        waiting.hold(row_places[is_held & (row_places != NOWHERE)])
        lacks_place = is_held & (row_places == NOWHERE)
        row_places[lacks_place] = waiting.reserve(int(lacks_place.sum()))
        held = slice(None) if is_held.all() else is_held
        queue.hold(HeldLabels(y, due, rows, row_places).take(held))
        if reports is not None:
            reported, reported_at, is_late = reports
            waiting.hold(row_places[is_late])
            queue.hold(HeldLabels(reported, reported_at, rows, row_places).take(is_late))
        all_y, places = events.y.copy(), events.places.copy()
        all_y[arrivals], places[arrivals] = UNLABELLED, row_places
        return events._replace(y=all_y, places=places)
