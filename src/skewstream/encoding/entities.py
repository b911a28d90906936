"""The keys of entities, such as customers and terminals.

A key is a 64-bit hash, so there is no list of entities to keep, and a new one needs no code.
"""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from skewstream.arrays import Floats, Ints
from skewstream.encoding.columns import ColumnReader
from skewstream.encoding.distinct import distinct
from skewstream.encoding.values import Marks
from skewstream.formats.table import Cells

NO_ENTITY = 0  # the key of a missing value

_ALL_BITS = 2**64 - 1
_KEY_TYPE = np.dtype("<i8")
_MOST_WHOLE_CHARACTERS = len(str(-(2**63)))
_EMPTY_DIGEST = hashlib.blake2b(digest_size=8)
_FEW_ROWS = 50  # So few are quicker one by one than in bulk.


def hashed(texts: Iterable[str]) -> Ints:
    """A 64-bit key for each text."""
    return np.frombuffer(bytearray().join(map(_digest, texts)), _KEY_TYPE)


def _digest(text: str) -> bytes:
    digest = _EMPTY_DIGEST.copy()  # This takes half the time of making a new one.
    digest.update(text.encode())
    return digest.digest()


def _mixed(bits: Any) -> Any:
    """SplitMix64 (Steele, Lea & Flood 2014), of one number or of an array of unsigned ones."""
    bits = (bits + 0x9E3779B97F4A7C15) & _ALL_BITS
    bits = ((bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9) & _ALL_BITS
    bits = ((bits ^ (bits >> 27)) * 0x94D049BB133111EB) & _ALL_BITS
    return bits ^ (bits >> 31)


def scrambled(numbers: Ints) -> Ints:
    """A 64-bit key for each whole number, which is much quicker than hashing its digits."""
    return _mixed(numbers.view(np.uint64)).view(np.int64)


def key_of_value(value: Any, marks: Marks) -> int:
    """The key of one entity, which is the same for 7, 7.0 and "7".

    Live states store keys, so this rule must not change.
    """
    if type(value) is not int or marks.missing or not -(2**63) <= value < 2**63:
        if (text := marks.category(value)) is None:
            return NO_ENTITY
        if (value := _as_whole(text)) is None:
            return int.from_bytes(_digest(text), "little", signed=True)
    bits = _mixed(value)
    return bits - (bits >> 63 << 64)  # the same bits as a signed number


def keys_of_values(values: Sequence[Any], marks: Marks) -> Ints:
    """As `key_of_value`, for each of the values."""
    if len(values) > _FEW_ROWS and set(map(type, values)) == {int} and not marks.missing:
        with suppress(OverflowError):
            return scrambled(np.array(values, np.int64))
    return np.array([key_of_value(value, marks) for value in values], np.int64)


def keys_of_rows(X: Floats, times: Floats | None, entities: Ints | None) -> Ints:
    """A key for each encoded row, from all its values."""
    numbers = X if times is None else np.c_[X, times]
    # NaN has many patterns of bits, and zero has two.
    columns = [*(np.nan_to_num(numbers, nan=np.inf) + 0.0).view(np.int64).T]
    if entities is not None:
        columns.extend(entities.T)
    keys = np.zeros(len(X), np.int64)
    for column in columns:
        keys = scrambled(keys ^ column)
    return keys


def _as_whole(text: str | None) -> int | None:
    """The 64-bit number of which this is the plain spelling. "007" is none."""
    if text is None or not text.removeprefix("-").isdecimal() or len(text) > _MOST_WHOLE_CHARACTERS:
        return None
    number = int(text)
    return number if str(number) == text and -(2**63) <= number < 2**63 else None


def keys_of_columns(reader: ColumnReader, cells: Cells, names: Sequence[str]) -> Ints | None:
    """The keys in these columns, of shape (n_rows, n_names), or None if there are no names."""
    keys = [_keys_of_column(reader, cells, reader.table.require(name)) for name in names]
    return np.column_stack(keys) if keys else None


def _keys_of_column(reader: ColumnReader, cells: Cells, name: str) -> Ints:
    """As `keys_of_values`, with plain whole numbers done in bulk."""
    column = cells[name]
    if column.dtype.is_nested():
        raise reader.table.error("it holds lists, which cannot name an entity", column=name)
    may_be_whole = column.dtype.is_integer() or column.dtype == pl.String
    if len(column) <= _FEW_ROWS or not may_be_whole or reader.marks.missing:
        return _keys_one_by_one(column, reader.marks)
    numbers = column.cast(pl.Int64, strict=False)
    is_other = ~(numbers.cast(column.dtype) == column).fill_null(False).to_numpy()
    keys = scrambled(numbers.fill_null(0).to_numpy())
    if is_other.any():
        keys[is_other] = _keys_one_by_one(column.filter(is_other), reader.marks)
    return keys


def _keys_one_by_one(column: pl.Series, marks: Marks) -> Ints:
    found = distinct(column)
    return keys_of_values(found.values, marks)[found.places]
