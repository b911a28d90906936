"""Reading a table's columns by their kinds, which are settled by the first values they show."""

from collections.abc import Iterable, Iterator

import polars as pl

from skewstream.streams.formats.table import Cells, Kind, Table
from skewstream.streams.tabular.cells import as_categories, kind_of
from skewstream.streams.tabular.numbers import NumberReader


class ValueReader:
    def __init__(self, table: Table, kinds: dict[str, Kind | None], decimal: str | None) -> None:
        """`kinds` has the columns to read, with None for those whose kind is to be found."""
        self.table, self.kinds = table, kinds
        self.numbers = NumberReader(table, decimal)

    def names_of(self, kind: Kind) -> list[str]:
        return [name for name, own in self.kinds.items() if own is kind]

    def settle_kinds(self, cells: Cells) -> None:
        unsettled = [name for name, kind in self.kinds.items() if kind is None]
        undeclared = [name for name in unsettled if self.table.columns[name].kind is None]
        numbers = cells.frame[undeclared].cast(pl.Float64, strict=False).fill_nan(None)
        for name in unsettled:
            declared, column = self.table.columns[name], cells.frame[name]
            if declared.categories is not None:
                self.kinds[name] = Kind.CATEGORY
            elif declared.kind is None and 2 * numbers[name].count() > len(column):
                self.kinds[name] = Kind.NUMBER
            else:
                self.kinds[name] = kind_of(column, declared.kind)

    def categories(self, cells: Cells, name: str) -> pl.Series:
        values = as_categories(cells.frame[name])
        if (declared := self.table.columns[name].categories) is not None:
            allowed = as_categories(pl.Series(declared, dtype=pl.String)).to_list()
            problem = "is not among the values that the header declares"
            self.table.reject(cells, name, ~values.is_in(allowed), problem)
        return values

    def frame(self, cells: Cells) -> pl.DataFrame:
        """Numbers as floats, categories as clean text, and all else as it stands."""
        self.settle_kinds(cells)
        names = self.names_of(Kind.NUMBER)
        X = self.numbers.read(cells, names)
        return cells.frame[list(self.kinds)].with_columns(
            *(pl.Series(name, X[:, j], nan_to_null=True) for j, name in enumerate(names)),
            *(self.categories(cells, name) for name in self.names_of(Kind.CATEGORY)),
        )


def whole_rows(table: Table, known: Iterable[str]) -> Iterator[Cells]:
    """The table's parts, without a last line that ends midway through one of the `known` values."""
    for cells in table.parts():
        if cells.unterminated:
            last = (cells.frame[-1, -1] or "").strip().casefold()
            values = {value.casefold() for value in known}
            is_stump = last not in values and any(value.startswith(last) for value in values)
            if is_stump and last and not last[-1].isdigit():
                table.warn_cut_off(cells.lines[-1])
                continue
        yield cells
