"""Each row's prediction, as a table that has the same columns for all streams and models."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from skewstream.arrays import Floats, Ints
from skewstream.formats.frames import frame_of
from skewstream.schema import POSITIVE, UNLABELLED, Schema

_FIRST_COLUMNS = ("stream", "model", "row", "label", "prediction", "probability", "warm_up")


class PredictionTables:
    """Lays out predictions so that the tables of all streams and models can be joined.

    There is a column of probabilities for each class of the streams with more than two. `carried`
    names the columns, such as ids, that are copied from the streams' own tables.
    """

    def __init__(self, schemas: Iterable[Schema], carried: Iterable[str]) -> None:
        classes = (str(c) for schema in schemas if schema.n_classes > 2 for c in schema.classes)
        self._classes, self._carried = list(dict.fromkeys(classes)), list(dict.fromkeys(carried))
        self._names = [*_FIRST_COLUMNS, *(f"probability_{label}" for label in self._classes)]
        for name in self._carried:
            while name in self._names:
                name += "_"
            self._names.append(name)

    def table(
        self,
        stream: str,
        model: str,
        schema: Schema,
        rows: Ints,
        n_warm_up_rows: int,
        truth: Ints,
        proba: Floats,
        chosen: Ints,
        carried: dict[str, pl.Series],
    ) -> pl.DataFrame:
        """Make the table of one model's answers to some rows. Columns that it lacks are null."""
        labels = [str(label) for label in schema.classes]
        by_class = dict(zip(labels, proba.T, strict=True))

        def filled(value: str | None, dtype: type[pl.DataType]) -> pl.Series:
            return pl.repeat(value, len(rows), dtype=dtype, eager=True)

        columns: Sequence[pl.Series | np.ndarray] = [
            filled(stream, pl.String),
            filled(model, pl.String),
            rows,
            pl.Series(labels).gather(pl.Series(truth).replace(UNLABELLED, None)),
            pl.Series(labels).gather(chosen),
            proba[:, POSITIVE],
            np.arange(len(rows)) < n_warm_up_rows,
            *(by_class.get(label, filled(None, pl.Float64)) for label in self._classes),
            *(carried.get(name, filled(None, pl.Null)) for name in self._carried),
        ]
        frame = frame_of(map(pl.Series, columns))
        frame.columns = self._names
        return frame
