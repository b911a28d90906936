"""The figures that a team decides from."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics

import skewstream as ss
from skewstream.evaluation.bootstrap import N_STRETCHES, margin_of, resampled_ratio
from tests.evaluation.oracle import figures_from
from tests.helpers import blobs

PAYMENTS = ss.scenario("Payments", n_rows=30_000, n_customers=300, n_terminals=100)
LOG = pl.concat(PAYMENTS.log())
COLUMNS = {"target": "fraud", "time": "paid_at", "label_time": "known_at", "id": "payment"}
FLAGS = [f"--{name.replace('_', '-')}={column}" for name, column in COLUMNS.items()]


def daily(n_rows, rows_per_day, share=0.05):
    X, y = blobs(n_rows, share=share)
    times = [datetime(2026, 3, 1) + timedelta(days=i / rows_per_day) for i in range(n_rows)]
    return pl.DataFrame({"at": times, "a": X[:, 0], "b": X[:, 1], "label": y})


WEEKLY = "weekly=retrained(estimator=lightgbm:LGBMClassifier(n_estimators=20), every=7d)"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("is_shuffled", "models"), [(False, ["oob", "no-change", WEEKLY]), (True, ["oob", "no-change"])]
)
def test_each_figure_equals_one_computed_from_the_predictions(cli, tmp_path, is_shuffled, models):
    log = LOG.sample(fraction=1, shuffle=True, seed=0) if is_shuffled else LOG
    log.write_csv(tmp_path / "log.csv")
    said = cli(
        *("evaluate", "log.csv", *FLAGS, "--sort", *(f"--model={model}" for model in models)),
        *("--amount", "amount", "--top", 5, "--top-of", "customer", "--predictions", "--out", "o"),
    ).stdout
    summary = pd.read_csv(tmp_path / "o/summary.csv", index_col="model")
    predictions = pd.read_csv(tmp_path / "o/predictions.csv")
    for model, own in predictions.groupby("model"):
        labels = LOG.sort("payment")["fraud"].to_list()
        assert own.sort_values("payment")["label"].tolist() == labels
        expected = figures_from(own, 1, "paid_at", "amount", "customer", 5)
        assert summary.loc[model, list(expected)].to_dict() == pytest.approx(expected, rel=1e-9)
    assert summary["overall_pr_auc"].is_monotonic_decreasing and len(summary) == len(models)
    assert "alerts a day" in said and "each day's 5 values of customer" in said
    page = (tmp_path / "o/report.html").read_text()
    assert '<td class="text short">delay</td>' not in page and "from its own time on" in page


def test_the_top_rows_of_each_day():
    result = ss.evaluate(daily(3_000, 100), "oob", time="at", top=4, predictions=True)
    rows = result.predictions.with_columns(is_positive=pl.col("label") == "1")
    top = rows.sort("probability", descending=True, maintain_order=True)
    top = top.group_by(pl.col("at").dt.date()).head(4)
    assert result.summary["top_precision", "top_recall"].row(0) == pytest.approx(
        (top["is_positive"].mean(), top["is_positive"].sum() / rows["is_positive"].sum())
    )


def test_each_budget_is_what_its_threshold_would_have_caught():
    result = ss.evaluate(blobs(6_000, share=0.1, gap=1), "oob", predictions=True)
    y, scores = result.predictions["label"] == "1", result.predictions["probability"]
    assert len(result.budgets) > 100
    for row in result.budgets.iter_rows(named=True):
        flagged = scores >= row["threshold"]
        expected = flagged.sum(), (flagged & y).sum() / flagged.sum(), (flagged & y).sum() / y.sum()
        assert (row["alerts"], row["precision"], row["recall"]) == pytest.approx(expected)


def test_a_table_is_ranked_by_average_precision_and_a_scenario_by_gmean():
    scenario, models = (
        ss.scenario("StaticIm2_Borderline60", n_rows=20_000),
        ["uob", "oob", "ob", "boosted", "esos-elm"],
    )
    table = scenario.to_numpy()
    orders = {
        "gmean": ss.evaluate(scenario, models).summary,
        "overall_pr_auc": ss.evaluate(table, models).summary,
        "overall_precision": ss.evaluate(table, models, rank_by="precision").summary,
    }
    for column, summary in orders.items():
        assert summary[column].fill_nan(0).is_sorted(descending=True)
    assert len({tuple(summary["model"]) for summary in orders.values()}) == 3
    assert ss.evaluate(table, models, rank_by="brier").summary["brier"].is_sorted()


@pytest.mark.parametrize(
    ("table", "options", "n_windows"),
    [
        (daily(14_000, 100), {"time": "at"}, 10),  # 700 positives, and so two weeks each
        (daily(14_000, 100), {"time": "at", "window": "7d"}, 20),
        (daily(50_000, 100, share=0.01).drop("at"), {}, 10),
    ],
)
def test_a_tables_windows_hold_dozens_of_positives(table, options, n_windows):
    assert len(ss.evaluate(table, "vfdt", **options).windows) == n_windows


@pytest.mark.parametrize(("warm_up", "n_rows"), [(700, 700), ("10d", 1_000), (0, 0), (None, 0)])
def test_rows_of_the_warm_up_are_learned_but_not_scored(warm_up, n_rows):
    table, options = daily(3_000, 100), {"time": "at", "predictions": True}
    result, plain = (ss.evaluate(table, "oob", warm_up=own, **options) for own in (warm_up, 0))
    assert result.predictions["warm_up"].sum() == n_rows
    assert result.predictions["probability"].equals(plain.predictions["probability"])
    assert result.summary["positives"].item() == table["label"][n_rows:].sum()


def test_by_default_scoring_waits_for_the_first_late_labels():
    result = ss.evaluate(daily(6_000, 100), "oob", time="at", delay="5d")
    assert 500 < 6_000 - result.summary["scored_rows"].item() <= 1_500
    assert "learned but not scored" in next(result.notes("data"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": 5}, "--top needs --time"),
        ({"rank_by": "recal"}, "Did you mean 'recall'"),
        ({"rank_by": "amount_share"}, "needs --amount"),
        ({"amount": "c"}, "no column 'c'"),
        ({"window": "7d"}, "needs --time"),
        ({"window": 0}, "positive number"),
        ({"warm_up": 500}, "no labelled row follows the warm-up"),
    ],
)
def test_what_cannot_be_measured_is_refused(options, message):
    with pytest.raises(ss.InputError, match=message):
        ss.evaluate(daily(500, 10).drop("at"), "vfdt", **options)


def test_intervals_cover_the_truth_although_positives_come_in_bursts():
    random, n_covered = np.random.default_rng(0), 0
    for _ in range(400):
        hits = (random.random(N_STRETCHES * 10) < 0.3).repeat(50)
        recall = resampled_ratio(hits.reshape(N_STRETCHES, -1).sum(1), np.full(N_STRETCHES, 500))
        n_covered += abs(recall[0] - 0.3) <= margin_of(recall)
    assert 0.92 < n_covered / 400 < 0.98


def test_the_verdict_tells_a_real_lead_from_chance():
    table = blobs(20_000, share=0.05, gap=1)
    twins = {"one": "oob(random_state=1)", "other": "oob(random_state=2)"}
    assert "may be chance" in ss.evaluate(table, twins).verdict()[0]
    clear = ss.evaluate(table, ["no-change", "oob"]).verdict()[0]
    assert clear.startswith("Use oob:") and "more than chance" in clear
    assert "too few rows" in ss.evaluate(blobs(300, share=0.03), twins).verdict()[0]


def test_noise_that_is_sorted_by_label_is_no_success():
    X, y = blobs(5_000, gap=0)
    assert ss.evaluate((X, y), "oob").verdict() == [
        "No model tells the classes apart clearly better than guessing does."
    ]
    y = np.sort(y)[::-1]
    result = ss.evaluate((X, y))
    assert result.summary.filter(model="no-change")["overall_gmean"].item() > 0.99
    for own in (result, ss.evaluate((X, y), "uob")):
        (said,) = own.verdict()
        assert said.startswith("Labels come in runs") and "No model does better" in said
    summary = " ".join(ss.diagnose((X, y)).summary)
    assert "Labels come in runs" in summary and "It is hard" in summary


def many_classes():
    random = np.random.default_rng(0)
    y = random.choice(4, 6_000, p=[0.8, 0.15, 0.047, 0.003])
    return random.normal(size=(6_000, 2)) + 1.5 * y[:, None], np.array(list("abcd"))[y]


def test_measures_over_many_classes_equal_scikit_learns():
    result = ss.evaluate(many_classes(), "oob", window=300, predictions=True)
    rows, classes = result.predictions, list("abcd")
    y, chosen = rows["label"].to_numpy(), rows["prediction"].to_numpy()
    proba = rows.select(f"probability_{name}" for name in classes).to_numpy()
    expected = {
        "overall_pmauc": metrics.roc_auc_score(y, proba, multi_class="ovo"),
        "overall_bac": metrics.balanced_accuracy_score(y, chosen),
        "overall_macro_f1": metrics.f1_score(y, chosen, average="macro"),
    }
    assert result.summary[list(expected)].row(0, named=True) == pytest.approx(expected)
    assert result.classes.sort("class")["recall"].to_list() == pytest.approx(
        metrics.recall_score(y, chosen, average=None)
    )
    matrix = metrics.confusion_matrix(y, chosen)
    assert {(a, b): n for a, b, n in result.confusion["label", "prediction", "rows"].rows()} == {
        (classes[a], classes[b]): matrix[a, b] for a, b in zip(*matrix.nonzero(), strict=True)
    }
    assert (result.windows["positives"] == 0).any() and result.windows["gmean"].is_not_nan().all()
    last = slice(-300, None)
    present = np.unique(y[last])
    pairs = [(a, b) for a in present for b in present if a != b]
    aucs = [
        metrics.roc_auc_score(y[last][own] == a, proba[last][own, classes.index(a)])
        for a, b in pairs
        for own in [np.isin(y[last], [a, b])]
    ]
    assert result.windows["pmauc"][-1] == pytest.approx(np.mean(aucs))


def test_a_study_of_many_classes_counts_every_window_and_class(tmp_path):
    study = ss.Study([many_classes()], ["oob", "vfdt"], window=300)
    summary = ss.run_study(study, tmp_path, jobs=1).summary
    assert summary["defined_windows"].to_list() == [20, 20]
    ranks = pl.read_csv(tmp_path / "tables/ranks-all.csv")
    assert {"bac", "macro_f1", "pmauc"} < set(ranks.columns) and "recall" not in ranks.columns


@pytest.mark.parametrize("find", [lambda table: ss.evaluate(table, "vfdt"), ss.diagnose])
def test_marks_name_the_feature_and_how_it_changed(find):
    X, y = blobs(24_000, share=0.1, gap=0)
    is_late = np.arange(len(y)) >= 12_000
    X[:, 0] += 3 * y * ~is_late
    X[:, 1] -= 6 * y * is_late
    marks = find(pl.DataFrame(X, ["old", "new", "noise"]).with_columns(label=y)).marks
    assert marks["feature"].to_list() == ["new", "old"]
    assert marks["at_first"][0] < 0.1 < 0.9 < marks["at_last"][0]
    assert marks["at_last"][1] < 0.1 < 0.7 < marks["at_first"][1]
    assert marks["sign"][0].startswith("new is under -")
