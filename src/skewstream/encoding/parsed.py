"""Rows as a survey has read them, so that later passes need not parse their text again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from skewstream.arrays import Floats, Ints
from skewstream.encoding.distinct import Distinct
from skewstream.formats.table import Cells, Table


class ParsedPart(NamedTuple):
    """What a survey keeps of one part of a table. Columns that no pass needs are left out."""

    lines: Ints
    numeric_names: list[str]
    numbers: Floats  # of shape (n_rows, n_numeric_names), checked and in C order
    spellings: dict[str, Distinct]  # of the labels and the categorical columns
    raw_names: list[str]  # of the columns that are needed as they stand, such as the times
    raw: pl.DataFrame

    def cells(self, table: Table) -> ParsedCells:
        return ParsedCells(
            table,
            self.raw,
            {name: j for j, name in enumerate(self.raw_names)},
            self.lines,
            numbers=self.numbers,
            number_positions={name: j for j, name in enumerate(self.numeric_names)},
            spellings=self.spellings,
        )


@dataclass(frozen=True, kw_only=True)
class ParsedCells(Cells):
    """Cells that a `ColumnReader` has read before, and for which it gives the same results.

    The frame has only the raw columns. Any other is rebuilt if it is asked for.
    """

    numbers: Floats
    number_positions: Mapping[str, int]
    spellings: Mapping[str, Distinct]

    def __getitem__(self, name: str) -> pl.Series:
        if name in self.positions:
            return super().__getitem__(name)
        if name in self.spellings:
            return self.spellings[name].as_text()
        return pl.Series(self.numbers[:, self.number_positions[name]])

    def select(self, names: Sequence[str]) -> pl.DataFrame:
        return pl.DataFrame([self[name].alias(str(j)) for j, name in enumerate(names)])

    def known_numbers(self, names: Sequence[str]) -> Floats | None:
        """The numbers of these columns, or None unless all were read as numbers."""
        if not self.number_positions.keys() >= set(names):
            return None
        if list(names) == list(self.number_positions):
            return self.numbers
        return self.numbers.take([self.number_positions[name] for name in names], axis=1)
