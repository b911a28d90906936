"""JSON: an object per line, or an array of objects. The keys are the columns."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from skewstream.formats.frames import frame_of
from skewstream.formats.keyed_rows import KeyNames, columns_of_rows, flat_row
from skewstream.formats.series import as_series
from skewstream.formats.spool import SourceSpool
from skewstream.formats.table import Cells, Column, Table
from skewstream.formats.text import Piece, Text, first_lines
from skewstream.schema import rows_per_block

_FEW_DIGITS = "[0-9]{0,18}"
_SAMPLE_SIZE = 100  # So many first lines of a piece suggest its keys and their types.
_SHORT_PIECE = 2**19  # Up to so many characters, a pattern for the keys costs more than it saves.


def _plain_characters(other_than: str = "") -> str:
    """A pattern for one character of a flat object, with the digits that follow it.

    It allows no whole number of 19 digits or more, which Polars would round or refuse.
    """
    return rf"(?:[^{other_than}{{}}\[\n.0-9]{_FEW_DIGITS}|\.[0-9]*)"


# Lines that each hold one object, with nothing nested in it.
_FLAT_OBJECTS = rf"\A(?:\{{{_plain_characters()}*\}}\n)*\z"


def _flat_objects_with(keys: Iterable[str]) -> str:
    """As `_FLAT_OBJECTS`, where every colon that is not within a string follows one of the keys."""
    quoted = {json.dumps(key, ensure_ascii=escapes) for key in keys for escapes in (True, False)}
    key = rf"(?:{'|'.join(map(pl.escape_regex, sorted(quoted)))}) ?:{_FEW_DIGITS}"
    string = rf'"{_FEW_DIGITS}(?:{_plain_characters(r'"\\')}|\\{_plain_characters()})*"'
    return rf"\A(?:\{{(?:{key}|{string}|{_plain_characters('":')})*\}}\n)*\z"


def is_json(opening: str) -> bool:
    """Whether a text starts like JSON. A CSV header such as `[kg],[m]` does not."""
    return bool(re.match(r'\s*(\{|\[\s*([\[\]{"\d-]|\Z))', opening))


def json_table(text: Text, decimal: str | None) -> JsonTable:
    """The table for either form of JSON. `decimal` is the mark of numbers given as text."""
    first_line = first_lines(text.opening(1).lstrip(), 1).removesuffix("\n")
    row = _loads_or_none(first_line)
    if isinstance(row, dict):
        is_alone = not text.is_pipe and text.opening(2).strip() == first_line.strip()
        if not (is_alone and _holds_a_table(row)):
            return JsonLinesTable(text, decimal)
    elif first_line.startswith("{") and re.search(r"\n\{", text.opening(2)):
        return JsonLinesTable(text, decimal)  # It will name the line that is broken.
    return JsonDocumentTable(text, decimal)


class JsonTable(Table):
    """Rows of JSON. The kinds of columns are left open, since numbers often stand in quotes."""

    def __init__(self, text: Text, decimal: str | None) -> None:
        super().__init__(text.name)
        self._text, self.text_file = text, text.path
        self.decimal_of_text = decimal

    def _cells_of(self, rows: Sequence[Mapping[str, Any]], lines: Sequence[int]) -> Cells:
        columns = columns_of_rows(rows, list(self.columns)).values()
        frame = frame_of(as_series(values, self.decimal_of_text)[0] for values in columns)
        return self.cells(frame, np.array(lines))


class JsonLinesTable(JsonTable):
    """An object on each line. Any line may bring a new key, so opening a file reads all of it."""

    def __init__(self, text: Text, decimal: str | None) -> None:
        super().__init__(text, decimal)
        self.is_pipe = text.is_pipe
        # Each piece's first line and frame, if Polars can read all pieces and they have all keys.
        self._frames: SourceSpool[tuple[int, pl.DataFrame]] = SourceSpool(text.path)
        # The types that Polars found in each piece that it can read, by the piece's first line.
        self._types: dict[int, pl.Schema] = {}
        keys = KeyNames()
        if text.is_pipe:  # Only its first lines are at hand.
            opening = text.opening(1)
            self._add_keys_by_line(keys, Piece(opening, 1, opening.count("\n")))
        else:
            for piece in text.pieces():
                self._add_keys(keys, piece)
        self.declare([Column(name) for name in keys.columns])
        if any(types.keys() != self.columns.keys() for types in self._types.values()):
            self._frames.discard()

    def _add_keys(self, keys: KeyNames, piece: Piece) -> None:
        frame = self._in_bulk(piece)
        if frame is None or len(set(map(str.casefold, frame.columns))) < frame.width:
            self._frames.discard()
            self._add_keys_by_line(keys, piece)
            return
        # Polars orders the keys as they first appear. The fullest row knows better.
        lines = first_lines(piece.text, _SAMPLE_SIZE).split("\n")
        keys.add(_loads_or_none(max(lines, key=lambda line: line.count('":'))) or {})
        keys.add(frame.schema)
        self._types[piece.first_line] = frame.schema
        self._frames.add((piece.first_line, frame))

    def _add_keys_by_line(self, keys: KeyNames, piece: Piece) -> None:
        for _, row in self._rows(piece, yields_errors=self.is_pipe):
            if isinstance(row, dict):
                keys.add(row)

    def parts(self) -> Iterator[Cells]:
        if self._frames.is_usable and self._suits_polars:
            for first_line, frame in self._frames:
                yield self._cells_of_frame(frame, first_line)
            return
        for piece in self._text.pieces():
            types, parsed = self._types.get(piece.first_line), None
            if types or (self.is_pipe and not piece.undecodable):
                parsed = self._in_bulk(piece, types)
            if parsed is not None and set(parsed.columns) == self.columns.keys():
                yield self._cells_of_frame(parsed, piece.first_line)
            elif numbered := list(self._rows(piece, yields_errors=False)):
                lines, rows = zip(*numbered, strict=True)
                yield self._cells_of(rows, lines)

    def _cells_of_frame(self, frame: pl.DataFrame, first_line: int) -> Cells:
        if frame.columns != list(self.columns):
            frame = frame_of(map(frame.get_column, self.columns))
        return self.cells(frame, np.arange(first_line, first_line + len(frame)))

    def numbered_rows(self) -> Iterator[list[tuple[int, Any]]]:
        """The lines of each piece, each with its object or with an `InputError`."""
        return (list(self._rows(piece, yields_errors=True)) for piece in self._text.pieces())

    @property
    def _suits_polars(self) -> bool:
        """Polars writes a number that stands among text with a point, whatever the text's mark."""
        return self.decimal_of_text != ","

    def _in_bulk(self, piece: Piece, types: pl.Schema | None = None) -> pl.DataFrame | None:
        """The piece as Polars reads it, or None if it needs to be read line by line."""
        if not self._suits_polars:
            return None
        frame = None
        if types is None and piece.n_lines > _SAMPLE_SIZE and len(piece.text) > _SHORT_PIECE:
            # Inferring the types from all rows takes four times as long as reading them. Those of
            # the first rows are the same, unless a later row has another key or fails to fit them.
            sample = _read_objects(first_lines(piece.text, _SAMPLE_SIZE), _FLAT_OBJECTS)
            if sample is not None and sample.width:
                frame = _read_objects(piece.text, _flat_objects_with(sample.columns), sample.schema)
        if frame is None:
            frame = _read_objects(piece.text, _FLAT_OBJECTS, types)
        return frame if frame is not None and len(frame) == piece.n_lines else None

    def _rows(self, piece: Piece, yields_errors: bool) -> Iterator[tuple[int, Any]]:
        """Each line's number and object. A bad line's error is raised, or given in its place."""
        for number, line in enumerate(piece.text.split("\n"), piece.first_line):
            if not line.strip():
                continue
            if number in piece.undecodable:
                error = self._text.not_text(number)
            elif isinstance(row := _loads_or_none(line), dict):
                yield number, flat_row(row) if line.count("{") > 1 else row
                continue
            elif piece.unterminated:
                self.warn_cut_off(number)
                continue
            else:
                error = self.error("each line must be one whole JSON object", number)
            if not yields_errors:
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
        self._objects = [flat_row(row) for row in document]
        self.declare([Column(name) for name in columns_of_rows(self._objects)])

    def parts(self) -> Iterator[Cells]:
        size = rows_per_block(len(self.columns))
        for first in range(0, len(self._objects), size):
            rows = self._objects[first : first + size]
            yield self._cells_of(rows, range(first + 1, first + len(rows) + 1))


def _read_objects(text: str, pattern: str, types: pl.Schema | None = None) -> pl.DataFrame | None:
    """The lines as a frame, or None if they do not match the pattern or Polars refuses them."""
    with suppress(pl.exceptions.PolarsError):
        if pl.Series([text]).str.contains(pattern).item():
            return pl.read_ndjson(text.encode(), schema=types, infer_schema_length=None)
    return None


def _loads_or_none(line: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(line)
    return None


def _is_array_of_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(row, dict) for row in value)


def _holds_a_table(document: dict[str, Any]) -> bool:
    """Whether an object that makes up a whole file holds many rows, rather than being one."""

    def is_column(value: Any) -> bool:
        return isinstance(value, list) or (isinstance(value, dict) and "0" in value)

    values = document.values()
    return any(map(_is_array_of_objects, values)) or (bool(values) and all(map(is_column, values)))
