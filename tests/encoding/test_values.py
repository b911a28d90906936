"""One value, by one way in after another."""

import json
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import skewstream as ss
from skewstream import registry
from skewstream.encoding import first_rows
from skewstream.encoding.values import Marks
from tests.helpers import blobs, gmean, payments


@pytest.mark.parametrize("decimal", [".", ","])
@given(st.lists(st.text("0123.,-+e −nfia", max_size=7) | st.floats(-1e9, 1e9).map(str), max_size=6))
def test_a_column_of_numbers_is_read_as_its_single_values_are(decimal, texts):
    live = ss.LiveModel("vfdt", decimal=decimal)
    live.learn(pl.DataFrame({"a": [0.5, 1.5, 2.5], "y": [0, 0, 1]}))
    singly = np.array([Marks().number(text, decimal) for text in texts], object)
    table_reader = live.table_reader(live.table_of(pl.DataFrame({"a": ["0", *texts]})))
    (cells,) = table_reader.table.parts()
    if any(number is None or 1e100 < abs(number) < np.inf for number in singly):
        with pytest.raises(ss.InputError, match=r"is not a number|is beyond"):
            table_reader.rows(cells, None, False, (None, None))
    else:
        expected = np.where(np.isinf(singly.astype(float)), np.nan, singly.astype(float))
        np.testing.assert_array_equal(
            table_reader.rows(cells, None, False, (None, None)).X[1:, 0], expected
        )


def test_true_is_one_category_as_text_or_as_a_boolean(write):
    live = ss.LiveModel("vfdt")
    live.learn(write("foreign,y\n" + "True,fraud\nFalse,ok\nFalse,ok\n" * 50))
    for value in ("True", True, np.True_, " TRUE"):
        assert live.predict({"foreign": value})["probability"].item() > 0.9
        assert live.model.predict_proba_one({"foreign": value})["fraud"] > 0.9


@pytest.mark.parametrize("options", [["--decimal", ","], []])
def test_a_state_remembers_how_its_numbers_are_written(cli, write, tmp_path, options):
    amounts = np.random.default_rng(0).normal(size=(200, 2)) * [9, 90] + [50, 1_200]
    lines = (f"{ok:.1f};ok\n{ok + 1:.1f};ok\n{fraud:.1f};fraud\n" for ok, fraud in amounts)
    write("amount;y\n" + "".join(lines).replace(".", ",") + "-;ok\n")
    cli("learn", "data.csv", "--state", "state", "-m", "vfdt", "--missing", "-", *options)
    live = ss.LiveModel.load(tmp_path / "state")

    def answers(source):
        return live.predict(source)["prediction"].to_list()

    assert answers(write("amount,note\n1.250,x\n-,x\n")) == ["fraud", "ok"]
    assert (
        answers({"amount": "1.250"}) == [live.model.predict_one({"amount": "1.250"})] == ["fraud"]
    )
    # A number is no text, and a file may still show that it has the other mark.
    assert answers(write('{"amount": 50.125}\n{"amount": "1.250"}\n')) == ["ok", "fraud"]
    assert answers(write("amount,note\n50.125,x\n50.5,x\n")) == ["ok", "ok"]


@pytest.mark.parametrize("form", ["jsonl", "dicts", "json"])
def test_keys_are_matched_as_columns_are(write, form):
    rows = [{"amount": 1.5, "y": 0}, {"Amount": 2.5, "y": 0}, {"AMOUNT ": 3.5, "Y": 1}]
    text = json.dumps(rows) if form == "json" else "".join(json.dumps(row) + "\n" for row in rows)
    X, y = ss.read(rows if form == "dicts" else write(text)).to_numpy()
    assert (X.tolist(), y.tolist()) == ([[1.5], [2.5], [3.5]], [0, 0, 1])


def test_a_model_matches_keys_and_takes_nested_dicts():
    rows = [{"amount": i % 7, "card": {"country": "DE" if i % 7 else "BR"}} for i in range(70)]
    model = ss.HoeffdingTree().fit(rows, [i % 7 == 0 for i in range(70)])
    assert model.feature_names_in_.tolist() == ["amount", "card.country"]
    assert model.predict_one({"Amount": 0, "card": {"Country": "BR"}})


@pytest.mark.parametrize("cut", [1, 2**22])
def test_categories_are_numbered_after_sorting(write, monkeypatch, cut):
    random = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "t": np.arange(6_000),
            "merchant": [f"m{i}" for i in random.integers(1_500, size=6_000)],
            "y": random.random(6_000) < 0.03,
        }
    )
    in_order = ss.read(frame, time="t")
    monkeypatch.setattr("skewstream.formats.text._PIECE_BYTES", 5_000 * cut)
    path = write(frame.sort(~pl.col("y"), "t").write_csv())
    frauds_first = ss.read(path, time="t", sort=True)
    assert frauds_first.fingerprint() == in_order.fingerprint()
    assert ss.evaluate(frauds_first, "auto").summary["overall_auc"].item() < 0.6


@pytest.mark.parametrize(
    "name", [n for n in registry.MODELS if n not in registry.CHUNK_STUDY_MODELS]
)
def test_categories_of_later_rows_change_no_earlier_answer(name):
    first = payments(1_700).drop("payment")
    later = (
        payments(90, seed=1).drop("payment").with_columns(country="c" + pl.row_index().cast(str))
    )
    model = "arf(n_estimators=3)" if name == "arf" else name
    short, long = (
        ss.evaluate(frame, model, predictions=True).predictions["probability"][:1_700]
        for frame in (first, pl.concat([first, later]))
    )
    np.testing.assert_allclose(short, long, rtol=0, atol=1e-12)


def test_an_object_column_of_numbers_is_numeric():
    X, y = blobs(300)
    plain = pd.DataFrame(X.round(2), columns=list("abc"))
    objects = plain.astype(object).assign(b=[Decimal(str(value)) for value in plain["b"]])
    plain.iloc[5], objects.iloc[5] = np.nan, [None, None, "?"]
    np.testing.assert_array_equal(
        *(ss.HoeffdingTree().test_then_train(frame, y) for frame in (objects, plain))
    )


@pytest.mark.parametrize("values", [("low", "high"), (0.5, 9.5)])
def test_a_column_that_is_blank_in_the_first_file_is_used_once_it_has_values(tmp_path, values):
    y = np.arange(600) % 5 == 0
    frame = pl.DataFrame({"noise": blobs(600)[0][:, 0], "new": np.array(values)[1 * y], "y": y})
    live = ss.LiveModel("vfdt")
    live.learn(frame.with_columns(new=None)[:100])
    live.save(tmp_path / "state")
    live = ss.LiveModel.load(tmp_path / "state")
    assert len(live.predict(frame.drop("new"))) == 600
    live.learn(frame)
    assert gmean(y, live.predict(frame)["prediction"]) > 0.95


def test_categories_that_come_too_late_for_a_blank_column_are_refused(monkeypatch, tmp_path):
    monkeypatch.setattr(first_rows, "_MOST_ROWS", 50)
    frame = payments(100).drop("payment")
    live = ss.LiveModel("vfdt")
    live.learn(frame.with_columns(country=None))
    with pytest.raises(ss.InputError, match="'country': it was blank for so long"):
        live.learn(frame)
    with pytest.warns(ss.InputWarning, match="'country' is not used"):
        live.predict(frame)
    with pytest.raises(ss.InputError, match="'country' was blank for so long"):
        live.model.learn_one({"amount": 1.0, "country": "DE"}, "ok")
    live.save(tmp_path / "state")
    assert ss.LiveModel.load(tmp_path / "state", ignore="country").learn(frame) == {"learned": 100}


@pytest.mark.parametrize("mark", ["-", "-999", "unknown"])
def test_other_marks_for_a_missing_value(write, mark):
    path = write(f"a,b,y\n1.5,x,0\n{mark},{mark},1\n2.5,x,{mark}\n3.5,z,0\n")
    X, y = ss.read(path, missing=mark).to_numpy()
    np.testing.assert_array_equal(X, [[1.5, 0], [np.nan, np.nan], [2.5, 0], [3.5, 1]])
    assert y.tolist() == [0, 1, None, 0]


def test_the_message_on_a_strange_mark_names_the_option(write):
    with pytest.raises(ss.InputError, match=r"line 3, column 'a': '-' is not a number.*--missing"):
        ss.read(write("a,y\n1.5,0\n-,1\n2.5,0\n"))


def test_typographic_forms_make_no_new_category_or_class(write):
    places = ["Côte d'Or", "Côte\xa0d\u2019Or", "DE", "DE"]
    labels = ["ok", "ok", "ok.", "\uff4f\uff4b", "bad"]
    rows = (f"{places[i % 4]},{45_304 + i / 24},{labels[i % 5]}\n" for i in range(40))
    stream = ss.read(write("place,paid,y\n" + "".join(rows)))
    assert stream.schema.features == (ss.Feature("place", ("Côte d'Or", "DE")),)
    assert stream.schema.classes == ("ok", "bad")


@pytest.mark.parametrize("as_array", [False, True])
def test_a_key_that_the_first_row_lacks_does_not_become_the_label(write, as_array):
    rows = [{"a": 0.5, "fraud": 0}, {"a": 0.1, "kind": "x", "fraud": 1}, {"kind": "z", "fraud": 0}]
    text = json.dumps(rows) if as_array else "".join(json.dumps(row) + "\n" for row in rows)
    assert ss.read(write(text)).to_numpy()[1].tolist() == [0, 1, 0]
