"""What an evaluation found."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl
lazy from matplotlib.figure import Figure

from skewstream.calls import suggestion
from skewstream.charts import Chart
from skewstream.errors import InputError
from skewstream.evaluation import figures
from skewstream.evaluation.alarms import score_alarms
from skewstream.evaluation.backtest import Backtest
from skewstream.evaluation.measures import MEASURES
from skewstream.evaluation.standings import Standings, best_first
from skewstream.evaluation.trial import Run
from skewstream.evaluation.verdict import verdict
from skewstream.streams.base import Stream
from skewstream.streams.scenarios.base import Generated
lazy from skewstream.plotting import draw

# With fewer positives than this in a window, the mean of G-means lies well below the true one.
_FEW_POSITIVES = 5


@dataclass(repr=False)
class Result:
    """What `evaluate` returns. Its tables are Polars frames.

    Attributes
    ----------
    summary
        A row for each stream and model, the best first. A plain measure is a mean over windows,
        and one that starts with `overall_` is taken over all scored rows.
    windows
        Each measure in each window, and up to its end.
    intervals
        Each headline figure with its 95 % interval, and how far it lies behind the leader's.
    budgets
        For each of some hundreds of thresholds, the alerts that it raises and what they catch.
    reliability
        For each range of probabilities, the share of its rows that were positive.
    classes, confusion
        Each class's recall and precision; the rows by label and prediction.
    marks
        The features that mark the minority.
    alarms, detector_scores
        When the detectors fired; how that fits the known drifts.
    predictions
        Each row's prediction, if they were asked for.
    """

    runs: list[Run]
    streams: dict[str, Stream]
    settings: dict[str, Any]
    predictions: pl.DataFrame | None
    backtests: dict[str, Backtest] = field(default_factory=dict, kw_only=True)  # A study has none.

    @cached_property
    def standings(self) -> dict[str, Standings]:
        return {
            name: Standings(backtest, [run for run in self.runs if run.stream == name])
            for name, backtest in self.backtests.items()
        }

    @cached_property
    def summary(self) -> pl.DataFrame:
        if self.standings:
            return self._of_all_streams(lambda own: own.summary)
        table = best_first(
            pl.concat(run.summary() for run in self.runs), self.settings["rank_by"][0]
        )
        return table.sort(pl.col("stream").cast(pl.Enum(list(self.streams))), maintain_order=True)

    def _of_all_streams(self, table_of: Callable[[Standings], pl.DataFrame]) -> pl.DataFrame:
        if not self.standings:
            raise InputError("a study keeps only its windows; `evaluate` gives this table")
        return pl.concat(map(table_of, self.standings.values()))

    @property
    def intervals(self) -> pl.DataFrame:
        return self._of_all_streams(lambda own: own.intervals)

    @property
    def budgets(self) -> pl.DataFrame:
        return self._of_all_streams(lambda own: own.budgets)

    @property
    def reliability(self) -> pl.DataFrame:
        return self._of_all_streams(lambda own: own.reliability)

    @property
    def classes(self) -> pl.DataFrame:
        return self._of_all_streams(lambda own: own.classes)

    @property
    def confusion(self) -> pl.DataFrame:
        return self._of_all_streams(lambda own: own.confusion)

    @property
    def marks(self) -> pl.DataFrame:
        def table(own: Standings) -> pl.DataFrame:
            return own.marks.table.select(pl.lit(own.backtest.name).alias("stream"), pl.all())

        return self._of_all_streams(table)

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

    def _require_stream(self, stream: str) -> str:
        if stream not in self.streams:
            raise InputError(f"there is no stream {stream!r}.{suggestion(stream, self.streams)}")
        return stream

    def _standings_of(self, stream: str) -> Standings:
        if self._require_stream(stream) not in self.standings:
            raise InputError("a study keeps only its windows; `evaluate` gives this")
        return self.standings[stream]

    def verdict(self, stream: str | None = None) -> list[str]:
        """Sentences on which model to use and what to expect; by default for the first stream."""
        return verdict(self._standings_of(stream or next(iter(self.streams))))

    def notes(self, stream: str) -> Iterator[str]:
        """What a reader must know about one stream's figures."""
        standings = self.standings.get(self._require_stream(stream))
        if standings:
            yield from standings.protocol.notes()
        if standings and standings.protocol.ranked_by not in MEASURES:
            return  # The rest is about means over windows.
        row = self.summary.filter(stream=stream).row(0, named=True)
        if row["windows"] == 1:
            yield "The stream is no longer than the window, so it makes one window."
        if undefined := row["windows"] - row["defined_windows"]:
            is_overall = standings and standings.ranked_by == "overall_gmean"
            yield (
                f"{undefined:,} of {row['windows']:,} windows lack a class, so their G-mean is "
                "undefined and left out."
                + " The models are ranked by the overall G-mean."
                * bool(is_overall)
            )
        is_thin = row["positives"] < _FEW_POSITIVES * row["windows"]
        if row["windows"] > 1 and is_thin and self.streams[stream].schema.n_classes == 2:
            yield (
                f"There are only {row['positives'] / row['windows']:.1f} positives in a window: go "
                "by the overall G-mean, which pools all rows, or choose a larger --window."
            )

    def chart(self, kind: str, stream: str) -> Chart:
        """What `plot` draws for one stream."""
        known = [*self.runs[0].windows.columns, "minority_share", *figures.OF_ALL_ROWS]
        if kind not in known or kind == "end_time":
            raise InputError(f"there is no measure {kind!r}.{suggestion(kind, known)}")
        if kind in figures.OF_ALL_ROWS:
            return figures.OF_ALL_ROWS[kind](self._standings_of(stream))
        windows, alarms = (
            table.filter(stream=self._require_stream(stream))
            for table in (self.windows, self.alarms)
        )
        standings = self.standings.get(stream)
        models = list(standings.pooled) if standings else None
        return figures.over_time(windows, kind, self.streams[stream].drift_spans, alarms, models)

    def plot(self, measure: str = "gmean", stream: str | None = None) -> Figure:
        """A Matplotlib figure with a panel for each stream.

        Parameters
        ----------
        measure : str, default="gmean"
            A column of `windows` or "minority_share", which is shown over time; or one of
            "precision_recall", "budget", "amount_budget", "reliability" and "marks".
        stream : str, default=None
            The name of the only stream to show.
        """
        names = self.streams if stream is None else [stream]
        return draw({name: self.chart(measure, name) for name in names})

    def __repr__(self) -> str:
        is_pooled = any(own.protocol.is_pooled for own in self.backtests.values())
        shown = ("overall_" * is_pooled + m for m in ("gmean", "recall", "precision", "pr_auc"))
        return repr(self.summary.select("stream", "model", *shown))
