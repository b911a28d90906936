"""CSV, TSV and their like, as people really save them."""

import csv
from collections.abc import Iterator

from skewstream.streams.formats.header import find_layout, split_rows
from skewstream.streams.formats.lines import LineTable, Record
from skewstream.streams.formats.table import Cells, Column
from skewstream.streams.formats.text import MAX_LINE_LENGTH, Piece, Text

_TOTALS = ("total", "totals", "grand total", "sum")


class DelimitedTable(LineTable):
    def __init__(self, text: Text, separator: str | None, header: bool | None) -> None:
        super().__init__(text)
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
        layout = find_layout(text.opening(2 if text.is_pipe else 200), separator, header)
        if len(layout.names) < 2:
            raise self.error("no separator found; a table needs a label and at least one feature")
        self.separator, self.first_data_line = layout.separator, layout.first_data_line
        self.declare([Column(name) for name in layout.names])
        self.notes += layout.notes

    def parts(self) -> Iterator[Cells]:
        cells = None
        for cells in super().parts():
            yield cells
        if cells:
            first = cells.frame.to_series().tail(2).fill_null("").str.strip_chars(" :")
            is_total = first.str.to_lowercase().is_in(_TOTALS)
            if is_total[-1] and cells.frame.to_series().eq(first[-1]).sum() <= 1:
                raise self.error("this is a row of totals, not data; delete it", cells.lines[-1])

    def _bulk_text(self, text: str) -> str | None:
        return None if self.separator == " " and "  " in text else text

    def _records(self, piece: Piece, following: Iterator[Piece]) -> Iterator[Record]:
        lines = piece.text.split("\n")[:-1]

        def feed() -> Iterator[str]:
            for i, line in enumerate(lines):
                yield line + "\n"
                # Asked for more than the piece holds: a quoted field goes on.
                if i == len(lines) - 1 and (more := next(following, None)):
                    lines.extend(more.text.split("\n")[:-1])

        reader = split_rows(feed(), self.separator)
        while (done := reader.line_num) < len(lines):
            try:
                yield piece.first_line + done, next(reader)
            except csv.Error as error:
                if not piece.unterminated:
                    problem = f"a quote is not closed where it should be ({error})"
                    raise self.error(problem, piece.first_line + done) from None
                self.warn_cut_off(piece.first_line)
