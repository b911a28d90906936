"""One model on one stream: what is kept while it runs, and what is left of it afterwards."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import polars as pl
from sklearn.base import clone

from skewstream.adapters.any_model import as_learner
from skewstream.evaluation.measures import MACRO_MEASURES, MEASURES
from skewstream.evaluation.pooled import Pooled
from skewstream.evaluation.scoreboard import CUMULATIVE_MEASURES, Scoreboard
from skewstream.evaluation.spool import Spool
from skewstream.learners.size import megabytes_in
from skewstream.pipeline.pipeline import Member
from skewstream.schema import Schema

_KEYS = ("stream", "model", "seed")


class Run(NamedTuple):
    """The results of one model on one stream with one seed."""

    stream: str
    model: str
    seed: int
    seconds: float  # that the model took to predict and to learn
    windows: pl.DataFrame  # each measure in each window
    alarms: Mapping[str, list[int]]  # the rows at which each detector fired
    description: str  # the model's class and parameters
    megabytes: float  # of all that the model holds at the end
    pooled: Pooled | None = None  # A study keeps only the windows.

    def windows_with_keys(self) -> pl.DataFrame:
        """Return the windows, after the columns `stream`, `model` and `seed`."""
        return self.windows.select(
            pl.lit(self.stream, pl.String).alias("stream"),
            pl.lit(self.model, pl.String).alias("model"),
            pl.lit(self.seed, pl.Int64).alias("seed"),
            pl.all(),
        )

    def summary(self) -> pl.DataFrame:
        """Return the run's row of the summary.

        A measure is its mean over the windows, or is taken over the whole stream if no window
        defines it.
        """
        overall = {name: pl.col(f"cumulative_{name}").last() for name in CUMULATIVE_MEASURES}
        if self.pooled:
            measures = self.pooled.measures
            overall = {name: pl.lit(float(measures[f"overall_{name}"][0])) for name in MEASURES}
        means = {
            name: pl.col(name).drop_nans().mean().fill_null(overall.get(name, float("nan")))
            for name in MEASURES
        }
        return self.windows_with_keys().select(
            pl.col(_KEYS).first(),
            pl.col("end").last().alias("rows"),
            *(mean for name, mean in means.items() if name not in MACRO_MEASURES),
            pl.lit(self.seconds).alias("seconds"),
            pl.col("positives").sum(),
            pl.len().alias("windows"),
            pl.col("gmean").is_not_nan().sum().alias("defined_windows"),
            *(value.alias(f"overall_{name}") for name, value in overall.items()),
            *(means[name] for name in MACRO_MEASURES),
            pl.lit(self.megabytes).alias("megabytes"),
        )


class Trial:
    """A fresh copy of a model and its detectors, with what they gather during a backtest.

    `schema` is that of the rows as they are served, history features included.
    """

    def __init__(
        self, name: str, template: Any, detectors: Mapping[str, Any], schema: Schema, seed: int
    ) -> None:
        self.name = name
        self.member = Member(
            as_learner(template).start(schema, seed),
            {key: clone(detector).start(schema, seed) for key, detector in detectors.items()},
        )
        self.alarms: dict[str, list[int]] = {key: [] for key in detectors}
        self.scoreboard, self.answers = Scoreboard(schema.n_classes), Spool()

    def finish(self, stream: str, windows: pl.DataFrame, pooled: Pooled | None) -> Run:
        """Keep the results, without the model."""
        learner = self.member.learner
        return Run(
            stream=stream,
            model=self.name,
            seed=learner.seed_,
            seconds=self.member.seconds or 0.0,
            windows=windows,
            alarms=self.alarms,
            description=" ".join(repr(learner).split()),
            megabytes=megabytes_in(learner),
            pooled=pooled,
        )
