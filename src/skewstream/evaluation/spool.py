"""Columns that are kept in a temporary file, for measures that need to see all rows twice."""

import tempfile
import threading

import numpy as np

from skewstream.arrays import Records

_BYTES_IN_MEMORY = 2**22


class Spool:
    """Rows of named columns, kept in memory while they are few and in a file beyond that.

    All rows are appended before any is read. Threads may then read at the same time.
    """

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._lock, self._layout, self.n_rows = threading.Lock(), np.dtype([]), 0

    def append(self, **columns: np.ndarray) -> None:
        """Add rows. Every call must give the same columns, with the same types."""
        self._layout = np.dtype(
            [(name, values.dtype, values.shape[1:]) for name, values in columns.items()]
        )
        records = np.empty(len(next(iter(columns.values()))), self._layout)
        for name, values in columns.items():
            records[name] = values
        self._file.write(records.data)
        self.n_rows += len(records)

    def read(self, start: int, end: int) -> Records:
        """Return the rows from `start` up to `end`, as a read-only record array."""
        with self._lock:
            self._file.seek(start * self._layout.itemsize)
            content = self._file.read((end - start) * self._layout.itemsize)
        return np.frombuffer(content, self._layout)

    def close(self) -> None:
        self._file.close()
