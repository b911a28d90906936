"""What `skewstream predict` does: it answers every row that it can, from a pipe as each arrives."""

import queue
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import polars as pl

from skewstream.errors import InputError
from skewstream.formats.json_rows import JsonLinesTable
from skewstream.formats.table import Cells, Table
from skewstream.live.answers import Extras
from skewstream.live.by_tables import answer_cells, in_turns
from skewstream.live.reading.tables import TableReader
from skewstream.live.scorer import LiveModel

# With more bad rows the whole file is likely to be wrong, and finding each would take long.
MOST_BAD_ROWS_IN_FILE = 100

_SECONDS_BETWEEN_CATCH_UPS = 0.05


class TableAnswerer:
    """Answers a table. A bad row gets blanks for an answer, and its error goes to `report`.

    Attributes
    ----------
    counts : Counter
        How many rows were `refused`, and how many have `changed` under an id that waits.
    first_error : InputError or None
        Why the first of the refused rows was refused.
    """

    def __init__(
        self, live: LiveModel, table: Table, extras: Extras, report: Callable[[str], None]
    ) -> None:
        self._live, self._table, self._extras, self._report = live, table, extras, report
        self.counts: Counter[str] = Counter()
        self.first_error: InputError | None = None
        table.keeps_bad_rows = not live.options.sort

    def dicts(self) -> Iterator[list[dict[str, Any]]]:
        """Yield lists of replies to JSON Lines, whose rows need not all have the same keys."""
        assert isinstance(self._table, JsonLinesTable)
        for numbered in self._as_they_come(self._table.numbered_rows()):
            start = 0
            while start < len(numbered):
                part = numbered[start : start + self._rows_per_turn()]
                start += len(part)
                replies = self._live.answer_each([row for _, row in part], self._extras)
                for (line, row), reply in zip(part, replies, strict=True):
                    self.counts["changed"] += "warning" in reply
                    if isinstance(row, InputError):
                        reply["error"] = str(row)
                        self._refuse(row)
                    elif "error" in reply:
                        self._refuse(self._table.error(reply["error"], line))
                yield replies

    def frames(self) -> Iterator[pl.DataFrame]:
        """Yield the answers in at least one frame, so that a table without rows gets a header."""
        frames: Iterator[pl.DataFrame]
        if isinstance(self._table, JsonLinesTable) and self._table.is_pipe:
            frames = map(self._frame_of, self.dicts())
        else:
            frames = self._frames_of_cells()
        yield next(frames, self._live.no_answers(self._extras))
        yield from frames

    def _rows_per_turn(self) -> int:
        return self._extras.rows_per_turn(self._live.rows_per_turn())

    def _frame_of(self, replies: list[dict[str, Any]]) -> pl.DataFrame:
        columns = self._live.no_answers(self._extras).schema
        return pl.DataFrame(replies, columns, strict=False)

    def _frames_of_cells(self) -> Iterator[pl.DataFrame]:
        table_reader = self._live.table_reader(self._table)
        table_reader.require_columns()
        for part in self._as_they_come(table_reader.parts()):
            table_reader.require_rough_order(part)
            for cells in in_turns(part, self._rows_per_turn):
                yield pl.concat(self._answers(table_reader, cells), how="vertical_relaxed")

    def _answers(self, table_reader: TableReader, cells: Cells) -> Iterator[pl.DataFrame]:
        """Yield the answers to these rows, with a row of blanks for each bad one.

        Halving finds the bad rows, since a part with one is refused before it has effect.
        """
        try:
            cells.require_no_bad_row()
            answers, n_changed = answer_cells(self._live, table_reader, cells, self._extras)
        except InputError as error:
            if len(cells) > 1:
                for half in (slice(len(cells) // 2), slice(len(cells) // 2, None)):
                    yield from self._answers(table_reader, cells.take(half))
                return
            self._refuse(error)
            blank, ids = self._live.no_answers(self._extras).clear(1), table_reader.ids(cells)[1]
            if ids is not None:
                blank = blank.replace_column(0, ids.alias(blank.columns[0]))
            yield blank
        else:
            self.counts["changed"] += n_changed
            yield answers.frame()

    def _refuse(self, error: InputError) -> None:
        self.counts["refused"] += 1
        self.first_error = self.first_error or error
        if self.counts["refused"] > MOST_BAD_ROWS_IN_FILE and not self._table.is_pipe:
            raise InputError(f"{error}. That makes over {MOST_BAD_ROWS_IN_FILE} bad rows")
        self._report(str(error))

    def _as_they_come[Part](self, parts: Iterable[Part]) -> Iterator[Part]:
        """Yield the parts, and catch up with other processes while a pipe is silent."""
        if not self._table.is_pipe:
            yield from parts
            return
        arrived: queue.Queue[Any] = queue.Queue(maxsize=1)

        def read() -> None:
            try:
                for part in parts:
                    arrived.put(part)
                arrived.put(None)
            except Exception as error:
                arrived.put(error)

        threading.Thread(target=read, daemon=True).start()
        while True:
            try:
                part = arrived.get(timeout=_SECONDS_BETWEEN_CATCH_UPS)
            except queue.Empty:
                self._live.catch_up()
                continue
            if isinstance(part, Exception):
                raise part
            if part is None:
                return
            yield part
