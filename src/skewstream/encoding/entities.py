"""The keys of entities, such as customers and terminals.

A key is a 64-bit hash, so there is no list of entities to keep, and a new one needs no code.
"""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from skewstream.arrays import Ints
from skewstream.encoding.columns import ColumnReader, distinct
from skewstream.encoding.values import Marks
from skewstream.formats.table import Cells

NO_ENTITY = 0  # the key of a missing value

_FEW_ROWS = 50  # are not worth setting up the work in bulk


def hashed(texts: Iterable[str]) -> Ints:
    digests = b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(digests, "<i8")


def scrambled(numbers: Ints) -> Ints:
    """SplitMix64 (Steele, Lea & Flood 2014), which is much quicker than hashing their digits."""
    bits = numbers.view(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return (bits ^ (bits >> 31)).view(np.int64)


def keys_of_values(values: Iterable[Any], marks: Marks) -> Ints:
    """7, 7.0 and "7" have one key. States keep keys, so their rule must not change."""
    texts = [marks.category(value) for value in values]
    keys = np.full(len(texts), NO_ENTITY)
    wholes = {i: number for i, text in enumerate(texts) if (number := _as_whole(text)) is not None}
    others = {i: text for i, text in enumerate(texts) if text is not None and i not in wholes}
    keys[list(wholes)] = scrambled(np.array(list(wholes.values()), np.int64))
    keys[list(others)] = hashed(others.values())
    return keys


def _as_whole(text: str | None) -> int | None:
    if text is None or not text.removeprefix("-").isdecimal() or len(text) > 20:
        return None
    number = int(text)
    return number if str(number) == text and -(2**63) <= number < 2**63 else None


def keys_of_columns(reader: ColumnReader, cells: Cells, names: Sequence[str]) -> Ints | None:
    """Of shape (n_rows, n_names), or None without names."""
    keys = [_keys_of_column(reader, cells, reader.table.require(name)) for name in names]
    return np.column_stack(keys) if keys else None


def _keys_of_column(reader: ColumnReader, cells: Cells, name: str) -> Ints:
    """As `keys_of_values`, with plain whole numbers done in bulk."""
    column = cells[name]
    if column.dtype.is_nested():
        raise reader.table.error("it holds lists, which cannot name an entity", column=name)
    may_be_plain = (
        column.dtype.is_integer() or column.dtype == pl.String
    ) and not reader.marks.missing
    if len(column) <= _FEW_ROWS or not may_be_plain:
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
