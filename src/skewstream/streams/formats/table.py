"""What every format is reduced to: named columns, and their cells with line numbers."""

import re
import warnings
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import polars as pl

from skewstream.arrays import Ints
from skewstream.calls import suggestion
from skewstream.errors import InputError, InputWarning
from skewstream.schema import MAX_FEATURES


class Kind(Enum):
    NUMBER = "number"
    CATEGORY = "category"
    TIME = "time"
    OTHER = "other"


@dataclass(frozen=True)
class Column:
    """What a format declares about a column, if anything."""

    name: str
    kind: Kind | None = None
    categories: tuple[str, ...] | None = None
    time_format: str | None = None


class Cells(NamedTuple):
    frame: pl.DataFrame
    lines: Ints
    unterminated: bool = False  # The file ends without a line break after the last of these rows.


class Table(ABC):
    line_word = "line"
    is_pipe = False
    separator = ","
    target: str | None = None  # if the format names one
    inputs: Sequence[str] | None = None

    def __init__(self, name: str) -> None:
        self.name = name
        self.columns: dict[str, Column] = {}
        self.notes: list[str] = []
        self._warned: set[str] = set()

    @abstractmethod
    def parts(self) -> Iterator[Cells]:
        """The rows from the start, in non-empty parts."""

    def declare(self, columns: Sequence[Column]) -> None:
        if len(columns) > MAX_FEATURES:
            raise self.error(f"it has {len(columns):,} columns; the limit is {MAX_FEATURES:,}")
        for name, count in Counter(column.name for column in columns).items():
            if count > 1:
                raise self.error(f"{count} columns are named {name!r}; rename all but one")
        self.columns = {column.name: column for column in columns}

    def find(self, name: str) -> str | None:
        """The column of this name, or else the only one that differs just in case or spacing."""
        if name in self.columns:
            return name
        alike = [other for other in self.columns if _loosely(other) == _loosely(name)]
        return alike[0] if len(alike) == 1 else None

    def require(self, name: str) -> str:
        if (found := self.find(name)) is None:
            shown = ", ".join(list(self.columns)[:30]) + ", …" * (len(self.columns) > 30)
            hint = suggestion(name, self.columns)
            raise self.error(f"there is no column {name!r}.{hint} Its columns are: {shown}")
        return found

    def error(self, message: str, line: int | None = None, column: str | None = None) -> InputError:
        place = [self.name]
        place += [f"{self.line_word} {line}"] * (line is not None)
        place += [f"column {column!r}"] * (column is not None)
        return InputError(f"{', '.join(place)}: {message}")

    def reject(self, cells: Cells, column: str, bad: pl.Series, problem: str) -> None:
        """Raise an error about the first cell that is marked `bad`, if there is one."""
        if bad.any():
            row = bad.arg_true()[0]
            value = cells.frame[column][row]
            shown = "the blank" if value is None else repr(str(value)[:60])
            raise self.error(f"{shown} {problem}", cells.lines[row], column)

    def warn(self, message: str) -> None:
        """Warn once, however often the table is read."""
        if message not in self._warned:
            self._warned.add(message)
            warnings.warn(f"{self.name}: {message}", InputWarning, stacklevel=2)

    def warn_cut_off(self, line: int) -> None:
        self.warn(f"the last line, {line}, is cut off and was skipped")


def _loosely(name: str) -> str:
    return re.sub(r"[\s_]+", "_", name.strip().casefold())
