"""A text file is parsed once, and nothing but the speed shows that."""

import json
import pickle

import numpy as np
import polars as pl
import pytest

import skewstream as ss
from skewstream.formats import json_rows, spool, text

N_ROWS = 3_000
FRAME = pl.DataFrame(
    {
        "amount": np.random.default_rng(0).normal(size=N_ROWS).round(2),
        "late": [None] * (N_ROWS // 2) + [0.5, 1.5] * (N_ROWS // 4),
        "country": ["DE", "FR", None] * (N_ROWS // 3),
        "customer": ["007", *map(str, range(7, 36))] * (N_ROWS // 30),
        "y": [0, 0, 0, 0, 0, 0, 1] * (N_ROWS // 7) + [0] * (N_ROWS % 7),
    }
)
CONTENTS = {"csv": FRAME.write_csv(), "jsonl": FRAME.write_ndjson()}
PLAIN_ROWS = "".join(f"{i % 7}.5,{i % 4},{i % 3 // 2}\n" for i in range(N_ROWS))


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(text, "_PIECE_BYTES", 12_000)
    monkeypatch.setattr(text, "_LINES_PER_PIECE", 1)
    monkeypatch.setattr(json_rows, "_SHORT_PIECE", 0)


def require_same_blocks(stream, other):
    for block, expected in zip(stream.blocks(), other.blocks(), strict=True):
        np.testing.assert_equal(tuple(block), tuple(expected))


@pytest.mark.parametrize("form", CONTENTS)
def test_later_passes_do_not_read_the_text(write, monkeypatch, form):
    stream = ss.read(write(CONTENTS[form]), entity="customer")
    from_text = list(pickle.loads(pickle.dumps(stream)).blocks())  # A copy has no spool.
    monkeypatch.delattr(text.Text, "pieces")
    for _ in range(2):
        for block, expected in zip(stream.blocks(), from_text, strict=True):
            np.testing.assert_equal(tuple(block), tuple(expected))
            block.X[:] = 0


@pytest.mark.parametrize("form", CONTENTS)
@pytest.mark.parametrize("trouble", ["too large", "no temporary folder"])
def test_without_room_for_a_spool_the_file_is_read_again(write, monkeypatch, form, trouble):
    expected = ss.read(path := write(CONTENTS[form]))
    if trouble == "too large":
        monkeypatch.setattr(spool, "_MOST_BYTES", 20_000)
    else:
        monkeypatch.setattr(spool, "_MOST_BYTES_IN_MEMORY", 20_000)
        monkeypatch.setattr("tempfile.tempdir", str(path.parent / "absent"))
    stream = ss.read(path)
    assert stream.survey.parsed_parts() is None
    require_same_blocks(stream, expected)


@pytest.mark.parametrize("form", CONTENTS)
def test_a_file_that_has_lost_rows_is_noticed(write, form):
    stream = ss.read(path := write(CONTENTS[form]))
    path.write_text("".join(CONTENTS[form].splitlines(keepends=True)[:50]))
    with pytest.raises(ss.InputError, match="lost rows"):
        stream.to_numpy()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1e300,1,0", "column 'a': '1e300' is beyond"),
        ("x,1,0", "column 'a': 'x' is not a number"),
        ("1,0", "column 'y': the row has 2 fields"),
        ('2.5,"1,5",0', "column 'b': '1,5' is not a number"),
    ],
)
def test_a_late_bad_cell_is_shown_as_it_is_written(write, row, message):
    with pytest.raises(ss.InputError, match=f"line {N_ROWS + 2}, {message}"):
        ss.read(write(f"a,b,y\n{PLAIN_ROWS}{row}\n"))


def test_a_late_decimal_comma_is_held_against_the_earlier_rows(write):
    commas = PLAIN_ROWS.replace(",", "\t").replace(".", ",")
    points = "1.5\t1\t0\n" + "1\t1\t0\n" * N_ROWS
    with pytest.raises(ss.InputError, match=r"line 2, .* not a number with a decimal comma"):
        ss.read(write(f"a\tb\ty\n{points}{commas}"))


def test_a_header_of_numbers_that_comes_again_late_is_skipped(write):
    stream = ss.read(write(f"0,1,y\n{PLAIN_ROWS}" * 2), header=True)
    assert stream.n_rows == 2 * N_ROWS


@pytest.mark.parametrize("value", [1.5, None, 'a":'])
def test_a_key_beyond_the_first_rows_of_a_piece_is_found(write, value):
    rows = [{"a": i % 7 / 2, "y": i % 3 // 2} for i in range(400)]
    rows[300] = {"rare": value, "y": 0}
    path = write("".join(json.dumps(row) + "\n" for row in rows))
    assert ss.read_table(path)["rare"][300] == value
