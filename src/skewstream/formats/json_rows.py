"""JSON: an object per line, or an array of objects. The keys are the columns."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from skewstream.formats.frames import KeyNames, as_series, columns_of_rows, flat_row, frame_of
from skewstream.formats.table import Cells, Column, Table
from skewstream.formats.text import Piece, Text
from skewstream.schema import rows_per_block

_SAMPLE_SIZE = 100
_FLAT_OBJECTS = r"\A(?:\{[^{}\[\n]*\}\n)*\z"
_TOO_LONG_FOR_POLARS = r"[^.0-9][0-9]{19}"


def is_json(opening: str) -> bool:
    """A CSV file's header may start with a bracket too, as in `[kg],[m]`."""
    return bool(re.match(r'\s*(\{|\[\s*([\[\]{"\d-]|\Z))', opening))


def json_table(text: Text, decimal: str | None) -> JsonTable:
    """`decimal` is the mark of any numbers that are given as text."""
    first_line = text.opening(1).lstrip().partition("\n")[0]
    row = _parsed(first_line)
    if isinstance(row, dict):
        is_alone = not text.is_pipe and text.opening(2).strip() == first_line.strip()
        if not (is_alone and _holds_a_table(row)):
            return JsonLinesTable(text, decimal)
    elif first_line.startswith("{") and re.search(r"\n\{", text.opening(2)):
        return JsonLinesTable(text, decimal)  # It will name the line that is broken.
    return JsonDocumentTable(text, decimal)


class JsonTable(Table):
    """A column's kind is left open, since JSON often has numbers within quotes."""

    def __init__(self, text: Text, decimal: str | None) -> None:
        super().__init__(text.name)
        self._text, self.mark_of_text = text, decimal

    def _cells_of(self, rows: Sequence[Mapping[str, Any]], lines: Sequence[int]) -> Cells:
        columns = columns_of_rows(rows, list(self.columns)).values()
        frame = frame_of(as_series(values, self.mark_of_text)[0] for values in columns)
        return self.cells(frame, np.array(lines))


class JsonLinesTable(JsonTable):
    def __init__(self, text: Text, decimal: str | None) -> None:
        super().__init__(text, decimal)
        self.is_pipe = text.is_pipe
        keys = KeyNames()
        # The types that Polars found in each piece that it can read, by the piece's first line.
        self._types: dict[int, pl.Schema] = {}
        for piece in [Piece(text.opening(1), 1)] if text.is_pipe else text.pieces():
            frame = None if text.is_pipe else self._in_bulk(piece, None)
            if frame is not None and len(set(map(str.casefold, frame.columns))) == frame.width:
                # Polars orders the keys as they first appear. The fullest row knows better.
                lines = piece.text.split("\n", _SAMPLE_SIZE)[:_SAMPLE_SIZE]
                keys.add(_parsed(max(lines, key=lambda line: line.count('":'))) or {})
                keys.add(frame.schema)
                self._types[piece.first_line] = frame.schema
            else:
                for _, row in self._rows(piece, text.is_pipe):
                    keys.add(row if isinstance(row, dict) else {})
        self.declare([Column(name) for name in keys.columns])

    def parts(self) -> Iterator[Cells]:
        for piece in self._text.pieces():
            types = self._types.get(piece.first_line)
            frame = (
                self._in_bulk(piece, types)
                if types or (self.is_pipe and not piece.undecodable)
                else None
            )
            if frame is not None and set(frame.columns) == self.columns.keys():
                frame = frame_of(map(frame.get_column, self.columns))
                yield self.cells(frame, np.arange(len(frame)) + piece.first_line)
            elif numbered := list(self._rows(piece, False)):
                lines, rows = zip(*numbered, strict=True)
                yield self._cells_of(rows, lines)

    def numbered_rows(self) -> Iterator[list[tuple[int, Any]]]:
        """The lines of each piece, each with its object or with an `InputError`."""
        return (list(self._rows(piece, True)) for piece in self._text.pieces())

    def _in_bulk(self, piece: Piece, types: pl.Schema | None) -> pl.DataFrame | None:
        """The piece as Polars reads it, or None if it needs to be read line by line."""
        text = pl.Series([piece.text])
        is_plain = text.str.contains(_FLAT_OBJECTS) & ~text.str.contains(_TOO_LONG_FOR_POLARS)
        # Polars writes a number that stands among text with a point, whatever the text's mark.
        if is_plain.item() and self.mark_of_text != ",":
            with suppress(pl.exceptions.PolarsError):
                frame = pl.read_ndjson(piece.text.encode(), schema=types, infer_schema_length=None)
                return frame if len(frame) == piece.text.count("\n") else None
        return None

    def _rows(self, piece: Piece, goes_on: bool) -> Iterator[tuple[int, Any]]:
        """If it `goes_on`, a bad line gives its error in place of a row."""
        for number, line in enumerate(piece.text.split("\n"), piece.first_line):
            if not line.strip():
                continue
            if number in piece.undecodable:
                error = self._text.not_text(number)
            elif isinstance(row := _parsed(line), dict):
                yield number, flat_row(row) if line.count("{") > 1 else row
                continue
            elif piece.unterminated:
                self.warn_cut_off(number)
                continue
            else:
                error = self.error("each line must be one whole JSON object", number)
            if not goes_on:
                raise error
            yield number, error


class JsonDocumentTable(JsonTable):
    """An array of objects, perhaps within another object, or one row. It is read whole."""

    line_word = "row"

    def __init__(self, text: Text, decimal: str | None) -> None:
        super().__init__(text, decimal)
        try:
            document = json.loads("".join(piece.text for piece in text.pieces()))
        except (ValueError, RecursionError) as error:
            problem = f"it is neither one JSON document nor a JSON object per line: {error}"
            raise self.error(problem) from None
        if isinstance(document, dict) and _holds_a_table(document):
            arrays = [value for value in document.values() if _is_array_of_objects(value)]
            document = max(arrays, key=len, default=None)
        elif isinstance(document, dict):
            document = [document]
        if document != [] and not _is_array_of_objects(document):
            raise self.error(
                "this JSON does not have an object for each row. Write it as an array of such "
                "objects, as pandas does with orient='records'"
            )
        self._rows = [flat_row(row) for row in document]
        self.declare([Column(name) for name in columns_of_rows(self._rows)])

    def parts(self) -> Iterator[Cells]:
        size = rows_per_block(len(self.columns))
        for first in range(0, len(self._rows), size):
            rows = self._rows[first : first + size]
            yield self._cells_of(rows, range(first + 1, first + len(rows) + 1))


def _parsed(line: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(line)
    return None


def _is_array_of_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(row, dict) for row in value)


def _holds_a_table(document: dict[str, Any]) -> bool:
    """Whether an object that is all of a file is more than one row."""

    def is_column(value: Any) -> bool:
        return isinstance(value, list) or (isinstance(value, dict) and "0" in value)

    values = document.values()
    return any(map(_is_array_of_objects, values)) or (bool(values) and all(map(is_column, values)))
