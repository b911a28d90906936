"""How the models on one stream compare, as tables."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from skewstream.evaluation.backtest import Backtest
from skewstream.evaluation.bootstrap import margin_of
from skewstream.evaluation.measures import (
    ACTUAL,
    LOWER_IS_BETTER,
    MEASURES,
    POOLED_MEASURES,
    measures_of,
)
from skewstream.evaluation.pooled import Pooled
from skewstream.evaluation.trial import Run
from skewstream.explaining.marks import Marks

# With fewer rows of the minority, or with them in fewer stretches, resamples say nothing.
_FEWEST_MINORITY_ROWS, _FEWEST_STRETCHES = 20, 5
# Intervals are cut to their measure's range, which is from 0 to 1 for all but these.
_RANGES = {"kappa": (-1.0, 1.0), "overall_kappa": (-1.0, 1.0)}


class Estimate(NamedTuple):
    """A figure and its interval, whose ends are NaN if there is too little to go by."""

    value: float
    low: float
    high: float


def best_first(summary: pl.DataFrame, column: str) -> pl.DataFrame:
    """Sort a summary's rows by a column, with the best first and the undefined last.

    If most windows lack a class, their mean G-mean says little, and that over all rows is used.
    """
    key = pl.col(column)
    if column == "gmean":
        key = pl.when(_most_windows_lack_a_class()).then("overall_gmean").otherwise(key)
    key = key if column in LOWER_IS_BETTER else -key
    return summary.sort(key.fill_nan(None), nulls_last=True, maintain_order=True)


def _most_windows_lack_a_class() -> pl.Expr:
    return 2 * pl.col("defined_windows") < pl.col("windows")


class Standings:
    """Compares the runs of one backtest. Its tables start with `stream` and `model`.

    `Result` joins the tables of all streams, and documents them.

    Attributes
    ----------
    ranked_by : str
        The column of `summary` by which the models are ranked.
    pooled : dict of Pooled
        Each model's measures over all scored rows, the best model first.
    leader : str
        The name of the best model.
    """

    def __init__(self, backtest: Backtest, runs: list[Run]) -> None:
        self.backtest, self.protocol = backtest, backtest.protocol
        pooled = {run.model: run.pooled for run in runs if run.pooled}
        rows = pl.concat(self._summary_row(run, pooled[run.model]) for run in runs)
        self.ranked_by = self.protocol.ranked_by
        if self.ranked_by == "gmean" and rows.select(_most_windows_lack_a_class().all()).item():
            self.ranked_by = "overall_gmean"
        self.summary = best_first(rows, self.ranked_by)
        self.pooled = {model: pooled[model] for model in self.summary["model"]}  # the best first
        self.leader = self.summary["model"][0]

    def _summary_row(self, run: Run, pooled: Pooled) -> pl.DataFrame:
        backtest = self.backtest
        measures = {name: pooled.measures.get(name, [np.nan])[0] for name in POOLED_MEASURES} | {
            "amount_caught": pooled.amount_caught,
            "mean_probability": pooled.mean_probability,
            "alerts_per_day": pooled.n_alerts / backtest.n_days if backtest.has_days else np.nan,
        }
        return run.summary().with_columns(
            scored_rows=pl.lit(backtest.n_rows, pl.Int64),
            alerts=pl.lit(pooled.n_alerts, pl.Int64),
            **{name: pl.lit(float(value)) for name, value in measures.items()},
        )

    @property
    def class_sizes(self) -> np.ndarray:
        """How many of the scored rows each class has."""
        return self.backtest.counts_of_no_change[ACTUAL]

    @property
    def has_intervals(self) -> bool:
        """Whether the minority is large enough, and spread widely enough, for resampling."""
        minority = self.pooled[self.leader].minority_by_stretch
        n_rows, n_stretches = int(minority.sum()), int(np.count_nonzero(minority))
        return n_rows >= _FEWEST_MINORITY_ROWS and n_stretches >= _FEWEST_STRETCHES

    def estimate(self, model: str, column: str) -> Estimate:
        """Return a model's figure in a column of the summary, with its interval."""
        value, low, high = self._estimate(self.pooled[model].measures[column])
        return Estimate(value, *np.clip([low, high], *_RANGES.get(column, (0.0, 1.0))))

    def lead_over(self, model: str, column: str) -> Estimate:
        """Return by how much the leader is better, with the interval of that difference."""
        leader, other = (self.pooled[name].measures[column] for name in (self.leader, model))
        return self._estimate(other - leader if column in LOWER_IS_BETTER else leader - other)

    def _estimate(self, values: np.ndarray) -> Estimate:
        margin = margin_of(values) if self.has_intervals else np.nan
        return Estimate(float(values[0]), values[0] - margin, values[0] + margin)

    def no_change_measures(self) -> dict[str, float]:
        """Return what repeating the last known label scores, even if it was not run."""
        measures = measures_of(self.backtest.counts_of_no_change[None])
        return {name: float(values[0]) for name, values in measures.items()}

    def _joined(self, tables: dict[str, pl.DataFrame]) -> pl.DataFrame:
        """Join a table for each model into one, with columns for the stream and the model."""
        stream = pl.lit(self.backtest.name).alias("stream")
        return pl.concat(
            table.select(stream, pl.lit(model).alias("model"), pl.all())
            for model, table in tables.items()
        )

    @cached_property
    def intervals(self) -> pl.DataFrame:
        names = ["measure", *Estimate._fields, "behind_leader", "behind_low", "behind_high"]
        prefix = "overall_" if self.protocol.is_pooled else ""
        shown = {*(prefix + name for name in MEASURES), *POOLED_MEASURES, self.ranked_by}

        def table(model: str) -> pl.DataFrame:
            rows = [
                (column, *self.estimate(model, column), *self.lead_over(model, column))
                for column in self.pooled[model].measures
                if column in shown and ("amount" not in column or self.protocol.amount)
            ]
            return pl.DataFrame(rows, names, orient="row")

        return self._joined({model: table(model) for model in self.pooled})

    @cached_property
    def budgets(self) -> pl.DataFrame:
        n_days = self.backtest.n_days if self.backtest.has_days else np.nan
        budgets = self._joined({model: pooled.budgets for model, pooled in self.pooled.items()})
        return budgets.with_columns(alerts_per_day=pl.col("alerts") / n_days)

    @cached_property
    def reliability(self) -> pl.DataFrame:
        return self._joined({model: pooled.reliability for model, pooled in self.pooled.items()})

    @property
    def labels(self) -> list[str]:
        """The classes as text, in the order of their codes."""
        return [str(label) for label in self.backtest.schema.classes]

    @cached_property
    @np.errstate(invalid="ignore")
    def classes(self) -> pl.DataFrame:
        def table(confusion: np.ndarray) -> pl.DataFrame:
            correct, rows, predicted = confusion.diagonal(), confusion.sum(1), confusion.sum(0)
            shares = {"recall": correct / rows, "precision": correct / predicted}
            return pl.DataFrame({"class": self.labels, "rows": rows} | shares)

        return self._joined(
            {model: table(pooled.confusion) for model, pooled in self.pooled.items()}
        )

    @cached_property
    def confusion(self) -> pl.DataFrame:
        """The number of rows for each pair of a label and a prediction that occurred."""
        labels = pl.Series(self.labels)

        def table(confusion: np.ndarray) -> pl.DataFrame:
            actual, predicted = (codes.copy() for codes in confusion.nonzero())
            pairs = {"label": labels.gather(actual), "prediction": labels.gather(predicted)}
            return pl.DataFrame(pairs | {"rows": confusion[actual, predicted]})

        return self._joined(
            {model: table(pooled.confusion) for model, pooled in self.pooled.items()}
        )

    @cached_property
    def marks(self) -> Marks:
        return self.backtest.mark_sampler.marks()
