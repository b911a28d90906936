"""When the labels of a recorded stream come."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Ints
from skewstream.errors import InputError
from skewstream.parameters import require_count
from skewstream.pipeline.events import NOWHERE, Events
from skewstream.pipeline.waiting import WaitingRows
from skewstream.schema import UNLABELLED
from skewstream.streams.base import Block


class Step(NamedTuple):
    """All that happens while one block of the stream arrives."""

    events: Events
    stream_rows: Ints  # how far the stream has come at each event
    truth: Ints  # the labels by which the block's rows are scored


class _Pending(NamedTuple):
    """Labels that have yet to come."""

    y: Ints
    due: np.ndarray
    rows: Ints  # their rows' numbers in the stream
    places: Ints  # and among the waiting rows

    def take(self, which: np.ndarray) -> "_Pending":
        return _Pending._make(column[which] for column in self)

    def join(self, later: "_Pending") -> "_Pending":
        return _Pending._make(map(np.concatenate, zip(self, later, strict=True)))


@dataclass(frozen=True)
class Schedule:
    """Labels come at once, `delay` rows late, at the end of each `chunk`, or at their own times."""

    delay: int = 0
    chunk: int | None = None

    def __post_init__(self) -> None:
        require_count(self, delay=(0, 2**50))
        if self.chunk is not None:
            require_count(self, chunk=(1, 2**50))

    def steps(self, blocks: Iterable[Block], waiting: WaitingRows) -> Iterator[Step]:
        """Each step must have gone through the pipeline before the next is asked for."""
        first, pending = 0, None
        for block in blocks:
            rows = np.arange(first, first := first + len(block.y))
            if block.label_times is None and not (self.delay or self.chunk):
                yield Step(Events.at_once(block.X, block.y), rows, block.y)
                continue
            now, due = self._clock(block, rows)
            labelled, places = block.y != UNLABELLED, np.full(len(rows), NOWHERE)
            places[labelled] = waiting.reserve(int(labelled.sum()))
            new = _Pending(block.y, due, rows, places).take(labelled)
            pending = pending.join(new) if pending else new

            # A label comes just before the first later row that arrives when it is due, or after.
            before = np.maximum(np.searchsorted(now, pending.due), pending.rows - rows[0] + 1)
            coming = np.flatnonzero(before < len(rows))
            coming = coming[np.lexsort((pending.due[coming], before[coming]))]
            events = _interleaved(block, places, pending.take(coming), before[coming])
            pending = pending.take(before >= len(rows))
            stream_rows = rows[0] + np.cumsum(events.is_arrival) - events.is_arrival
            # The first chunk is only learned.
            yield Step(events, stream_rows, np.where(rows < (self.chunk or 0), UNLABELLED, block.y))

    def _clock(self, block: Block, rows: Ints) -> tuple[np.ndarray, np.ndarray]:
        """When each row arrives, and when its label does."""
        if block.times is not None and block.label_times is not None:
            if self.delay or self.chunk:
                raise InputError("labels that have their own times take no delay or chunk")
            return block.times, block.label_times
        size = self.chunk or 1
        return rows, ((rows + self.delay) // size + 1) * size


def _interleaved(block: Block, row_places: Ints, labels: _Pending, before: Ints) -> Events:
    """The block's rows, with each of `labels` just `before` one of them."""
    at = before + np.arange(len(before))
    is_arrival = np.ones(len(block.y) + len(at), bool)
    is_arrival[at] = False
    y, places = np.full(len(is_arrival), UNLABELLED), np.empty(len(is_arrival), np.int64)
    y[at], places[at], places[is_arrival] = labels.y, labels.places, row_places
    return Events(block.X, is_arrival, y, places)
