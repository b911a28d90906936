"""A bad row gets its own error, and its neighbours their answers."""

import io
import json
from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import skewstream as ss
from tests.live.background import piped
from tests.live.support import NEW, ROWS, as_json_rows, card_log, started

EXPECTED = started().predict(NEW)["probability"].to_list()


def predict_lines(tmp_path, lines):
    started().save(state := tmp_path / "state")
    done = piped(b"\n".join(lines) + b"\n", "predict", "-", "--state", state, status=1)
    return done.stdout, done.stderr


@pytest.mark.slow
def test_json_lines(tmp_path):
    bad = {
        json.dumps(ROWS[50] | {"amount": "twelve"}).encode(): "line 2: the feature 'amount'",
        b'{"payment": "cut", "amo': "line 4: each line must be one whole JSON object",
        json.dumps(ROWS[51] | {"payment": None}).encode(): "line 6: column 'payment'",
        '{"payment": "x", "country": "Ö"}'.encode("cp1252"): "line 8: this is not utf-8 text",
        json.dumps(ROWS[52] | {"country": ["DE"]}).encode(): "is no single value",
        b'{"payment": "y", "sum": 3}': "there is no column 'amount'",
        b'{"payment": "\\ud800", "amount": 3}': "is not valid Unicode",
    }
    good = [json.dumps({k: v for k, v in row.items() if v is not None}).encode() for row in ROWS]
    assert b"hour" not in good[0]
    output, said = predict_lines(
        tmp_path, [line for pair in zip(good, bad, strict=False) for line in pair]
    )
    replies = list(map(json.loads, output.splitlines()))
    assert [reply["probability"] for reply in replies[::2]] == EXPECTED[: len(bad)]
    assert all("error" in reply for reply in replies[1::2]) and replies[1]["payment"] == "p1-50"
    assert [message for message in bad.values() if message not in said] == []
    assert ss.LiveModel.load(tmp_path / "state").n_waiting == len(bad)


def test_csv(tmp_path):
    bad = {
        b"a,twelve,1,DE": "line 3, column 'amount'",
        b"b,1,2": "line 5, column 'country': the row has 3 fields",
        b",1,2,DE": "line 7, column 'payment'",
        "c,1,2,Ö".encode("cp1252"): "line 9: this is not utf-8 text",
        b'd,1,2,"D"E': "line 11: a quote is not closed",
    }
    header, *good = NEW.drop("outcome").write_csv().encode().splitlines()
    lines = [header, *(line for pair in zip(good, bad, strict=False) for line in pair), *good[5:]]
    output, said = predict_lines(tmp_path, lines)
    answers = pl.read_csv(io.StringIO(output))
    assert answers["probability"].drop_nulls().to_list() == EXPECTED
    assert answers["payment"][1:10:2].fill_null("").to_list() == ["a", "b", "", "c", ""]
    assert [message for message in bad.values() if message not in said] == []


def test_a_file_with_one_bad_cell_is_answered_and_one_full_of_them_is_refused(tmp_path, cli):
    started().save(tmp_path / "state")
    texts = NEW["amount"].cast(pl.String)
    NEW.with_columns(texts.clone().scatter(7, "x")).write_csv(tmp_path / "one.csv")
    NEW.with_columns(texts + " EUR").write_csv(tmp_path / "all.csv")
    cli("predict", "one.csv", "--state", "state", "-o", "a.parquet", status=1)
    assert pl.read_parquet(tmp_path / "a.parquet")["probability"].to_list() == [
        *EXPECTED[:7],
        None,
        *EXPECTED[8:],
    ]
    done = cli("predict", "all.csv", "--state", "state", "-o", "b.csv", status=1)
    assert "over 100 bad rows" in done.stderr and not (tmp_path / "b.csv").exists()


LOG = card_log(1_600)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=9),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=3,
)


@pytest.fixture(scope="module")
def card_state(tmp_path_factory):
    live = ss.LiveModel("oob", id="payment", time="paid_at", target="fraud")
    live.learn(LOG[:1_500]), live.save(path := tmp_path_factory.mktemp("cards") / "state")
    return path


@pytest.mark.slow
@given(st.lists(VALUES | st.dictionaries(st.sampled_from(LOG.columns), VALUES), max_size=8))
def test_any_json_gets_an_answer_or_an_error_and_leaves_a_state_that_saves(card_state, changes):
    live, usual = ss.LiveModel.load(card_state), as_json_rows(LOG[1_500:])
    rows = [
        row | own if isinstance(own, dict) else own
        for row, own in zip(usual, changes, strict=False)
    ]
    replies = live.answer_each(rows)
    assert [("error" in own) + ("probability" in own) for own in replies] == [1] * len(rows)
    assert len(live.learn_each(rows).fates) == len(rows)
    json.dumps([replies, live.status()], allow_nan=False)
    live.save(card_state.with_name("later")), ss.LiveModel.load(card_state.with_name("later"))


@pytest.mark.slow
@given(
    st.datetimes(datetime(1990, 1, 1), datetime(2026, 1, 1)),
    st.sampled_from([None, UTC, timezone(timedelta(hours=-5, minutes=-30))]),
    st.sampled_from(["{}", "{:%Y-%m-%dT%H:%M:%S%z}", "{:%Y-%m-%d}", "{:%d.%m.%Y %H:%M}", None]),
)
def test_a_time_in_a_dict_is_read_as_in_a_table(card_state, time, zone, pattern):
    time, live = time.replace(tzinfo=zone), ss.LiveModel.load(card_state)
    row = LOG.row(1_500, named=True) | {"paid_at": pattern.format(time) if pattern else time}
    table_reader = live.table_reader(live.table_of([row]))
    from_table, from_dict = (
        table_reader.read_unlabelled(next(table_reader.parts())),
        live.dict_reader().read_unlabelled([row]),
    )
    for own, expected in zip(from_dict.rows, from_table, strict=True):
        assert own is expected or own.tolist() == expected.tolist()
