"""A table as a stream."""

import hashlib
import tempfile
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from skewstream.arrays import Ints
from skewstream.encoding.entities import keys_of_columns
from skewstream.encoding.entity_search import FIRST_ROWS
from skewstream.encoding.notes import notes_on
from skewstream.encoding.survey import Survey
from skewstream.formats.options import ReadOptions
from skewstream.formats.table import Cells, Table
from skewstream.schema import rows_per_block
from skewstream.streams.base import Block, Outline, Stream
from skewstream.streams.history_plan import HistoryPlan, plan_history
from skewstream.streams.leaks import leak_warnings

_MOST_FIRST_ROWS = 200_000


class TableStream(Stream):
    """A table whose every cell has been checked, as a stream.

    Memory does not grow with the table: each pass reads it anew, or what the survey has spooled.
    """

    n_rows: int

    def __init__(self, table: Table, options: ReadOptions) -> None:
        self.table, self.options, self.path = table, options, table.path
        self.name = (table.path or Path(table.name)).name
        self.survey = survey = Survey(table, options)
        self._timing = timing = survey.timing
        self._encoder = survey.stream_encoder()
        self.schema, self.n_rows = survey.schema, survey.n_rows
        self.entities, self.negative_after = survey.entities, options.negative_after
        self.has_times, self.has_label_times = bool(timing.times), bool(timing.label_times)
        self.has_dates = bool(timing.times and timing.times.is_date)
        self.seconds_per_unit = timing.seconds_per_unit
        self.history = self._plan_history() if options.history else None
        self.notes = (*notes_on(survey), *(self.history.notes() if self.history else ()))
        for warning in leak_warnings(self.schema, self._in_file_order()):
            self.table.warn(warning)

    def _plan_history(self) -> HistoryPlan | None:
        first = Block(np.empty((0, self.schema.n_features)), np.empty(0, np.int64))
        if self.entities:
            first = _rows_to_plan_by(self.blocks())
        return plan_history(
            self.schema, self.entities, first.X, first.times, first.entities, self.seconds_per_unit
        )

    def outline(self) -> Outline:
        counts = list(self.survey.ranking.counts)
        return Outline(counts, self._timing.first_time, self._timing.last_time)

    def table_stream(self) -> TableStream:
        return self

    @property
    def key_names(self) -> list[str]:
        """The columns of the id and the time, as far as there are any."""
        return [name for name in (self.survey.roles.row_id, self.survey.roles.time) if name]

    def in_stream_order(self, frame_of: Callable[[Cells], pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """What `frame_of` takes from the cells. If they need sorting, it is all in memory."""
        frames = map(frame_of, self._cells())
        if self._timing.is_sorted:
            return frames
        return iter([pl.concat(frames, how="vertical_relaxed")[self._time_order()]])

    def key_columns(self) -> pl.DataFrame:
        """The places of the stream's rows in the table, and their ids and times as they stand."""
        names = self.key_names
        places = np.arange(self.n_rows) if self._timing.is_sorted else self._time_order()
        frame = pl.DataFrame({"row": places})
        if names:
            parts = self.in_stream_order(lambda cells: cells.select(names))
            frame = frame.hstack(pl.concat(parts, how="vertical_relaxed"))
            frame.columns = ["row_" if "row" in names else "row", *names]
        return frame

    def _time_order(self) -> Ints:
        """The rows' places in the table, from the earliest row to the latest."""
        assert self._timing.times
        return np.concatenate([*map(self._timing.times.read, self._cells())]).argsort(kind="stable")

    def blocks(self) -> Iterator[Block]:
        return self._in_file_order() if self._timing.is_sorted else self._in_time_order()

    def fingerprint(self) -> str:
        return self._fingerprint

    @cached_property
    def _fingerprint(self) -> str:
        facts = self.schema, self.history, self.seconds_per_unit, self.negative_after
        digests = [hashlib.sha256(repr(facts).encode()) for _ in Block._fields]
        for block in self.blocks():
            for digest, column in zip(digests, block, strict=True):
                digest.update(b"" if column is None else np.ascontiguousarray(column).data)
        return hashlib.sha256(b"".join(digest.digest() for digest in digests)).hexdigest()

    def _cells(self) -> Iterator[Cells]:
        """The surveyed rows as the table has them, with all their columns."""
        n_left = self.n_rows  # The file may have grown since the survey.
        for part in self.table.parts():
            cells = part.take(slice(n_left))
            yield cells
            n_left -= len(cells)
            if not n_left:
                return
        raise self.table.error("it has lost rows since it was opened")

    def _in_file_order(self) -> Iterator[Block]:
        return map(self._encode, self.survey.parsed_parts() or self._cells())

    def _encode(self, cells: Cells) -> Block:
        survey = self.survey
        X = self._encoder.encode_cells(survey.reader, cells, arriving=False)
        y = self._encoder.encode_label_cells(survey.reader, cells, self.schema.target)
        clocks = self._timing.times, self._timing.label_times
        times, label_times = (clock.read(cells) if clock else None for clock in clocks)
        return Block(X, y, times, label_times, keys_of_columns(survey.reader, cells, self.entities))

    def _in_time_order(self) -> Iterator[Block]:
        """Sort through a temporary file of encoded rows, with only their times in memory."""
        times: list[Any] = []
        with tempfile.TemporaryFile() as file:
            for block in self._in_file_order():
                columns = {name: own for name, own in block._asdict().items() if own is not None}
                layout = np.dtype([(n, own.dtype, own.shape[1:]) for n, own in columns.items()])
                records = np.empty(len(block.y), layout)
                for name, own in columns.items():
                    records[name] = own
                file.write(records.data)
                times.append(block.times)
            file.flush()
            order = np.argsort(np.concatenate(times), kind="stable")
            size = rows_per_block(self.schema.n_features)
            for first in range(0, self.n_rows, size):
                rows = np.memmap(file, layout, "r")[order[first : first + size]]
                yield Block(**{name: np.array(rows[name], order="C") for name in columns})


def _rows_to_plan_by(blocks: Iterator[Block]) -> Block:
    """The rows that settle the history's scales.

    Where times are coarse, such as dates alone, they go on until time has moved twice.
    """
    parts: list[Block] = []
    for block in blocks:
        parts.append(block)
        rows = Block.join(parts)
        n_wanted = FIRST_ROWS
        if rows.times is not None:
            moves = np.flatnonzero(np.diff(rows.times) > 0)
            n_until_moved = moves[1] + 2 if len(moves) > 1 else _MOST_FIRST_ROWS
            n_wanted = min(max(n_wanted, n_until_moved), _MOST_FIRST_ROWS)
        if len(rows.y) >= n_wanted:
            break
    return rows.take(slice(n_wanted))
