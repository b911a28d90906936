"""The charts of an evaluation."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from skewstream.charts import Axis, Chart, Line, along_stream
from skewstream.evaluation.measures import TITLES
from skewstream.evaluation.standings import Standings
from skewstream.schema import POSITIVE
from skewstream.streams.base import DriftSpan

_MOST_POINTS = 1_000
# Readers want to tell single days or weeks apart, so fewer dated windows are shown as they are.
_FEWEST_WINDOWS_TO_SMOOTH = 60
_FEWEST_ROWS_OF_A_BIN = 10

_PRECISION = Axis("Precision", "share", limits=(0, 1.02))
_RECALL = Axis("Recall", "share", limits=(0, 1.02))
_AMOUNT = Axis("Share of the amount", "share", limits=(0, 1.02))
_THRESHOLD = Axis("Threshold")


def smoothing_for(n_windows: int) -> int:
    """Return how many windows to average for each point of a curve.

    It is 20 for the catalogue's 200 windows, as in the paper's plots, and fewer on short streams.
    """
    return max(min(n_windows // 10, 20), n_windows // _MOST_POINTS, 1)


def smoothed(measure: str, span: int) -> pl.Expr:
    """Return a measure's centred mean over `span` windows, skipping those without it."""
    return pl.col(measure).fill_nan(None).rolling_mean(span, min_samples=1, center=True)


def over_time(
    windows: pl.DataFrame,
    measure: str,
    drifts: Sequence[DriftSpan],
    alarms: pl.DataFrame | None = None,
    models: Sequence[str] | None = None,
    smooth: int | None = None,
) -> Chart:
    """Chart a measure along one stream, with a line for each model's mean over its seeds.

    `smooth` is the number of windows that each point averages, which by default suits the stream.
    "minority_share" is the same for all models, and so gets a single line.
    """
    is_share = measure == "minority_share"
    windows = windows.with_columns(minority_share=pl.col("positives") / pl.col("labelled"))
    ends = windows.unique("end").sort("end")
    rows, dates = ends["end"].to_numpy(), (ends["end_time"].dt.epoch("ms") / 1_000).to_numpy()
    x_axis, x = along_stream(rows, dates)
    has_few_dates = x_axis.kind == "date" and len(rows) < _FEWEST_WINDOWS_TO_SMOOTH
    span = smooth or smoothing_for(len(rows))
    if has_few_dates or "cumulative" in measure:
        span = 1
    step = len(rows) // _MOST_POINTS + 1
    lines = []
    for model in models or windows["model"].unique(maintain_order=True):
        means = windows.filter(model=model).group_by("end").agg(pl.col(measure).drop_nans().mean())
        curve = means.sort("end").select("end", smoothed(measure, span)).gather_every(step)
        fired = [] if alarms is None or is_share else alarms.filter(model=model)["row"].to_list()
        lines.append(
            Line(
                "" if is_share else model,
                np.interp(curve["end"], rows, x),
                curve[measure].to_numpy(),
                alarms=np.interp(fired, rows, x),
            )
        )
    title = _axis_title(measure, span)
    y_axis = Axis(title, "share", limits=(0, None)) if is_share else Axis(title)
    shaded = [(drift.start, drift.end) for drift in drifts]
    if x_axis.kind == "date":
        shaded = [tuple(np.interp(edges, rows, x)) for edges in shaded]
    return Chart(x_axis, y_axis, lines[:1] if is_share else lines, shaded)


def _axis_title(measure: str, span: int) -> str:
    name = measure.removeprefix("cumulative_")
    title = TITLES.get(name, name.replace("_", " ").capitalize())
    if name != measure:
        title = f"Cumulative {title}"
    if span > 1:
        title += f" (mean of {span} windows)"
    return title


def _by_threshold(standings: Standings, x: str, y: str) -> tuple[dict[str, Axis], list[Line]]:
    """Plot two columns of the budgets against each other. The rest show on hovering."""
    axes = {"threshold": _THRESHOLD, "precision": _PRECISION, "recall": _RECALL}
    if standings.backtest.has_days:
        axes["alerts"] = Axis("Alerts a day", "count", is_logarithmic=True)
    else:
        axes["alerts"] = Axis("Share of the rows with an alert", "share", is_logarithmic=True)
    if standings.protocol.amount or y == "amount_share":
        axes["amount_share"] = _AMOUNT
    rate = "alerts_per_day" if standings.backtest.has_days else "alert_share"
    budgets = standings.budgets.filter(pl.col("alerts") > 0).with_columns(alerts=rate)
    lines = []
    for model in standings.pooled:
        of_model = budgets.filter(model=model)
        details = {
            axis: of_model[name].to_numpy() for name, axis in axes.items() if name not in (x, y)
        }
        lines.append(Line(model, of_model[x].to_numpy(), of_model[y].to_numpy(), details))
    return axes, lines


def precision_recall(standings: Standings) -> Chart:
    """Chart precision against recall as the threshold falls."""
    axes, lines = _by_threshold(standings, "recall", "precision")
    share = standings.class_sizes[POSITIVE] / standings.class_sizes.sum()
    guessing = Line("guessing", np.array([0.0, 1.0]), np.full(2, share), is_guide=True)
    return Chart(axes["recall"], axes["precision"], [*lines, guessing])


def budget(standings: Standings, caught: str = "recall") -> Chart:
    """Chart what each number of alerts catches: "recall" or "amount_share"."""
    axes, lines = _by_threshold(standings, "alerts", caught)
    # Budgets far below the number of positives would take up most of a logarithmic axis.
    highest = max(line.x.max() for line in lines)
    share = max(standings.class_sizes[POSITIVE], 1) / standings.class_sizes.sum()
    return Chart(
        axes["alerts"]._replace(limits=(highest * share / 20, highest)), axes[caught], lines
    )


def reliability(standings: Standings) -> Chart:
    """Chart the share of positives against the probability that each model gave."""
    table = standings.reliability.filter(
        pl.col("rows") >= _FEWEST_ROWS_OF_A_BIN,
        pl.min_horizontal("mean_probability", "positive_share") > 0,
    )
    lines = []
    for model in standings.pooled:
        of_model = table.filter(model=model)
        stated, found = (
            of_model["mean_probability"].to_numpy(),
            of_model["positive_share"].to_numpy(),
        )
        lines.append(
            Line(model, stated, found, {Axis("Rows", "count"): of_model["rows"].to_numpy()})
        )
    lowest = table["positive_share"].to_numpy().min(initial=0.1) / 3
    diagonal = np.array([lowest, 1.0])
    return Chart(
        Axis("Probability that the model gave", "share", True, (lowest, 1.1)),
        Axis("Share that was positive", "share", True, (lowest, 1.1)),
        [*lines, Line("perfect", diagonal, diagonal, is_guide=True)],
    )


# The charts that are not of a measure over time, by the name that `Result.plot` takes.
POOLED_CHARTS: dict[str, Callable[[Standings], Chart]] = {
    "precision_recall": precision_recall,
    "budget": budget,
    "amount_budget": lambda standings: budget(standings, "amount_share"),
    "reliability": reliability,
    "marks": lambda standings: standings.marks.chart(),
}
