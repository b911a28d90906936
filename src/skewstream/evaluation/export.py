"""The features that models are served, as a table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from skewstream.durations import AnyDuration
from skewstream.formats.frames import frame_of
from skewstream.pipeline.schedules import Schedule
from skewstream.pipeline.served import ServedStream
from skewstream.streams.base import Stream
from skewstream.streams.sources import as_stream, reading_options
from skewstream.streams.table import TableStream
from skewstream.streams.writing import frames_of


def features(source: Any, *, delay: AnyDuration = 0, **options: Any) -> pl.DataFrame:
    """Return the features that a backtest would serve for each row, with the row's label.

    A row's history features come only from earlier rows, and from the labels that were known by
    then. So any other model can be trained on them without seeing the future.

    Parameters
    ----------
    source : stream, path, scenario's name or data frame
        The rows.
    delay : int, str or timedelta, default=0
        How late labels come: a number of rows, or a time such as "7d".
    **options
        The fields of `ReadOptions`, for a source that is a table.

    Returns
    -------
    DataFrame
        The rows in the order of their arrival. `row` is each one's place in the source, from 0;
        after it come the id and the time if there are any, the features, and the label.

    Examples
    --------
    >>> rows = [{"shop": shop, "amount": 5, "fraud": shop == "b"} for shop in "abaab"]
    >>> features(rows, entity="shop")["shop: positives in a row"].round(2).to_list()
    [0.0, 0.0, 0.0, 0.0, 0.69]
    """
    stream = as_stream(source, reading_options(options, "features"))
    return pl.concat(feature_frames(stream, delay), how="vertical_relaxed")


def feature_frames(stream: Stream, delay: AnyDuration) -> Iterator[pl.DataFrame]:
    """Yield the table of `features` in parts. Only the rows' ids and times are held whole."""
    keys = stream.key_columns() if isinstance(stream, TableStream) else None
    first = 0
    for frame in frames_of(ServedStream(stream, Schedule(delay)), whole_labels_as_numbers=True):
        end = first + len(frame)
        row_keys = pl.DataFrame({"row": np.arange(first, end)}) if keys is None else keys[first:end]
        first = end
        names = [f"{name}_" if name in frame.columns else name for name in row_keys.columns]
        whole = frame_of([*row_keys.get_columns(), *frame.get_columns()])
        whole.columns = [*names, *frame.columns]
        yield whole
