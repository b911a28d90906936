"""Columns that are kept in a temporary file, for measures that need to see all rows twice."""

import tempfile
import threading

import numpy as np

from skewstream.arrays import Records

_BYTES_IN_MEMORY = 2**22


class Spool:
    """All rows are appended before any is read. Threads may then share it."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._lock, self._layout, self.n_rows = threading.Lock(), np.dtype([]), 0

    def append(self, **columns: np.ndarray) -> None:
        self._layout = np.dtype([(name, own.dtype, own.shape[1:]) for name, own in columns.items()])
        records = np.empty(len(next(iter(columns.values()))), self._layout)
        for name, own in columns.items():
            records[name] = own
        self._file.write(records.data)
        self.n_rows += len(records)

    def read(self, start: int, end: int) -> Records:
        with self._lock:
            self._file.seek(start * self._layout.itemsize)
            content = self._file.read((end - start) * self._layout.itemsize)
        return np.frombuffer(content, self._layout)

    def close(self) -> None:
        self._file.close()
