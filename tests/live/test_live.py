import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import recall_score

import skewstream as ss
from tests.helpers import payments
from tests.live.background import Command, piped
from tests.live.support import HISTORY, LABELS, NEW, started


def answers(live):
    return live.model.predict_proba(payments(99, seed=9)).tolist()


@pytest.mark.parametrize("model", ["auto", "o-aue-f"])
def test_late_labels_over_restarts_equal_an_unbroken_run(tmp_path, model):
    state, direct = tmp_path / "state", started(model)
    started(model).save(state)
    with ss.LiveModel.editing(state) as live:
        live.predict(NEW.drop("outcome").select(reversed(NEW.columns[:-1])))
    for part in (LABELS[300:], LABELS):
        with ss.LiveModel.editing(state) as live:
            live.learn(part)
    if model == "auto":  # It learns from what the rows were served, in the order of their arrival.
        direct.predict(NEW)
        direct.learn(LABELS[300:]), direct.learn(LABELS[:300])
    else:
        direct.learn(pl.concat([NEW[300:], NEW[:300]]))
    assert answers(ss.LiveModel.load(state)) == answers(direct)
    assert (live.n_waiting, live.totals["repeated"], live.totals["learned"]) == (0, 300, 1_600)


def test_labels_are_scored_against_the_answers_that_were_given():
    live = ss.LiveModel("uob", target="outcome", id="payment")
    live.learn(HISTORY[:8])
    before = live.state.monitor.scorecard.overall.counts.copy()
    given = live.predict(NEW)["prediction"]
    live.learn(LABELS)
    actual, _, correct = (live.state.monitor.scorecard.overall.counts - before)[:, 1]
    assert correct / actual == recall_score(NEW["outcome"], given, pos_label="fraud")
    assert live.measures()["labels"].to_list() == [608, 608]


def test_nothing_is_learned_twice(tmp_path):
    live = started()
    expected = answers(live)
    assert live.learn(HISTORY) == {"repeated": 1_000}
    live.predict(HISTORY)
    assert live.learn(HISTORY["payment", "outcome"]) == {"repeated": 1_000}
    assert answers(live) == expected
    assert live.learn(pl.concat([NEW[:5], NEW[:5]])) == {"learned": 5, "repeated": 5}

    HISTORY.write_csv(tmp_path / "a.csv")
    without_ids = ss.LiveModel("uob")
    assert [dict(without_ids.learn(tmp_path / "a.csv")) for _ in range(2)] == [
        {"learned": 1_000},
        {"repeated": 1_000},
    ]


def test_waiting_rows_are_bounded_and_their_expiry_is_counted(tmp_path):
    started(max_waiting=250).save(tmp_path / "state")
    for part in (NEW[:100], NEW[100:]):
        with ss.LiveModel.editing(tmp_path / "state") as live:
            live.predict(part)
    assert (live.n_waiting, live.totals["expired"]) == (250, 350)
    assert live.learn(LABELS) == {"learned": 250, "unknown": 350}
    direct = started()
    direct.learn(NEW[350:])
    assert answers(live) == answers(direct)


def test_a_new_category_is_learned():
    live = started("vfdt")
    rows = NEW.with_columns(country=pl.lit("XX"), outcome=pl.lit("fraud"), amount=0.0, hour=0.0)[
        :150
    ]
    assert set(live.predict(rows)["prediction"]) == {"ok"}
    live.learn(rows["payment", "outcome"])
    assert set(live.predict(rows)["prediction"]) == {"fraud"}


def test_the_positive_class_may_come_later():
    live = ss.LiveModel("oob", target="outcome", positive="fraud")
    live.learn(HISTORY.filter(outcome="ok")[:50])
    assert set(live.predict(NEW)["prediction"]) == {"ok"}
    live.learn(HISTORY.with_columns(pl.col("outcome").str.to_uppercase()))
    assert (
        live.predict(NEW)["probability"].to_numpy()[NEW["outcome"] == "fraud"] > 0.5
    ).mean() > 0.8


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda live: live.predict(NEW.drop("hour")), "no column 'hour'"),
        (lambda live: live.learn(NEW.drop("hour")), "no column 'hour'"),
        (lambda live: live.predict(NEW.drop("payment")), "no column 'payment'"),
        (
            lambda live: live.learn(NEW.with_columns(pl.col("outcome").replace("fraud", "maybe"))),
            "'maybe' is not among",
        ),
        (
            lambda live: live.learn(NEW.with_columns(amount=pl.Series(["1.5"] * 599 + ["x"]))),
            "row 600, column 'amount'",
        ),
    ],
)
def test_bad_input_is_named_and_changes_nothing(act, message):
    live = started()
    expected = answers(live)
    with pytest.raises(ss.InputError, match=message):
        act(live)
    assert (answers(live), live.n_waiting) == (expected, 0)


def test_a_start_with_positives_only_is_refused():
    with pytest.raises(ss.InputError, match="some that are not positive"):
        ss.LiveModel("oob", target="outcome", positive="fraud").learn(
            HISTORY.filter(outcome="fraud")
        )


def test_a_collapse_raises_an_alarm_that_status_shows(tmp_path, cli):
    live = started()
    live.predict(NEW.with_columns(amount=0.0, hour=0.0))
    assert live.learn(LABELS)["alarms"] == 1
    live.save(tmp_path / "state")
    assert f"came at label {live.alarms[-1]:,}" in cli("status", "--state", "state").stdout


@pytest.mark.parametrize("kind", ["csv", "json"])
def test_answers_come_as_rows_arrive_while_another_process_teaches(tmp_path, kind):
    state = tmp_path / "state"
    started().save(state)
    rows = NEW.drop("outcome")[:3]
    lines = (rows.write_csv() if kind == "csv" else rows.write_ndjson()).splitlines(keepends=True)
    with Command("predict", "-", "--state", state) as server:

        def ask(line):
            server.stdin.write(line)
            answer = server.stdout.readline()
            answer = server.stdout.readline() if answer.startswith("payment,") else answer
            return (
                float(answer.split(",")[2]) if kind == "csv" else json.loads(answer)["probability"]
            )

        direct = started()
        assert ask("".join(lines[:-2])) == direct.predict(rows[0])["probability"].item()
        with ss.LiveModel.open(state) as teacher:
            assert teacher.learn(LABELS[0]) == {"learned": 1}
        direct.learn(LABELS[0])
        assert [ask(line) for line in lines[-2:]] == direct.predict(rows[1:])[
            "probability"
        ].to_list()
    assert server.poll() == 0
    assert (ss.LiveModel.load(state).n_waiting, answers(ss.LiveModel.load(state))) == (
        2,
        answers(direct),
    )


@pytest.mark.slow
def test_writers_at_once_lose_nothing(tmp_path):
    files = [tmp_path / f"{seed}.csv" for seed in range(3)]
    for seed, file in enumerate(files):
        payments(20_000, seed).write_csv(file)
    options = "--state", tmp_path / "state", "--id", "payment", "-m", "oob"
    for process in [Command("learn", file, *options) for file in files]:
        with process:
            assert process.wait() == 0, process.stderr.read()
    assert ss.load(tmp_path / "state").state_.n_learned == np.array(60_000)


def test_commands_refuse_what_would_mislead_or_destroy(tmp_path, cli):
    started().save(tmp_path / "state")
    NEW.write_csv(tmp_path / "new.csv")
    before = (tmp_path / "state").read_bytes()
    assert (
        "started with --model uob"
        in cli("learn", "new.csv", "--state", "state", "-m", "oob", status=1).stderr
    )
    assert (
        "destroy"
        in cli("predict", "new.csv", "--state", "state", "-o", "./new.csv", status=1).stderr
    )
    assert (
        "not a skewstream model" in cli("learn", "new.csv", "--state", "new.csv", status=1).stderr
    )
    assert (tmp_path / "state").read_bytes() == before


def test_a_state_of_the_first_format_still_takes_its_labels():
    live = ss.LiveModel.load(Path(__file__).parents[1] / "fixtures/format-1/live.state")
    labels = payments(1_700, seed=5)[195:215]["payment", "outcome"]
    assert live.learn(labels) == {"repeated": 5, "learned": 10, "unknown": 5}
    assert live.measures()["labels"].to_list() == [210, 210]


def test_rows_with_only_some_of_the_features_are_refused():
    with pytest.raises(ss.InputError, match="no column 'hour'"):
        started().learn(NEW["payment", "amount", "outcome"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"id": "country"}, "started with --id payment"),
        ({"positive": "ok"}, "started with --positive fraud"),
        ({"negative": "ok"}, "started without --negative"),
        ({"keep": "payment"}, "has no feature 'payment'"),
        ({"categorical": "amount"}, "takes 'amount' as numbers"),
        ({"ignore": "AMOUNT"}, "uses the column 'amount'"),
    ],
)
def test_what_a_state_has_settled_cannot_be_changed_by_an_option(tmp_path, options, message):
    started().save(tmp_path / "state")
    ss.LiveModel.load(tmp_path / "state", id="Payment", positive="FRAUD", categorical="country")
    with pytest.raises(ss.InputError, match=message):
        ss.LiveModel.load(tmp_path / "state", **options)


@pytest.mark.slow
def test_ids_and_labels_come_back_as_they_went_in(tmp_path, cli):
    harmless, calling = ["-Nx3_kQ", "@q7", "+44 20", "007", "'a"], ["=1+1", "@SUM(1)", "-2+x|y!z"]
    live = ss.LiveModel("uob", id="payment")
    live.learn(HISTORY.with_columns(pl.col("outcome").replace({"ok": "-ve", "fraud": "=f(1)"})))
    live.save(tmp_path / "state")
    rows = NEW.filter(outcome="fraud")[:4].vstack(NEW.filter(outcome="ok")[:4]).drop("outcome")
    rows.with_columns(payment=pl.Series(harmless + calling)).write_csv(tmp_path / "new.csv")
    cli("predict", "new.csv", "--state", "state", "-o", "answers.csv")
    answers = pl.read_csv(tmp_path / "answers.csv")
    assert answers["payment"].to_list() == harmless + [f"'{key}" for key in calling]
    assert set(answers["prediction"]) == {"-ve", "'=f(1)"}
    done = cli("learn", "answers.csv", "--state", "state", "--target", "prediction")
    assert done.stdout == "Rows learned: 8\n"


def test_a_number_that_is_an_id_stays_a_number_in_json(tmp_path):
    started().save(tmp_path / "state")
    row = NEW.row(0, named=True) | {"payment": 2**60 + 1}
    done = piped(json.dumps(row) + "\n", "predict", "-", "--state", tmp_path / "state")
    assert json.loads(done.stdout)["payment"] == 2**60 + 1


def test_a_day_without_rows_gets_a_header(tmp_path):
    started().save(tmp_path / "state")
    done = piped(NEW[:0].write_csv(), "predict", "-", "--state", tmp_path / "state")
    assert done.stdout == "payment,prediction,probability\n"
