"""JSON Lines: an object per row, whose keys are the columns."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from skewstream.streams.formats.table import Cells, Column, Table
from skewstream.streams.formats.text import Piece, Text

# Numbers stay as they are written, so that long ids keep their digits.
_decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).decode


class JsonLinesTable(Table):
    def __init__(self, text: Text) -> None:
        super().__init__(text.name)
        self.text, self.is_pipe = text, text.is_pipe
        pieces = [Piece(text.opening(1), 1)] if text.is_pipe else text.pieces()
        keys: dict[str, Any] = {}
        for piece in pieces:
            frame = _in_bulk(piece, None)
            for row in (
                [frame.schema] if frame is not None else (row for _, row in self._rows(piece))
            ):
                keys.update(row)
        self.declare([Column(key) for key in keys])

    def parts(self) -> Iterator[Cells]:
        for piece in self.text.pieces():
            if (frame := _in_bulk(piece, dict.fromkeys(self.columns, pl.String))) is not None:
                yield Cells(frame, np.arange(len(frame)) + piece.first_line)
            elif numbered := list(self._rows(piece)):
                lines, rows = zip(*numbered, strict=True)
                columns = {key: [_text(row.get(key)) for row in rows] for key in self.columns}
                yield Cells(
                    pl.DataFrame(columns, dict.fromkeys(columns, pl.String)), np.array(lines)
                )

    def _rows(self, piece: Piece) -> Iterator[tuple[int, dict[str, Any]]]:
        for number, line in enumerate(piece.text.split("\n"), piece.first_line):
            if not line.strip():
                continue
            try:
                row = _decode(line)
            except (json.JSONDecodeError, RecursionError):
                row = None
            if isinstance(row, dict):
                yield number, row
            elif piece.unterminated:
                self.warn_cut_off(number)
            else:
                raise self.error("each line must be one whole JSON object", number)


def _in_bulk(piece: Piece, schema: Any) -> pl.DataFrame | None:
    """None unless each line is one flat object, without numbers too long for Polars to keep."""
    flat = r"\A(?:\{[^{}\[\n]*\}\n)*\z"
    text = pl.Series([piece.text])
    if not text.str.contains(flat).item() or text.str.contains(r"[^.0-9][0-9]{19}").item():
        return None
    try:
        frame = pl.read_ndjson(piece.text.encode(), schema=schema, infer_schema_length=None)
    except pl.exceptions.PolarsError:
        return None
    return frame if len(frame) == piece.text.count("\n") else None


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)
