"""Alerts stay sound however the labels come."""

import numpy as np
import polars as pl
import pytest

import skewstream as ss
from tests.helpers import blobs, gmean

DAY, SHARE = 10_000, 0.05


def day(number, n_rows=DAY, shift=0.0):
    """One day's rows. `shift` moves the frauds, which makes them a new kind."""
    X, y = blobs(n_rows, share=SHARE, gap=1, seed=number)
    X[:, 0] -= shift * y
    return pl.DataFrame(X, ["a", "b", "c"]).with_columns(
        id=number * DAY + pl.int_range(n_rows), y=y
    )


def started(model):
    live = ss.LiveModel(model, target="y", id="id", history=False)
    live.learn(pl.concat([day(0), day(1)]))
    return live


def served(live, labels_of, n_days=4, **options):
    """Each day's rows with their answers. `labels_of` gives the labels that come at night."""
    days = []
    for number in range(2, 2 + n_days):
        rows = day(number, **options)
        answers = live.predict(rows.drop("y"))
        days.append(rows.with_columns(flagged=answers["prediction"] == 1, p=answers["probability"]))
        if len(labels := labels_of(days)):
            live.learn(labels["id", "y"])
    return days


# Each habit takes the days so far, and returns the rows whose labels come tonight.


def oks_first(days):
    return days[-1].sort("y", maintain_order=True)


def frauds_first(days):
    return days[-1].sample(fraction=1, shuffle=True, seed=0).sort("y", descending=True)


def frauds_early(days):
    return pl.concat([days[-1].filter(y=1), *(rows.filter(y=0) for rows in days[-3:-2])])


def frauds_late(days):
    return pl.concat([days[-1].filter(y=0), *(rows.filter(y=1) for rows in days[-3:-2])])


def some_lost(days):
    return oks_first(days).filter(pl.col("id") % 31 > 0)


def only_frauds(days):
    return days[-1].filter(y=1)


def only_oks(days):
    return days[-1].filter(y=0)


def only_flagged(days):
    return days[-1].filter("flagged")


def frauds_and_a_sample(days):
    return days[-1].filter((pl.col("y") == 1) | (pl.col("id") % 10 == 0))


def flagged_and_a_sample(days):
    return days[-1].filter(pl.col("flagged") | (pl.col("id") % 20 == 0))


def none(days):
    return []


HABITS = [
    oks_first,
    frauds_early,
    frauds_late,
    some_lost,
    only_frauds,
    only_oks,
    only_flagged,
    frauds_and_a_sample,
    flagged_and_a_sample,
]


def true_probability(rows):
    return 1 / (1 + 19 * np.exp(1.5 - rows["a", "b", "c"].to_numpy().sum(axis=1)))


@pytest.mark.slow
@pytest.mark.parametrize("habit", HABITS)
def test_alerts_and_probabilities_stay_near_the_true_ones(habit):
    days = served(started("auto(cost_ratio=10)"), habit, n_days=5)
    # The first such labels have a new class share, which takes some hundred of them to notice.
    for rows in days[2:] if habit is frauds_and_a_sample else days:
        assert rows["flagged"].mean() == pytest.approx(
            (true_probability(rows) > 1 / 11).mean(), rel=0.35
        )
        assert rows["p"].mean() == pytest.approx(SHARE, rel=0.3)


@pytest.mark.slow
def test_the_order_of_a_nights_labels_hardly_changes_an_answer():
    mixed, first, last = (
        pl.concat(served(started("auto(cost_ratio=10)"), habit, n_days=3))["flagged"]
        for habit in (lambda days: days[-1], frauds_first, oks_first)
    )
    assert (first == mixed).mean() > 0.97
    assert (last == mixed).mean() > 0.97


@pytest.mark.parametrize("habit", [none, oks_first, only_frauds, only_flagged])
def test_a_budget_holds_on_each_day(habit):
    for rows in served(started("auto(budget=0.01)"), habit, shift=1.0):
        assert rows["flagged"].mean() == pytest.approx(0.01, rel=0.2)


def test_a_budget_without_ids_follows_the_rows_that_are_predicted():
    live = ss.LiveModel("auto(budget=0.01)", target="y", history=False)
    live.learn(day(0).drop("id"))
    for number in range(1, 4):
        rows = day(number).drop("id").with_columns(pl.col("a") + number)
        is_flagged = live.predict(rows.drop("y"))["prediction"] == 1
        assert is_flagged.mean() == pytest.approx(0.01, rel=0.3)
        live.learn(rows.filter(is_flagged))


@pytest.mark.slow
@pytest.mark.parametrize("model", ["auto", "auto(budget=0.02)", "auto(cost_ratio=10)"])
def test_labels_for_flagged_rows_only_leave_recall_as_a_frozen_models(model):
    taught, frozen = (
        pl.concat(served(started(model), habit, n_days=5)).filter(y=1)["flagged"].mean()
        for habit in (only_flagged, none)
    )
    assert taught > frozen - 0.005


@pytest.mark.slow
@pytest.mark.parametrize("habit", [some_lost, frauds_early, frauds_and_a_sample, only_frauds])
def test_a_new_kind_of_fraud_is_learned_from_partial_labels(habit):
    taught, frozen = (
        served(started("auto(budget=0.05)"), own, n_days=5, shift=5.0)[-1]
        .filter(y=1)["flagged"]
        .mean()
        for own in (habit, none)
    )
    assert taught > frozen + 0.2


def test_a_model_that_flags_everything_at_first_learns_from_a_sample_of_labels():
    live = ss.LiveModel("auto(cost_ratio=30, positive=1)", target="y", id="id", history=False)
    live.learn(day(0)[:6].with_columns(y=pl.int_range(6) % 2))
    first, *_, last = served(live, lambda days: days[-1][::3], n_days=3)
    assert first["flagged"].mean() > 0.95
    assert last["flagged"].mean() == pytest.approx(
        (true_probability(last) > 1 / 31).mean(), rel=0.3
    )


@pytest.mark.parametrize("habit", [oks_first, frauds_first, only_frauds])
def test_batches_that_are_given_to_partial_fit_may_be_grouped_too(habit):
    def X(rows):
        return rows["a", "b", "c"]

    history = pl.concat([day(0), day(1)])
    model = ss.model("auto(cost_ratio=10)", random_state=1).fit(X(history), history["y"])
    for number in range(2, 6):
        batch = habit([rows := day(number)])
        flagged = model.predict(X(rows)).mean()
        assert flagged == pytest.approx((true_probability(rows) > 1 / 11).mean(), rel=0.4)
        model.partial_fit(X(batch), batch["y"])


@pytest.mark.parametrize("change", [lambda x: x / 1_000, lambda x: x * 100, lambda x: x + 273])
def test_it_recovers_soon_from_a_change_of_units(change):
    X, y = blobs(130_000, share=0.01, gap=0)
    X[:, 0] += 10 + 2.6 * y
    X[100_000:, 0] = change(X[100_000:, 0])
    chosen = ss.model("auto").start(ss.Schema.numeric(3), 1).process(X, y).labels
    best = gmean(y[115_000:], X[115_000:, 0] > change(11.3))
    assert gmean(y[115_000:], chosen[115_000:]) > best - 0.03


@pytest.mark.parametrize("name", ["os-elm", "w-elm", "esos-elm", "rlsacp", "onn"])
@pytest.mark.parametrize("row", [0, 5, 19, 50])
def test_one_wild_value_among_the_first_rows_does_no_lasting_harm(name, row):
    X, y = blobs(4_000, share=0.2, gap=0)
    X[:, 0] += 3 * y
    X[row, 0] = 1e9
    chosen = ss.model(name).start(ss.Schema.numeric(3), 1).process(X, y).labels
    assert gmean(y[2_000:], chosen[2_000:]) > 0.85
