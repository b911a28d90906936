"""Files as people have them."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import sqlite3
import tarfile
import uuid
import zipfile
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import skewstream as ss
from tests.helpers import payments

FRAME = payments(120).drop("payment").with_columns(pl.col("amount") / 7)
CSV = FRAME.write_csv().encode()
DAYS = {f"day{day}.csv": part for day, part in enumerate(FRAME.iter_slices(10), 1)}


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def written(write_to):
    write_to(content := io.BytesIO())
    return content.getvalue()


def workbook(rows):
    def write_to(file):
        with xlsxwriter.Workbook(file) as book:
            book.add_worksheet("empty")
            book.add_worksheet("cover").write_row(0, 0, ["Exported", "today"])
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)

    return written(write_to)


FILES = {
    "bz2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "zip": zipped({"a/data.csv": CSV, "__MACOSX/._data.csv": b"\0"}),
    "zip of days": zipped({name: part.write_csv() for name, part in sorted(DAYS.items())}),
    "zipped parquet": zipped({"data.parquet": written(FRAME.write_parquet)}),
    "arrow": written(FRAME.write_ipc),
    "xlsx": workbook([FRAME.columns, *FRAME.rows()]),
    "xlsx with a title and gaps": workbook(
        [[], ["Payments"], [], FRAME.columns, *FRAME[:9].rows(), [], *FRAME[9:].rows()]
    ),
    "json array": FRAME.write_json(),
    "indented json array": json.dumps(FRAME.to_dicts(), indent=2),
    "json array in an object": json.dumps({"count": 120, "rows": FRAME.to_dicts()}),
    "header again": "".join("\ufeff" + part.write_csv() for part in DAYS.values()),
}


def require_same_rows(stream, expected=FRAME):
    for got, wanted in zip(stream.to_numpy(), ss.read(expected).to_numpy(), strict=True):
        if got.dtype == float:  # A workbook keeps 16 digits.
            np.testing.assert_allclose(got, wanted, rtol=1e-15)
        else:
            np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize("form", FILES)
def test_reads_like_the_clean_file(write, form):
    stream = ss.read(write(FILES[form], "data"))
    assert stream.schema == ss.read(FRAME).schema
    require_same_rows(pickle.loads(pickle.dumps(stream)))  # as a study's workers get it


def test_a_folder_is_one_stream_in_the_order_of_its_names(tmp_path):
    for name, part in DAYS.items():
        part.write_csv(tmp_path / name)
    DAYS["day3.csv"].select(reversed(FRAME.columns)).write_csv(tmp_path / "day3.csv", separator=";")
    (tmp_path / "day4.csv").write_bytes(gzip.compress(DAYS["day4.csv"].write_ndjson().encode()))
    for name in ("day0.csv", "_SUCCESS"):
        (tmp_path / name).touch()
    (tmp_path / ".DS_Store").write_bytes(b"\0\1")
    require_same_rows(ss.read(tmp_path))

    DAYS["day7.csv"].with_columns(amount=pl.lit("x")).write_csv(tmp_path / "day7.csv")
    with pytest.raises(ss.InputError, match=r"day7\.csv, line 2, column 'amount'"):
        ss.read(tmp_path)
    DAYS["day7.csv"].drop("hour").write_csv(tmp_path / "day7.csv")
    with pytest.raises(ss.InputError, match=r"day7\.csv: it lacks the column 'hour'"):
        ss.read(tmp_path)


def test_partitions_are_columns(tmp_path):
    frame = FRAME.with_columns(country=pl.col("country").replace("FR", "F/R")).sort("country")
    frame.to_pandas().to_parquet(tmp_path / "rows", partition_cols=["country"])
    require_same_rows(ss.read(tmp_path / "rows"), frame.select("country", pl.exclude("country")))


def test_nested_objects_become_columns(write, tmp_path):
    nested = FRAME.select(
        pl.struct("amount", pl.struct("hour", "country").alias("at")).alias("pay")
    )
    nested = nested.with_columns(FRAME["outcome"], tags=pl.lit(["a", "b"]))
    nested.write_parquet(tmp_path / "a.parquet")
    for source in (write(nested.write_ndjson()), tmp_path / "a.parquet", nested, nested.to_dicts()):
        stream = ss.read(source)
        assert stream.schema.names == ["pay.amount", "pay.at.hour", "pay.at.country"]
        require_same_rows(stream)
    with pytest.raises(ss.InputError, match="'tags': it holds neither numbers nor categories"):
        ss.read(nested, target="tags")


@pytest.mark.parametrize("name", [None, "customer"])
def test_a_saved_index_is_neither_a_feature_nor_the_label(tmp_path, name):
    index = pd.Index(np.random.default_rng(0).permutation(120) % 7, name=name)
    FRAME.to_pandas().set_index(index).to_parquet(tmp_path / "a.parquet")
    require_same_rows(ss.read(tmp_path / "a.parquet"))


def test_a_zone_that_is_an_offset(tmp_path):
    start = datetime(2024, 1, 1, tzinfo=timezone(timedelta(hours=5, minutes=30)))
    frame = FRAME.to_pandas().assign(at=pd.date_range(start, periods=120, freq="h"))
    frame.to_parquet(tmp_path / "a.parquet")
    for source in (tmp_path / "a.parquet", frame):
        (block,) = ss.read(source, time="at").blocks()
        assert block.times[1] == start.timestamp() + 3_600


def test_uuids_serve_as_ids(tmp_path):
    ids = [uuid.UUID(int=2**127 + i) for i in range(120)]
    FRAME.with_columns(key=pl.Series([key.bytes for key in ids])).write_parquet(
        tmp_path / "a.parquet"
    )
    live = ss.LiveModel("vfdt", id="key")
    live.learn(tmp_path / "a.parquet")
    assert live.predict(tmp_path / "a.parquet")["key"].to_list() == list(map(str, ids))
    for key in (ids[5], str(ids[5])):
        assert live.learn({"key": key, "outcome": "ok"}) == {"repeated": 1}


@pytest.mark.parametrize("kind", ["csv", "parquet", "jsonl", "arff"])
def test_names_that_polars_would_take_for_patterns(tmp_path, kind):
    frame = FRAME.clone()
    frame.columns = ["*", "^a.*$", "amount", "^.*$"]
    ss.write(ss.read(frame), path := tmp_path / f"a.{kind}")
    assert ss.read_table(path).columns == frame.columns
    require_same_rows(ss.read(path))


def test_a_quoted_field_may_hold_lines_of_another_separator(write):
    rows = "".join(f'{i % 9}.5,"k;v\nk2;v2\nk3;v3",{i % 4 == 0}\n' for i in range(100))
    stream = ss.read(write("amount,note,fraud\n" + rows))
    assert (stream.n_rows, stream.schema.names) == (100, ["amount", "note"])


def test_infinity_and_repeated_names_are_read_with_a_note(write):
    stream = ss.read(write("a,b,a,y\n1.5,Infinity,2.5,0\n-inf,1e999,3.5,1\n.5,7,1,0\n"))
    np.testing.assert_array_equal(
        stream.to_numpy()[0], [[1.5, np.nan, 2.5], [np.nan, np.nan, 3.5], [0.5, 7, 1]]
    )
    assert "Infinite values of 'b' are taken as missing." in stream.notes
    assert "The name 'a' comes again, so that column is 'a_2'." in stream.notes


def test_a_second_label_column_is_no_feature(write):
    assert ss.read(write("a,fraud,fraud\n.5,0,0\n.1,1,1\n.2,0,0\n")).schema.names == ["a"]


def tarred(file):
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))


def database():
    connection = sqlite3.connect(":memory:")
    connection.execute("create table rows (a)")
    return connection.serialize()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("-1 1:-0.5 2:0.8\n+1 2:0.1\n", "in the LIBSVM format"),
        (written(tarred), "a tar archive"),
        (database(), "an SQLite database"),
        (pickle.dumps([1]), "a Python pickle"),
        (written(lambda file: np.save(file, [1])), "a NumPy array"),
        ("<!DOCTYPE html>\n<p>Sign in, please</p>", "XML or HTML"),
        (FRAME.to_pandas().to_json(), "does not have an object for each row"),
        ("[[1, 2], [3, 4]]", "does not have an object for each row"),
        (FRAME.write_json()[:-9], "neither one JSON document nor"),
        (FILES["xlsx"][:-99], "cannot be read"),
        (FILES["xz"][:-99], "cannot be read"),
        (written(FRAME.write_parquet)[:-9], "cannot be read"),
        (
            workbook([FRAME.columns, *FRAME.rows(), ["Total", 5]]),
            "row 122: this is a row of totals",
        ),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named(write, content, message):
    with pytest.raises(ss.InputError, match=message):
        ss.read(write(content))


@pytest.mark.parametrize("classes", [("a", "A", "b"), ("EU", "AS", "NA"), ("1", "1.0", "'?'")])
def test_a_declared_header_wins_over_guesses(write, classes):
    values = ",".join(classes)
    header = f"@relation r\n@attribute k {{{values}}}\n@attribute class {{{values}}}\n@data\n"
    path = write(header + "".join(f"{c},{c}\n" for c in (*classes, *classes[:2], classes[0], "?")))
    stream, names = ss.read(path), [name.strip("'") for name in classes]
    X, y = stream.to_numpy()
    assert (y[:3].tolist(), y[-1], stream.schema.positive) == (names, None, names[2])
    np.testing.assert_array_equal(X[:, 0], [0, 1, 2, 0, 1, 0, np.nan])


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        ("yyyy-MM-dd HH:mm:ss.SSS", "2021-03-04 05:06:07.250", (2021, 3, 4, 5, 6, 7, 250_000)),
        ("dd MMM yyyy", "04 Mar 2021", (2021, 3, 4)),
        ("yyyy-MM-dd'T'HH:mm:ssZ", "2021-03-04T05:06:07+0200", (2021, 3, 4, 3, 6, 7)),
        ("yyyy-MM-dd'T'HH:mm'Z'", "2021-03-04T05:06Z", (2021, 3, 4, 5, 6)),
        ("M/d/yy", "3/4/21", (2021, 3, 4)),
        ("EEE, MMMM d yyyy h a", "Thu, March 4 2021 5 PM", (2021, 3, 4, 17)),
    ],
)
def test_dates_in_javas_patterns(write, pattern, text, expected):
    header = (
        f'@relation r\n@attribute t date "{pattern}"\n@attribute a real\n@attribute y {{0,1}}\n'
    )
    (block,) = ss.read(write(f'{header}@data\n"{text}",1,0\n'), time="t").blocks()
    assert block.times[0] == datetime(*expected, tzinfo=UTC).timestamp()
