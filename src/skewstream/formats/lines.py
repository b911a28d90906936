"""What CSV and ARFF share: from lines to cells, in bulk wherever the lines are regular."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from skewstream.errors import InputError
from skewstream.formats.table import Cells, Table, position_names
from skewstream.formats.text import Piece, Text

Record = tuple[int, Sequence[str | None] | InputError]  # a line number, and the fields


class LineTable(Table):
    quote = '"'
    first_data_line = 1

    def __init__(self, text: Text) -> None:
        super().__init__(text.name)
        self.text, self.is_pipe = text, text.is_pipe

    @abstractmethod
    def _records(self, piece: Piece, following: Iterator[Piece]) -> Iterator[Record]:
        """A piece's rows one by one. A field that runs past its end goes on in `following`."""

    def _bulk_text(self, text: str) -> str | None:
        """The piece as plain CSV, or None if it needs `_records`."""
        return text

    def _from_bulk(self, cells: Cells, text: str) -> Cells:
        """Make the cells that were read as plain CSV what `_records` would have given."""
        return cells

    def _all_text(self) -> dict[str, type[pl.String]]:
        return dict.fromkeys(position_names(len(self.columns)), pl.String)

    def parts(self) -> Iterator[Cells]:
        pieces = self.text.pieces(self.first_data_line)
        for piece in pieces:
            cells = self._in_bulk(piece)
            if cells is None:
                cells = self._one_by_one(piece, pieces)
            if piece.undecodable:
                errors = {
                    line: self.bad_row(self.text.not_text(line)) for line in piece.undecodable
                }
                cells = replace(cells, bad_rows={**cells.bad_rows, **errors})
            if len(cells):
                yield cells

    def _in_bulk(self, piece: Piece) -> Cells | None:
        """Polars pads short rows and guesses at odd quoting, so it only gets what has neither."""
        text, separator, quote = self._bulk_text(piece.text), self.separator, self.quote
        if text is None or piece.unterminated or text.startswith("\ufeff"):
            return None
        if quote in text:
            ends = re.escape(separator) + r"\n"
            regular = rf"\A(?:(?:{quote}[^{quote}\n]*{quote}|[^{quote}{ends}]*)[{ends}])*\z"
            if not pl.Series([text]).str.contains(regular).item():
                return None
        data = text.encode()
        with suppress(pl.exceptions.PolarsError):
            frame = pl.read_csv(
                data,
                has_header=False,
                separator=separator,
                quote_char=quote,
                schema=self._all_text(),
            )
            characters = np.frombuffer(data, np.uint8)
            lengths = np.diff(np.flatnonzero(characters == ord("\n")), prepend=-1) - 1
            surplus = np.count_nonzero(characters == ord(separator))
            surplus -= np.count_nonzero(lengths) * (frame.width - 1)
            if quote in text:
                quoted = pl.all().str.count_matches(separator, literal=True).sum()
                surplus -= sum(frame.select(quoted).row(0))
            if not surplus and len(frame) == len(lengths):
                lines = np.arange(len(frame)) + piece.first_line
                return self._from_bulk(without_blank_rows(self.cells(frame, lines)), text)
        return None

    def _one_by_one(self, piece: Piece, following: Iterator[Piece]) -> Cells:
        rows: list[Sequence[str | None]] = []
        width, lines, bad_rows = len(self.columns), [], {}
        for line, fields in self._records(piece, following):
            if isinstance(fields, InputError):
                bad_rows[line], fields = self.bad_row(fields), [None] * width
            if _is_blank(fields):
                continue
            if len(fields) < width and piece.unterminated:
                self.warn_cut_off(line)
            elif len(fields) < width or not _is_blank(fields[width:]):
                column = list(self.columns)[min(len(fields), width - 1)]
                problem = f"the row has {len(fields)} fields, but the table has {width} columns"
                bad_rows[line] = self.bad_row(self.error(problem, line, column))
                rows.append([*fields, *[None] * width][:width])
                lines.append(line)
            else:
                rows.append(fields[:width])
                lines.append(line)
        frame = pl.DataFrame(rows, self._all_text(), orient="row")
        cells = self.cells(frame, np.array(lines, np.int64), piece.unterminated)
        return replace(cells, bad_rows=bad_rows)


def _is_blank(fields: Sequence[str | None]) -> bool:
    """None stands for a mark that says "missing", which is more than a blank."""
    return not any(field is None or field.strip() for field in fields)


def without_blank_rows(cells: Cells) -> Cells:
    blank = pl.all().cast(pl.String).fill_null("").str.strip_chars() == ""
    if not cells.frame.select(pl.first()).select(blank.any()).item():
        return cells
    return cells.without(cells.frame.select(pl.all_horizontal(blank)).to_series())
