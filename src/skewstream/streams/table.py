"""A table as a stream."""

import hashlib
import tempfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from skewstream.encoding.screening import gives_label_away
from skewstream.encoding.survey import Survey
from skewstream.formats.options import ReadOptions
from skewstream.formats.table import Cells, Table
from skewstream.schema import POSITIVE, rows_per_block
from skewstream.streams.base import Block, Stream


class TableStream(Stream):
    """Reads its table anew on every pass, so that memory does not grow with the file."""

    n_rows: int

    def __init__(self, table: Table, options: ReadOptions) -> None:
        self.table, self.path = table, table.path
        self.survey = survey = Survey(table, options)
        self._encoder = survey.stream_encoder()
        self.name, self.schema, self.n_rows = (
            (table.path or Path(table.name)).name,
            survey.schema,
            survey.n_rows,
        )
        self.notes = tuple(survey.notes())
        self.has_dates = bool(survey.times and survey.times.is_date)
        self._warn_of_leaks()

    def blocks(self) -> Iterator[Block]:
        return self._in_file_order() if self.survey.is_sorted else self._in_time_order()

    def fingerprint(self) -> str:
        return self._fingerprint

    @cached_property
    def _fingerprint(self) -> str:
        digests = [hashlib.sha256(repr(self.schema).encode()) for _ in Block._fields]
        for block in self.blocks():
            for digest, column in zip(digests, block, strict=True):
                digest.update(b"" if column is None else np.ascontiguousarray(column).data)
        return hashlib.sha256(b"".join(digest.digest() for digest in digests)).hexdigest()

    def _in_file_order(self) -> Iterator[Block]:
        n_left = self.n_rows  # The file may have grown since the survey.
        for cells in self.table.parts():
            block = self._encode(cells.head(n_left))
            yield block
            if not (n_left := n_left - len(block.y)):
                return
        raise self.table.error("it has lost rows since it was opened")

    def _encode(self, cells: Cells) -> Block:
        survey = self.survey
        X = self._encoder.encode_cells(survey.reader, cells, arriving=False)
        y = self._encoder.encode_label_cells(survey.reader, cells, self.schema.target)
        clocks = survey.times, survey.label_times
        return Block(X, y, *(clock.read(cells) if clock else None for clock in clocks))

    def _in_time_order(self) -> Iterator[Block]:
        """Through a file of encoded rows; only the times are held in memory."""
        width = self.schema.n_features
        times: list[Any] = []
        with tempfile.TemporaryFile() as file:
            for X, *others in self._in_file_order():
                file.write(np.column_stack([X, *(c for c in others if c is not None)]).data)
                times.append(others[1])
            file.flush()
            order, size = np.argsort(np.concatenate(times), kind="stable"), rows_per_block(width)
            for first in range(0, self.n_rows, size):
                rows = np.memmap(file, np.float64, "r").reshape(self.n_rows, -1)
                rows = np.array(rows[order[first : first + size]])
                y, *timing = rows[:, width:].T
                yield Block(rows[:, :width].copy(), y.astype(np.int64), *timing)

    def _warn_of_leaks(self) -> None:
        """Judged on the first rows of each class."""
        wanted, n_read = rows_per_block(self.schema.n_features) // 8 + 100, 0
        samples, missing = [], {True: wanted, False: wanted}
        for block in self._in_file_order():
            for positive in missing:
                rows = np.flatnonzero(((block.y == POSITIVE) == positive) & (block.y >= 0))
                samples.append(block.take(rows[: missing[positive]]))
                missing[positive] -= len(samples[-1].y)
            n_read += len(block.y)
            if not any(missing.values()) or n_read > 50 * wanted:
                break
        X, y, *_ = Block.join(samples)
        for feature, values in zip(self.schema.features, X.T, strict=True):
            if gives_label_away(values, y, feature.categories is not None):
                self.table.warn(
                    f"the column {feature.name!r} all but gives the label away. If it is not known "
                    "when a row is to be predicted, leave it out with --ignore"
                )
