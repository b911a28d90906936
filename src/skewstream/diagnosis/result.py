"""Diagnosing a stream, and what that finds."""

import warnings
from typing import Any

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from sklearn.exceptions import ConvergenceWarning
lazy from matplotlib.figure import Figure

from skewstream.arrays import Floats
from skewstream.cores import single_threaded
from skewstream.diagnosis import sentences
from skewstream.diagnosis.blocks import Measured, measure, widened_blocks
from skewstream.diagnosis.classes import class_sentences, classes_table, tally_classes
from skewstream.diagnosis.events import Event, find_events
from skewstream.diagnosis.example_types import DISTANCES, TYPES
from skewstream.diagnosis.findings import Findings
from skewstream.diagnosis.sample import Sampler
from skewstream.durations import AnyDuration
from skewstream.errors import InputError
from skewstream.explaining.marks import MarkSampler
from skewstream.pipeline.schedules import Schedule
from skewstream.pipeline.served import as_served
from skewstream.progress import progress_bar
from skewstream.schema import NEGATIVE, POSITIVE, UNLABELLED
from skewstream.streams.base import Block
from skewstream.streams.sources import as_stream, reading_options
lazy from skewstream.diagnosis.figures import FIGURES

_MOST_MAPPED_BLOCKS = 100
_BLOCK_TYPES: dict[str, Any] = {
    "minority_share": float,
    **dict.fromkeys(TYPES, float),
    "clusters": int,
}
_EVENT_TYPES = dict(
    zip(Event._fields, (int, int, str, str, float, str, float, float, bool), strict=False)
)


class Diagnosis(Findings):
    """`blocks`, `events` and `marks` are Polars frames, and `summary` says the same in words."""

    @property
    def marks(self) -> pl.DataFrame:
        """The features that mark the minority, the strongest first."""
        return self.found_marks.table

    @property
    def events(self) -> pl.DataFrame:
        rows = [event[: len(_EVENT_TYPES)] for event in self.found]
        events = pl.DataFrame(rows, _EVENT_TYPES, orient="row")
        if self.sample.times is None:
            return events
        times = (
            pl.Series(
                f"{edge}_time",
                [
                    sentences.time_at(self.sample, row, self.stream.has_dates)
                    for row in events[edge]
                ],
                pl.String,
            )
            for edge in ("start", "end")
        )
        return events.with_columns(times)

    @property
    def summary(self) -> list[str]:
        of_classes = [] if self.classes is None else class_sentences(self.classes)
        return [*sentences.summary(self.stream, self.blocks, self.found, self.sample), *of_classes]

    def plot(self, figure: str = "share") -> Figure:
        """One of "share", "types", "clusters", "map" and "features"."""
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
    """Measure a stream's difficulty factors in blocks of rows, and find and name its drifts.

    The rows have the history features that a model would be served.

    Parameters
    ----------
    source : stream, name, path, data frame or pair (X, y)
        The rows.
    block : int, default=2_000
        The rows over which each factor is measured.
    distance : {"hvdm", "euclidean", "standardised"}, default="hvdm"
        For example types. "hvdm" suits mixed, unscaled and missing data, and "euclidean" takes the
        values as they are.
    progress : bool, default=True
        Whether to show a bar on a terminal.
    delay : int, str or timedelta, default=0
        How late labels reach the history: a number of rows, or a time such as "7d".
    **options
        The fields of `ReadOptions`, for a source that is a table.

    Examples
    --------
    >>> events = diagnose("StaticIm20_Im5(n_rows=20000)").events
    >>> events.filter(criterion="ratio")["value"].to_list()
    ['dynamic']
    """
    if not isinstance(block, int | np.integer) or block < 10:
        raise InputError(f"a block must be 10 rows or more, not {block!r}")
    if distance not in DISTANCES:
        raise InputError(f"the distance must be one of {', '.join(DISTANCES)}, not {distance!r}")
    source = as_stream(source, reading_options(options, "diagnose"))
    stream = as_served(source, Schedule(delay))
    stream.require_two_classes()
    sampler, mapped = Sampler(stream), []
    mark_sampler = MarkSampler(stream.schema, source.history, stream.require_end())
    has_many_classes, tallies = stream.schema.n_classes > 2, np.zeros((1, 1))
    rows: list[dict[str, Any]] = []
    stride = stream.require_end() // (block * _MOST_MAPPED_BLOCKS) + 1

    def tasks() -> Any:
        for start, own in widened_blocks(stream, block):
            sampler.add(start, own)
            seconds = np.full(len(own.y), np.nan) if own.times is None else own.times
            sides = np.where(own.y > POSITIVE, NEGATIVE, own.y)
            mark_sampler.add(start, own.X, sides, seconds * (stream.seconds_per_unit or np.nan))
            yield delayed(measure_all)(start, own)

    def measure_all(start: int, own: Block) -> tuple[Measured, Floats | float]:
        X, y, *_ = own.take(own.y != UNLABELLED)
        by_class = tally_classes(X, y, stream.schema, distance) if has_many_classes else 0.0
        return measure(start, own, stream.schema, distance), by_class

    with (
        single_threaded(),
        warnings.catch_warnings(),
        progress_bar(stream.name, stream.n_rows, progress) as advance,
    ):
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "All samples have mutually equal similarities")
        for measured, by_class in Parallel(
            -1, prefer="threads", return_as="generator", batch_size=1
        )(tasks()):
            mapped += [measured] * (len(rows) % stride == 0)
            rows.append(measured.row)
            tallies = tallies + by_class
            advance(measured.row["end"] - measured.row["start"])
        sample = sampler.finish()
        found = find_events(sample)
    blocks = pl.DataFrame(rows, schema_overrides=_BLOCK_TYPES, infer_schema_length=None)
    settings = {"block": block, "distance": distance}
    classes = classes_table(tallies, stream.schema) if tallies.any() else None
    return Diagnosis(stream, settings, blocks, found, mapped, sample, mark_sampler.marks(), classes)
