"""The history is the same stage wherever rows go."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import SGDClassifier

import skewstream as ss

SCENARIO = "Payments(n_rows=6000, n_customers=60, n_terminals=40, label_days=2, seed=11)"
LOG = pl.concat(ss.scenario(SCENARIO).log())
# Without ties in time, there is just one order into which it can be sorted.
LOG = LOG.with_columns(pl.col("paid_at", "known_at") + pl.duration(microseconds=pl.row_index()))
UNTIMED = LOG.drop("known_at")
REPORTS_ONLY = LOG.with_columns(pl.when(fraud=1).then("known_at"))
FIRST = 4_000

SCHEDULES = {
    "own times": (LOG, {"label_time": "known_at"}, 0),
    "a delay in time": (UNTIMED, {}, "36h"),
    "a delay in rows": (UNTIMED, {}, 150),
    "at once": (UNTIMED, {}, 0),
    "reports only": (REPORTS_ONLY, {"label_time": "known_at", "negative_after": "1d"}, 0),
}


def probabilities(source, model="oob", **options):
    return ss.evaluate(source, model, predictions=True, **options).predictions["probability"]


@pytest.mark.slow
@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize("name", SCHEDULES)
def test_a_history_file_builds_the_state_that_the_backtest_had(tmp_path, name, has_ids):
    log, options, delay = SCHEDULES[name]
    options = options | {"time": "paid_at", "target": "fraud", "id": "payment" if has_ids else None}
    live = ss.LiveModel("auto", delay=delay, sort=True, **options)
    live.learn(log[:FIRST].sort(~pl.col("fraud").cast(bool), maintain_order=True))
    live.save(tmp_path / "state")
    live = ss.LiveModel.load(tmp_path / "state")
    live.learn(log[FIRST : FIRST + 500])
    # No later row gets a label, in the backtest either.
    answers = [live.predict(log[FIRST + 500 : -9], features=True)]
    live.save(tmp_path / "state")
    live = ss.LiveModel.load(tmp_path / "state")
    answers += [live.predict(row, features=True) for row in log[-9:].to_dicts()]
    answers = pl.concat(answers, how="vertical_relaxed")

    known = log.with_columns(pl.when(pl.row_index() < FIRST + 500).then("fraud"))
    stream = ss.read(known, **options)
    assert stream.entities == ("customer", "terminal")
    np.testing.assert_allclose(
        answers["probability"],
        probabilities(stream, "auto", delay=delay)[FIRST + 500 :],
        atol=1e-12,
    )
    exported = ss.features(stream, delay=delay)[FIRST + 500 :]
    assert answers[stream.history.names].equals(exported[stream.history.names])


@pytest.mark.parametrize("id_column", ["payment", None])
def test_a_row_counts_once_however_often_it_is_predicted_and_learned(id_column):
    once, often = (ss.LiveModel("oob", time="paid_at", id=id_column) for _ in range(2))
    new, later = UNTIMED[FIRST : FIRST + 300], UNTIMED[FIRST + 300 :]
    for live in (once, often):
        live.learn(UNTIMED[:FIRST])
    assert once.predict(new).equals(often.predict(new)) and often.n_waiting == 300
    assert often.predict(new).equals(once.predict(new[:0].vstack(new)))
    often.predict(UNTIMED[:FIRST])
    once.learn(new if id_column is None else new["payment", "fraud"])
    often.learn(new)
    assert often.n_waiting == 0
    served = once.predict(later, features=True)
    assert served.equals(often.predict(later, features=True))
    rows, backtest = pl.selectors.contains("rows over"), ss.features(UNTIMED, time="paid_at")
    np.testing.assert_allclose(served.select(rows), backtest[FIRST + 300 :].select(rows))


@pytest.mark.parametrize("delay", ["2d", "48h", timedelta(days=2)])
def test_a_delay_in_time_is_a_label_time(delay):
    timed = UNTIMED.with_columns(known_at=pl.col("paid_at") + timedelta(days=2))
    expected = probabilities(timed, time="paid_at", label_time="known_at")
    assert probabilities(UNTIMED, time="paid_at", delay=delay).equals(expected)
    dated, numbered = (
        ss.features(log, time="paid_at", delay=delay).drop("paid_at")
        for log in (UNTIMED, UNTIMED.with_columns(pl.col("paid_at").dt.epoch("us")))
    )
    np.testing.assert_allclose(numbered, dated, atol=1e-6)


@pytest.mark.parametrize("labels", [(0, 1), (None, 1), (None, "chargeback"), (None, True)])
def test_rows_that_are_never_reported_are_negative_after_a_while(labels):
    log = REPORTS_ONLY.with_columns(fraud=pl.Series([labels[y] for y in LOG["fraud"]]))
    options = {"time": "paid_at", "label_time": "known_at", "target": "fraud"}
    result = ss.evaluate(log, "oob", predictions=True, negative_after="2d", warm_up=0, **options)
    assert result.predictions["probability"].equals(probabilities(LOG, **options))
    settled = LOG.filter(pl.col("paid_at") <= pl.col("paid_at").max() - timedelta(days=2))
    assert 0 < len(settled) < len(LOG)
    assert result.windows["labelled"].sum() == len(settled)
    assert result.summary["positives"][0] == settled["fraud"].sum()


def test_rows_that_may_still_be_reported_are_not_scored():
    rows = UNTIMED["amount", "fraud"][:1_000].with_columns(pl.col("fraud").replace(0, None))
    result = ss.evaluate(rows, "oob", negative_after=300, warm_up=0, positive=1)
    assert result.windows["labelled"].sum() == 700
    with pytest.raises(ss.InputError, match="shorter than --negative-after"):
        ss.evaluate(rows, "oob", negative_after=1_000, positive=1)


def test_a_report_that_comes_after_the_deadline_corrects_the_history_when_it_comes():
    options = {"time": "paid_at", "label_time": "known_at", "target": "fraud"}
    presumed, known = (
        ss.features(REPORTS_ONLY, negative_after="1h", **options),
        ss.features(LOG, **options),
    )
    positives = pl.selectors.contains("positives over", "since last positive")
    assert known.select(positives).to_numpy().std(axis=0).min() > 0
    np.testing.assert_allclose(presumed.select(positives), known.select(positives), atol=1e-9)


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        (REPORTS_ONLY, {"time": "paid_at", "label_time": "known_at"}, "pass --negative-after"),
        (UNTIMED, {"delay": "7d"}, "needs --time"),
        (UNTIMED, {"time": "paid_at", "delay": "soon"}, "such as 90s"),
        (
            UNTIMED,
            {"time": "paid_at", "delay": "1d", "negative_after": 500},
            "does not go with times",
        ),
        (
            LOG.with_columns(pl.when(fraud=0).then("known_at")),
            {"time": "paid_at", "label_time": "known_at", "negative_after": "3d"},
            "should say when this row's label was known",
        ),
    ],
)
def test_schedules_that_cannot_be_are_named(log, options, message):
    with pytest.raises(ss.InputError, match=message):
        ss.evaluate(log, "vfdt", **options)


def test_other_peoples_models_get_the_same_features():
    options, model = {"time": "paid_at", "label_time": "known_at"}, SGDClassifier("log_loss")
    table = ss.features(LOG[:600], **options).drop("row", "paid_at")
    table = table.hstack(LOG[:600]["paid_at", "known_at"])
    expected = probabilities(
        table, model, target="fraud", history=False, keep=table.columns[:-3], **options
    )
    np.testing.assert_allclose(probabilities(LOG[:600], model, **options), expected)


def test_the_scenario_its_file_a_study_and_a_diagnosis_agree(cli, tmp_path):
    cli("generate", SCENARIO, "-o", "log.csv")
    options = {"id": "payment", "time": "paid_at", "label_time": "known_at"}
    streams = [SCENARIO, {"path": tmp_path / "log.csv", **options}]
    study = ss.run_study(ss.Study(streams, ["oob"]), tmp_path / "out", jobs=1)
    expected = ss.evaluate(SCENARIO, "oob", warm_up=0).windows["cumulative_auc"][-1]
    assert study.summary["overall_auc"].to_list() == [expected] * 2
    assert "terminal: positives in a row" in ss.diagnose(SCENARIO).stream.schema.names


def test_the_export_says_which_row_is_which(cli, tmp_path):
    LOG.reverse().write_csv(tmp_path / "log.csv")
    options = "--id", "payment", "--time", "paid_at", "--label-time", "known_at", "--sort"
    for _ in range(2):  # The second run must be allowed to replace the first one's file.
        done = cli("features", "log.csv", *options, "-o", "features.parquet")
    assert "'customer' is an entity" in done.stdout
    table = pl.read_parquet(tmp_path / "features.parquet")
    assert (table["row"] + table["payment"].cast(int) == 5_999).all()
    assert table["amount"].equals(LOG["amount"].gather(table["payment"].cast(int)))


def test_a_state_refuses_rows_out_of_order_and_other_timing(tmp_path):
    live = ss.LiveModel("vfdt", time="paid_at", id="payment", delay="1d")
    live.learn(UNTIMED[:FIRST])
    for act in (live.learn, live.predict):
        with pytest.raises(ss.InputError, match="earlier than the row above; pass --sort"):
            act(UNTIMED[FIRST:].reverse())
    with pytest.raises(ss.InputError, match="no column 'terminal'"):
        live.predict(UNTIMED.drop("terminal"))
    live.save(tmp_path / "state")
    sorting = ss.LiveModel.load(tmp_path / "state", sort=True)
    assert sorting.predict(UNTIMED[FIRST:].reverse()).equals(live.predict(UNTIMED[FIRST:]))
    ss.LiveModel.load(tmp_path / "state", "24h", time="paid_at", entity="customer")
    with pytest.raises(ss.InputError, match="started with --delay 1d"):
        ss.LiveModel.load(tmp_path / "state", "2d")


@pytest.mark.slow
def test_the_scenarios_signal_lies_in_the_history():
    log, options = (
        pl.concat(ss.scenario("Payments", n_rows=80_000).log()),
        {"label_time": "known_at"},
    )
    with_history, without = (
        ss.evaluate(log, "auto", time="paid_at", history=own, **options).summary["pr_auc"][0]
        for own in (True, False)
    )
    assert with_history > 2 * without


def test_a_model_taken_out_of_its_state_does_not_answer_without_its_history(tmp_path):
    live = ss.LiveModel("oob")
    live.learn(ss.scenario(SCENARIO))  # A stream brings the roles of its columns along.
    assert (live.state.setup.id, live.state.setup.label_time) == (
        "payment",
        "known_at",
    ) and live.n_held
    live.save(tmp_path / "state")
    model, row = ss.load(tmp_path / "state"), LOG[-1].with_columns(payment=-1)
    for act in (
        lambda: model.predict_proba_one(row.row(0, named=True)),
        lambda: model.predict(row),
    ):
        with pytest.raises(ss.InputError, match="needs history features"):
            act()
    answer = live.predict(row, features=True)
    assert model.predict_proba(row.hstack(answer[:, 3:]))[0, 1] == answer["probability"][0]


def test_files_that_differ_only_in_their_entities_are_different_files(write):
    live = ss.LiveModel("vfdt", entity="shop")
    files = [f"shop,y\n{first},0\n{first + 1},0\n{first},1\n" for first in (1, 5, 1)]
    counts = [dict(live.learn(write(text))) for text in files]
    assert counts == [{"learned": 3}, {"learned": 3}, {"repeated": 3}]
