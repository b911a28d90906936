"""Diagnosing a stream, and what that finds."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from sklearn.exceptions import ConvergenceWarning
lazy from matplotlib.figure import Figure

from skewstream.arrays import Floats
from skewstream.cores import single_threaded
from skewstream.diagnosis import sentences
from skewstream.diagnosis.blocks import BlockMeasures, measure_block, widened_blocks
from skewstream.diagnosis.classes import class_sentences, classes_table, tally_classes
from skewstream.diagnosis.events import find_events
from skewstream.diagnosis.example_types import DISTANCES, TYPES
from skewstream.diagnosis.findings import Findings
from skewstream.diagnosis.sample import Sampler
from skewstream.durations import AnyDuration
from skewstream.errors import InputError
from skewstream.explaining.marks import MarkSampler
from skewstream.pipeline.schedules import Schedule
from skewstream.pipeline.served import as_served
from skewstream.progress import progress_bar
from skewstream.schema import NEGATIVE, POSITIVE, UNLABELLED, Schema
from skewstream.streams.base import Block
from skewstream.streams.sources import as_stream, reading_options
lazy from skewstream.diagnosis.figures import FIGURES

_SMALLEST_BLOCK = 10
_MOST_MAP_BLOCKS = 100
_BLOCK_DTYPES: dict[str, Any] = {
    "minority_share": float,
    **dict.fromkeys(TYPES, float),
    "clusters": int,
}
# The leading fields of `Event`, which are shown to users.
_EVENT_DTYPES = {
    "start": int,
    "end": int,
    "criterion": str,
    "value": str,
    "severity": float,
    "speed": str,
    "before": float,
    "after": float,
    "recurring": bool,
}


class Diagnosis(Findings):
    """What `diagnose` found: tables, a summary in words, and figures.

    The tables are Polars frames. `save_report` writes them to a folder, with a page.

    Attributes
    ----------
    blocks : DataFrame
        A row for each block: the minority's share, the share of each example type within it, and
        its number of sub-clusters. The last two are null where the block is not `reliable`, because
        it has too few minority rows.
    classes : DataFrame or None
        If there are more than two classes: each one's example types, and which others it lies
        among.
    stream : Stream
        The rows that were diagnosed.
    settings : dict
        The block size and the distance.

    Examples
    --------
    >>> diagnosis = diagnose("StaticIm10(n_rows=4000)")
    >>> diagnosis.blocks["end"].to_list()
    [2000, 4000]
    >>> diagnosis.summary[1]
    "No lasting drift stands out from the stream's ordinary variation."
    """

    @property
    def marks(self) -> pl.DataFrame:
        """The features that mark the minority, the strongest first."""
        return self.found_marks.table

    @property
    def events(self) -> pl.DataFrame:
        """A row for each drift and criterion: its rows, category, severity and speed.

        If the rows have times, `start_time` and `end_time` give those too.
        """
        rows = [event[: len(_EVENT_DTYPES)] for event in self.found_events]
        events = pl.DataFrame(rows, _EVENT_DTYPES, orient="row")
        if self.sample.times is None:
            return events
        for edge in ("start", "end"):
            times = [
                sentences.time_at(self.sample, row, self.stream.has_dates) for row in events[edge]
            ]
            events = events.with_columns(pl.Series(f"{edge}_time", times, pl.String))
        return events

    @property
    def summary(self) -> list[str]:
        """Paragraphs on what drifted, why the minority is hard, and which models may suit it."""
        paragraphs = sentences.summary(self.stream, self.blocks, self.found_events, self.sample)
        if self.classes is not None:
            paragraphs += class_sentences(self.classes)
        return paragraphs

    def plot(self, figure: str = "share") -> Figure:
        """Draw one of the diagnosis's figures.

        Parameters
        ----------
        figure : {"share", "types", "clusters", "map", "features"}, default="share"
            The minority's share, its example types or its number of sub-clusters over time; a map
            of the sub-clusters; or its mean in the features in which it moved most.

        Returns
        -------
        matplotlib.figure.Figure
            A figure that a notebook shows, and that `savefig` writes to a file.
        """
        if figure not in FIGURES:
            raise InputError(f"there is no figure {figure!r}; there are {', '.join(FIGURES)}")
        return FIGURES[figure](self)

    def __repr__(self) -> str:
        return "\n".join(self.summary)


def diagnose(
    source: Any,
    block: int = 2_000,
    distance: str = "hvdm",
    progress: bool = True,
    *,
    delay: AnyDuration = 0,
    **options: Any,
) -> Diagnosis:
    """Measure why a stream's minority is hard, block by block, and find and name its drifts.

    No model is trained. The rows have the history features that a model would be served.

    Parameters
    ----------
    source : stream, name, path, data frame or pair (X, y)
        The stream to diagnose. A name is that of a scenario.
    block : int, default=2_000
        The number of rows over which each factor is measured, at least 10. Up to ten blocks are
        joined where they hold too few minority rows.
    distance : {"hvdm", "euclidean", "standardised"}, default="hvdm"
        How the neighbours that decide an example's type are found. "hvdm" suits mixed, unscaled and
        missing data. "euclidean" takes the values as they are, and "standardised" first gives each
        feature the same deviation.
    progress : bool, default=True
        Whether to show a bar on a terminal.
    delay : int, str or timedelta, default=0
        How late labels reach the history: a number of rows, or a time such as "7d".
    **options
        The fields of `ReadOptions`, for a source that is a table.

    Returns
    -------
    Diagnosis
        The tables, the summary and the figures.

    References
    ----------
    Brzezinski, Minku, Pewinski, Stefanowski & Szumaczuk (2021), "The impact of data difficulty
    factors on classification of imbalanced and concept drifting data streams", Knowledge and
    Information Systems 63.

    Examples
    --------
    >>> events = diagnose("StaticIm20_Im5(n_rows=6000)", block=500).events
    >>> events.filter(criterion="ratio")["value"].to_list()
    ['dynamic']
    """
    if not isinstance(block, int | np.integer) or block < _SMALLEST_BLOCK:
        raise InputError(f"a block must be {_SMALLEST_BLOCK} rows or more, not {block!r}")
    if distance not in DISTANCES:
        raise InputError(f"the distance must be one of {', '.join(DISTANCES)}, not {distance!r}")
    source = as_stream(source, reading_options(options, "diagnose"))
    stream = as_served(source, Schedule(delay))
    stream.require_two_classes()
    sampler = Sampler(stream)
    mark_sampler = MarkSampler(stream.schema, source.history, stream.require_end())

    def tasks() -> Iterator[Any]:
        """Feed the samplers, which need the blocks in order, and leave the rest to threads."""
        for start, rows in widened_blocks(stream, block):
            sampler.add(start, rows)
            times = np.full(len(rows.y), np.nan) if rows.times is None else rows.times
            dates = times * (stream.seconds_per_unit or np.nan)
            positive_or_not = np.where(rows.y > POSITIVE, NEGATIVE, rows.y)
            mark_sampler.add(start, rows.X, positive_or_not, dates)
            yield delayed(_measure)(start, rows, stream.schema, distance)

    table_rows: list[dict[str, Any]] = []
    map_blocks = []
    map_stride = stream.require_end() // (block * _MOST_MAP_BLOCKS) + 1
    class_tallies = np.zeros((1, 1))
    with (
        single_threaded(),
        warnings.catch_warnings(),
        progress_bar(stream.name, stream.n_rows, progress) as advance,
    ):
        # A search for sub-clusters that does not settle is reported as a missing count.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "All samples have mutually equal similarities")
        threads = Parallel(-1, prefer="threads", return_as="generator", batch_size=1)
        for measures, tallies in threads(tasks()):
            if len(table_rows) % map_stride == 0:
                map_blocks.append(measures)
            table_rows.append(measures.row)
            class_tallies = class_tallies + tallies
            advance(measures.row["end"] - measures.row["start"])
        sample = sampler.finish()
        events = find_events(sample)
    return Diagnosis(
        stream=stream,
        settings={"block": block, "distance": distance},
        blocks=pl.DataFrame(table_rows, schema_overrides=_BLOCK_DTYPES, infer_schema_length=None),
        found_events=events,
        map_blocks=map_blocks,
        sample=sample,
        found_marks=mark_sampler.marks(),
        classes=classes_table(class_tallies, stream.schema) if class_tallies.any() else None,
    )


def _measure(
    start: int, block: Block, schema: Schema, distance: str
) -> tuple[BlockMeasures, Floats | float]:
    """Measure a block, and tally its classes if there are more than two."""
    X, y, *_ = block.take(block.y != UNLABELLED)
    tallies = tally_classes(X, y, schema, distance) if schema.n_classes > 2 else 0.0
    return measure_block(start, block, schema, distance), tallies
