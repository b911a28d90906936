"""When each row is predicted, and when it is learned.

A learner only knows how to predict a row and then learn it. So a row whose label comes late is fed
twice: unlabelled when it arrives, which is the prediction that counts, and labelled when it is due.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.errors import InputError
from skewstream.parameters import require_count
from skewstream.schema import UNLABELLED
from skewstream.streams.base import Block


class Step(NamedTuple):
    """The rows that a learner is fed for one block of the stream."""

    X: Floats
    y: Ints
    stream_rows: Ints  # how far the stream has come at each
    arrivals: Ints | slice  # which of them are the block's own
    truth: Ints  # the labels by which those are scored


@dataclass(frozen=True)
class Schedule:
    """Labels come at once, `delay` rows late, at the end of each `chunk`, or at their own times."""

    delay: int = 0
    chunk: int | None = None

    def __post_init__(self) -> None:
        require_count(self, delay=(0, 2**50))
        if self.chunk is not None:
            require_count(self, chunk=(1, 2**50))

    def steps(self, blocks: Iterable[Block]) -> Iterator[Step]:
        first, waiting = 0, None
        for block in blocks:
            rows = np.arange(first, first := first + len(block.y))
            if block.label_times is None and not (self.delay or self.chunk):
                yield Step(block.X, block.y, rows, slice(None), block.y)
                continue
            now, due = self._clock(block, rows)
            labelled = Block(block.X, block.y, rows.astype(float), due).take(block.y != UNLABELLED)
            waiting = Block.join([waiting, labelled]) if waiting else labelled
            step, waiting = self._interleave(block, rows, now, waiting)
            yield step

    def _clock(self, block: Block, rows: Ints) -> tuple[np.ndarray, np.ndarray]:
        """When each row arrives, and when its label does."""
        if block.times is not None and block.label_times is not None:
            if self.delay or self.chunk:
                raise InputError("labels that have their own times take no delay or chunk")
            return block.times, block.label_times
        size = self.chunk or 1
        return rows, ((rows + self.delay) // size + 1) * size

    def _interleave(
        self, block: Block, rows: Ints, now: np.ndarray, waiting: Block
    ) -> tuple[Step, Block]:
        """`waiting` has its rows' numbers for times."""
        assert waiting.times is not None and waiting.label_times is not None
        # A label goes just before the first later row that arrives when it is due, or after.
        before = np.searchsorted(now, waiting.label_times)
        before = np.maximum(before, waiting.times.astype(np.int64) - rows[0] + 1)
        due = np.flatnonzero(before < len(rows))
        due = due[np.lexsort((waiting.label_times[due], before[due]))]
        places = before[due] + np.arange(len(due))
        is_arrival = np.ones(len(rows) + len(due), bool)
        is_arrival[places] = False
        arrivals = np.flatnonzero(is_arrival)

        X, y = np.empty((len(is_arrival), block.X.shape[1])), np.full(len(is_arrival), UNLABELLED)
        X[arrivals], X[places], y[places] = block.X, waiting.X[due], waiting.y[due]
        # The first chunk is only learned.
        truth = np.where(rows < (self.chunk or 0), UNLABELLED, block.y)
        step = Step(X, y, rows[0] + np.cumsum(is_arrival) - is_arrival, arrivals, truth)
        return step, waiting.take(before >= len(rows))
