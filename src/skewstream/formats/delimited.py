"""CSV, TSV and their like, as people really save them."""

import csv
from collections.abc import Container, Iterator

import polars as pl

from skewstream.formats.header import SAMPLE_LINES, find_layout, split_rows
from skewstream.formats.lines import LineTable, Record
from skewstream.formats.table import Cells, Column
from skewstream.formats.text import MAX_LINE_LENGTH, Piece, Text

# What the first cell of a spreadsheet's last row says, if that row is no data.
_TOTALS = ("total", "totals", "grand total", "sum")


class DelimitedTable(LineTable):
    """A delimited text file. A `separator` or `header` of None is found from its first lines."""

    def __init__(self, text: Text, separator: str | None, header: bool | None) -> None:
        super().__init__(text)
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
        layout = find_layout(text.opening(2 if text.is_pipe else SAMPLE_LINES), separator, header)
        if len(layout.names) < 2:
            raise self.error("no separator found; a table needs a label and at least one feature")
        self.separator, self.first_data_line = layout.separator, layout.first_data_line
        self.declare([Column(name) for name in layout.names])
        self.notes += layout.notes
        self._headings = layout.headings

    def parts_with_numbers(self, numeric: Container[str]) -> Iterator[Cells]:
        cells = None
        for cells in map(self._without_headers, super().parts_with_numbers(numeric)):
            if len(cells):
                yield cells
        if cells:
            require_no_totals(cells)

    def _without_headers(self, cells: Cells) -> Cells:
        """Drop the rows that repeat the header, as those of files joined end to end do."""
        if not self._headings:
            return cells
        # From the right, since R leaves out the first heading.
        pairs = list(
            zip(reversed(cells.frame.get_columns()), reversed(self._headings), strict=False)
        )
        if cells.read_as_text:  # A heading that is a word would not have parsed as a number.
            headings = [heading for column, heading in pairs if column.dtype == pl.Float64]
            if not all(map(_may_be_number, headings)):
                return cells
            return self._without_headers(cells.as_written())
        is_header = pl.repeat(True, len(cells), eager=True)
        for column, heading in pairs:
            is_header &= column.fill_null("").str.strip_chars(' \t\ufeff"') == heading
            if not is_header.any():
                return cells
        self.note("The header comes again among the rows, and was skipped there.")
        return cells.without(is_header)

    def _bulk_text(self, text: str) -> str | None:
        # Where spaces align the columns, Polars would see an empty field between each two.
        return None if self.separator == " " and "  " in text else text

    def _records(self, piece: Piece, following: Iterator[Piece]) -> Iterator[Record]:
        lines = piece.text.split("\n")[:-1]

        def feed() -> Iterator[str]:
            for i, line in enumerate(lines):
                yield line + "\n"
                # The reader asks for more than the piece holds only within a quoted field.
                if i == len(lines) - 1 and (more := next(following, None)):
                    lines.extend(more.text.split("\n")[:-1])

        reader = split_rows(feed(), self.separator)
        while reader.line_num < len(lines):
            number = piece.first_line + reader.line_num
            try:
                yield number, next(reader)
            except csv.Error as error:
                if piece.unterminated:
                    self.warn_cut_off(piece.first_line)
                    continue
                problem = f"a quote is not closed where it should be ({error})"
                yield number, self.error(problem, number)


def _may_be_number(heading: str) -> bool:
    try:
        float(heading or 0)
    except ValueError:
        return False
    return True


def require_no_totals(last_rows: Cells) -> None:
    """Refuse a table whose last row sums up the others, as spreadsheets often have."""
    first_column = last_rows.frame.to_series()
    heading = first_column.tail(1).cast(pl.String).item() or ""
    if heading.strip(" :").lower() in _TOTALS and first_column.eq(heading).sum() == 1:
        problem = "this is a row of totals, not data; delete it"
        raise last_rows.table.error(problem, last_rows.lines[-1])
