"""What CSV and ARFF share: from lines to cells, in bulk wherever the lines are regular."""

import re
from abc import abstractmethod
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from skewstream.errors import InputError
from skewstream.formats.table import Cells, Table, position_names
from skewstream.formats.text import Piece, Text

# A line number, and either the fields of the row that starts there or what is wrong with it.
Record = tuple[int, Sequence[str | None] | InputError]


class LineTable(Table):
    """A table with a row on each line, whose fields stand between separators.

    Polars reads each piece of text that is regular. A subclass splits any other row by row.
    """

    quote = '"'
    first_data_line = 1

    def __init__(self, text: Text) -> None:
        super().__init__(text.name)
        self.text, self.is_pipe, self.text_file = text, text.is_pipe, text.path

    @abstractmethod
    def _records(self, piece: Piece, following: Iterator[Piece]) -> Iterator[Record]:
        """A piece's rows one by one. A field that runs past its end goes on in `following`."""

    def _bulk_text(self, text: str) -> str | None:
        """The piece as plain CSV, or None if it needs `_records`."""
        return text

    def _from_bulk(self, cells: Cells, text: str) -> Cells:
        """Make the cells that were read as plain CSV what `_records` would have given."""
        return cells

    def _types(self, numeric: Container[str] = ()) -> dict[str, type[pl.DataType]]:
        """The schema by which Polars is to read a piece."""
        places = zip(position_names(len(self.columns)), self.columns, strict=True)
        return {place: pl.Float64 if name in numeric else pl.String for place, name in places}

    def parts(self) -> Iterator[Cells]:
        return self.parts_with_numbers(())

    def parts_with_numbers(self, numeric: Container[str]) -> Iterator[Cells]:
        pieces = self.text.pieces(self.first_data_line)
        for piece in pieces:
            cells = None
            if (text := self._regular_text(piece)) is not None:
                if any(name in numeric for name in self.columns):
                    cells = self._in_bulk_with_numbers(piece, text, numeric)
                    if cells is None:  # Where one piece has an "NA", the next is likely to.
                        numeric = ()
                if cells is None:
                    cells = self._in_bulk(piece, text)
            if cells is None:
                cells = self._one_by_one(piece, pieces)
            if piece.undecodable:
                errors = {
                    line: self.bad_row(self.text.not_text(line)) for line in piece.undecodable
                }
                cells = replace(cells, bad_rows={**cells.bad_rows, **errors})
            if len(cells):
                yield cells

    def _regular_text(self, piece: Piece) -> str | None:
        """The piece as plain CSV, or None if Polars would have to guess at its quotes."""
        text, quote = self._bulk_text(piece.text), self.quote
        if text is None or piece.unterminated or text.startswith("\ufeff"):
            return None
        if quote in text:
            ends = re.escape(self.separator) + r"\n"
            regular = rf"\A(?:(?:{quote}[^{quote}\n]*{quote}|[^{quote}{ends}]*)[{ends}])*\z"
            if not pl.Series([text]).str.contains(regular).item():
                return None
        return text

    def _in_bulk_with_numbers(
        self, piece: Piece, text: str, numeric: Container[str]
    ) -> Cells | None:
        """As `_in_bulk`, and also None unless the `numeric` columns hold only plain numbers."""
        if (cells := self._parsed(piece, text, numeric)) is None:
            return None

        @cache
        def as_text() -> Cells:
            written = self._parsed(piece, text)
            assert written is not None  # What can be read as numbers can be read as text.
            return written

        return self._cleaned(replace(cells, read_as_text=as_text), text)

    def _in_bulk(self, piece: Piece, text: str) -> Cells | None:
        """The cells as Polars reads them, or None if a row has the wrong number of fields."""
        cells = self._parsed(piece, text)
        return None if cells is None else self._cleaned(cells, text)

    def _cleaned(self, cells: Cells, text: str) -> Cells:
        return self._from_bulk(without_blank_rows(cells), text)

    def _parsed(self, piece: Piece, text: str, numeric: Container[str] = ()) -> Cells | None:
        data = text.encode()
        try:
            frame = pl.read_csv(
                data,
                has_header=False,
                separator=self.separator,
                quote_char=self.quote,
                schema=self._types(numeric),
            )
        except pl.exceptions.PolarsError:
            return None
        if len(frame) != piece.n_lines or not self._has_full_rows(frame, data):
            return None
        return self.cells(frame, np.arange(piece.first_line, piece.first_line + len(frame)))

    def _has_full_rows(self, frame: pl.DataFrame, data: bytes) -> bool:
        """Polars pads a short row without a word, so the separators in the text are counted."""
        characters = np.frombuffer(data, np.uint8)
        n_separators = np.count_nonzero(characters == ord(self.separator))
        if self.quote.encode() in data:
            quoted = pl.col(pl.String).str.count_matches(self.separator, literal=True).sum()
            n_separators -= sum(column.item() for column in frame.select(quoted))
        if n_separators == len(frame) * (frame.width - 1):
            return True
        lengths = np.diff(np.flatnonzero(characters == ord("\n")), prepend=-1) - 1
        return bool(n_separators == np.count_nonzero(lengths) * (frame.width - 1))

    def _one_by_one(self, piece: Piece, following: Iterator[Piece]) -> Cells:
        """The cells of a piece that is not regular, or has a row to complain about."""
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
        frame = pl.DataFrame(rows, self._types(), orient="row")
        cells = self.cells(frame, np.array(lines, np.int64), piece.unterminated)
        return replace(cells, bad_rows=bad_rows)


def _is_blank(fields: Sequence[str | None]) -> bool:
    """Whether all fields are empty. None is not, as it stands for a mark that says "missing"."""
    return not any(field is None or field.strip() for field in fields)


def without_blank_rows(cells: Cells) -> Cells:
    """The rows that have something in at least one cell."""
    columns = cells.frame.get_columns()
    if any(column.dtype.is_numeric() and not column.has_nulls() for column in columns):
        return cells
    # Either of these nearly always shows that there is no blank row.
    if not all(_are_blank(column).any() for column in (columns[-1], columns[0])):
        return cells
    is_blank = pl.all_horizontal(_are_blank(pl.all()))
    dropped = cells.frame.select(is_blank).to_series()
    return cells.without(dropped) if dropped.any() else cells


def _are_blank[Values: (pl.Series, pl.Expr)](values: Values) -> Values:
    return values.cast(pl.String).fill_null("").str.strip_chars() == ""
