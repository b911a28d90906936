"""Labels as they really come: corrected, repeated, in conflict, or never."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_score, recall_score

import skewstream as ss
from tests.helpers import payments
from tests.live.background import piped
from tests.live.support import HISTORY, LABELS, NEW, ROWS, assert_same_model, card_log, started

CLEARED = LABELS.with_columns(outcome=pl.lit("ok"))
CHARGEBACKS = LABELS.filter(outcome="fraud")


@pytest.mark.slow
def test_the_chargeback_and_the_new_class_of_the_faults(shared, cli, tmp_path):
    def run(command, name, *options, status=0):
        source = shared / f"faults/live_{name}.csv"
        done = cli(command, source, "--state", "state", *options, status=status)
        return done.stderr if status else done.stdout

    live = ss.LiveModel(id="id")
    live.learn(shared / "faults/live_history.csv")
    live.predict(shared / "faults/live_today.csv")
    live.learn(shared / "faults/live_cleared.csv")
    live.save(tmp_path / "state")
    assert run("learn", "chargeback") == "Labels corrected: 1\n"
    assert "corrected since (see --overrule): 1" in run("learn", "cleared")
    assert "pass --new-classes" in run("learn", "new_class", status=1)
    assert "'abuse' is a new class" in run("learn", "new_class", "--new-classes")
    assert "Labels corrected: 1" in run("learn", "cleared", "--overrule")


@pytest.mark.parametrize("as_source", [dict, lambda row: [row], pl.DataFrame])
@pytest.mark.parametrize("row", [{"payment": "p1-0"}, ROWS[1]], ids=["label", "whole row"])
def test_a_mistyped_label_is_refused_unless_new_classes_are_asked_for(as_source, row):
    live, direct = started("auto"), started("auto")
    live.predict(ROWS[0]), direct.predict(ROWS[0])
    source = as_source(row | {"outcome": "fruad"})
    with pytest.raises(ss.InputError, match=r"'fruad' is not among .*new_classes"):
        live.learn(source)
    assert_same_model(live, direct)
    assert live.learn(source, new_classes=True) == {"learned": 1}
    assert live.notes == ("'fruad' is a new class.",)


def test_a_model_that_cannot_take_a_new_class_refuses_it_even_when_asked():
    with pytest.raises(ss.InputError, match=r"which its first rows settled$"):
        started("uob").learn(ROWS[0] | {"outcome": "abuse"}, new_classes=True)


@pytest.mark.parametrize("model", ["auto", "oob"])
def test_corrections_mend_the_measures(model):
    live, direct = started(model), started(model)
    live.predict(NEW), direct.predict(NEW), direct.learn(LABELS), live.learn(CLEARED)
    assert live.measures()["positives"][0] == direct.measures()["positives"][0] - len(CHARGEBACKS)
    assert live.learn(CHARGEBACKS)["corrected"] == len(CHARGEBACKS)
    assert live.measures().equals(direct.measures())


@pytest.mark.parametrize("model", ["auto", "vfdt"])
def test_a_kind_of_fraud_that_only_chargebacks_reveal_is_learned(model):
    def score(has_chargebacks):
        live = started(model)
        for day in range(1, 7):
            rows = payments(500, seed=day)
            is_new_kind = pl.int_range(500) % 20 == 0
            rows = rows.with_columns(
                amount=pl.when(is_new_kind).then(pl.col("amount") / 9 - 4).otherwise("amount"),
                outcome=pl.when(is_new_kind).then(pl.lit("ok")).otherwise("outcome"),
            )
            answers = live.predict(rows).filter(is_new_kind)
            live.learn(rows["payment", "outcome"])
            if has_chargebacks:
                live.learn(answers.select("payment", outcome=pl.lit("fraud")))
        return answers["probability"].mean()

    assert score(has_chargebacks=True) > 0.3 > 0.1 > score(has_chargebacks=False)


def test_where_all_rows_are_cleared_at_first_the_model_waits_for_the_chargebacks():
    def answers(has_false_labels):
        live, days, given = started("auto"), [payments(1_000, seed=n) for n in range(1, 25)], []
        for day, rows in enumerate(days):
            given.append(live.predict(rows))
            if has_false_labels:
                live.learn(rows.select("payment", outcome=pl.lit("ok")))
            if day >= 4:
                live.learn(days[day - 4]["payment", "outcome"])
        return pl.concat(given[-5:])["probability"]

    corrected, direct = answers(has_false_labels=True), answers(has_false_labels=False)
    assert corrected.mean() == pytest.approx(direct.mean(), rel=0.15)
    assert corrected.quantile(0.9) == pytest.approx(direct.quantile(0.9), abs=0.1)


def test_a_label_that_is_corrected_while_in_line_is_never_learned():
    live, direct = started("auto"), started("auto")
    is_missed = pl.col("payment").is_in(CHARGEBACKS["payment"][1:15].implode())
    for own, missed in ((live, pl.lit("ok")), (direct, pl.col("outcome"))):
        own.predict(NEW)
        own.learn(
            LABELS[1:].with_columns(outcome=pl.when(is_missed).then(missed).otherwise("outcome"))
        )
    assert live.learn(LABELS[1:])["corrected"] == 14 and live.n_in_line == 599
    live.learn(LABELS[:1]), direct.learn(LABELS[:1])
    assert live.model.state_.decider.n_seen.tolist() == direct.model.state_.decider.n_seen.tolist()
    assert live.state.waiting.places.n_holders.max() == 1


@pytest.mark.parametrize(("first", "second"), [(0, 1), (1, 0)])
def test_a_correction_mends_the_history_as_if_only_it_had_come(first, second):
    log, live = card_log(3_000).with_columns(pl.col("fraud").cast(int)), []
    chosen = log[2_000:2_040].unique("terminal", maintain_order=True).unique("customer")
    for was_labelled in (True, False):
        live.append(own := ss.LiveModel("vfdt", id="payment", time="paid_at", target="fraud"))
        own.learn(log[:2_000]), own.predict(log[2_000:2_040])
        if was_labelled:
            own.learn(chosen.select("payment", fraud=first))
        own.predict(log[2_040:2_900]), own.learn(chosen.select("payment", fraud=second))
    mended, direct = (own.predict(log[2_900:], features=True) for own in live)
    sums = pl.selectors.contains("positives over", "positive rate")
    np.testing.assert_allclose(mended.select(sums), direct.select(sums), atol=1e-9)
    # The time of an entity's label before the wrong one is estimated where it has had several.
    times = pl.selectors.contains("since last")
    gaps = np.abs(mended.select(times).to_numpy() - direct.select(times).to_numpy())
    assert np.median(gaps) < 1e-6 and gaps.max() < 0.7


def slow_fates(history, max_waiting):
    """What becomes of each predicted id or label, from lists of all that has happened."""
    predicted, labelled, labels, fates = [], [], {}, []
    for key, label, overrule in history:
        waits = key in predicted[-max_waiting:] and key not in labels
        if label is None:
            fates.append("asked_again" if waits or key in labels else "predicted")
            predicted += [key] * (fates[-1] == "predicted")
        elif key not in labels:
            fates.append("learned" if waits else "unknown")
            if waits:
                labels[key], labelled = [label], [*labelled, key]
        elif label == labels[key][-1]:
            fates.append("repeated")
        elif label in labels[key] and not overrule:
            fates.append("conflicting")
        elif key not in labelled[-max_waiting:]:
            fates.append("too_late")
        else:
            fates.append("corrected")
            labels[key].append(label)
    return fates


@given(
    st.lists(
        st.tuples(st.integers(0, 6), st.sampled_from([None, "ok", "fraud"]), st.booleans()),
        max_size=60,
    ),
    st.integers(1, 5),
)
def test_each_id_and_label_meets_the_fate_that_the_rules_give(history, max_waiting):
    live = ss.LiveModel(
        "calibrated(estimator=rlsacp)", id="id", positive="fraud", max_waiting=max_waiting
    )
    live.learn([{"id": -i, "x": i % 3, "y": "ok" if i % 3 else "fraud"} for i in range(1, 10)])
    fates = []
    for key, label, overrule in history:
        before = live.totals.copy()
        live.learn({"id": key, "y": label}, overrule) if label else live.predict(
            {"id": key, "x": key}
        )
        fates += (live.totals - before).keys() - {"expired", "alarms"}
    assert fates == slow_fates(history, max_waiting)
    assert len(live.state.waiting) <= 2 * max_waiting + live.n_in_line


def test_an_id_that_is_predicted_twice_keeps_its_first_row_and_says_so(tmp_path):
    live, direct = started(), started()
    first = live.predict(NEW[:50])
    direct.predict(NEW[:50]), live.learn(NEW[50:]), direct.learn(NEW[50:])
    assert live.predict(NEW[:50]).equals(first)
    other = NEW[:50].with_columns(pl.col("amount") + 3)
    with pytest.warns(ss.InputWarning, match="For 50 of the rows, the id waits already"):
        assert live.predict(other)["probability"].mean() > first["probability"].mean() + 0.2
    live.save(tmp_path / "state")
    live.learn(LABELS[:50]), direct.learn(LABELS[:50])
    assert_same_model(live, direct)
    done = piped(other.write_csv(), "predict", "-", "--state", tmp_path / "state")
    assert "wait already with other values, which their labels will go with: 50" in done.stderr


@pytest.mark.parametrize("model", ["auto", "oob"])
def test_unreported_rows_mature_and_late_reports_correct_them_as_in_a_backtest(model):
    log = card_log(4_000)
    days = np.where(np.arange(4_000) < 2_000, 0, np.random.default_rng(0).uniform(0, 3, 4_000))
    known = pl.col("paid_at") + pl.duration(seconds=pl.Series((days * 86_400).astype(int)))
    log = log.with_columns(known_at=pl.when(fraud=1).then(known))
    options = {"id": "payment", "time": "paid_at", "target": "fraud", "negative_after": "1d"}
    backtest = ss.evaluate(log, model, label_time="known_at", predictions=True, **options)

    live = ss.LiveModel(model, label_time="known_at", **options)
    live.learn(log[:2_000])
    reports, answers = log[2_000:].filter(fraud=1).sort("known_at").to_dicts(), []
    for row in log[2_000:].to_dicts():
        while reports and reports[0]["known_at"] <= row["paid_at"]:
            live.learn({"payment": reports.pop(0)["payment"], "fraud": 1})
        answers.append(live.predict(row)["probability"].item())
    assert live.totals["corrected"] > 10 and live.totals["presumed"] > 1_500
    # A report and a deadline that fall between the same two rows come in another order.
    gaps = np.abs(answers - backtest.predictions["probability"][2_000:].to_numpy())
    assert gaps[:100].max() < 1e-9 and gaps.mean() < 0.005


def test_rows_mature_before_they_expire_however_many_come_at_once():
    live = started(negative_after=100, max_waiting=250)
    live.predict(NEW)
    assert (live.totals["presumed"], live.totals["expired"], live.n_waiting) == (499, 0, 101)


def test_rows_with_times_out_of_order_mature_alike_in_one_request_and_in_many():
    """A replica joins requests, and must still end up with the model of the process that wrote."""
    together, singly = (
        ss.LiveModel("uob", id="payment", time="at", target="outcome", negative_after="10s")
        for _ in range(2)
    )
    start = pl.datetime(2026, 1, 1)
    seconds = pl.Series([5, 1, 12, 13, 16, 17])  # The second is due at 11, but waits for the first.
    rows = NEW[:6].drop("outcome").with_columns(at=start + pl.duration(seconds=seconds))
    for live in (together, singly):
        live.learn(
            HISTORY.with_columns(at=start - pl.duration(minutes=1_000 - pl.int_range(1_000)))
        )
    answers = [singly.answer_each([row])[0] for row in rows.to_dicts()]
    assert together.answer_each(rows.to_dicts()) == answers
    assert together.totals["presumed"] == 2
    assert_same_model(together, singly)


def test_a_mistyped_year_is_refused_before_it_makes_all_rows_negative():
    log = card_log(2_100)
    live = ss.LiveModel("vfdt", id="payment", time="paid_at", target="fraud", negative_after="30d")
    live.learn(log[:2_000]), live.predict(log[2_000:-1])
    late = log[-1].with_columns(pl.col("paid_at").dt.offset_by("100y"))
    for act in (live.predict, live.learn):
        for source in (late, late.row(0, named=True)):
            with pytest.raises(ss.InputError, match="lies in the future"):
                act(source)
    assert live.n_waiting == 99


@pytest.mark.slow
@given(st.lists(st.integers(1, 600), min_size=1, max_size=3))
def test_without_ids_a_file_that_has_grown_teaches_only_its_new_rows(tmp_path_factory, lengths):
    path, rows = tmp_path_factory.mktemp("grown") / "log.csv", pl.concat([HISTORY, NEW])[:, 1:]
    live, direct, n_known = ss.LiveModel("vfdt"), ss.LiveModel("vfdt"), 0
    for length in (1_000, *(1_000 + n for n in sorted(set(lengths)))):
        rows[:length].write_csv(path)
        counts = live.learn(path)
        assert (counts["repeated"], counts["learned"]) == (n_known, length - n_known)
        direct.learn(rows[n_known : (n_known := length)])
    assert_same_model(live, direct)


@pytest.mark.parametrize("way", ["model", "live", "command"])
def test_a_new_budget_takes_effect_at_once_and_is_kept(tmp_path, cli, way):
    started("auto(cost_ratio=5)").save(tmp_path / "state")
    with ss.LiveModel.open(tmp_path / "state") as live:
        if way == "command":
            assert "auto(budget=0.05)" in cli("configure", "--state", "state", "budget=0.05").stdout
        else:
            (live if way == "live" else live.model).set_params(budget=0.05)
        flagged = live.predict(payments(2_000, seed=3))["prediction"] == "fraud"
    assert 0.02 < flagged[:400].mean() < 0.08 and 0.04 < flagged.mean() < 0.06
    assert repr(ss.load(tmp_path / "state")) == "MemoryStack(budget=0.05)"


@pytest.mark.parametrize(
    ("model", "goal", "message"),
    [
        ("auto", {"budget": 5}, "budget must be a number from"),
        ("auto", {"budgets": 0.1}, "Did you mean 'budget'"),
        ("auto", {"budget": 0.1, "cost_ratio": 3}, "choose one of"),
        ("uob", {"budget": 0.1}, "uob has no operating point"),
    ],
)
def test_a_wrong_operating_point_changes_nothing(model, goal, message):
    live, expected = started(model), started(model).predict(ROWS[0])
    with pytest.raises(ss.InputError, match=message):
        live.set_params(**goal)
    assert repr(live.model) == repr(started(model).model) and live.predict(ROWS[0]).equals(expected)


def test_measures_after_corrections_equal_scikit_learns():
    live = ss.LiveModel("uob", target="outcome", id="payment")
    live.learn(payments(6_000, seed=4))
    given_answers = live.predict(rows := payments(5_000, seed=5))
    live.learn(rows.select("payment", outcome=pl.col("outcome").reverse()))
    live.learn(rows["payment", "outcome"])
    latest, pair = (
        live.measures().row(0, named=True),
        (rows["outcome"], given_answers["prediction"]),
    )
    assert latest["recall"] == recall_score(*pair, pos_label="fraud")
    assert latest["precision"] == precision_score(*pair, pos_label="fraud")
