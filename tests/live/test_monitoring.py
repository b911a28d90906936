"""What `status` shows without labels, and what it refuses to show with too few."""

import json
import subprocess
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp
from sklearn.metrics import recall_score

import skewstream as ss
from tests.helpers import payments
from tests.live.support import HISTORY, card_log, started

TODAY = payments(3_000, seed=2)


def active_alarms(live):
    alarms = (own for own in live.status()["alarms"] if own["is_active"] and own["feature"])
    return [(own["feature"], own["signal"]) for own in alarms]


@pytest.mark.parametrize("id_column", ["payment", None])
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (pl.col("amount"), []),
        (pl.col("amount") * 100, [("amount", "drift")]),
        (pl.col("hour") + 1.5, [("hour", "drift")]),
        (pl.when(pl.row_index() % 3 > 0).then("amount"), [("amount", "missing")]),
        (pl.col("country").replace("DE", "Germany"), [("country", "unseen")]),
        (pl.col("country").replace("DE", "FR").replace("NA", "FR"), [("country", "drift")]),
    ],
)
def test_an_alarm_names_the_feature_that_changed_and_ends_when_it_is_mended(
    id_column, change, expected
):
    live = started(id=id_column)
    live.predict(TODAY.with_columns(change))
    assert active_alarms(live) == expected
    live.predict(payments(3_000, seed=3))
    assert active_alarms(live) == []
    ended = [own for own in live.status()["alarms"] if own["feature"] and own["until"]]
    assert len(ended) == len(expected)


@pytest.mark.slow
def test_amounts_in_cents_show_in_every_form_of_the_status(tmp_path, cli, chromium):
    name = "<b>amount</b>\x1b[31m"
    live = ss.LiveModel("uob", id="payment")
    live.learn(HISTORY[:500].rename({"amount": name}))
    live.predict(TODAY.with_columns(pl.col("amount") * 100).rename({"amount": name}))
    live.save(tmp_path / "state")
    text = cli("status", "--state", "state", "--out", "page").stdout
    assert "<b>amount</b>\\x1b[31m' has drifted" in text and "\x1b" not in text
    status = json.loads(cli("status", "--state", "state", "--json").stdout)
    assert status == json.loads((tmp_path / "page/status.json").read_text())
    assert [own["feature"] for own in status["alarms"]] == [name]
    browser = [
        "chromium",
        "--headless",
        "--no-sandbox",
        "--dump-dom",
        tmp_path / "page/report.html",
    ]
    page = subprocess.run(browser, capture_output=True, text=True, check=True).stdout
    assert 'class="alarm"' in page and "&lt;b&gt;amount" in page and "<b>" not in page


@given(st.integers(0, 2**32), st.integers(2, 50))
def test_drift_is_the_kolmogorov_smirnov_distance(seed, n_values):
    random = np.random.default_rng(seed)
    usual, latest = (random.integers(n, size=200) / 4 for n in (n_values, n_values + 3))
    live = ss.LiveModel("vfdt", positive=1)
    live.learn(pl.DataFrame({"x": usual, "y": random.permutation(200) % 2}))
    live.predict(pl.DataFrame({"x": latest}))
    (feature,) = live.status()["features"]
    assert feature["drift"] == pytest.approx(ks_2samp(usual, latest, method="asymp").statistic)
    assert feature["unseen"] == np.mean((latest > usual.max()) | (latest < usual.min()))


def test_each_day_has_its_rows_alerts_and_scores_and_a_steady_log_raises_no_alarm():
    log = card_log(12_000)
    live = ss.LiveModel(id="payment", time="paid_at", target="fraud")
    live.learn(log[:6_000])
    answers = live.predict(log[6_000:]).hstack(log[6_000:].select(pl.col("paid_at").dt.date()))
    status = live.status()
    assert [own for own in status["alarms"] if own["feature"]] == []
    days = {day["date"]: day for day in status["days"]}
    for (date,), own in list(answers.group_by("paid_at", maintain_order=True))[1:-1]:
        day = days[date.isoformat()]
        assert (day["rows"], day["alerts"]) == (len(own), own["prediction"].sum())
        assert day["scores"]["median"] == pytest.approx(own["probability"].median(), rel=0.3)

    renamed = log[:1_500].with_columns(
        pl.format("new-{}", "payment").alias("payment"),
        pl.format("T{}", pl.row_index()).alias("terminal"),
        pl.col("paid_at") + (log["paid_at"][-1] - log["paid_at"][0]),
    )
    live.predict(renamed)
    assert active_alarms(live) == [("terminal", "unseen")]
    since = next(own["since"] for own in live.status()["alarms"] if own["feature"])
    assert renamed["paid_at"][0].isoformat() < since < renamed["paid_at"][999].isoformat()


def test_a_change_that_lasts_becomes_the_usual_and_a_day_of_too_many_alerts_is_named():
    rows = payments(12_000).with_columns(
        at=pl.datetime(2026, 1, 1) + pl.duration(minutes=3 * pl.int_range(12_000))
    )
    live = ss.LiveModel("vfdt", id="payment", time="at", target="outcome")
    live.learn(rows[:4_800])
    shifted = rows[4_800:].with_columns(pl.col("amount", "hour") + 3)
    live.predict(shifted[:1_000])
    assert {own["signal"] for own in live.status()["alarms"] if own["is_active"]} >= {"drift"}
    live.predict(shifted[1_000:])
    alarms = live.status()["alarms"]
    assert sum("now counts as usual" in own["text"] for own in alarms) == 2
    assert active_alarms(live) == []
    for signal in ("alert_rate", "scores"):
        assert min(own["since"] for own in alarms if own["signal"] == signal)[:10] == "2026-01-11"


def test_categories_beyond_those_that_a_model_tells_apart_raise_no_alarm():
    rows = payments(30_000).with_columns(country=pl.format("c{}", pl.row_index() * 7 % 900))
    live = ss.LiveModel("vfdt", id="payment", categorical="country", history=False)
    with pytest.warns(ss.InputWarning, match="has outgrown"):
        live.learn(rows[:10_000]), live.predict(rows[10_000:])
    assert [own for own in live.status()["alarms"] if own["feature"]] == []


HABITS = {
    "only frauds": pl.col("outcome") == "fraud",
    "only flagged": pl.col("prediction") == "fraud",
    "only flagged frauds": (pl.col("outcome") == "fraud") & (pl.col("prediction") == "fraud"),
    "flagged and a twentieth": (pl.col("prediction") == "fraud") | (pl.row_index() % 20 == 0),
}


# Without ids, a row is scored afresh when its label comes, and a mere tilt is lost in that.
@pytest.mark.parametrize(
    ("habit", "id_column"),
    [(habit, "payment") for habit in HABITS]
    + [(habit, None) for habit in HABITS if "only" in habit],
)
def test_no_recall_is_given_where_the_labels_cannot_support_it(habit, id_column):
    live = started("auto", id=id_column)
    for day in range(1, 4):  # Frauds now look like any other row.
        rows = payments(2_000, seed=day).with_columns(pl.col("outcome").reverse())
        prediction = live.predict(rows)["prediction"]
        live.learn(rows.with_columns(prediction).filter(HABITS[habit]).drop("prediction"))
    for own in live.status()["measures"]:
        assert own["withheld_because"] and own["recall"] is own["gmean"] is own["auc"] is None
        assert (own["labelled_share"] or 0) < 0.5 and (own["labelled_share"] is None) == (
            not id_column
        )
    if id_column:
        assert (live.status()["measures"][0]["precision"] is None) == ("frauds" in habit)


def test_a_fair_sample_gives_all_measures_with_its_share():
    live = ss.LiveModel("uob", target="outcome", id="payment")
    live.learn(payments(300))
    rows = payments(30_000, seed=1)
    flagged = live.predict(rows)["prediction"]
    live.learn(rows[::5]["payment", "outcome"])
    latest = live.measures().row(0, named=True)
    assert latest["labelled_share"] == pytest.approx(0.2, abs=0.001)
    true_recall = recall_score(rows["outcome"], flagged, pos_label="fraud")
    assert latest["recall"] == pytest.approx(true_recall, abs=0.03)


def test_positives_that_come_sooner_do_not_inflate_the_latest_precision():
    live, days = started(), [payments(1_000, seed=day) for day in range(1, 13)]
    precisions = []
    for day, rows in enumerate(days):
        precisions.append(
            rows.filter(live.predict(rows)["prediction"] == "fraud")["outcome"] == "fraud"
        )
        live.learn(rows.filter(outcome="fraud")["payment", "outcome"])
        if day >= 3:
            live.learn(days[day - 3].filter(outcome="ok")["payment", "outcome"])
    latest = live.measures()["precision"][0]
    assert latest == pytest.approx(pl.concat(precisions[4:9]).mean(), abs=0.05)


def test_an_alarm_on_errors_has_the_date_of_its_own_row():
    """The classes swap after a third of the rows, and back after two thirds."""
    number = pl.int_range(9_000)
    log = payments(9_000).with_columns(
        paid_at=datetime(2026, 1, 1) + pl.duration(minutes=10 * number),
        amount=pl.when(number // 3_000 == 1).then(3 - pl.col("amount")).otherwise("amount"),
    )
    live = ss.LiveModel("oob", target="outcome", id="payment", time="paid_at")
    live.learn(log)
    monitor = live.state.monitor
    assert len(monitor.alarms) > 0
    seconds = log["paid_at"].dt.epoch("s").to_numpy()
    np.testing.assert_array_equal(monitor.alarm_dates, seconds[monitor.alarms - 1])
