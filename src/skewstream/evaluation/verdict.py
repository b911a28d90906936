"""A few plain sentences on which model to use, and what to expect of it."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from skewstream.evaluation.measures import MEASURES, TITLES
from skewstream.evaluation.protocol import LOWER_IS_BETTER, POOLED_TITLES
from skewstream.evaluation.standings import Estimate, Standings
from skewstream.schema import POSITIVE
from skewstream.wording import listed, number, percent

_NO_CHANGE = "no-change"
_MOST_CLASSES_NAMED, _MOST_MODELS_DESCRIBED = 3, 2
_RUNS_OF_LABELS = 0.5  # the kappa of repeating the last label, from which that is worth a word
_WORST_CALIBRATION = 1.5  # the factor by which probabilities may be off without a word


def verdict(standings: Standings) -> list[str]:
    doubts, is_void = _doubts(standings)
    if is_void:
        return doubts
    paragraphs = [*doubts, " ".join(_choice(standings))]
    if len(standings.class_sizes) > 2:
        return [*paragraphs, " ".join(_classes(standings))]
    described = _as_good_as_any(standings)[: _MOST_MODELS_DESCRIBED * standings.class_sizes.all()]
    return paragraphs + [" ".join(_alerts(standings, model)) for model in described]


def in_sentence(column: str) -> str:
    """A measure's name, as it stands within a sentence."""
    name = column.removeprefix("overall_")
    title = "Average precision" if name == "pr_auc" else (TITLES | POOLED_TITLES)[name]
    is_proper = name in ("gmean", "f1", "auc", "pmauc", "brier")
    return title if is_proper else title[0].lower() + title[1:]


def scope(standings: Standings) -> str:
    """Which rows the figures are about."""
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
    return f"{value:.3f}" + f" ({low:.3f} to {high:.3f})" * bool(low == low)


def _as_good_as_any(standings: Standings) -> list[str]:
    """The leader, and the models over which its lead may be chance. The baseline is no choice."""
    return [
        model
        for model in standings.pooled
        if model != _NO_CHANGE
        and (model == standings.leader or standings.lead_over(model, standings.ranked_by).low <= 0)
    ]


def _doubts(standings: Standings) -> tuple[list[str], bool]:
    """Why even the best figure may say little, and whether no model should be named at all."""
    models = standings.summary.filter(pl.col("model") != _NO_CHANGE)
    if not len(models):
        return [], False
    repeated, best = (
        standings.of_no_change(),
        np.nan_to_num(models["overall_gmean"].to_numpy()).max(),
    )
    if repeated["kappa"] >= _RUNS_OF_LABELS:
        is_void = round(best, 2) <= round(repeated["gmean"], 2)
        outcome = (
            "No model does better, so these figures do not show that the features tell anything."
            if is_void
            else "Only what a model adds to that can be put down to the features."
        )
        doubt = (
            "Labels come in runs: just repeating the last known label gives a G-mean of "
            f"{repeated['gmean']:.3f}, and the best model has {best:.3f}. {outcome} If the rows "
            "were sorted, put them in the order in which they arrived."
        )
        return [doubt], is_void
    if all(standings.estimate(name, "overall_pmauc").low <= 0.5 for name in models["model"]):
        return ["No model tells the classes apart clearly better than guessing does."], True
    return [], False


def _choice(standings: Standings) -> Iterator[str]:
    column, leader = standings.ranked_by, standings.leader
    measure, own = in_sentence(column), standings.estimate(leader, column)
    if column in MEASURES:
        measure = f"mean {measure} over windows of {standings.protocol.window_text}"
    others = [model for model in standings.pooled if model != leader]
    best = "lowest" if column in LOWER_IS_BETTER else "best"
    if np.isnan(own.value):
        yield f"The {measure} is undefined on these rows, so no model can be said to lead."
        return
    if not others:
        yield f"The {measure} of {leader} is {_with_interval(own)}."
    elif (good := _as_good_as_any(standings)) == [leader] and standings.has_intervals:
        yield f"Use {leader}: it has the {best} {measure}, {_with_interval(own)}."
    else:
        if leader in good and standings.has_intervals:
            yield f"Use {listed(good, 'or')}."
        yield f"The {best} {measure} is that of {leader}, {_with_interval(own)}."
    if not standings.has_intervals:
        yield "There are too few rows of the minority to say how much of that is chance."
    elif others:
        yield _lead(standings, others)


def _lead(standings: Standings, others: list[str]) -> str:
    column = standings.ranked_by

    def with_figure(model: str) -> str:
        return f"{model} ({standings.estimate(model, column).value:.3f})"

    leads = {model: standings.lead_over(model, column) for model in others}
    if close := [model for model, lead in leads.items() if lead.low <= 0]:
        return f"Its lead over {listed([*map(with_figure, close)])} may be chance."
    if np.isnan(leads[others[0]].low):
        return f"Next is {with_figure(others[0])}."
    return f"Its lead over the next, {with_figure(others[0])}, is more than chance."


def _alerts(standings: Standings, model: str) -> Iterator[str]:
    """What a model would do, as it is set and with fewer or more alerts."""
    row, protocol = standings.summary.filter(model=model).row(0, named=True), standings.protocol
    n_positives = standings.class_sizes[POSITIVE]

    def how_many(n_alerts: float) -> str:
        if standings.backtest.has_days:
            return f"{number(n_alerts / standings.backtest.n_days, 2)} alerts a day"
        return f"alerts on {percent(n_alerts / row['scored_rows'])} of the rows"

    def outcome(precision: float, recall: float, amount_share: float) -> str:
        money = f" and {percent(amount_share)} of their {protocol.amount}" * bool(protocol.amount)
        return (
            f"{percent(precision)} of them are true, and they catch {percent(recall)} of the "
            f"positives{money}"
        )

    text = f"As it is set, {model} raises no alerts."
    if row["alerts"]:
        caught = outcome(row["overall_precision"], row["overall_recall"], row["amount_share"])
        text = f"As it is set, {model} raises {how_many(row['alerts'])}: {caught}."
    if not protocol.is_pooled:
        text += " That is over all rows, where the table has means over windows."
    elif not n_positives / 1.5 < row["alerts"] < 1.5 * n_positives:
        budgets = standings.pooled[model].budgets.filter(pl.col("alerts") > 0)
        near = budgets.row((budgets["alerts"] - n_positives).abs().arg_min() or 0, named=True)
        if n_positives / 1.5 < near["alerts"] < 1.5 * n_positives:
            caught = outcome(near["precision"], near["recall"], near["amount_share"])
            text += f" With a threshold that gives {how_many(near['alerts'])}, {caught}."
    yield text
    if protocol.top:
        cases = f"values of {protocol.top_of}" if protocol.top_of else "rows"
        money = f", with {percent(row['top_amount_share'])} of the {protocol.amount} at stake"
        yield (
            f"Of each day's {protocol.top:,} {cases} with the highest scores, "
            f"{percent(row['top_precision'])} are positive. They are {percent(row['top_recall'])} "
            f"of the day's positive ones{money * bool(protocol.amount)}."
        )
    share = n_positives / standings.class_sizes.sum()
    is_calibrated = 1 / _WORST_CALIBRATION < row["mean_probability"] / share < _WORST_CALIBRATION
    if protocol.is_pooled and not is_calibrated:
        yield (
            f"Take its probabilities as scores only: they average "
            f"{percent(row['mean_probability'])}, where {percent(share)} of the rows are positive."
        )


def _classes(standings: Standings) -> Iterator[str]:
    """Which classes the leader finds least of, and what it takes them for."""
    confusion, labels = standings.pooled[standings.leader].confusion, standings.labels
    sizes = standings.class_sizes
    present = np.flatnonzero(sizes)
    recalls = confusion.diagonal() / np.maximum(sizes, 1)
    yield f"{standings.leader} is right on {percent(confusion.trace() / sizes.sum())} of the rows."
    clauses = []
    for c in sorted(present, key=lambda c: recalls[c])[:_MOST_CLASSES_NAMED]:
        mistakes = confusion[c] * (np.arange(len(sizes)) != c)
        if mistakes.any():
            clauses.append(
                f"{confusion[c, c]:,} of the {sizes[c]:,} rows of {labels[c]!r} (mostly taken for "
                f"{labels[mistakes.argmax()]!r})"
            )
    if clauses:
        yield f"In the hardest classes it finds {listed(clauses)}."
