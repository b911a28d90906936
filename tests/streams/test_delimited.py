import csv
import gzip
import io
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import skewstream as ss
from skewstream.formats import text
from skewstream.formats.opening import open_table

CLEAN = "amount,country,fraud\n1250.5,NA,no\n3.25,DE,no\n,NA,yes\n-7,FR,no\n"
ROWS = [[1250.5, 0], [3.25, 1], [np.nan, 0], [-7, 2]]
SEMICOLONS = CLEAN.replace(",", ";")

AS_PEOPLE_SAVE_IT = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace("\n,", "\nNaN,").replace(",", "  "),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1250", "1.250"),
    "thousands commas": CLEAN.replace("1250.5", '"1,250.5"'),
    "byte order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.rstrip(),
    "blank rows": CLEAN.replace("\n3", "\n\n  \n,,\n3") + "\n\n",
    "title": "Payments, 2024\n\n" + CLEAN,
    "padded title": "Payments,,\nExported,today,\n,,\n" + CLEAN,
    "excel's hint": "sep=;\n" + SEMICOLONS,
    "no header": CLEAN.partition("\n")[2],
    "stray spaces and case": CLEAN.replace("DE,no", " DE , No "),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators under the header": CLEAN.replace("o\n", "o,\n").replace("s\n", "s,\n"),
    "words for missing": CLEAN.replace("\n,", "\n#N/A,"),
    "row names from R": re.sub(r"\n(?=.)", "\nrow,", CLEAN),
    "json lines": '{"amount": 1250.5, "country": "NA", "fraud": "no"}\n'
    '{"country": "DE", "amount": "3.25", "fraud": "no"}\n{"country": "NA", "fraud": "yes"}\n'
    '{"amount": -7, "country": "FR", "fraud": "no"}\n',
    "gzipped": gzip.compress(CLEAN.encode(), mtime=0),
}


@pytest.mark.parametrize("form", AS_PEOPLE_SAVE_IT)
def test_reads_like_the_clean_file(write, form):
    stream = ss.read(write(AS_PEOPLE_SAVE_IT[form]))
    X, y = stream.to_numpy()
    np.testing.assert_array_equal(X, ROWS)
    assert y.tolist() == ["no", "no", "yes", "no"]
    assert stream.schema.features[1].categories == ("NA", "DE", "FR")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "data.csv is empty"),
        ("a,b\n", "no rows"),
        (
            CLEAN.replace("3.25,DE", "3.25"),
            "data.csv, line 3, column 'fraud': the row has 2 fields",
        ),
        (CLEAN.replace("DE", "DE,x"), "line 3.*4 fields"),
        (CLEAN.replace("DE", "DE,x").replace("-7,", ""), "line 3.*4 fields"),
        (CLEAN.replace("3.25", "1e300"), "line 3, column 'amount'.*beyond"),
        (CLEAN.replace("3.25", "about 3"), "line 3, column 'amount': 'about 3' is not a number"),
        (CLEAN.replace("1250.5", "#DIV/0!"), "line 2, column 'amount'"),
        (CLEAN.replace("DE", '"DE'), "line 3: a quote is not closed"),
        (CLEAN.replace("DE", '"D\nE"').replace("-7", "x"), "line 6, column 'amount'"),
        (
            "a;y\n1,234;0\n5;1\n",
            "line 2, column 'a': '1,234' may have a decimal mark or a thousands",
        ),
        ("a;y\n1.234;0\n5;1\n", "'1.234' may have a decimal mark or a thousands"),
        ("a;y\n1,5;0\n2,5;0\n5.25;1\n", "line 4.*not a number with a decimal comma"),
        ("name,a,y\nx,1,0\nz,2,1\nTotal,3,1\n", "line 4: this is a row of totals"),
        (CLEAN.replace("FR", "Öst").encode("cp1252"), "line 5: this is not utf-8.*--encoding"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cannot be read"),
        (b"PK\x03\x04", "cannot be read: File is not a zip"),
    ],
)
def test_bad_files_are_refused_with_the_place(write, content, message):
    with pytest.raises(ss.InputError, match=message):
        ss.read(write(content))


def test_options_settle_what_is_ambiguous(write):
    path = write("a;y\n1,234;ü\n5;o\n".encode("cp1252"))
    for decimal, value in {",": 1.234, ".": 1234}.items():
        assert ss.read(path, decimal=decimal, encoding="cp1252").to_numpy()[0][0, 0] == value


@pytest.mark.parametrize("stump", ["4.5,D", '4.5,"D', "4.5,DE,ye"])
def test_a_cut_off_last_line_is_skipped_with_a_warning(write, stump):
    with pytest.warns(ss.InputWarning, match="last line, 6, is cut off"):
        stream = ss.read(write(CLEAN + stump))
    np.testing.assert_array_equal(stream.to_numpy()[0], ROWS)
    assert stream.schema.classes == ("no", "yes")


def test_a_header_of_numbers_is_a_header(write):
    assert ss.read(write("0,1,2,3\n.5,.1,.2,1\n.3,.4,.9,0\n")).n_rows == 2


def test_limits_are_refused(write):
    with pytest.raises(ss.InputError, match="at most 16,777,216 characters"):
        ss.read(write("a,y\n" + "1" * 2**25))
    with pytest.raises(ss.InputError, match="50,001 columns"):
        ss.read(write(("1," * 50_000 + "1\n") * 2))
    with pytest.raises(ss.InputError, match="over 1,000 different labels"):
        ss.read(write("a,y\n" + "".join(f"1,{i}\n" for i in range(1_001))))
    with pytest.raises(ss.InputError, match="over 100,000 categories"):
        ss.read(write("a,y\n" + "".join(f"{i},0\n" for i in range(100_001))), categorical="a")


CELLS = st.text("ab1 ,;\"'\né\t\\#", max_size=5)


@given(
    st.lists(st.tuples(CELLS, CELLS, CELLS), min_size=1, max_size=12),
    st.sampled_from(",;\t"),
    st.integers(8, 200),
)
def test_any_cells_come_back_wherever_the_file_is_cut(
    tmp_path_factory, rows, separator, piece_bytes
):
    written, lines = io.StringIO(), []
    writer = csv.writer(written, delimiter=separator, lineterminator="\n")
    for row in rows:
        lines.append(written.getvalue().count("\n") + 1)
        writer.writerow(["k", *row])
    path = tmp_path_factory.mktemp("cells") / "data.csv"
    path.write_bytes(written.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "_PIECE_BYTES", piece_bytes)
        patch.setattr(text, "_LINES_PER_PIECE", 1)
        parts = list(open_table(path, ss.ReadOptions(separator=separator, header=False)).parts())
    got = [
        [(cell or "").strip() for cell in row[1:]] for part in parts for row in part.frame.rows()
    ]
    assert got == [[cell.strip() for cell in row] for row in rows]
    assert np.concatenate([part.lines for part in parts]).tolist() == lines


@pytest.mark.filterwarnings("ignore::skewstream.InputWarning")
@pytest.mark.parametrize(
    "start",
    [
        "",
        "a,b\n",
        "@relation r\n@attribute a real\n@attribute b {1,x}\n@data\n",
        '{"a": 1, "b": 2}\n',
    ],
)
@given(noise=st.text("ax1.,;\"'{}%@? \n\r\0-e:", max_size=40))
def test_garbage_is_read_or_refused_but_never_crashes(tmp_path_factory, start, noise):
    path = tmp_path_factory.mktemp("garbage") / "data"
    path.write_bytes((start + noise).encode())
    try:
        stream = ss.read(path)
    except ss.InputError as error:
        assert "data" in str(error)
    else:
        assert len(stream.to_numpy()[1]) == stream.n_rows
