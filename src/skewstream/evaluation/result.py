"""What an evaluation found."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from skewstream.calls import suggestion
from skewstream.durations import parse_duration
from skewstream.errors import InputError
from skewstream.evaluation.alarms import score_alarms
from skewstream.evaluation.measures import MEASURES
from skewstream.streams.base import Stream
from skewstream.streams.scenarios.base import Generated

if TYPE_CHECKING:
    from matplotlib.figure import Figure

KEYS = ("stream", "model", "seed")

# With fewer positives than this in a window, the mean of G-means lies well below the true one.
_FEW_POSITIVES = 5


class Run(NamedTuple):
    stream: str
    model: str
    seed: int
    seconds: float
    windows: pl.DataFrame
    alarms: Mapping[str, list[int]]  # the rows at which each detector fired
    description: str

    def labelled_windows(self) -> pl.DataFrame:
        keys = {"stream": self.stream, "model": self.model, "seed": self.seed}
        named = (
            pl.lit(value, pl.Int64 if key == "seed" else pl.String).alias(key)
            for key, value in keys.items()
        )
        return self.windows.select(*named, pl.all())

    def summary(self) -> pl.DataFrame:
        """A measure that no window defines is taken over the whole stream."""
        overall = {name: pl.col(f"cumulative_{name}").last() for name in MEASURES}
        return self.labelled_windows().select(
            pl.col(KEYS).first(),
            pl.col("end").last().alias("rows"),
            *(pl.col(name).drop_nans().mean().fill_null(overall[name]) for name in MEASURES),
            pl.lit(self.seconds).alias("seconds"),
            pl.col("positives").sum(),
            pl.len().alias("windows"),
            pl.col("gmean").is_not_nan().sum().alias("defined_windows"),
            *(value.alias(f"overall_{name}") for name, value in overall.items()),
        )


@dataclass(repr=False)
class Result:
    """Polars frames: `summary`, `windows`, `alarms`, `detector_scores`, and any `predictions`."""

    runs: list[Run]
    streams: dict[str, Stream]
    settings: dict[str, Any]
    predictions: pl.DataFrame | None

    @cached_property
    def summary(self) -> pl.DataFrame:
        """A row per stream and model, the best G-mean first. `overall_` measures pool all rows."""
        table = pl.concat(run.summary() for run in self.runs)
        is_sparse = 2 * pl.col("defined_windows") < pl.col("windows")
        merit = pl.when(is_sparse).then("overall_gmean").otherwise("gmean").fill_nan(None)
        order = pl.col("stream").cast(pl.Enum(list(self.streams)))
        return table.sort(order, -merit, nulls_last=True, maintain_order=True)

    @cached_property
    def windows(self) -> pl.DataFrame:
        return pl.concat(run.labelled_windows() for run in self.runs)

    @cached_property
    def alarms(self) -> pl.DataFrame:
        rows = [
            (run.stream, run.model, detector, row)
            for run in self.runs
            for detector, alarms in run.alarms.items()
            for row in alarms
        ]
        return pl.DataFrame(
            rows, {"stream": str, "model": str, "detector": str, "row": int}, orient="row"
        )

    @cached_property
    def detector_scores(self) -> pl.DataFrame:
        """For the streams whose drifts are known."""
        return pl.DataFrame(
            {"stream": run.stream, "model": run.model, "detector": detector}
            | score_alarms(alarms, self.streams[run.stream].drift_spans)
            for run in self.runs
            for detector, alarms in run.alarms.items()
            if isinstance(self.streams[run.stream], Generated)
        )

    def notes(self, stream: str) -> Iterator[str]:
        """What a reader must know about one stream's figures."""
        row, window = self.summary.filter(stream=stream).row(0, named=True), self.settings["window"]
        source, delay = self.streams[stream], parse_duration(self.settings["delay"], "the delay")
        if source.entities and not (
            source.has_label_times or delay.amount or self.settings["chunk"]
        ):
            yield (
                "The history knew each label before the next row. If labels come later than that, "
                "these figures are too good: say when with --label-time or --delay."
            )
        if row["rows"] < window:
            yield f"The stream is shorter than the window of {window:,}, so it makes one window."
        if undefined := row["windows"] - row["defined_windows"]:
            yield (
                f"{undefined:,} of {row['windows']:,} windows lack a class, so their G-mean is "
                "undefined and left out."
                + " The models are ranked by the overall G-mean."
                * (2 * undefined > row["windows"])
            )
        if row["windows"] > 1 and row["positives"] < _FEW_POSITIVES * row["windows"]:
            yield (
                f"There are only {row['positives'] / row['windows']:.1f} positives in a window: go "
                "by the overall G-mean, which pools all rows, or choose a larger --window."
            )

    def plot(self, measure: str = "gmean", stream: str | None = None) -> "Figure":
        """A column of `windows`, or "minority_share", over time; a panel for each stream."""
        from skewstream.evaluation.figures import curves  # Matplotlib loads slowly.

        known = [*self.runs[0].windows.columns, "minority_share"]
        if measure not in known:
            raise InputError(f"there is no measure {measure!r}.{suggestion(measure, known)}")
        if stream is not None and stream not in self.streams:
            raise InputError(f"there is no stream {stream!r}.{suggestion(stream, self.streams)}")
        shown = {name: s.drift_spans for name, s in self.streams.items() if stream in (None, name)}
        return curves(self.windows, measure, shown, self.alarms)

    def __repr__(self) -> str:
        return repr(
            self.summary.select("stream", "model", "gmean", "recall", "precision", "pr_auc")
        )
