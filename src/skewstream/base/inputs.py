"""Checking the `X`, `y` and weights that users pass, and handing them to the encoder.

`X` becomes a `NumericRows` or a `MixedRows`. Both have the same methods:

- `kinds()` says whether each column holds numbers or categories, for making a new encoder;
- `kinds_of_blanks(encoder)` says the same of the columns that were blank until now;
- `encoded(encoder, arriving)` yields the rows as blocks of floats. Only the rows that are
  `arriving`, unlike those that are just asked about, may add categories to the encoder.
"""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_array, column_or_1d

from skewstream.arrays import Bools, Floats
from skewstream.encoding.columns import ColumnReader
from skewstream.encoding.distinct import Distinct, distinct_in
from skewstream.encoding.encoder import Encoder
from skewstream.encoding.first_sight import Kinds, kinds_in
from skewstream.errors import InputError
from skewstream.formats.frames import FrameTable, columns_of, is_frame
from skewstream.formats.options import ReadOptions
from skewstream.formats.table import Kind
from skewstream.schema import rows_per_block

_NO_OPTIONS = ReadOptions()


class NumericRows:
    """A dense or sparse matrix of numbers, whose columns go by position."""

    has_names = False

    def __init__(self, X: Any) -> None:
        self.X = check_array(
            X, accept_sparse="csr", dtype=np.float64, order="C", ensure_all_finite=False
        )
        self.n_rows, self.n_columns = self.X.shape

    def kinds(self) -> Kinds:
        return {f"x{j}": Kind.NUMBER for j in range(self.n_columns)}

    def kinds_of_blanks(self, encoder: Encoder) -> Kinds:
        columns = {name: self.X[:, [encoder.names.index(name)]] for name in encoder.blank}
        return {
            name: Kind.NUMBER
            for name, column in columns.items()
            if sparse.issparse(column) or not np.isnan(column).all()
        }

    def encoded(self, encoder: Encoder, arriving: Bools | bool) -> Iterator[Floats]:
        if not sparse.issparse(self.X):
            yield encoder.encode_array(self.X)
            return
        size = rows_per_block(self.n_columns)
        for first in range(0, self.n_rows, size):
            yield encoder.encode_array(self.X[first : first + size].toarray())


class MixedRows:
    """A data frame, a list of dicts, or a matrix with text in it."""

    def __init__(self, X: Any, encoder: Encoder | None) -> None:
        columns, self.has_names = columns_of(X), is_frame(X)
        marks = encoder.marks if encoder else None
        if encoder and self._goes_by_position([name for name, _ in columns], encoder):
            columns = list(zip(encoder.names, (values for _, values in columns), strict=True))
        if encoder and isinstance(X, list) and self.has_names:  # An absent key is a missing value.
            columns = [*columns, *_absent_columns(columns, encoder, len(X))]
        table = FrameTable("X", columns, marks.decimal if marks else None)
        self.reader, self.parts = ColumnReader(table, _NO_OPTIONS, marks), list(table.parts())
        self.n_rows, self.n_columns = table.n_rows, len(table.columns)

    def _goes_by_position(self, names: list[str], encoder: Encoder) -> bool:
        """Return whether the columns must be matched by position, since either side lacks names."""
        if len(names) != len(encoder.names):
            return False
        if not self.has_names:
            return True
        if encoder.has_names or set(names) & set(encoder.names):
            return False
        if not all(name.isdecimal() for name in names):
            warnings.warn(
                "X has feature names, but the model was fitted without feature names", stacklevel=5
            )
        return True

    def kinds(self) -> Kinds:
        return kinds_in(self.reader, self.parts, self.reader.table.columns)

    def kinds_of_blanks(self, encoder: Encoder) -> Kinds:
        columns = dict(zip(encoder.names, encoder.columns_in(self.reader.table), strict=True))
        present = {name: column for name in encoder.blank if (column := columns[name])}
        kinds = kinds_in(self.reader, self.parts, present.values())
        return {name: kinds[column] for name, column in present.items()}

    def encoded(self, encoder: Encoder, arriving: Bools | bool) -> Iterator[Floats]:
        """Encode all parts before any is handed on, so that nothing is learned if a row is bad."""
        encoder.require_columns(self.reader.table)
        blocks = []
        for cells in self.parts:
            arrives = arriving if isinstance(arriving, bool) else arriving[cells.lines - 1]
            blocks.append(encoder.encode_cells(self.reader, cells, arrives))
        return iter(blocks)


def _absent_columns(columns: list[tuple[str, Any]], encoder: Encoder, n_rows: int) -> Iterator:
    """Yield a column of missing values for each of the encoder's features that is not there."""
    present = encoder.by_feature({name: True for name, _ in columns})
    return ((name, [None] * n_rows) for name in encoder.names if name not in present)


def as_rows(X: Any, encoder: Encoder | None, model_name: str) -> NumericRows | MixedRows:
    """Wrap whatever was passed as `X`. `encoder` is the model's, or None before it has learned."""
    if is_frame(X):
        return MixedRows(X, encoder)
    try:
        rows: NumericRows | MixedRows = NumericRows(X)
    except ValueError:
        if not any(isinstance(value, str) for value in np.asarray(X, object).flat):
            raise
        rows = MixedRows(X, encoder)
    if encoder and rows.n_columns != len(encoder.names):
        raise InputError(
            f"X has {rows.n_columns} features, but {model_name} is expecting "
            f"{len(encoder.names)} features as input"
        )
    return rows


def distinct_labels(y: ArrayLike) -> Distinct:
    """Return the distinct labels as plain Python values, with each row's place among them."""
    # NumPy would turn a list's NaN into the text "nan", and its numbers into text beside text.
    is_mixed = isinstance(y, list) and len(set(map(type, y))) > 1
    labels = column_or_1d(np.array(y, object) if is_mixed else y, warn=True)
    if labels.dtype != object:
        values, places = np.unique(labels, return_inverse=True)
        return Distinct(values.tolist(), places)
    found = distinct_in(labels.tolist())
    plain = [value.item() if isinstance(value, np.generic) else value for value in found.values]
    return found._replace(values=plain)


def checked_weights(weights: ArrayLike, n_rows: int) -> Floats:
    w = check_array(weights, ensure_2d=False, dtype=np.float64, order="C", copy=True)
    if w.shape != (n_rows,) or (w < 0).any():
        raise InputError(f"sample_weight must hold {n_rows} numbers, none of them negative")
    return w
