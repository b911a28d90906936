"""A few plain sentences on which model to use, and what to expect of it."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from skewstream.evaluation.measures import LOWER_IS_BETTER, MEASURES, name_in_sentence
from skewstream.evaluation.standings import Estimate, Standings
from skewstream.schema import POSITIVE
from skewstream.wording import listed, number, percent

_NO_CHANGE = "no-change"
_MOST_CLASSES_NAMED, _MOST_MODELS_DESCRIBED = 3, 2
# If repeating the last label reaches this kappa, the verdict warns that labels come in runs.
_KAPPA_OF_RUNS = 0.5
# The verdict warns of probabilities whose mean is off by more than this factor.
_WORST_CALIBRATION = 1.5
# Within this factor, there are about as many alerts as positives.
_ABOUT_AS_MANY = 1.5


def verdict(standings: Standings) -> list[str]:
    """Return the verdict's paragraphs: any doubts, the choice, and what to expect of it."""
    doubts, names_no_model = _doubts(standings)
    if names_no_model:
        return doubts
    paragraphs = [*doubts, " ".join(_which_to_use(standings))]
    if len(standings.class_sizes) > 2:
        return [*paragraphs, " ".join(_hardest_classes(standings))]
    if not standings.class_sizes.all():
        return paragraphs
    described = _as_good_as_any(standings)[:_MOST_MODELS_DESCRIBED]
    return paragraphs + [" ".join(_what_to_expect(standings, model)) for model in described]


def describe_scored_rows(standings: Standings) -> str:
    """Say how many rows the figures rest on, when they came, and of which classes."""
    backtest, sizes = standings.backtest, standings.class_sizes
    text = f"{sizes.sum():,} labelled rows"
    if backtest.has_days:
        text += f" from {_day(backtest.first_date)} to {_day(backtest.last_date)}"
    if len(sizes) > 2:
        return f"{text}, in {np.count_nonzero(sizes)} classes"
    return (
        f"{text}, of which {sizes[POSITIVE]:,} ({percent(sizes[POSITIVE] / sizes.sum())}) are "
        f"of the positive class, {backtest.schema.positive!r}"
    )


def _day(seconds: float) -> str:
    return str((datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)).date())


def _with_interval(estimate: Estimate) -> str:
    value, low, high = estimate
    return f"{value:.3f}" if np.isnan(low) else f"{value:.3f} ({low:.3f} to {high:.3f})"


def _as_good_as_any(standings: Standings) -> list[str]:
    """Name the leader and the models that trail it only by chance, but not the baseline."""
    return [
        model
        for model in standings.pooled
        if model != _NO_CHANGE
        and (model == standings.leader or standings.lead_over(model, standings.ranked_by).low <= 0)
    ]


def _doubts(standings: Standings) -> tuple[list[str], bool]:
    """Return why even the best figure may say little, and whether to name no model at all."""
    models = standings.summary.filter(pl.col("model") != _NO_CHANGE)
    if not len(models):
        return [], False
    repeated = standings.no_change_measures()
    best = np.nan_to_num(models["overall_gmean"].to_numpy()).max()
    if repeated["kappa"] >= _KAPPA_OF_RUNS:
        names_no_model = round(best, 2) <= round(repeated["gmean"], 2)
        outcome = (
            "No model does better, so these figures do not show that the features tell anything."
            if names_no_model
            else "Only what a model adds to that can be put down to the features."
        )
        doubt = (
            "Labels come in runs: just repeating the last known label gives a G-mean of "
            f"{repeated['gmean']:.3f}, and the best model has {best:.3f}. {outcome} If the rows "
            "were sorted, put them in the order in which they arrived."
        )
        return [doubt], names_no_model
    if all(standings.estimate(name, "overall_pmauc").low <= 0.5 for name in models["model"]):
        return ["No model tells the classes apart clearly better than guessing does."], True
    return [], False


def _which_to_use(standings: Standings) -> Iterator[str]:
    """Yield sentences on which model leads, and by how clear a margin."""
    column, leader = standings.ranked_by, standings.leader
    measure, estimate = name_in_sentence(column), standings.estimate(leader, column)
    if column in MEASURES:
        measure = f"mean {measure} over windows of {standings.protocol.window_text}"
    others = [model for model in standings.pooled if model != leader]
    best = "lowest" if column in LOWER_IS_BETTER else "best"
    if np.isnan(estimate.value):
        yield f"The {measure} is undefined on these rows, so no model can be said to lead."
        return
    if not others:
        yield f"The {measure} of {leader} is {_with_interval(estimate)}."
    elif (good := _as_good_as_any(standings)) == [leader] and standings.has_intervals:
        yield f"Use {leader}: it has the {best} {measure}, {_with_interval(estimate)}."
    else:
        if leader in good and standings.has_intervals:
            yield f"Use {listed(good, 'or')}."
        yield f"The {best} {measure} is that of {leader}, {_with_interval(estimate)}."
    if not standings.has_intervals:
        yield "There are too few rows of the minority to say how much of that is chance."
    elif others:
        yield _whether_lead_is_chance(standings, others)


def _whether_lead_is_chance(standings: Standings, others: list[str]) -> str:
    column = standings.ranked_by

    def with_figure(model: str) -> str:
        return f"{model} ({standings.estimate(model, column).value:.3f})"

    leads = {model: standings.lead_over(model, column) for model in others}
    if close := [model for model, lead in leads.items() if lead.low <= 0]:
        return f"Its lead over {listed([*map(with_figure, close)])} may be chance."
    if np.isnan(leads[others[0]].low):
        return f"Next is {with_figure(others[0])}."
    return f"Its lead over the next, {with_figure(others[0])}, is more than chance."


def _what_to_expect(standings: Standings, model: str) -> Iterator[str]:
    """Yield sentences on a model's alerts, at its own threshold and perhaps at another."""
    row, protocol = standings.summary.filter(model=model).row(0, named=True), standings.protocol
    n_positives = standings.class_sizes[POSITIVE]

    def how_many(n_alerts: float) -> str:
        if standings.backtest.has_days:
            return f"{number(n_alerts / standings.backtest.n_days, 2)} alerts a day"
        return f"alerts on {percent(n_alerts / row['scored_rows'])} of the rows"

    def outcome(precision: float, recall: float, amount_share: float) -> str:
        money = (
            f" and {percent(amount_share)} of their {protocol.amount}" if protocol.amount else ""
        )
        return (
            f"{percent(precision)} of them are true, and they catch {percent(recall)} of the "
            f"positives{money}"
        )

    def is_about_one_per_positive(n_alerts: float) -> bool:
        return n_positives / _ABOUT_AS_MANY < n_alerts < _ABOUT_AS_MANY * n_positives

    text = f"As it is set, {model} raises no alerts."
    if row["alerts"]:
        caught = outcome(row["overall_precision"], row["overall_recall"], row["amount_share"])
        text = f"As it is set, {model} raises {how_many(row['alerts'])}: {caught}."
    if not protocol.is_pooled:
        text += " That is over all rows, where the table has means over windows."
    elif not is_about_one_per_positive(row["alerts"]):
        budgets = standings.pooled[model].budgets.filter(pl.col("alerts") > 0)
        near = budgets.row((budgets["alerts"] - n_positives).abs().arg_min() or 0, named=True)
        if is_about_one_per_positive(near["alerts"]):
            caught = outcome(near["precision"], near["recall"], near["amount_share"])
            text += f" With a threshold that gives {how_many(near['alerts'])}, {caught}."
    yield text
    if protocol.top:
        cases = f"values of {protocol.top_of}" if protocol.top_of else "rows"
        money = ""
        if protocol.amount:
            money = f", with {percent(row['top_amount_share'])} of the {protocol.amount} at stake"
        yield (
            f"Of each day's {protocol.top:,} {cases} with the highest scores, "
            f"{percent(row['top_precision'])} are positive. They are {percent(row['top_recall'])} "
            f"of the day's positive ones{money}."
        )
    share = n_positives / standings.class_sizes.sum()
    is_calibrated = 1 / _WORST_CALIBRATION < row["mean_probability"] / share < _WORST_CALIBRATION
    if protocol.is_pooled and not is_calibrated:
        yield (
            f"Take its probabilities as scores only: they average "
            f"{percent(row['mean_probability'])}, where {percent(share)} of the rows are positive."
        )


def _hardest_classes(standings: Standings) -> Iterator[str]:
    """Yield sentences on the classes that the leader misses most, and what it says instead."""
    confusion, labels = standings.pooled[standings.leader].confusion, standings.labels
    sizes = standings.class_sizes
    present = np.flatnonzero(sizes)
    recalls = confusion.diagonal() / np.maximum(sizes, 1)
    yield f"{standings.leader} is right on {percent(confusion.trace() / sizes.sum())} of the rows."
    clauses = []
    for c in sorted(present, key=lambda c: recalls[c])[:_MOST_CLASSES_NAMED]:
        mistakes = confusion[c].copy()
        mistakes[c] = 0
        if mistakes.any():
            clauses.append(
                f"{confusion[c, c]:,} of the {sizes[c]:,} rows of {labels[c]!r} (mostly taken for "
                f"{labels[mistakes.argmax()]!r})"
            )
    if clauses:
        yield f"In the hardest classes it finds {listed(clauses)}."
