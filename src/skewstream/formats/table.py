"""What every format is reduced to: named columns, and their cells with line numbers."""

import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from itertools import count
from pathlib import Path

import polars as pl

from skewstream.arrays import Ints
from skewstream.calls import suggestion
from skewstream.errors import InputError, InputWarning
from skewstream.schema import MAX_FEATURES

_MOST_NAMES_SHOWN = 30


class Kind(Enum):
    """What a column holds. `OTHER` is what no feature can be made of, such as lists."""

    NUMBER = "number"
    CATEGORY = "category"
    TIME = "time"
    OTHER = "other"


@dataclass(frozen=True)
class Column:
    """What a format declares about a column, if anything."""

    name: str
    kind: Kind | None = None
    categories: tuple[str, ...] | None = None  # all the values that it may have
    time_format: str | None = None  # in `strftime` codes
    repeats: str | None = None  # the name that it had in common with an earlier column
    is_index: bool = False  # It is the index of the pandas frame that was saved.


@dataclass(frozen=True)
class Cells:
    """Consecutive rows of a table, as they stand in the file.

    The frame's columns go by their positions, because Polars would take a user's name such as `*`
    or `^a.*$` for a pattern.
    """

    table: Table  # the file that holds them, for messages
    frame: pl.DataFrame
    positions: Mapping[str, int]
    lines: Ints  # the number by which messages call each row
    unterminated: bool = False  # The file ends without a line break after the last of these rows.
    bad_rows: Mapping[int, InputError] = field(default_factory=dict)  # by their lines
    # If columns of a text file were parsed straight to numbers, this gives their text after all.
    read_as_text: Callable[[], Cells] | None = None

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, name: str) -> pl.Series:
        return self.frame.to_series(self.positions[name])

    def select(self, names: Sequence[str]) -> pl.DataFrame:
        """A frame of these columns, which still go by their positions in the table."""
        columns = self.frame.get_columns()
        return pl.DataFrame([columns[self.positions[name]] for name in names])

    def as_written(self) -> Cells:
        """The same rows, without any column having been parsed for the sake of speed."""
        return self.read_as_text() if self.read_as_text else self

    def take(self, rows: slice) -> Cells:
        """A stretch of these rows."""
        cells = self.as_written()
        return replace(cells, frame=cells.frame[rows], lines=cells.lines[rows])

    def require_no_bad_row(self) -> None:
        """Raise the error of the first row that could not be read, if there is one."""
        if self.bad_rows and (lines := self.bad_rows.keys() & set(self.lines.tolist())):
            raise self.bad_rows[min(lines)]

    def without(self, dropped: pl.Series) -> Cells:
        """These rows, but for those that are marked as `dropped`."""
        cells, kept = self.as_written(), ~dropped
        return replace(cells, frame=cells.frame.filter(kept), lines=cells.lines[kept.to_numpy()])

    def reject(self, column: str, bad: pl.Series, problem: str) -> None:
        """Raise an error about the first cell that is marked `bad`, if there is one."""
        if bad.any():
            row = bad.arg_true()[0]
            value = self.as_written()[column][row]
            shown = "the blank" if value is None else repr(str(value)[:60])
            raise self.table.error(f"{shown} {problem}", self.lines[row], column)


class Table(ABC):
    """A source of rows in any format, whose cells have not been given a meaning yet.

    A subclass calls `declare` with its columns, and gives the rows in `parts`.
    """

    line_word = "line"  # what messages call a row's place
    is_pipe = False  # Then its rows can be read only once.
    keeps_bad_rows = False  # A line that cannot be read is then a row among `Cells.bad_rows`.
    separator = ","
    decimal: str | None = None  # the decimal mark, if the format fixes it
    # The decimal mark with which a number that stands among text is written. A live model sets it
    # once the table is open.
    decimal_of_text: str | None = None
    marks_missing_values = False  # The format has its own mark for them, so a "?" is text.
    target: str | None = None  # the label's column, if the format names one
    inputs: Sequence[str] | None = None  # the features' columns, if the format names them
    path: Path | None = None  # the file or folder that the user named
    text_file: Path | None = None  # the one file of text that has all rows, if there is one

    def __init__(self, name: str) -> None:
        self.name = name
        self.columns: dict[str, Column] = {}
        self.positions: dict[str, int] = {}
        self.notes: list[str] = []
        self._warned: set[str] = set()

    @abstractmethod
    def parts(self) -> Iterator[Cells]:
        """The rows from the start, in non-empty parts."""

    def parts_with_numbers(self, numeric: Container[str]) -> Iterator[Cells]:
        """As `parts`, but the `numeric` columns may come as floats, if that is quicker.

        The caller may change `numeric` between two parts.
        """
        return self.parts()

    def declare(self, columns: Sequence[Column]) -> None:
        """Set the columns. A name that comes again gets a number."""
        if len(columns) > MAX_FEATURES:
            raise self.error(f"it has {len(columns):,} columns; the limit is {MAX_FEATURES:,}")
        self.columns, taken = {}, {column.name for column in columns}
        for column in columns:
            if column.name in self.columns:
                numbered = (f"{column.name}_{number}" for number in count(2))
                name = next(new for new in numbered if new not in taken)
                self.note(f"The name {column.name!r} comes again, so that column is {name!r}.")
                taken.add(name)
                column = replace(column, name=name, repeats=column.name)
            self.columns[column.name] = column
        self.positions = {name: position for position, name in enumerate(self.columns)}

    def cells(self, frame: pl.DataFrame, lines: Ints, unterminated: bool = False) -> Cells:
        """Rows of this table, from a frame that has its columns in order."""
        return Cells(self, by_position(frame), self.positions, lines, unterminated)

    def find(self, name: str) -> str | None:
        """The name of the column that the user means by `name`, or None if there is none."""
        return find_name(name, self.columns)

    def require(self, name: str) -> str:
        """As `find`, but it is an error if there is no such column."""
        if (found := self.find(name)) is None:
            raise self.lacks(name)
        return found

    def lacks(self, name: str) -> InputError:
        """The error for a column that the table does not have."""
        return self.error(no_column_message(name, self.columns))

    def error(self, message: str, line: int | None = None, column: str | None = None) -> InputError:
        """An error whose message starts with the table, and the line and column if given."""
        place = self.name
        if line is not None:
            place += f", {self.line_word} {line}"
        if column is not None:
            place += f", column {column!r}"
        return InputError(f"{place}: {message}")

    def bad_row(self, error: InputError) -> InputError:
        """Raise the error about one line, or return it if the table `keeps_bad_rows`."""
        if not self.keeps_bad_rows:
            raise error
        return error

    def note(self, message: str) -> None:
        """Tell the user once how the table was read, however often that is done."""
        if message not in self.notes:
            self.notes.append(message)

    def warn(self, message: str) -> None:
        """Warn once, however often the table is read."""
        if (message := f"{self.name}: {message}") not in self._warned:
            self._warned.add(message)
            warnings.warn(InputWarning(message), stacklevel=2)

    def share_remarks_with(self, whole: Table) -> None:
        """Have this table's notes and warnings count as those of the `whole` that it is part of."""
        for message in self.notes:
            whole.note(message)
        self.notes, self._warned = whole.notes, whole._warned

    def warn_cut_off(self, line: int) -> None:
        self.warn(f"the last line, {line}, is cut off and was skipped")


def position_names(n_columns: int) -> list[str]:
    """The names "0", "1", … that columns have within a frame of `Cells`."""
    return list(map(str, range(n_columns)))


def by_position(frame: pl.DataFrame) -> pl.DataFrame:
    """The same columns under the names of their positions."""
    renamed = frame.clone()
    renamed.columns = position_names(frame.width)
    return renamed


def find_name(name: str, names: Collection[str]) -> str | None:
    """This name, or else the only one of `names` that differs from it just in case or spacing."""
    if name in names:
        return name
    wanted = loose_name(name)
    alike = [other for other in names if loose_name(other) == wanted]
    return alike[0] if len(alike) == 1 else None


def loose_name(name: str) -> str:
    """What is left of a name when case and spacing are ignored."""
    return re.sub(r"[\s_]+", "_", name.strip().casefold())


def no_column_message(name: str, names: Collection[str]) -> str:
    """Say that `name` is not among the columns, and suggest the nearest."""
    shown = ", ".join(list(names)[:_MOST_NAMES_SHOWN])
    if len(names) > _MOST_NAMES_SHOWN:
        shown += ", …"
    return f"there is no column {name!r}.{suggestion(name, names)} Its columns are: {shown}"
