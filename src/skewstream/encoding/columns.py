"""The rules of `values`, applied to whole columns.

Polars reads the plain numbers. Every other value goes through the rule for a single one, once for
each distinct spelling.
"""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import polars as pl

from skewstream.arrays import Floats
from skewstream.encoding.distinct import Distinct, distinct
from skewstream.encoding.kinds import kind_of, stripped
from skewstream.encoding.parsed import ParsedCells
from skewstream.encoding.values import NUMBER_PATTERNS, Marks, plain_text
from skewstream.formats.options import ReadOptions
from skewstream.formats.table import Cells, Kind, Table
from skewstream.schema import LARGEST_NUMBER


class ColumnReader:
    """Reads the columns of one table.

    A file has one decimal mark: the one in `options`, or else the one that its numbers show. Where
    they could have either, it is that of `usual`, the marks with which a model was first fed.
    """

    def __init__(self, table: Table, options: ReadOptions, usual: Marks | None = None) -> None:
        usual = usual or Marks()
        self.table, self._usual_decimal = table, usual.decimal
        self.marks = Marks(
            options.decimal, tuple(dict.fromkeys((*usual.missing, *options.missing)))
        )

    def kind(self, cells: Cells, name: str) -> Kind | None:
        """What the column holds in these rows, or None if they do not show it."""
        return kind_of(cells[name], self.table.columns[name], self.marks)

    def numbers(
        self, cells: Cells, names: Sequence[str], order: Literal["c", "fortran"] = "c"
    ) -> Floats:
        """These columns as floats of shape (n_rows, n_names), with NaN if missing or infinite."""
        if not names:
            return np.empty((len(cells), 0))
        if isinstance(cells, ParsedCells) and (known := cells.known_numbers(names)) is not None:
            return known
        X = self._as_floats(cells, names).to_numpy(order=order, writable=True)
        if self.marks.missing_numbers:
            X[np.isin(X, self.marks.missing_numbers)] = np.nan
        if largest_size(X) > LARGEST_NUMBER:
            for name, column in zip(names, X.T, strict=True):
                self._check_large_numbers(cells, name, column)
        return X

    def _check_large_numbers(self, cells: Cells, name: str, column: Floats) -> None:
        """Turn infinity into NaN in place, and refuse any other number that is out of range."""
        if (is_infinite := np.isinf(column)).any():
            column[is_infinite] = np.nan
            self.table.note(f"Infinite values of {name!r} are taken as missing.")
        problem = f"is beyond ±{LARGEST_NUMBER:g}; if it means unknown, pass it to --missing"
        cells.reject(name, pl.Series(np.abs(column) > LARGEST_NUMBER), problem)

    def may_take_points(self, table: Table) -> bool:
        """Whether a number such as 1.234 needs no second look, so that Polars may parse it."""
        if known := table.decimal or self.marks.decimal:
            return known == "."
        return table.separator != ";" and self._usual_decimal != ","

    def _as_floats(self, cells: Cells, names: Sequence[str]) -> pl.DataFrame:
        """The columns as a frame of floats. A cell that is no number is refused."""
        if not self.may_take_points(cells.table):
            cells = cells.as_written()
        raw = cells.select(names)
        types = set(raw.dtypes)
        if types == {pl.Float64}:
            return raw
        if not types <= {pl.Float64, pl.Float32, pl.Int64, pl.String}:
            raw = pl.DataFrame([_castable(cells, name) for name in names])
        floats = raw.cast(pl.Float64, strict=False)
        columns = zip(names, raw.get_columns(), strict=True)
        texts = {name: column for name, column in columns if column.dtype == pl.String}
        n_nulls = dict(zip(names, floats.null_count().row(0), strict=True)) if texts else {}
        # The columns in which Polars could not read every cell.
        odd = {name: text for name, text in texts.items() if n_nulls[name] > text.null_count()}
        decimal = cells.table.decimal or self.marks.decimal
        if decimal is None and self.may_take_points(cells.table) and not _have_commas(odd.values()):
            decimal = "."
        elif decimal is None:
            if cells.read_as_text:  # Every column has a say in the mark.
                return self._as_floats(cells.as_written(), names)
            decimal = self._find_decimal_mark(cells, texts)
        left_to_parse = texts if decimal == "," else odd
        if not left_to_parse:
            return floats
        return floats.with_columns(
            self._parse_numbers(cells, name, text, decimal) for name, text in left_to_parse.items()
        )

    def _find_decimal_mark(self, cells: Cells, texts: dict[str, pl.Series]) -> str:
        """The mark that most of these numbers need, which then holds for the rest of the table."""
        texts = {name: stripped(text) for name, text in texts.items()}
        n_needing: Counter[str] = Counter()
        for text in texts.values():
            point, comma = (text.str.contains(NUMBER_PATTERNS[mark]) for mark in ".,")
            n_needing += {".": int((point & ~comma).sum()), ",": int((comma & ~point).sum())}
        if n_needing:
            commonest = n_needing.most_common(1)[0][0]
            self.marks = replace(self.marks, decimal=commonest)
            return commonest
        if self._usual_decimal is not None:
            return self._usual_decimal
        for name, text in texts.items():
            # Such as 1,234; or 1.234 among whole numbers, in a file that may come from abroad.
            marks = "[,.]" if text.str.contains(r"^[+-]?\d+$").any() else ","
            ambiguous = text.str.contains(NUMBER_PATTERNS[","]) & text.str.contains(marks)
            problem = "may have a decimal mark or a thousands mark; pass --decimal , or --decimal ."
            cells.reject(name, ambiguous, problem)
        return "."

    def _parse_numbers(self, cells: Cells, name: str, text: pl.Series, decimal: str) -> pl.Series:
        """Polars reads what it can, and the rest goes through the rule for a single value."""
        plain = text.str.strip_chars()
        if decimal == ",":
            plain = plain.set(plain.str.contains(".", literal=True), None)
            plain = plain.str.replace(",", ".", literal=True)
        numbers = plain.cast(pl.Float64, strict=False)
        rows = (numbers.is_null() & text.is_not_null()).arg_true()
        if not len(rows):
            return numbers
        others, results = distinct(text.gather(rows)), []
        for value in others.values:
            results.append(self.marks.number(value, decimal))
            if results[-1] is None:
                cells.reject(name, text == value, _not_a_number(decimal))
        return numbers.scatter(rows, others.spread(results, np.float64))

    def texts(self, cells: Cells, name: str) -> Distinct:
        """A column's values as they are spelled. A header's list of them must be complete."""
        if isinstance(cells, ParsedCells) and name in cells.spellings:
            return cells.spellings[name]
        column = cells[name]
        if column.dtype.is_nested() or column.dtype == pl.Duration:
            raise self.table.error("it holds neither numbers nor categories", column=name)
        found = distinct(column)
        if (declared := self.table.columns[name].categories) is not None:
            allowed = {None, *map(plain_text, declared)}
            strange = [plain_text(value) not in allowed for value in found.values]
            if any(strange):
                problem = "is not among the values that the header declares"
                cells.reject(name, pl.Series(found.spread(strange, bool)), problem)
        return found

    def categories(self, cells: Cells, name: str, known: Container[str] = ()) -> Distinct:
        """A column's categories, with None where it is missing. One may come more than once.

        A value that is `known`, or that only its spelling sets apart in a header, stays as it is.
        """
        return self.categories_of(self.texts(cells, name), cells, name, known)

    def categories_of(
        self, spellings: Distinct, cells: Cells, name: str, known: Container[str] = ()
    ) -> Distinct:
        """As `categories`, for a column whose `texts` are at hand."""
        kept, category = self._kept_spellings(cells, name), self.marks.category
        values = [v if v in known or v in kept else category(v) for v in spellings.values]
        return spellings._replace(values=values)

    def _kept_spellings(self, cells: Cells, name: str) -> set[str]:
        """The values that stay as they are, since the format tells them from similar ones."""
        declared = self.table.columns[name].categories or ()
        n_alike = Counter(map(plain_text, set(declared)))
        kept = {value for value in declared if n_alike[plain_text(value)] > 1}
        return kept | {"?"} if cells.table.marks_missing_values else kept

    def ids(self, cells: Cells, name: str) -> list[str]:
        """The rows' ids as plain text. A row without one is refused."""
        column = cells[name]
        if column.dtype.is_nested():
            raise self.table.error("it holds lists, which cannot be ids", column=name)
        if column.dtype.is_integer():
            ids = column.cast(pl.String).to_list()
        else:
            values = column if column.dtype.is_float() else column.cast(pl.String)
            ids = [plain_text(value) for value in values.to_list()]
        if None in ids or "?" in ids:
            is_blank = pl.Series([text in (None, "?") for text in ids])
            cells.reject(name, is_blank, "is no id; each row needs one")
        return ids


def largest_size(X: Floats) -> float:
    """The largest absolute value that is not NaN, found without a copy of the array."""
    return max(np.fmax.reduce(X, None, initial=0), -np.fmin.reduce(X, None, initial=0))


def _have_commas(texts: Iterable[pl.Series]) -> bool:
    return any(text.str.contains(",", literal=True).any() for text in texts)


def _castable(cells: Cells, name: str) -> pl.Series:
    """The column in a type that Polars casts to the right floats."""
    column = cells[name]
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    if column.dtype.is_temporal() or column.dtype.is_nested():
        cells.reject(name, column.is_not_null(), "is not a number")
        return pl.Series(column.name, [None] * len(column), pl.Float64)
    # Through text, a decimal is rounded just as it would be from a CSV file.
    if column.dtype in (pl.Categorical, pl.Enum, pl.Decimal):
        return column.cast(pl.String)
    return column


def _not_a_number(decimal: str) -> str:
    number = "a number with a decimal comma" if decimal == "," else "a number"
    return (
        f"is not {number}. Mend it or, if it marks a missing value, pass it to --missing. If the "
        "column holds no numbers, pass it to --categorical or --ignore"
    )


def whole_rows(
    table: Table, last_column_values: Iterable[Any], numeric: Container[str] = ()
) -> Iterator[Cells]:
    """The table's parts, without a last line that ends midway through one of the known values.

    The caller may add to `last_column_values` as it goes. `numeric` is as in `parts_with_numbers`.
    """
    for cells in table.parts_with_numbers(numeric):
        if cells.unterminated and _is_cut_off(cells.frame[-1, -1] or "", last_column_values):
            cells.table.warn_cut_off(cells.lines[-1])
        else:
            yield cells


def _is_cut_off(cell: str, known_values: Iterable[Any]) -> bool:
    """Whether the cell is only the start of a known value. A 1 is not taken for that of a 10."""
    start = cell.strip().casefold()
    values = {str(value).strip().casefold() for value in known_values}
    if not start or start[-1].isdigit() or start in values:
        return False
    return any(value.startswith(start) for value in values)
