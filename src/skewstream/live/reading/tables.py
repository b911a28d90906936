"""Handing tables to a live model's encoder."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from skewstream.arrays import Floats, Ints
from skewstream.encoding.columns import ColumnReader, whole_rows
from skewstream.encoding.encoder import Encoder
from skewstream.encoding.entities import hashed, keys_of_columns
from skewstream.encoding.times import GOES_BACK, TimeReader, TimeStyle
from skewstream.errors import InputError
from skewstream.formats.frames import frame_of
from skewstream.formats.opening import open_table
from skewstream.formats.options import ReadOptions
from skewstream.formats.table import Cells, Kind, Table, find_name
from skewstream.live.reading.clock import TOO_FAR_AHEAD, latest_time, limit_after
from skewstream.live.setup import Setup
from skewstream.live.state import State
from skewstream.schema import CATEGORY_SLOTS, NEGATIVE, UNLABELLED
from skewstream.streams.base import Block, Stream
from skewstream.streams.writing import FramesTable, frames_of

Timing = tuple[Floats | None, Floats | None]  # the rows' times, and those of their labels

NO_ROOM_FOR_CATEGORIES = (
    "it was blank for so long that the model has no room for its categories. Start a new state "
    "with --categorical for it, or pass it to --ignore"
)
HOW_TO_ADD_A_CLASS = (
    "To add it to this model as a class, pass --new-classes, or set new_classes in Python or in "
    "the URL"
)


def as_table(source: Any, options: ReadOptions, once: bool = False) -> Table:
    """Open a file, a frame, a stream, a dict for one row, or a list of dicts as a table."""
    if isinstance(source, Table):
        return source
    if isinstance(source, Stream):
        return source.table if hasattr(source, "table") else _table_of_rows(source)
    return open_table([source] if isinstance(source, Mapping) else source, options, once)


def _table_of_rows(stream: Stream) -> Table:
    return FramesTable(stream.name, partial(frames_of, stream), stream.schema.target)


def with_options_of(source: Any, options: ReadOptions) -> ReadOptions:
    """The options with which a stream was read from its table, overridden by any that are given."""
    if not (isinstance(source, Stream) and hasattr(source, "options")):
        return options
    defaults = vars(ReadOptions())
    given = {name: value for name, value in vars(options).items() if value != defaults[name]}
    return replace(source.options, **given)


@dataclass
class TableReader:
    """Encodes one table by the columns and the classes that a model already has.

    With a `trial_encoder`, new codes go to that and leave the model as it is. A label that is none
    of the classes is refused, unless the reader `allows_new_classes` and the model takes them.
    """

    reader: ColumnReader
    state: State
    options: ReadOptions
    trial_encoder: Encoder | None = None
    allows_new_classes: bool = False

    @property
    def setup(self) -> Setup:
        return self.state.setup

    @property
    def whole_encoder(self) -> Encoder:
        """The encoder with the features that the history makes, which `_encoder` leaves out."""
        return self.trial_encoder or self.state.model.encoder_

    @property
    def table(self) -> Table:
        return self.reader.table

    @property
    def _encoder(self) -> Encoder:
        encoder = self.whole_encoder
        return encoder.before_stages() if self.setup.history else encoder

    def has_rows(self) -> bool:
        """Whether the table has whole rows, and not just ids and labels.

        A table that has any of the features must have them all.
        """
        columns = self._encoder.columns_in(self.table) or map(self.table.find, self.setup.entities)
        if self.setup.id and not any(columns):
            return False
        self.require_columns()
        return True

    def require_columns(self) -> None:
        setup = self.setup
        self._encoder.require_columns(self.table)
        for name in (setup.id, *setup.entities, setup.time if setup.needs_times else None):
            if name:
                self.table.require(name)

    def parts(self, last_column_values: Iterable[Any] = ()) -> Iterator[Cells]:
        """The rows, in the order of their times if the user asks for that."""
        parts = whole_rows(self.table, last_column_values)
        is_sorted = self.options.sort and self.setup.time and self.table.find(self.setup.time)
        return self._in_time_order(list(parts)) if is_sorted else parts

    def labelled_parts(self, target: str) -> Iterator[Cells]:
        """As `parts`, but without a last line that was cut off in the middle of its label."""
        is_last = self.table.require(target) == next(reversed(self.table.columns))
        return self.parts(self.whole_encoder.classes.codes if is_last else ())

    def labels(self, cells: Cells, target: str) -> Ints:
        column, encoder = self.table.require(target), self.whole_encoder
        can_grow = self.state.model.takes_new_classes
        may_grow = can_grow and self.allows_new_classes
        try:
            return encoder.encode_label_cells(self.reader, cells, column, may_grow)
        except InputError as error:
            if can_grow and not may_grow and encoder.classes.refusal() in str(error):
                raise InputError(f"{error}. {HOW_TO_ADD_A_CLASS}") from None
            raise

    def require_plausible(self, cells: Cells, times: Floats, latest: float) -> float:
        """Refuse a time that leaps into the future from `latest` and from the row above.

        Returns the latest time so far.
        """
        for row in np.flatnonzero(times > limit_after(latest, self.state)).tolist():
            previous = max(latest, times[row - 1]) if row else latest
            if times[row] > limit_after(previous, self.state):
                is_bad = pl.Series(np.arange(len(times)) == row)
                cells.reject(self.table.require(str(self.setup.time)), is_bad, TOO_FAR_AHEAD)
        return max(latest, times.max())

    def require_time_order(
        self, cells: Cells, times: Floats, latest: float = -np.inf, slack: float = 0.0
    ) -> float:
        """Refuse a time that lies more than `slack` before an earlier row's, unless it is NaN.

        Returns the latest time so far.
        """
        so_far = np.fmax.accumulate(np.r_[latest, times])
        goes_back = pl.Series(times < so_far[:-1] - slack)
        cells.reject(self.table.require(str(self.setup.time)), goes_back, GOES_BACK)
        return so_far[-1]

    def _in_time_order(self, parts: list[Cells]) -> Iterator[Cells]:
        """Sort in memory before anything is encoded, since categories are numbered as they come."""
        if not parts:
            return
        order = np.argsort(np.concatenate([self._times(cells) for cells in parts]), kind="stable")
        frame = pl.concat([cells.frame for cells in parts], how="vertical_relaxed")
        lines = np.concatenate([cells.lines for cells in parts])
        for rows in np.array_split(order, len(parts)):
            yield replace(parts[0], frame=frame[rows], lines=lines[rows])

    @cached_property
    def _time_readers(self) -> dict[str, TimeReader]:
        readers = {}
        for name in filter(None, (self.setup.time, self.setup.label_time)):
            style = self.whole_encoder.time_styles.get(name, TimeStyle())
            if (column := self.table.find(name)) is not None:
                style = style._replace(pattern=self.options.time_format or style.pattern)
                readers[name] = TimeReader(self.reader, column, style)
        return readers

    def _times(self, cells: Cells) -> Floats:
        return self._time_readers[str(self.setup.time)].read_all(cells)

    def timing(self, cells: Cells, y: Ints) -> Timing:
        """The rows' times and those of their labels, where the state has a use for them."""
        if not self.setup.needs_times:
            return None, None
        times, label_reader = (
            self._times(cells),
            self._time_readers.get(self.setup.label_time or ""),
        )
        if label_reader is None or (y == UNLABELLED).all():
            return times, None
        may_lack = (y == UNLABELLED) | ((y == NEGATIVE) & (self.setup.negative_after is not None))
        return times, label_reader.read_label_times(cells, times, ~may_lack)

    def blank_kinds(self, cells: Cells) -> dict[str, Kind]:
        """The kinds that these rows show for features that have had no value yet."""
        kinds = {}
        for name in self.whole_encoder.blank:
            if (column := self.table.find(name)) and not find_name(name, self.options.ignore):
                is_demanded = find_name(name, self.options.categorical) is not None
                kinds[name] = Kind.CATEGORY if is_demanded else self.reader.kind(cells, column)
        return {name: kind for name, kind in kinds.items() if kind in (Kind.NUMBER, Kind.CATEGORY)}

    def rows(self, cells: Cells, y: Ints, arriving: bool, timing: Timing) -> Block:
        """Encode the rows. New categories get codes only if the rows are `arriving`."""
        entities = keys_of_columns(self.reader, cells, self.setup.entities)
        X = self._encoder.encode_cells(self.reader, cells, arriving)
        for name, codes in self.whole_encoder.vocabularies.items():
            if len(codes) == CATEGORY_SLOTS - 1 and name not in self.setup.entities:
                self.table.warn(
                    f"{name!r} has outgrown the {len(codes)} categories that a model tells apart. "
                    "To tell any number apart, start a new state with --entity for it"
                )
        return Block(X, y, *timing, entities)

    def read_unlabelled(self, cells: Cells) -> Block:
        """Encode rows that are to be predicted. If one of them is bad, none gets a code."""
        for name in self.state.model.settle_blank_features(self.blank_kinds(cells)):
            self.table.warn(f"the column {name!r} is not used: {NO_ROOM_FOR_CATEGORIES}")
        y = np.full(len(cells), UNLABELLED)
        timing = self.timing(cells, y)
        if timing[0] is not None:
            self.require_plausible(cells, timing[0], latest_time(self.state))
        return self.rows(cells, y, self.setup.keeps_rows, timing)

    def require_rough_order(self, cells: Cells) -> None:
        """Refuse a file whose times go back by more than the history's shortest scale.

        Rows may be a little out of order, but those of a file with the newest first would have no
        past.
        """
        entities = self.setup.history.entities if self.setup.history else ()
        if entities and self.setup.needs_times and len(cells) > 1 and not self.table.is_pipe:
            try:
                times = self._times(cells)
                self.require_plausible(cells, times, latest_time(self.state))
            except InputError:  # Such a row gets its own error.
                return
            self.require_time_order(
                cells, times, slack=min(entity.scales[0] for entity in entities)
            )

    def checked_content(self, cells: Cells, is_wanted: bool) -> bytes:
        """Check the rows' features and, if that `is_wanted`, give them in one standard spelling.

        States know the files that they have learned by a hash of this, so it must not change.
        """
        X, categorical = self._encoder.read_cells(self.reader, cells)
        entities = keys_of_columns(self.reader, cells, self.setup.entities)
        if not is_wanted:
            return b""
        columns = (
            categorical[j].as_text() if j in categorical else pl.Series(column, nan_to_null=True)
            for j, column in enumerate(X.T)
        )
        others = [] if entities is None else list(entities.T)
        if self.setup.needs_times:
            others.append(self._times(cells))
        return (
            frame_of([*columns, *map(pl.Series, others)]).write_csv(include_header=False).encode()
        )

    def id_keys(self, cells: Cells) -> Ints | None:
        if not self.setup.id:
            return None
        return hashed(self.reader.ids(cells, self.table.require(self.setup.id)))

    def ids(self, cells: Cells) -> tuple[str | None, pl.Series | None]:
        """The name of the ids' column, and the ids as they came."""
        name = self.table.require(self.setup.id) if self.setup.id else None
        return name, cells[name] if name else None
