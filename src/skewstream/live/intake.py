"""Reading a table by the columns and labels that a model already has."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from skewstream.arrays import Floats, Ints
from skewstream.errors import InputError
from skewstream.learners.encoding import Encoder
from skewstream.schema import UNLABELLED, Feature, Label, Schema
from skewstream.streams.base import Stream
from skewstream.streams.formats.opening import open_table
from skewstream.streams.formats.table import Cells, Kind, Table
from skewstream.streams.formats.typed import StreamTable
from skewstream.streams.options import ReadOptions
from skewstream.streams.tabular.cells import as_categories
from skewstream.streams.tabular.labels import NO_LABEL_WORDS, label_key, typed_labels
from skewstream.streams.tabular.stream import TableStream
from skewstream.streams.tabular.values import ValueReader, whole_rows


def as_table(source: Any, options: ReadOptions, once: bool = False) -> Table:
    """Of a file, a frame, a stream, a dict for one row, or a list of dicts."""
    if options.sort:
        raise InputError("a live model takes rows in the order in which they come; drop --sort")
    if isinstance(source, Table):
        return source
    if isinstance(source, Stream):
        return StreamTable(source)
    if isinstance(source, dict | list):
        source = pl.from_dicts(
            [source] if isinstance(source, dict) else source, infer_schema_length=None
        )
    return open_table(source, options, once)


def first_schema(table: Table, options: ReadOptions) -> tuple[Schema, tuple[str, ...]]:
    """A schema that is open to new categories, and to the second class if that has yet to come."""
    stream = TableStream(table, options, positive_may_be_absent=True)
    classes = stream.schema.classes
    if len(classes) < 2 and (not classes or options.positive is not None or classes[0] == 1):
        raise table.error("the first rows to learn must include some that are not positive")
    features = (
        Feature(f.name, None if f.categories is None else ()) for f in stream.schema.features
    )
    return replace(stream.schema, features=tuple(features)), stream.notes


class Intake:
    def __init__(self, table: Table, encoder: Encoder, decimal: str | None) -> None:
        self.table, self.encoder = table, encoder
        self.columns = {name: table.find(name) for name in encoder.names}
        kinds: dict[str, Kind | None] = {
            column: Kind.CATEGORY if name in encoder.vocabularies else Kind.NUMBER
            for name, column in self.columns.items()
            if column
        }
        self.values = ValueReader(table, kinds, decimal)

    @property
    def has_features(self) -> bool:
        return all(self.columns.values())

    def require_features(self) -> None:
        for name in self.columns:
            self.table.require(name)

    def labelled_parts(self, target: str) -> Iterator[Cells]:
        is_last = target == next(reversed(self.table.columns))
        return whole_rows(self.table, [str(label) for label in self.encoder.label_codes if is_last])

    def rows(self, cells: Cells, kept: np.ndarray) -> Floats:
        """Only rows that are `kept`, to be learned now or later, add categories."""
        frame = self.values.frame(cells)
        frame.columns = list(self.columns)
        return self.encoder.encode_frame(nw.from_native(frame), kept)

    def ids(self, cells: Cells, column: str) -> pl.Series:
        ids = as_categories(cells.frame[column])
        self.table.reject(cells, column, ids.is_null(), "is no id; each row needs one")
        return ids

    def labels(self, cells: Cells, column: str) -> Ints:
        texts, codes = as_categories(cells.frame[column]), {}
        for text in texts.drop_nulls().unique(maintain_order=True):
            known = {label_key(label): code for label, code in self.encoder.label_codes.items()}
            if label_key(text) in known or label_key(text) in NO_LABEL_WORDS:
                codes[text] = known.get(label_key(text), UNLABELLED)
                continue
            label: Label = typed_labels([*map(str, self.encoder.label_codes), text])[-1]
            if None not in self.encoder.labels or {type(label)} != set(
                map(type, self.encoder.label_codes)
            ):
                problem = f"is not among the model's classes, {self.encoder.sorted_labels}"
                self.table.reject(cells, column, texts == text, problem)
            codes[text] = self.encoder.encode_label(label)
        return texts.replace_strict(codes, default=UNLABELLED, return_dtype=pl.Int64).to_numpy(
            writable=True
        )
