"""The columns of a table that scoring needs and models do not: ids, times, amounts, entities."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from skewstream.arrays import Floats, Ints
from skewstream.encoding.entities import keys_of_columns
from skewstream.errors import InputError
from skewstream.evaluation.protocol import ScoringProtocol
from skewstream.formats.table import Cells


class SideRows(NamedTuple):
    """The side columns of some consecutive rows."""

    amounts: Floats | None  # the money at stake, if there is a column for it
    entities: Ints | None  # the keys of the entities that `top` counts, if it does
    carried: dict[str, pl.Series]  # the columns for the predictions, as they stand in the table


class SideColumns:
    """Reads the side columns of a table in step with its stream.

    Attributes
    ----------
    names : list of str
        The columns that predictions are to carry. There are none unless `for_predictions` is set.
    """

    def __init__(self, protocol: ScoringProtocol, for_predictions: bool) -> None:
        self._source = source = protocol.stream.table_stream()
        if source is None and (protocol.amount or protocol.top_of):
            raise InputError(f"{protocol.stream.name} has no columns for --amount or --top-of")
        self._amount, self._entity = (
            source.table.require(name) if source and name else None
            for name in (protocol.amount, protocol.top_of)
        )
        wanted = (
            [*source.key_names, self._amount, self._entity] if source and for_predictions else []
        )
        self.names = list(dict.fromkeys(filter(None, wanted)))
        self._parts: Iterator[pl.DataFrame] = iter(())
        if source and (self.names or self._amount or self._entity):
            self._parts = source.in_stream_order(self._frame_of)
        self._held = next(self._parts, pl.DataFrame())

    def _frame_of(self, cells: Cells) -> pl.DataFrame:
        assert self._source
        reader = self._source.survey.reader
        # Carried columns go by number, since a user's column may be named "amount" or "entity".
        columns: dict[str, object] = {str(j): cells[name] for j, name in enumerate(self.names)}
        if self._amount:  # A statement may well show payments as negative.
            columns["amount"] = np.abs(np.nan_to_num(reader.numbers(cells, [self._amount])[:, 0]))
        if self._entity:
            columns["entity"] = keys_of_columns(reader, cells, [self._entity])[:, 0]  # type: ignore[index]
        return pl.DataFrame(columns)

    def take(self, n_rows: int) -> SideRows:
        """Return the side columns of the next `n_rows` rows."""
        while self._held.width and len(self._held) < n_rows:
            self._held = pl.concat([self._held, next(self._parts)], how="vertical_relaxed")
        rows, self._held = self._held[:n_rows], self._held[n_rows:]
        return SideRows(
            rows["amount"].to_numpy() if self._amount else None,
            rows["entity"].to_numpy() if self._entity else None,
            {name: rows[str(j)] for j, name in enumerate(self.names)},
        )
