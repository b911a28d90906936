"""Parquet and Arrow files, read in parts."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import polars as pl

from skewstream.formats.files import File
from skewstream.formats.frames import frame_of, rows_per_part
from skewstream.formats.series import NamedColumns, flat_columns, kind_of_type
from skewstream.formats.table import Cells, Column, Table

# Arrow allows a zone such as +05:30, on which Polars stops unless it is told not to. Times are
# stored in UTC, so we need no zone.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")


class ColumnarTable(Table):
    """A Parquet or Arrow file, whose columns have the kinds that their types declare."""

    line_word = "row"

    def __init__(self, file: File, is_parquet: bool) -> None:
        super().__init__(file.name)
        source = file.path_or_bytes()
        with self._reporting_damage():
            if is_parquet:
                self._rows = pl.scan_parquet(source, glob=False, hive_partitioning=False)
                pandas_metadata = pl.read_parquet_metadata(source).get("pandas")
            else:
                self._rows, pandas_metadata = pl.scan_ipc(source, glob=False), None
            self.n_rows = self._rows.select(pl.len()).collect().item()
            empty = pl.DataFrame(schema=self._rows.collect_schema())
            index = json.loads(pandas_metadata or "{}").get("index_columns", [])
        self._is_flat = not any(dtype in (pl.Struct, pl.Binary) for dtype in empty.dtypes)
        self.declare(
            [
                Column(
                    name,
                    kind_of_type(series.dtype),
                    is_index=name in index or name.startswith("__index_level_"),
                )
                for name, series in _flattened(empty)
            ]
        )

    def parts(self) -> Iterator[Cells]:
        size = rows_per_part(len(self.columns))
        for first in range(0, self.n_rows, size):
            with self._reporting_damage():
                frame = self._rows.slice(first, size).collect()
            if not self._is_flat:
                frame = frame_of(series for _, series in _flattened(frame))
            yield self.cells(frame, np.arange(len(frame)) + first + 1)

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, ValueError) as error:
            raise self.error(f"it cannot be read: {error}") from None


def _flattened(frame: pl.DataFrame) -> NamedColumns:
    return [flat for series in frame.get_columns() for flat in flat_columns(series.name, series)]
