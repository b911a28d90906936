"""Reading cells as numbers, with either decimal mark and with or without thousands marks."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from skewstream.arrays import Floats
from skewstream.schema import LARGEST_NUMBER
from skewstream.streams.formats.table import Cells, Table
from skewstream.streams.tabular.cells import as_text, is_missing_number

_GROUP_MARKS = {".": r"[,\s'’]", ",": r"[.\s'’]"}
_PATTERNS = {
    mark: rf"^[+-]?([1-9]\d{{0,2}}({group}\d{{3}})+|\d*)(\{mark}\d*)?([eE][+-]?\d+)?$"
    for mark, group in _GROUP_MARKS.items()
}


class NumberReader:
    """A file has one decimal mark: the one that its first telling number shows."""

    def __init__(self, table: Table, decimal: str | None) -> None:
        self.table, self.decimal = table, decimal

    def read(self, cells: Cells, names: Sequence[str]) -> Floats:
        if not names:
            return np.empty((len(cells.lines), 0))
        raw = cells.frame[list(names)]
        if pl.Duration in raw.dtypes:
            raw = raw.with_columns(pl.col(pl.Duration).dt.total_microseconds() / 1e6)
        plain = raw.cast(pl.Float64, strict=False)
        texts = [column for column in raw if column.dtype == pl.String]
        odd = [column for column in texts if plain[column.name].null_count() > column.null_count()]
        has_commas = any(text.str.contains(",", literal=True).any() for text in odd)
        if self.decimal is None and (has_commas or self.table.separator == ";"):
            self.decimal = self._decimal_mark(cells, [as_text(column) for column in texts])
        reread = texts if self.decimal == "," else odd
        X = plain.with_columns(self._with_marks(cells, column) for column in reread).to_numpy(
            order="c", writable=True
        )
        if (too_large := np.abs(X) > LARGEST_NUMBER).any():
            j = np.argwhere(too_large)[0, 1]
            problem = f"is infinite or beyond ±{LARGEST_NUMBER:g}; leave the cell blank if unknown"
            self.table.reject(cells, names[j], pl.Series(too_large[:, j]), problem)
        return X

    def _decimal_mark(self, cells: Cells, texts: list[pl.Series]) -> str | None:
        only_with = dict.fromkeys(".,", 0)
        for text in texts:
            point, comma = (text.str.contains(_PATTERNS[mark]) for mark in ".,")
            only_with["."] += int((point & ~comma).sum())
            only_with[","] += int((comma & ~point).sum())
        if any(only_with.values()):
            return max(only_with, key=only_with.__getitem__)
        for text in texts:
            # Such as 1,234; or 1.234 among whole numbers, in a file that may come from abroad.
            among_whole = text.str.contains(r"^[+-]?\d+$").any()
            ambiguous = text.str.contains(_PATTERNS[","]) & text.str.contains(
                "[,.]" if among_whole else ","
            )
            problem = "may have a decimal mark or a thousands mark; pass --decimal , or --decimal ."
            self.table.reject(cells, text.name, ambiguous, problem)
        return None

    def _with_marks(self, cells: Cells, column: pl.Series) -> pl.Series:
        mark, text = self.decimal or ".", as_text(column)
        numbers = text.cast(pl.Float64, strict=False)
        if mark == "." and not (numbers.is_null() & ~is_missing_number(text)).any():
            return numbers
        text = text.str.replace("−", "-", literal=True)
        plain = text.str.replace_all(_GROUP_MARKS[mark], "").str.replace(mark, ".", literal=True)
        numbers = plain.set(~text.str.contains(_PATTERNS[mark]), None).cast(
            pl.Float64, strict=False
        )
        problem = (
            f"is not a number{' with a decimal comma' * (mark == ',')}. Mend it or leave it blank; "
            "if the column holds no numbers, pass it to --categorical or --ignore"
        )
        self.table.reject(cells, column.name, numbers.is_null() & ~is_missing_number(text), problem)
        return numbers
