"""How the models on one stream compare, as tables."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from skewstream.evaluation.backtest import Backtest
from skewstream.evaluation.bootstrap import margin_of
from skewstream.evaluation.measures import ACTUAL, MEASURES, measures_of
from skewstream.evaluation.pooled import Pooled
from skewstream.evaluation.protocol import LOWER_IS_BETTER, POOLED_ONLY
from skewstream.evaluation.trial import Run
from skewstream.explaining.marks import Marks

# With fewer rows of the minority, or with them in fewer stretches, resamples say nothing.
_FEWEST_MINORITY_ROWS, _FEWEST_STRETCHES = 20, 5
_RANGES = {"kappa": (-1.0, 1.0), "overall_kappa": (-1.0, 1.0)}


class Estimate(NamedTuple):
    """A figure and its interval, whose ends are NaN if there is too little to go by."""

    value: float
    low: float
    high: float


def best_first(summary: pl.DataFrame, column: str) -> pl.DataFrame:
    """One stream's rows. If most windows lack a class, G-means are compared over all rows."""
    merit = pl.col(column)
    if column == "gmean":
        merit = pl.when(is_sparse()).then("overall_gmean").otherwise(merit)
    merit = merit if column in LOWER_IS_BETTER else -merit
    return summary.sort(merit.fill_nan(None), nulls_last=True, maintain_order=True)


def is_sparse() -> pl.Expr:
    return 2 * pl.col("defined_windows") < pl.col("windows")


class Standings:
    """The runs of one backtest. Its tables start with the columns `stream` and `model`."""

    def __init__(self, backtest: Backtest, runs: list[Run]) -> None:
        self.backtest, self.protocol = backtest, backtest.protocol
        pooled = {run.model: run.pooled for run in runs if run.pooled}
        rows = pl.concat(self._summary_row(run, pooled[run.model]) for run in runs)
        self.ranked_by = self.protocol.ranked_by
        if self.ranked_by == "gmean" and rows.select(is_sparse().all()).item():
            self.ranked_by = "overall_gmean"
        self.summary = best_first(rows, self.ranked_by)
        self.pooled = {model: pooled[model] for model in self.summary["model"]}  # the best first
        self.leader = self.summary["model"][0]

    def _summary_row(self, run: Run, pooled: Pooled) -> pl.DataFrame:
        backtest = self.backtest
        figures = {name: pooled.figures.get(name, [np.nan])[0] for name in POOLED_ONLY} | {
            "amount_caught": pooled.amount_caught,
            "mean_probability": pooled.mean_probability,
            "alerts_per_day": pooled.n_alerts / backtest.n_days if backtest.has_days else np.nan,
        }
        return run.summary().with_columns(
            scored_rows=pl.lit(backtest.n_rows, pl.Int64),
            alerts=pl.lit(pooled.n_alerts, pl.Int64),
            **{name: pl.lit(float(value)) for name, value in figures.items()},
        )

    @property
    def class_sizes(self) -> np.ndarray:
        """How many of the scored rows each class has."""
        return self.backtest.counts_of_no_change[ACTUAL]

    @property
    def has_intervals(self) -> bool:
        minority = self.pooled[self.leader].minority_by_stretch
        n_rows, n_stretches = int(minority.sum()), int(np.count_nonzero(minority))
        return n_rows >= _FEWEST_MINORITY_ROWS and n_stretches >= _FEWEST_STRETCHES

    def estimate(self, model: str, column: str) -> Estimate:
        value, low, high = self._estimate(self.pooled[model].figures[column])
        return Estimate(value, *np.clip([low, high], *_RANGES.get(column, (0.0, 1.0))))

    def lead_over(self, model: str, column: str) -> Estimate:
        """By how much the leader is better. The interval is of the difference itself."""
        leader, other = (self.pooled[name].figures[column] for name in (self.leader, model))
        return self._estimate(other - leader if column in LOWER_IS_BETTER else leader - other)

    def _estimate(self, values: np.ndarray) -> Estimate:
        margin = margin_of(values) if self.has_intervals else np.nan
        return Estimate(float(values[0]), values[0] - margin, values[0] + margin)

    def of_no_change(self) -> dict[str, float]:
        """What repeating the last known label would score, whether or not that was a model."""
        measures = measures_of(self.backtest.counts_of_no_change[None])
        return {name: float(values[0]) for name, values in measures.items()}

    def _stacked(self, tables: dict[str, pl.DataFrame]) -> pl.DataFrame:
        stream = pl.lit(self.backtest.name).alias("stream")
        return pl.concat(
            table.select(stream, pl.lit(model).alias("model"), pl.all())
            for model, table in tables.items()
        )

    @cached_property
    def intervals(self) -> pl.DataFrame:
        names = ["measure", *Estimate._fields, "behind_leader", "behind_low", "behind_high"]
        prefix = "overall_" * self.protocol.is_pooled
        shown = {*(prefix + name for name in MEASURES), *POOLED_ONLY, self.ranked_by}

        def table(model: str) -> pl.DataFrame:
            rows = [
                (column, *self.estimate(model, column), *self.lead_over(model, column))
                for column in self.pooled[model].figures
                if column in shown and ("amount" not in column or self.protocol.amount)
            ]
            return pl.DataFrame(rows, names, orient="row")

        return self._stacked({model: table(model) for model in self.pooled})

    @cached_property
    def budgets(self) -> pl.DataFrame:
        n_days = self.backtest.n_days if self.backtest.has_days else np.nan
        budgets = self._stacked({model: own.budgets for model, own in self.pooled.items()})
        return budgets.with_columns(alerts_per_day=pl.col("alerts") / n_days)

    @cached_property
    def reliability(self) -> pl.DataFrame:
        return self._stacked({model: own.reliability for model, own in self.pooled.items()})

    @property
    def labels(self) -> list[str]:
        return [str(label) for label in self.backtest.schema.classes]

    @cached_property
    @np.errstate(invalid="ignore")
    def classes(self) -> pl.DataFrame:
        def table(confusion: np.ndarray) -> pl.DataFrame:
            correct, rows, predicted = confusion.diagonal(), confusion.sum(1), confusion.sum(0)
            shares = {"recall": correct / rows, "precision": correct / predicted}
            return pl.DataFrame({"class": self.labels, "rows": rows} | shares)

        return self._stacked({model: table(own.confusion) for model, own in self.pooled.items()})

    @cached_property
    def confusion(self) -> pl.DataFrame:
        """Pairs of classes that never occurred have no row."""
        labels = pl.Series(self.labels)

        def table(confusion: np.ndarray) -> pl.DataFrame:
            actual, predicted = (own.copy() for own in confusion.nonzero())
            pairs = {"label": labels.gather(actual), "prediction": labels.gather(predicted)}
            return pl.DataFrame(pairs | {"rows": confusion[actual, predicted]})

        return self._stacked({model: table(own.confusion) for model, own in self.pooled.items()})

    @cached_property
    def marks(self) -> Marks:
        return self.backtest.sampler.marks()
