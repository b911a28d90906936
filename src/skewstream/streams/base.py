"""What every stream offers: a schema, and its encoded rows in blocks, as often as asked."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skewstream.arrays import Floats, Ints
from skewstream.durations import AnyDuration
from skewstream.errors import InputError
from skewstream.schema import UNLABELLED, Schema
from skewstream.streams.history_plan import HistoryPlan

if TYPE_CHECKING:
    from skewstream.streams.table import TableStream


class Block(NamedTuple):
    """Consecutive rows of a stream, encoded as numbers.

    Attributes
    ----------
    X : ndarray of shape (n_rows, n_features)
        The features as floats, in the order of the stream's schema. A category is its index among
        its feature's categories, and a missing value is NaN.
    y : ndarray of shape (n_rows,)
        The index of each row's class in `schema.classes`, in which 1 is the positive class. It is
        -1 for a row without a label.
    times : ndarray of shape (n_rows,), default=None
        When each row arrived: a column of numbers as it stands, or dates as seconds since 1970 in
        UTC. It is None if the stream has no column of times. Delays and history then count rows,
        but those counts are not stored here.
    label_times : ndarray of shape (n_rows,), default=None
        When each row's label became known, in the units of `times`, or NaN where that is blank.
        It is None if the stream has no such column.
    entities : ndarray of shape (n_rows, n_entities), default=None
        A column of 64-bit keys for each of the stream's `entities`, with 0 for a missing value. It
        is None if the stream has no entities.

    Examples
    --------
    >>> from skewstream import read
    >>> rows = [{"at": 10, "amount": 2.5, "y": "ok"}, {"at": 30, "amount": 7.5, "y": None}]
    >>> block = next(read(rows, time="at").blocks())
    >>> block.X.tolist(), block.y.tolist(), block.times.tolist()
    ([[2.5], [7.5]], [0, -1], [10.0, 30.0])
    >>> next(read(rows, ignore="at").blocks()).times is None
    True
    """

    X: Floats
    y: Ints
    times: Floats | None = None
    label_times: Floats | None = None
    entities: Ints | None = None

    def take(self, rows: slice | NDArray) -> Block:
        """Some of the rows, as a block.

        Parameters
        ----------
        rows : slice or ndarray
            Which rows, as NumPy would index them. A slice shares this block's memory.
        """
        return Block._make(None if column is None else column[rows] for column in self)

    @staticmethod
    def join(blocks: Sequence[Block]) -> Block:
        """The rows of several blocks, one after another, as one block.

        Parameters
        ----------
        blocks : sequence of Block
            At least one block. All must have the same fields set.
        """
        columns = zip(*blocks, strict=True)
        return Block._make(None if part[0] is None else np.concatenate(part) for part in columns)


@dataclass(frozen=True)
class DriftSpan:
    """A known drift over rows `start` to `end`, both included.

    `categories` has a value for each criterion that changes: ratio, types, composition, locality.
    """

    start: int
    end: int
    categories: Mapping[str, str] = field(default_factory=dict)
    speed: str = "incremental"
    recurring: bool = False


def locality_of(criteria: Collection[str]) -> str:
    """Whether a drift in these criteria is "global", "local" or "global-local".

    The class ratio is a property of the whole space, and types and composition of small regions.
    """
    parts = []
    if "ratio" in criteria:
        parts.append("global")
    if "types" in criteria or "composition" in criteria:
        parts.append("local")
    return "-".join(parts)


class Outline(NamedTuple):
    """What is known of a whole stream before any model runs."""

    class_counts: list[int]
    first_time: float  # NaN without times
    last_time: float


class Stream(ABC):
    """A sequence of encoded rows that can be gone through any number of times.

    `read` makes one of a table, and `scenario` of a generator. A subclass sets `name`, `schema` and
    `n_rows`, and implements `blocks` and `fingerprint`.

    Attributes
    ----------
    name : str
        What results and messages call the stream.
    schema : Schema
        Its features and classes.
    n_rows : int or None
        Its length, or None if it has no end.
    drift_spans : tuple of DriftSpan
        The drifts that it is known to have, as a generated stream's are.
    notes : tuple of str
        What was decided for the user, such as the columns that were left out.
    path : Path or None
        The file or folder that it is read from.
    entities : tuple of str
        The columns that name customers, terminals and their like.
    history : HistoryPlan or None
        The features that its rows get from their time and their entities' past. They are added on
        the way to a model, and are not in the blocks.
    has_times, has_label_times : bool
        Whether its blocks have `times`, and `label_times`.
    has_dates : bool
        Whether the times were written as dates.
    seconds_per_unit : float or None
        The length of the times' unit, if they are dates or Unix times.
    negative_after : int, str, timedelta or None
        After how many rows, or how long, a row without a label counts as negative.
    is_benchmark : bool
        Whether it is evaluated as in the papers, by means over windows.

    Examples
    --------
    >>> from skewstream import read
    >>> stream = read([[0.5], [1.5], [0.2], [0.4], [0.1]], ["ok", "fraud", "ok", "ok", "ok"])
    >>> stream.n_rows, stream.schema.classes
    (5, ('ok', 'fraud'))
    >>> [block.y.tolist() for block in stream.blocks_of(2)]
    [[0, 1], [0, 0], [0]]
    """

    name: str
    schema: Schema
    n_rows: int | None
    drift_spans: tuple[DriftSpan, ...] = ()
    notes: tuple[str, ...] = ()
    path: Path | None = None
    entities: tuple[str, ...] = ()
    history: HistoryPlan | None = None
    has_times: bool = False
    has_label_times: bool = False
    has_dates: bool = False
    seconds_per_unit: float | None = None
    negative_after: AnyDuration | None = None
    is_benchmark: bool = False

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """The rows from the start, in non-empty blocks of any size that bounds memory."""

    @abstractmethod
    def fingerprint(self) -> str:
        """A hash that changes whenever the rows or the schema would."""

    def description(self) -> str:
        """What a report says of the stream, so that a reader can tell if they have the same."""
        return f"{self.n_rows:,} rows, whose hash starts {self.fingerprint()[:16]}"

    def outline(self) -> Outline:
        """The number of rows in each class, and the first and the last time."""
        counts, first, last = np.zeros(self.schema.n_classes + 1, np.int64), np.nan, np.nan
        for block in self.blocks():
            # The first count is that of the rows without a label.
            counts += np.bincount(block.y - UNLABELLED, minlength=len(counts))
            if block.times is not None:
                first, last = np.fmin(first, block.times[0]), block.times[-1]
        return Outline(counts[1:].tolist(), float(first), float(last))

    def table_stream(self) -> TableStream | None:
        """The same rows as a table has them, with its ids and other columns, if there is one."""
        return None

    def blocks_of(self, size: int) -> Iterator[Block]:
        """The rows in blocks of one size, but for a shorter last one.

        Parameters
        ----------
        size : int
            The number of rows in a block.
        """
        held: list[Block] = []
        n_held = 0
        for block in self.blocks():
            held.append(block)
            n_held += len(block.y)
            if n_held >= size:
                rows = Block.join(held) if len(held) > 1 else block
                whole = n_held - n_held % size
                yield from (rows.take(slice(i, i + size)) for i in range(0, whole, size))
                n_held -= whole
                held = [rows.take(slice(whole, None))] if n_held else []
        if held:
            yield Block.join(held)

    def require_end(self) -> int:
        """The number of rows. It raises an `InputError` if the stream has no end."""
        if self.n_rows is None:
            raise InputError(f"{self.name} has no end; give it a length")
        return self.n_rows

    def require_two_classes(self) -> None:
        """Raise an `InputError` unless the labels show at least two classes."""
        if len(self.schema.classes) < 2:
            found = f"{self.schema.target!r} has only {list(self.schema.classes)}"
            raise InputError(f"{self.name}: two classes are needed, but the column {found}")

    def to_numpy(self) -> tuple[Floats, NDArray]:
        """All rows at once. The stream must have an end.

        Returns
        -------
        X : ndarray of shape (n_rows, n_features)
            The encoded features, as in `Block.X`.
        y : ndarray of shape (n_rows,)
            The labels themselves rather than their codes, with None where one is missing.
        """
        self.require_end()
        X, y, *_ = Block.join(list(self.blocks()))
        if (y == UNLABELLED).any():  # That code is -1, and so picks the last.
            return X, np.array([*self.schema.classes, None])[y]
        return X, np.array(self.schema.classes)[y]


_COPIED_ATTRIBUTES = (
    "entities",
    "history",
    "has_times",
    "has_label_times",
    "seconds_per_unit",
    "negative_after",
)


class InMemory(Stream):
    """A copy of a stream that no longer needs its file."""

    def __init__(self, stream: Stream) -> None:
        self.name, self.schema, self.n_rows = stream.name, stream.schema, stream.require_end()
        for name in _COPIED_ATTRIBUTES:
            setattr(self, name, getattr(stream, name))
        self._blocks, self._fingerprint = list(stream.blocks()), stream.fingerprint()

    def blocks(self) -> Iterator[Block]:
        return iter(self._blocks)

    def fingerprint(self) -> str:
        return self._fingerprint
