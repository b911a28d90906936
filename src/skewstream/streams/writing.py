"""A stream's rows with their names, categories and labels back: as frames, a table or a file."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from skewstream.disk import AnyPath
from skewstream.formats.series import kind_of_type
from skewstream.formats.table import Cells, Column, Table, position_names
from skewstream.formats.writing import write_frames
from skewstream.schema import UNLABELLED
from skewstream.streams.base import Stream


def frames_of(stream: Stream, whole_labels_as_numbers: bool = False) -> Iterator[pl.DataFrame]:
    """A frame for each block. Categories and labels are enums, unless labels are to be numbers."""
    stream.require_end()
    schema, places = stream.schema, position_names(stream.schema.n_features + 1)
    for block in stream.blocks():
        frame = pl.from_numpy(block.X, places[:-1], orient="row").fill_nan(None)
        columns = [
            _decoded(frame[place], feature.categories).alias(place)
            for place, feature in zip(places, schema.features, strict=False)
            if feature.categories
        ]
        labels = _decoded(pl.Series(block.y).replace(UNLABELLED, None), schema.classes)
        if whole_labels_as_numbers and all(type(label) is int for label in schema.classes):
            labels = labels.cast(pl.String).cast(pl.Int64)
        frame = frame.with_columns(columns).hstack([labels.alias(places[-1])])
        frame.columns = [*schema.names, schema.target]
        yield frame


def _decoded(codes: pl.Series, values: Iterable[Any]) -> pl.Series:
    texts = [str(value) for value in values]
    return pl.Series(texts, dtype=pl.Enum(texts)).gather(codes.cast(pl.Int64))


def write(stream: Stream, path: AnyPath, truth: Iterable[pl.DataFrame] | None = None) -> None:
    """Write a stream's features and labels to a file, with their names and categories.

    The file appears only once it is whole, and replaces any other of that name.

    Parameters
    ----------
    stream : Stream
        The rows to write. It must have an end.
    path : str or path
        Its name ends in .csv, .tsv, .jsonl, .parquet or .arff, perhaps followed by .gz.
    truth : iterable of polars.DataFrame, default=None
        Further columns for each block, which go in front, such as those of `Scenario.truth`.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from skewstream import read
    >>> stream = read([[0.2, "web"], [0.9, "shop"]], ["ok", "fraud"])
    >>> with TemporaryDirectory() as folder:
    ...     write(stream, path := Path(folder) / "rows.csv")
    ...     print(path.read_text(), end="")
    x0,x1,y
    0.2,web,ok
    0.9,shop,fraud
    """
    frames: Iterable[pl.DataFrame]
    if hasattr(stream, "log"):  # A scenario of raw events keeps its ids and times.
        frames = stream.log()
    else:
        is_arff = ".arff" in Path(path).name.lower()  # Its header must list the classes.
        frames = frames_of(stream, whole_labels_as_numbers=not is_arff)
    if truth is not None:
        frames = (known.hstack(frame) for known, frame in zip(truth, frames, strict=True))
    write_frames(frames, path)


class FramesTable(Table):
    """A table of the frames that `make_frames` gives, anew for each pass."""

    line_word = "row"

    def __init__(
        self,
        name: str,
        make_frames: Callable[[], Iterator[pl.DataFrame]],
        target: str | None = None,
    ) -> None:
        super().__init__(name)
        self._make_frames, self.target = make_frames, target
        types = next(make_frames()).schema
        self.declare([Column(name, kind_of_type(dtype)) for name, dtype in types.items()])

    def parts(self) -> Iterator[Cells]:
        first = 1
        for frame in self._make_frames():
            yield self.cells(frame, np.arange(first, first + len(frame)))
            first += len(frame)
