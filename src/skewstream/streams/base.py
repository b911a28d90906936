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
    """Consecutive encoded rows. Times are numbers, or seconds since 1970 for dates.

    `entities` has a column of keys for each of the stream's `entities`.
    """

    X: Floats
    y: Ints
    times: Floats | None = None
    label_times: Floats | None = None
    entities: Ints | None = None

    def take(self, rows: slice | NDArray) -> Block:
        return Block._make(None if column is None else column[rows] for column in self)

    @staticmethod
    def join(blocks: Sequence[Block]) -> Block:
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
    """The class ratio is a property of the whole space; types and composition, of small regions."""
    parts = ["global"] * ("ratio" in criteria)
    return "-".join(parts + ["local"] * ("types" in criteria or "composition" in criteria))


class Outline(NamedTuple):
    """What is known of a whole stream before any model runs."""

    class_counts: list[int]
    first_time: float  # NaN without times
    last_time: float


class Stream(ABC):
    """A replayable sequence of rows."""

    name: str
    schema: Schema
    n_rows: int | None  # None for a stream without end
    drift_spans: tuple[DriftSpan, ...] = ()
    notes: tuple[str, ...] = ()  # what was decided for the user, such as the columns left out
    path: Path | None = None  # of the file or folder that it is read from
    entities: tuple[str, ...] = ()  # the columns that name customers, terminals and their like
    history: HistoryPlan | None = None
    has_times: bool = False
    has_label_times: bool = False
    has_dates: bool = False  # whether `Block.times` were written as dates
    seconds_per_unit: float | None = None  # of `Block.times`, if they are dates or Unix times
    negative_after: AnyDuration | None = None
    is_benchmark: bool = False  # whether it is evaluated as the papers do, by means over windows

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """The rows from the start, in non-empty blocks of any size that bounds memory."""

    @abstractmethod
    def fingerprint(self) -> str:
        """A hash that changes whenever the rows or the schema would."""

    def description(self) -> str:
        """What a report says so that the stream can be had again."""
        return f"{self.n_rows:,} rows, whose hash starts {self.fingerprint()[:16]}"

    def outline(self) -> Outline:
        counts, first, last = np.zeros(self.schema.n_classes + 1, np.int64), np.nan, np.nan
        for block in self.blocks():
            counts += np.bincount(block.y - UNLABELLED, minlength=len(counts))
            if block.times is not None:
                first, last = np.fmin(first, block.times[0]), block.times[-1]
        return Outline(counts[1:].tolist(), float(first), float(last))

    def table_stream(self) -> TableStream | None:
        """The same rows as a table has them, with its ids and other columns, if there is one."""
        return None

    def blocks_of(self, size: int) -> Iterator[Block]:
        """The rows in blocks of exactly `size`, but for a shorter last one."""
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
        """The number of rows, for work that must go through them all."""
        if self.n_rows is None:
            raise InputError(f"{self.name} has no end; give it a length")
        return self.n_rows

    def require_two_classes(self) -> None:
        if len(self.schema.classes) < 2:
            found = f"{self.schema.target!r} has only {list(self.schema.classes)}"
            raise InputError(f"{self.name}: two classes are needed, but the column {found}")

    def to_numpy(self) -> tuple[Floats, NDArray]:
        """All encoded rows and their labels, with None where a label is missing."""
        self.require_end()
        X, y, *_ = Block.join(list(self.blocks()))
        unlabelled = (y == UNLABELLED).any()
        return X, np.array([*self.schema.classes, None] if unlabelled else self.schema.classes)[y]


_FACTS = (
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
        for name in _FACTS:
            setattr(self, name, getattr(stream, name))
        self._blocks, self._fingerprint = list(stream.blocks()), stream.fingerprint()

    def blocks(self) -> Iterator[Block]:
        return iter(self._blocks)

    def fingerprint(self) -> str:
        return self._fingerprint
