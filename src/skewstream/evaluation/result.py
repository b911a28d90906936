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
    """What `evaluate` found: tables, a verdict in words, and charts.

    The tables are Polars frames, with the columns `stream` and `model` where those apply.
    `save_report` writes them to a folder, with a page.

    Attributes
    ----------
    streams : dict of Stream
        The streams that were run, by name.
    settings : dict
        The options of the evaluation.
    predictions : DataFrame or None
        Each row's label, prediction and probability, if `evaluate` was asked to keep them.

    Examples
    --------
    >>> import skewstream as ss
    >>> result = ss.evaluate("StaticIm10(n_rows=5000)", "uob")
    >>> result.windows["end"].to_list()
    [1000, 2000, 3000, 4000, 5000]
    >>> result.summary["gmean"].item() > 0.9
    True
    """

    runs: list[Run]
    streams: dict[str, Stream]
    settings: dict[str, Any]
    predictions: pl.DataFrame | None
    backtests: dict[str, Backtest] = field(default_factory=dict, kw_only=True)  # A study has none.

    @cached_property
    def standings(self) -> dict[str, Standings]:
        """The comparison of the models on each stream, from which the tables are joined."""
        return {
            name: Standings(backtest, [run for run in self.runs if run.stream == name])
            for name, backtest in self.backtests.items()
        }

    @cached_property
    def summary(self) -> pl.DataFrame:
        """A row for each stream and model, with each stream's best model first.

        A column such as `gmean` is a mean over windows, and `overall_gmean` is taken over all
        scored rows.
        """
        if self.standings:
            return self._of_all_streams(lambda standings: standings.summary)
        # A study has no standings, so its runs are sorted here.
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
        """Each headline figure with its 95 % interval, and its gap to the leader's."""
        return self._of_all_streams(lambda standings: standings.intervals)

    @property
    def budgets(self) -> pl.DataFrame:
        """For some hundreds of thresholds, the alerts that each raises and what they catch."""
        return self._of_all_streams(lambda standings: standings.budgets)

    @property
    def reliability(self) -> pl.DataFrame:
        """For each range of probabilities, the share of its rows that were positive."""
        return self._of_all_streams(lambda standings: standings.reliability)

    @property
    def classes(self) -> pl.DataFrame:
        """Each class's number of rows, recall and precision."""
        return self._of_all_streams(lambda standings: standings.classes)

    @property
    def confusion(self) -> pl.DataFrame:
        """The number of rows for each pair of a label and a prediction that occurred."""
        return self._of_all_streams(lambda standings: standings.confusion)

    @property
    def marks(self) -> pl.DataFrame:
        """The features that set the minority apart, the strongest first."""

        def table(standings: Standings) -> pl.DataFrame:
            return standings.marks.table.select(
                pl.lit(standings.backtest.name).alias("stream"), pl.all()
            )

        return self._of_all_streams(table)

    @cached_property
    def windows(self) -> pl.DataFrame:
        """Each measure in each window and, as `cumulative_…`, up to the window's end."""
        return pl.concat(run.windows_with_keys() for run in self.runs)

    @cached_property
    def alarms(self) -> pl.DataFrame:
        """The row at which each detector fired, for each of its alarms."""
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
        """Each detector's missed drifts, delay and false alarms, where drifts are known."""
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
        """Say which model to use, and what to expect of it.

        Parameters
        ----------
        stream : str, default=None
            The name of the stream. By default it is the first.

        Returns
        -------
        list of str
            The paragraphs.
        """
        return verdict(self._standings_of(stream or next(iter(self.streams))))

    def notes(self, stream: str) -> Iterator[str]:
        """Yield what a reader must know before trusting one stream's figures.

        Parameters
        ----------
        stream : str
            The name of the stream.

        Yields
        ------
        str
            A note, such as that the first rows were not scored.
        """
        standings = self.standings.get(self._require_stream(stream))
        if standings:
            yield from standings.protocol.notes()
        if standings and standings.protocol.ranked_by not in MEASURES:
            return  # The rest is about means over windows.
        row = self.summary.filter(stream=stream).row(0, named=True)
        if row["windows"] == 1:
            yield "The stream is no longer than the window, so it makes one window."
        if n_undefined := row["windows"] - row["defined_windows"]:
            note = (
                f"{n_undefined:,} of {row['windows']:,} windows lack a class, so their G-mean is "
                "undefined and left out."
            )
            if standings and standings.ranked_by == "overall_gmean":
                note += " The models are ranked by the overall G-mean."
            yield note
        has_few_positives = row["positives"] < _FEW_POSITIVES * row["windows"]
        if row["windows"] > 1 and has_few_positives and self.streams[stream].schema.n_classes == 2:
            yield (
                f"There are only {row['positives'] / row['windows']:.1f} positives in a window: go "
                "by the overall G-mean, which pools all rows, or choose a larger --window."
            )

    def chart(self, kind: str, stream: str) -> Chart:
        """Return the lines and axes that `plot` would draw for one stream.

        Parameters
        ----------
        kind : str
            Any value that `plot` takes as its `measure`.
        stream : str
            The name of the stream.

        Returns
        -------
        Chart
            A description that depends on no plotting library.
        """
        known = [*self.runs[0].windows.columns, "minority_share", *figures.POOLED_CHARTS]
        if kind not in known or kind == "end_time":
            raise InputError(f"there is no measure {kind!r}.{suggestion(kind, known)}")
        if kind in figures.POOLED_CHARTS:
            return figures.POOLED_CHARTS[kind](self._standings_of(stream))
        windows, alarms = (
            table.filter(stream=self._require_stream(stream))
            for table in (self.windows, self.alarms)
        )
        standings = self.standings.get(stream)
        models = list(standings.pooled) if standings else None
        return figures.over_time(windows, kind, self.streams[stream].drift_spans, alarms, models)

    def plot(self, measure: str = "gmean", stream: str | None = None) -> Figure:
        """Draw a measure over time, or one of the charts over all rows.

        Parameters
        ----------
        measure : str, default="gmean"
            A column of `windows` or "minority_share", which is shown over time; or one of
            "precision_recall", "budget", "amount_budget", "reliability" and "marks".
        stream : str, default=None
            The name of the only stream to show. By default each stream has a panel.

        Returns
        -------
        matplotlib.figure.Figure
            A figure that a notebook shows, and that `savefig` writes to a file.
        """
        names = self.streams if stream is None else [stream]
        return draw({name: self.chart(measure, name) for name in names})

    def __repr__(self) -> str:
        is_pooled = any(backtest.protocol.is_pooled for backtest in self.backtests.values())
        prefix = "overall_" if is_pooled else ""
        shown = (prefix + name for name in ("gmean", "recall", "precision", "pr_auc"))
        return repr(self.summary.select("stream", "model", *shown))
