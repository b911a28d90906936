"""The encoder, which turns dicts, tables and arrays into a model's rows, and labels into codes."""

import math
import struct
from collections.abc import Collection, Container, Mapping
from dataclasses import replace
from math import hypot
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl
from numpy import frombuffer

from skewstream.arrays import Bools, Floats, Ints
from skewstream.durations import SECONDS_IN
from skewstream.encoding.classes import Classes
from skewstream.encoding.columns import ColumnReader, largest_size
from skewstream.encoding.distinct import Distinct
from skewstream.encoding.first_rows import FirstRows
from skewstream.encoding.times import TimeReader, TimeStyle
from skewstream.encoding.values import Marks
from skewstream.errors import InputError
from skewstream.formats.frames import FrameTable
from skewstream.formats.keyed_rows import flat_row, with_names
from skewstream.formats.options import ReadOptions
from skewstream.formats.series import is_null
from skewstream.formats.table import Cells, Kind, Table, find_name
from skewstream.schema import CATEGORY_SLOTS, LARGEST_NUMBER, Feature, Schema


class Encoder:
    """Holds all that is needed to give the same row the same codes, by whichever way it comes.

    Categories are numbered as they first arrive, so later rows never affect earlier ones. A row
    that is only asked about does not arrive, and its new category gets the next free code.

    Parameters
    ----------
    schema : Schema
        The features and the classes. Categories that it lists keep their places as codes.
    marks : Marks, default=None
        The decimal mark, and further marks for a missing value.
    classes : Classes, default=None
        By default, those of the schema.
    blank : collection of str, default=()
        Features that have had no value yet. They are numeric unless their first one is a category.
    left_out : collection of str, default=()
        Columns that a row may have although they are no features.
    most_categories : int, default=255
        How many categories of a feature get codes of their own. The others share the next.
    """

    def __init__(
        self,
        schema: Schema,
        marks: Marks | None = None,
        classes: Classes | None = None,
        blank: Collection[str] = (),
        left_out: Collection[str] = (),
        most_categories: int = CATEGORY_SLOTS - 1,
    ) -> None:
        self.marks = marks or Marks()
        self.classes = classes or Classes(schema.classes)
        self.blank, self.left_out = set(blank), set(left_out)
        self.has_names = True  # False if the features were the columns of an array
        self.n_made = 0  # how many of the last features come from a stage
        self.time_styles: dict[str, TimeStyle] = {}  # A feature among these is a number of days.
        self.first_rows: FirstRows | None = None
        self.vocabularies: dict[str, dict[str, int]] = {}  # the code of each feature's categories
        self._most_categories = most_categories
        self._set_schema(schema)

    def _set_schema(self, schema: Schema) -> None:
        """Work out the look-up tables that follow from the schema and the marks."""
        self.schema, self.names = schema, schema.names
        self.room: dict[str, int] = {}  # how many codes each categorical feature can give out
        for feature in schema.features:
            if feature.categories is not None:
                listed = feature.categories[: self._most_categories]
                self.vocabularies.setdefault(feature.name, {c: i for i, c in enumerate(listed)})
                self.room[feature.name] = len(listed) or self._most_categories
        self._positions = {name: j for j, name in enumerate(self.names)}
        self._numeric = [j for j, name in enumerate(self.names) if name not in self.room]
        self._categorical = [(self._positions[name], self.vocabularies[name]) for name in self.room]
        self._values_of: Any = itemgetter(*self.names) if len(self.names) > 1 else self._listed
        self._pack = struct.Struct(f"{len(self.names)}d").pack
        # How many keys a row has if it can be packed as it is. With marks to look for, none can.
        self._n_packable_keys = -1 if self.marks.missing else len(self.names)

    def _listed(self, row: Mapping[Any, Any]) -> list[Any]:
        """What `itemgetter` does for several names. For a single one it would give no tuple."""
        return [row[name] for name in self.names]

    def set_marks(self, marks: Marks) -> None:
        self.marks = marks
        self._set_schema(self.schema)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_pack": None, "_values_of": None}  # These are made again.

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._set_schema(self.schema)

    def before_stages(self) -> Encoder:
        """An encoder for rows that lack the features which stages add. It shares all codes."""
        view = Encoder.__new__(Encoder)
        vars(view).update(vars(self), n_made=0)
        kept = self.schema.features[: len(self.names) - self.n_made]
        view._set_schema(replace(self.schema, features=kept))
        return view

    @property
    def follows_rarest(self) -> bool:
        """Whether it is open which of two classes is the positive one."""
        return not self.schema.positive_is_known and self.schema.n_classes == 2

    @property
    def is_provisional(self) -> bool:
        """Whether later rows may yet change the schema."""
        lacks_a_class = None in self.classes.labels and self.classes.positive is None
        return bool(self.blank) or self.follows_rarest or lacks_a_class

    def settle(self, kinds: Mapping[str, Kind]) -> None:
        """Give blank features the kinds that their first values have shown."""
        self.blank -= kinds.keys()
        features = tuple(
            Feature(feature.name, ()) if kinds.get(feature.name) is Kind.CATEGORY else feature
            for feature in self.schema.features
        )
        self._set_schema(replace(self.schema, features=features))

    def _require_made_features(self, names: Container[str]) -> None:
        if self.n_made and self.names[-1] not in names:
            raise InputError(
                f"this model needs history features, such as {self.names[-1]!r}. Load its file "
                "with `LiveModel.load`, which makes them, or train it with --no-history"
            )

    def _category_code(self, name: str, category: str | None, arrives: bool) -> float:
        """A category's code. If its row `arrives`, a new one keeps the code from now on."""
        if category is None:
            return math.nan
        vocabulary = self.vocabularies[name]
        code = vocabulary.get(category, len(vocabulary))
        if arrives and code < self.room[name]:
            vocabulary[category] = code
        return code

    # One row, as a dict.

    def encode_row(self, row: Mapping[Any, Any], arrives: bool) -> Floats:
        """The row's values in the model's order. An absent key is a missing value."""
        if len(row) == self._n_packable_keys and (packed := self._packed(row)):
            return frombuffer(bytearray(packed))
        return self._encode_any_row(self.by_feature(row), arrives)

    def bytes_of_row(self, row: Mapping[str, Any], arrives: bool) -> bytes:
        """As `encode_row`, for a row that has its features under their names, among other keys."""
        packed = None if self.marks.missing else self._packed(row)
        return packed or self._encode_any_row(row, arrives).tobytes()

    def _packed(self, row: Mapping[Any, Any]) -> bytes | None:
        """The quick way for a row with every feature, plain numbers and known categories.

        It gives the bytes of the floats, or None for any other row.
        """
        try:
            values = self._values_of(row)
            if self._categorical:
                values = list(values)
                for j, vocabulary in self._categorical:
                    values[j] = vocabulary[values[j]]
            # One call of `hypot` bounds all values, and fails the test for NaN too.
            return self._pack(*values) if hypot(*values) <= LARGEST_NUMBER else None
        except LookupError, TypeError, ValueError, OverflowError:
            return None

    def by_feature(self, row: Mapping[Any, Any]) -> Mapping[str, Any]:
        """The row under the features' names. A key that names no column is a mistake."""
        if row.keys() <= self._positions.keys():
            return row
        named = with_names(flat_row(row), self._positions)
        for key in sorted(named.keys() - self._positions.keys()):
            if not is_null(named[key]) and find_name(key, self.left_out) is None:
                raise InputError(
                    f"the model has no feature {key!r}; its features are those of the first "
                    "row, or of the schema given to `start`"
                )
        return named

    def _encode_any_row(self, row: Mapping[str, Any], arrives: bool) -> Floats:
        self._require_made_features(row)
        values = [row.get(name) for name in self.names]
        for j in self._numeric:  # These first, so that a row that is refused adds no category.
            value = values[j]
            if value is None:
                values[j] = math.nan
            elif type(value) is not float or abs(value) > LARGEST_NUMBER or self.marks.missing:
                values[j] = self._number(self.names[j], value)
        for j, vocabulary in self._categorical:
            value = values[j]
            is_known = type(value) is str and value in vocabulary
            category = value if is_known else self.marks.category(value)
            values[j] = self._category_code(self.names[j], category, arrives)
        return np.array(values, np.float64)

    def _number(self, name: str, value: Any) -> float:
        """One value of a numeric feature as a float, or an error that names the feature."""
        if name in self.time_styles:
            table = FrameTable("the row", [(name, [value])], None)
            reader = ColumnReader(table, ReadOptions(), self.marks)
            return float(self._days(reader, next(table.parts()), name, name)[0])
        usual = self.marks.decimal or "."
        number = self.marks.number(value, usual)
        if number is None and usual == ",":  # Like a file, it may show that it has the other mark.
            number = self.marks.number(value, ".")
        if (number is None and name in self.blank) or number in (math.inf, -math.inf):
            return math.nan
        if number is None or abs(number) > LARGEST_NUMBER:
            raise InputError(
                f"the feature {name!r} takes numbers within ±{LARGEST_NUMBER:g}, not {value!r}"
            )
        return number

    def encode_label(self, label: Any, may_grow: bool = False) -> int:
        """The code of one label, as in `Classes.encode`. A label without room is refused."""
        label = label.item() if isinstance(label, np.generic) else label
        if (code := self.classes.encode(label, self.marks, may_grow)) is None:
            raise InputError(
                f"the label {label!r} {self.classes.refusal()}; name all classes at first, with "
                "`classes=` or `start(schema)`"
            )
        return code

    # Many rows, as a table's cells.

    def columns_in(self, table: Table) -> list[str | None]:
        """The table's column for each feature, or None where it has none."""
        found = (table.find(name) for name in self.names)
        # A column that has the exact name of one feature is not lent to a similar one.
        return [
            None if column != name and column in self._positions else column
            for name, column in zip(self.names, found, strict=True)
        ]

    def require_columns(self, table: Table) -> list[str | None]:
        """As `columns_in`, where only a feature that has never had a value may be absent."""
        self._require_made_features(table.columns)
        columns = self.columns_in(table)
        for name, column in zip(self.names, columns, strict=True):
            if column is None and name not in self.blank:
                raise table.lacks(name)
        return columns

    def read_cells(self, reader: ColumnReader, cells: Cells) -> tuple[Floats, dict[int, Distinct]]:
        """Check and read the rows, without changing anything.

        Returns a matrix that has their numbers, and the categorical features by their places in it.
        """
        columns = self.require_columns(reader.table)
        numeric = {
            j: column
            for j in self._numeric
            if (column := columns[j]) is not None
            and self.names[j] not in self.time_styles
            and (self.names[j] not in self.blank or reader.kind(cells, column) is Kind.NUMBER)
        }
        X = reader.numbers(cells, list(numeric.values()))
        if len(numeric) < len(columns):
            numbers, X = X, np.full((len(cells), len(columns)), np.nan)
            X[:, list(numeric)] = numbers
        for name in self.time_styles.keys() & self._positions.keys():
            j = self._positions[name]
            X[:, j] = self._days(reader, cells, name, str(columns[j]))
        return X, {
            j: reader.categories(cells, str(columns[j]), known) for j, known in self._categorical
        }

    def _days(self, reader: ColumnReader, cells: Cells, name: str, column: str) -> Floats:
        """A column of dates that serves as a feature, in days since 1970."""
        return TimeReader(reader, column, self.time_styles[name]).read(cells) / SECONDS_IN["d"]

    def encode_cells(self, reader: ColumnReader, cells: Cells, arriving: Bools | bool) -> Floats:
        """The rows' codes. Columns are matched by name, and only `arriving` rows add categories."""
        X, categorical = self.read_cells(reader, cells)
        for j, found in categorical.items():
            name = self.names[j]
            if not isinstance(arriving, bool):  # New codes go in the order of the arriving rows.
                for place in dict.fromkeys(found.places[arriving].tolist()):
                    self._category_code(name, found.values[place], True)
            codes = [self._category_code(name, value, arriving is True) for value in found.values]
            X[:, j] = found.spread(codes, np.float64)
        return X

    def encode_label_cells(
        self, reader: ColumnReader, cells: Cells, column: str, may_grow: bool = False
    ) -> Ints:
        """The codes of a column of labels. The first that has no room is refused with its line."""
        found = reader.texts(cells, column)
        codes = [self.classes.encode(label, reader.marks, may_grow) for label in found.values]
        if None in codes:
            problem = (
                f"{self.classes.refusal()}. Mend it, or pass it to --missing if it is no label. A "
                "model with other classes needs a new state; see --positive and --negative"
            )
            is_strange = found.spread([code is None for code in codes], bool)
            cells.reject(column, pl.Series(is_strange), problem)
        return found.spread(codes, np.int64)

    # Many rows, as an array in which categories are codes already.

    def encode_array(self, X: Floats) -> Floats:
        """Check a matrix. If it has infinity or a mark for missing, a copy gets NaN there."""
        if self._categorical and (X[:, [j for j, _ in self._categorical]] < 0).any():
            raise InputError("in an array, a categorical feature holds codes from 0 up, or NaN")
        if largest_size(X) > LARGEST_NUMBER or self.marks.missing_numbers:
            X = X.copy()
            is_odd = (np.abs(X) > LARGEST_NUMBER) | np.isin(X, self.marks.missing_numbers)
            for row, j in np.argwhere(is_odd):
                X[row, j] = self._number(self.names[j], float(X[row, j]))
        return X
