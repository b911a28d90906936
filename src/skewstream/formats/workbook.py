"""Workbooks of Excel and LibreOffice. A sheet has at most a million rows, and is read whole."""

from collections.abc import Iterator
from typing import Any

import fastexcel
import numpy as np
import polars as pl

from skewstream.formats.delimited import require_no_totals
from skewstream.formats.files import File
from skewstream.formats.frames import frame_of
from skewstream.formats.header import SAMPLE_LINES, find_layout
from skewstream.formats.lines import without_blank_rows
from skewstream.formats.series import kind_of_type
from skewstream.formats.table import Cells, Column, Table


class WorkbookTable(Table):
    """The sheet with the most cells in its first rows. Its header is found as in a CSV file."""

    line_word = "row"

    def __init__(self, file: File, header: bool | None) -> None:
        super().__init__(file.name)
        try:
            book = fastexcel.read_excel(file.read())
            openings = {
                sheet: _load_sheet(book, sheet, n_rows=SAMPLE_LINES, dtypes="string")
                for sheet in book.sheet_names
            }
            filled = [sheet for sheet, opening in openings.items() if opening.width]
            filled.sort(key=lambda sheet: -openings[sheet].height * openings[sheet].width)
            if not filled:
                raise self.error("the workbook is empty")
            one_line_each = openings[filled[0]].select(pl.all().str.replace_all(r"[\r\n]", " "))
            layout = find_layout(one_line_each.write_csv(include_header=False), ",", header)
            self._first_row = layout.first_data_line
            rows = _load_sheet(book, filled[0], skip_rows=self._first_row - 1)
        except fastexcel.FastExcelError as error:
            problem = str(error).partition("\n")[0]
            raise self.error(f"the workbook cannot be read: {problem}") from None
        self._frame = frame_of(rows.get_columns())
        # People type numbers into cells of text, so text leaves a column's kind open.
        kinds = [None if dtype == pl.String else kind_of_type(dtype) for dtype in rows.dtypes]
        self.declare([Column(*pair) for pair in zip(layout.names, kinds, strict=False)])
        self.notes += layout.notes
        if len(filled) > 1:
            self.note(f"Of the workbook's {len(filled)} sheets, only {filled[0]!r} was read.")

    def parts(self) -> Iterator[Cells]:
        lines = np.arange(len(self._frame)) + self._first_row
        if not len(lines):
            return
        cells = without_blank_rows(self.cells(self._frame, lines))
        if len(cells):
            require_no_totals(cells)
            yield cells


def _load_sheet(book: fastexcel.ExcelReader, sheet: str, **options: Any) -> pl.DataFrame:
    options.setdefault("skip_rows", 0)
    return book.load_sheet(sheet, header_row=None, schema_sample_rows=None, **options).to_polars()
