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

KEYS = ("stream", "model", "seed")


class Run(NamedTuple):
    stream: str
    model: str
    seed: int
    seconds: float
    windows: pl.DataFrame
    alarms: Mapping[str, list[int]]  # the rows at which each detector fired
    description: str
    megabytes: float  # of all that the model holds at the end
    pooled: Pooled | None = None  # A study keeps only the windows.

    def labelled_windows(self) -> pl.DataFrame:
        keys = {"stream": self.stream, "model": self.model, "seed": self.seed}
        named = (
            pl.lit(value, pl.Int64 if key == "seed" else pl.String).alias(key)
            for key, value in keys.items()
        )
        return self.windows.select(*named, pl.all())

    def summary(self) -> pl.DataFrame:
        """A measure that no window defines is taken over the whole stream."""
        overall = {name: pl.col(f"cumulative_{name}").last() for name in CUMULATIVE_MEASURES}
        if self.pooled:
            figures = self.pooled.figures
            overall = {name: pl.lit(float(figures[f"overall_{name}"][0])) for name in MEASURES}
        means = {
            name: pl.col(name).drop_nans().mean().fill_null(overall.get(name, float("nan")))
            for name in MEASURES
        }
        return self.labelled_windows().select(
            pl.col(KEYS).first(),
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
    """`schema` is that of the rows as they are served."""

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

    def run(self, stream: str, windows: pl.DataFrame, pooled: Pooled | None) -> Run:
        learner, seconds = self.member.learner, self.member.seconds or 0.0
        described = " ".join(repr(learner).split())
        size = megabytes_in(learner)
        return Run(
            stream, self.name, learner.seed_, seconds, windows, self.alarms, described, size, pooled
        )
