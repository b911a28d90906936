"""From the arrays, frames, dicts and labels that users pass to a model's encoded rows."""

import math
import struct
from collections.abc import Iterable, Mapping
from numbers import Real
from operator import itemgetter
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array

from skewstream.arrays import Floats, Ints
from skewstream.errors import InputError
from skewstream.schema import (
    LARGEST_NUMBER,
    POSITIVE,
    UNLABELLED,
    Feature,
    Label,
    Schema,
    category_text,
)

# A row is mostly learned right after it was predicted, and need not be converted twice.
_latest_row: tuple[Any, Floats] = ((), np.empty(0))


def is_missing(value: object) -> bool:
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas.NA has no truth value
        return True


def features_of_row(x: Mapping[Any, Any]) -> tuple[Feature, ...]:
    def is_category(value: object) -> bool:
        return isinstance(value, str | bool | np.bool_)

    return tuple(Feature(str(key), () if is_category(value) else None) for key, value in x.items())


def features_of_table(table: nw.DataFrame | Floats) -> tuple[Feature, ...]:
    if isinstance(table, np.ndarray):
        return Schema.numeric(table.shape[1]).features
    for name, dtype in table.schema.items():
        if dtype.is_temporal():
            raise InputError(f"column {name!r} holds times, which are not features; drop it")
    return tuple(
        Feature(str(name), None if dtype.is_numeric() else ())
        for name, dtype in table.schema.items()
    )


def as_table(X: Any) -> nw.DataFrame | Floats:
    """A data frame of any library, or else a matrix of numbers."""
    table = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(table, nw.DataFrame):
        return table
    return check_array(X, dtype=np.float64, order="C", ensure_all_finite="allow-nan")


class Encoder:
    """Numbers categories and labels as they first appear, so later rows never affect earlier ones.

    `labels[code]` is None until that code is taken.
    """

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.names = schema.names
        self.vocabularies = {
            feature.name: {
                text: code for code, text in enumerate(feature.categories[: feature.slots - 1])
            }
            for feature in schema.features
            if feature.categories is not None
        }
        self._all_values = itemgetter(*self.names)
        self._n_features, self._layout = len(self.names), f"{len(self.names)}d"
        self._categorical = [
            (j, self.vocabularies[name])
            for j, name in enumerate(self.names)
            if name in self.vocabularies
        ]
        self.shared_codes = {feature.name: feature.slots - 1 for feature in schema.features}
        self.set_labels([*schema.classes, None, None][: schema.n_classes])

    def set_labels(self, labels: list[Label | None]) -> None:
        self.labels = labels
        self.label_codes = {label: code for code, label in enumerate(labels) if label is not None}
        self.sorted_labels = sorted(self.label_codes)
        self.sorted_codes = [self.label_codes[label] for label in self.sorted_labels]

    def restore(self, labels: list[Label | None], categories: dict[str, list[str]]) -> None:
        """Take over the codes of a stored model."""
        if len(labels) != len(self.labels) or any(
            len(categories[name]) > self.shared_codes[name] for name in self.vocabularies
        ):
            raise ValueError("its labels or categories do not fit its schema")
        self.set_labels(labels)
        for name, vocabulary in self.vocabularies.items():
            vocabulary.clear()
            vocabulary.update((text, code) for code, text in enumerate(categories[name]))

    def encode_label(self, label: Any) -> int:
        if label not in self.label_codes:
            if is_missing(label):
                return UNLABELLED
            self._add_label(label.item() if isinstance(label, np.generic) else label)
        return self.label_codes[label]

    def _add_label(self, label: Label) -> None:
        known = self.sorted_labels
        free = [code for code, taken in enumerate(self.labels) if taken is None]
        if not free or (known and isinstance(label, str) != isinstance(known[0], str)):
            raise InputError(
                f"the label {label!r} is not among the model's classes {known}; name all classes "
                "at first, with `classes=` or `start(schema)`"
            )
        # 1 and True are the positive class by convention, even if they come first.
        code = POSITIVE if label == 1 and POSITIVE in free else free[0]
        self.set_labels([*self.labels[:code], label, *self.labels[code + 1 :]])

    def encode_labels(self, labels: NDArray) -> Ints:
        if labels.dtype == object:
            return np.array([self.encode_label(label) for label in labels], dtype=np.int64)
        distinct, first_rows, inverse = np.unique(labels, return_index=True, return_inverse=True)
        codes = np.empty(len(distinct), dtype=np.int64)
        for i in np.argsort(first_rows):
            codes[i] = self.encode_label(distinct[i])
        return codes[inverse]

    def encode_category(self, name: str, value: object, learning: bool) -> float:
        if is_missing(value):
            return math.nan
        vocabulary, text = self.vocabularies[name], category_text(value)
        # A category that is only predicted gets the next free code, of which nothing is known.
        code = vocabulary.get(text, len(vocabulary))
        if learning and code < self.shared_codes[name]:
            vocabulary[text] = code
        return code

    def encode_row(self, x: Mapping[Any, Any], learning: bool) -> Floats:
        """A dict's values in the model's order; an absent key is a missing value."""
        global _latest_row
        try:  # The usual row, whole and with known categories, takes a tenth of the time this way.
            values = self._all_values(x)
            if self.vocabularies:
                values = list(values)
                for j, vocabulary in self._categorical:
                    value = values[j]
                    is_plain = type(value) is str or is_missing(value)  # Missing is no key.
                    values[j] = vocabulary[value if is_plain else category_text(value)]
            if len(x) == self._n_features:
                last_values, row = _latest_row
                if values == last_values:
                    return row
                if math.hypot(*values) <= LARGEST_NUMBER:
                    row = np.frombuffer(bytearray(struct.pack(self._layout, *values)))
                    _latest_row = values, row
                    return row
        except (LookupError, TypeError, OverflowError):
            pass
        cells = {str(key): value for key, value in x.items()}
        if unknown := cells.keys() - self.shared_codes.keys():
            raise InputError(
                f"the model has no feature {min(unknown)!r}; its features are those of the first "
                "row, or of the schema given to `start`"
            )
        values = [
            self.encode_category(name, cells.get(name), learning)
            if name in self.vocabularies
            else _number(name, cells.get(name))
            for name in self.names
        ]
        return np.array(values, float)

    def encode_frame(self, frame: nw.DataFrame, learned: NDArray[np.bool_]) -> Floats:
        """The model's columns, matched by name. Only `learned` rows add categories."""
        keys = {str(key): key for key in frame.columns}
        X = np.empty((len(frame), len(self.names)))
        for j, name in enumerate(self.names):
            if name not in keys:
                raise InputError(f"the column {name!r}, which the model needs, is missing")
            column = frame.get_column(keys[name])
            if name in self.vocabularies:
                X[:, j] = self._encode_categories(name, column.to_list(), learned.tolist())
            elif column.dtype.is_numeric():
                X[:, j] = column.cast(nw.Float64).to_numpy()
            else:
                X[:, j] = [_number(name, value) for value in column.to_list()]
        return self.checked(X)

    def checked(self, X: Floats) -> Floats:
        """`X`, if kernels can take it."""
        if (
            max(np.fmax.reduce(X, None, initial=0), -np.fmin.reduce(X, None, initial=0))
            > LARGEST_NUMBER
        ):
            row, j = np.argwhere(abs(X) > LARGEST_NUMBER)[0]
            _number(self.names[j], X[row, j])
        return X

    def _encode_categories(self, name: str, values: list, learned: Iterable[bool]) -> list[float]:
        known = self.vocabularies[name]
        return [
            known[value] if value in known else self.encode_category(name, value, learning)
            for value, learning in zip(values, learned, strict=True)
        ]


def _number(name: str, value: Any) -> float:
    if type(value) is float and not abs(value) > LARGEST_NUMBER:
        return value
    if is_missing(value):
        return math.nan
    if not isinstance(value, Real | np.bool_) or abs(float(value)) > LARGEST_NUMBER:
        raise InputError(
            f"the feature {name!r} takes numbers within ±{LARGEST_NUMBER:g}, not {value!r}"
        )
    return float(value)
