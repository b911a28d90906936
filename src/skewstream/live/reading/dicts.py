"""Handing dicts to a live model's encoder one by one, so that each stands or falls alone."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from skewstream.arrays import Ints
from skewstream.encoding.entities import hashed, keys_of_values
from skewstream.encoding.time_values import TimeValues
from skewstream.encoding.times import EARLIER_THAN_ROW, NO_LABEL_TIME, NO_TIME, TimeStyle
from skewstream.encoding.values import plain_text
from skewstream.errors import InputError, InputWarning
from skewstream.formats.keyed_rows import flat_row, with_names
from skewstream.formats.options import ReadOptions
from skewstream.formats.series import CONTAINER_TYPES
from skewstream.formats.table import Kind, find_name, no_column_message
from skewstream.live.reading.clock import TOO_FAR_AHEAD, latest_time, limit_after
from skewstream.live.reading.tables import HOW_TO_ADD_A_CLASS, NO_ROOM_FOR_CATEGORIES
from skewstream.live.state import State
from skewstream.schema import NEGATIVE, UNLABELLED
from skewstream.streams.base import Block

LONGEST_TEXT = 10_000

_PLAIN_TYPES = frozenset((float, int, bool, type(None)))
_CHARACTERS_SHOWN = 60  # of a bad value, in its error
_INFINITIES = (math.inf, -math.inf)
_NO_ROWS = Block(np.empty((0, 0)), np.empty(0, np.int64))


class EncodedDicts(NamedTuple):
    """The good rows among some dicts, and what is wrong with each of the others."""

    rows: Block
    id_keys: Ints | None
    ids: list[Any]  # as they came
    errors: dict[int, InputError]  # by the row's index among all


class _Expected(NamedTuple):
    """What the dicts of one call must have, and may have."""

    has_rows: bool  # False for just ids and labels
    has_labels: bool
    allows_new_classes: bool


_TO_ANSWER = _Expected(has_rows=True, has_labels=False, allows_new_classes=False)


class DictReader:
    """Encodes dicts by the columns and classes of one state.

    An absent key is a missing value, and a key that the model has no use for is passed over.
    """

    def __init__(self, state: State, options: ReadOptions) -> None:
        self.state, self._setup, self._options = state, state.setup, options
        setup, whole = state.setup, state.model.encoder_
        self._schema = whole.schema
        self._encoder = whole.before_stages()
        missing = tuple(dict.fromkeys((*whole.marks.missing, *options.missing)))
        self._marks = replace(
            whole.marks, decimal=options.decimal or whole.marks.decimal, missing=missing
        )
        self._encoder.set_marks(self._marks)
        self._entities, self._time = setup.entities, setup.time if setup.needs_times else None
        self._label_time = setup.label_time if self._time else None
        self.target = options.target or whole.schema.target
        # These dicts serve as ordered sets of the keys that each kind of row may have.
        self._features = dict.fromkeys((*self._encoder.names, *self._entities))
        self._keys = dict.fromkeys(filter(None, (setup.id, self._time, *self._features)))
        self._keys_of_labels = dict.fromkeys(filter(None, (setup.id, self.target)))
        self._keys_of_labelled_rows = self._keys | dict.fromkeys(
            filter(None, (self.target, self._label_time))
        )
        self._latest_plausible = -math.inf  # It is worked out again when a row exceeds it.
        self._time_readers = {
            name: TimeValues(name, self._style_of(name), self._marks)
            for name in filter(None, (self._time, self._label_time))
        }

    def _style_of(self, name: str) -> TimeStyle:
        style = self._encoder.time_styles.get(name, TimeStyle())
        return style._replace(pattern=self._options.time_format or style.pattern)

    def fits(self, state: State) -> bool:
        """Whether this reader still serves, which it does not once the state's columns change."""
        is_same = state is self.state and state.setup is self._setup
        return is_same and state.model.encoder_.schema is self._schema

    def id_in(self, row: Any) -> dict[str, Any]:
        """The row's id under its name, if it has one that can be shown."""
        if not (self._setup.id and isinstance(row, Mapping)):
            return {}
        value = self._with_model_names(row, self._keys_of_labels).get(self._setup.id)
        is_number = isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
        is_text = isinstance(value, str) and 0 < len(value) <= LONGEST_TEXT
        return {self._setup.id: value} if is_number or is_text else {}

    def is_whole(self, row: Any) -> bool:
        """Whether all of the row is to be read, and not just its id and label.

        Those two are enough if it has no features, or if its id is known already.
        """
        if not (self._setup.id and isinstance(row, Mapping)):
            return True
        if row.keys() <= self._keys_of_labels.keys():
            return False
        named = self._with_model_names(row, self._keys_of_labelled_rows)
        if self._features.keys().isdisjoint(named):
            return False
        text = plain_text(named.get(self._setup.id)) or ""
        return not (text.isprintable() and self.state.timeline.ledger.knows(hashed([text]))[0])

    def take_up_blank_features(self, rows: Sequence[Any]) -> bool:
        """Settle the kinds of the blank features that these rows fill. Returns whether any are."""
        kinds: dict[str, Kind] = {}
        model = self.state.model
        for row in rows:
            if not isinstance(row, Mapping):
                continue
            named = self._with_model_names(row, self._keys)
            for name in model.encoder_.blank - kinds.keys():
                if (kind := self._kind_shown_by(named.get(name), name)) is not None:
                    kinds[name] = kind
        for name in model.settle_blank_features(kinds):
            problem = f"the column {name!r} is not used: {NO_ROOM_FOR_CATEGORIES}"
            warnings.warn(InputWarning(problem), stacklevel=1)
        return bool(kinds)

    def _kind_shown_by(self, value: Any, name: str) -> Kind | None:
        """The kind of the blank feature `name`, or None if this value leaves it blank."""
        is_ignored = find_name(name, self._options.ignore) is not None
        if is_ignored or isinstance(value, CONTAINER_TYPES):
            return None
        number = self._marks.number(value, self._marks.decimal or ".")
        if number is not None and math.isnan(number):
            return None
        is_declared = find_name(name, self._options.categorical) is not None
        if number is None or isinstance(value, bool) or is_declared:
            return Kind.CATEGORY
        return Kind.NUMBER

    def read_unlabelled(self, rows: Sequence[Any]) -> EncodedDicts:
        """Encode rows that are to be predicted."""
        return self._read(rows, self._keys, _TO_ANSWER)

    def read_labelled(
        self, rows: Sequence[Any], has_rows: bool, allows_new_classes: bool
    ) -> EncodedDicts:
        """Encode rows with their labels or, unless it `has_rows`, just ids and labels."""
        keys = self._keys_of_labelled_rows if has_rows else self._keys_of_labels
        return self._read(rows, keys, _Expected(has_rows, True, allows_new_classes))

    def _read(
        self, rows: Sequence[Any], keys: dict[str, None], expected: _Expected
    ) -> EncodedDicts:
        errors, good, id_column, has_rows = {}, [], self._setup.id, expected.has_rows
        if has_rows:
            for time_reader in self._time_readers.values():
                time_reader.expect(rows)
        for i, row in enumerate(rows):
            try:
                good.append(self._encode_row(self._checked(row, keys, has_rows), expected))
            except InputError as error:
                errors[i] = error
        if not good:
            return EncodedDicts(_NO_ROWS, None, [], errors)
        ids, id_texts, X, y, times, label_times, named = zip(*good, strict=True)
        entities = None
        if has_rows and self._entities:
            values = [row.get(name) for row in named for name in self._entities]
            entities = keys_of_values(values, self._marks).reshape(len(named), -1)
        block = Block(
            np.frombuffer(bytearray().join(X)).reshape(len(X), len(X[0]) // 8),
            np.array(y, np.int64),
            None if times[0] is None else np.array(times),
            None if label_times[0] is None else np.array(label_times),
            entities,
        )
        return EncodedDicts(block, hashed(id_texts) if id_column else None, list(ids), errors)

    def _encode_row(self, row: Mapping[str, Any], expected: _Expected) -> tuple:
        """Returns the id, its text, the features as bytes, the label, both times, and the row."""
        has_rows, has_labels, allows_new_classes = expected
        row_id = id_text = time = label_time = None
        if id_column := self._setup.id:
            row_id = row.get(id_column)
            id_text = str(row_id) if type(row_id) is int else plain_text(row_id)
            if id_text is None or id_text == "?" or row_id in _INFINITIES:
                raise _refusal(id_column, row_id, "is no id; each row needs one")
        if not has_rows:
            return row_id, id_text, b"", self._label(row, allows_new_classes), None, None, row
        if self._time:
            time = self._time_readers[self._time].read(row.get(self._time))
            if not time <= self._latest_plausible:
                self._require_plausible(row, time)
        x = self._encoder.bytes_of_row(row, has_labels or self._setup.keeps_rows)
        y = self._label(row, allows_new_classes) if has_labels else UNLABELLED
        if has_labels and self._label_time:
            label_time = self._label_time_of(row, time, y)
        return row_id, id_text, x, y, time, label_time, row

    @staticmethod
    def _with_model_names(row: Mapping[Any, Any], keys: dict[str, None]) -> Mapping[str, Any]:
        """The row under the names that the model has, where its own differ or are nested."""
        is_plain = type(row) is dict and row.keys() >= keys.keys()
        return row if is_plain else with_names(flat_row(row), keys)

    def _checked(self, row: Any, keys: dict[str, None], has_rows: bool) -> Mapping[str, Any]:
        """The row under the model's names, if it is a dict of single values that can be stored."""
        if type(row) is not dict and not isinstance(row, Mapping):
            raise InputError("a row must be an object, with a key for each column")
        named = self._with_model_names(row, keys)
        if has_rows and named is not row and self._features.keys().isdisjoint(named):
            raise InputError(no_column_message(next(iter(self._features)), list(named)))
        for name in keys:
            if type(value := named.get(name)) in _PLAIN_TYPES:
                continue
            if isinstance(value, str):
                if len(value) > LONGEST_TEXT:
                    raise _refusal(name, value, f"is longer than {LONGEST_TEXT:,} characters")
                if not value.isascii() and value.encode(errors="ignore").decode() != value:
                    raise _refusal(name, value, "is not valid Unicode")
            elif isinstance(value, CONTAINER_TYPES):
                raise _refusal(name, value, "is no single value")
        return named

    def _require_plausible(self, row: Mapping[str, Any], time: float) -> None:
        self._latest_plausible = limit_after(latest_time(self.state), self.state)
        if not time <= self._latest_plausible:
            name = str(self._time)
            raise _refusal(name, row.get(name), NO_TIME if math.isnan(time) else TOO_FAR_AHEAD)

    def _label(self, row: Mapping[str, Any], allows_new_classes: bool) -> int:
        if self.target not in row:
            raise InputError(no_column_message(self.target, list(map(str, row))))
        label, classes = row[self.target], self._encoder.classes
        if (code := classes.codes.get(label)) is not None:
            return code
        can_grow = self.state.model.takes_new_classes
        code = classes.encode(plain_text(label), self._marks, can_grow and allows_new_classes)
        if code is None:
            problem = classes.refusal()
            if can_grow and not allows_new_classes:
                problem += f". {HOW_TO_ADD_A_CLASS}"
            raise _refusal(self.target, label, problem)
        return code

    def _label_time_of(self, row: Mapping[str, Any], time: Any, y: int) -> float:
        """When the row's label became known. Without a key for that, it is known at once."""
        name = str(self._label_time)
        if name not in row:
            return time
        known = self._time_readers[name].read(row[name])
        if known < time:
            raise _refusal(name, row[name], EARLIER_THAN_ROW)
        may_lack = y == UNLABELLED or (y == NEGATIVE and self._setup.negative_after is not None)
        if math.isnan(known) and not may_lack:
            raise _refusal(name, row[name], NO_LABEL_TIME)
        return known


def _refusal(column: str, value: Any, problem: str) -> InputError:
    shown = "the blank" if value is None else repr(str(value)[:_CHARACTERS_SHOWN])
    return InputError(f"column {column!r}: {shown} {problem}")
