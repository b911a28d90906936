import warnings
from datetime import datetime, timedelta

import arff
import numpy as np
import pandas as pd
import polars as pl
import pytest

import skewstream as ss
from tests.helpers import blobs, payments


@pytest.mark.parametrize(
    ("name", "positive", "n_positive", "n_rows", "n_features"),
    [
        ("bank-full.csv", "yes", 5_289, 45_211, 16),
        ("jit_npm.csv", True, 1_407, 7_892, 14),
        ("jit_tomcat.csv", True, 5_206, 18_877, 14),
        ("kdd99_smtp.csv", 1, 30, 95_156, 3),
        ("mammography.csv", 1, 260, 11_183, 6),
        ("noaa_weather.csv", 1, 5_698, 18_159, 8),
        ("occupancy_training.txt", 1, 1_729, 8_143, 5),
        ("online_shoppers_intention.csv", True, 1_908, 12_330, 17),
        ("pakdd.arff.gz", 1, 9_873, 49_997, 34),
        ("pakdd2009.arff", 1, 9_874, 50_000, 27),
    ],
)
@pytest.mark.filterwarnings("ignore:.*gives the label away")
def test_real_streams_need_no_options(shared, name, positive, n_positive, n_rows, n_features):
    stream = ss.read(shared / "data/streams" / name)
    X, y = stream.to_numpy()
    assert (stream.schema.positive, (y == positive).sum(), *X.shape) == (
        positive,
        n_positive,
        n_rows,
        n_features,
    )


def test_ids_times_and_text_are_not_features(tmp_path):
    n, random = 300, np.random.default_rng(0)
    dates = [datetime(2024, 1, 1) + timedelta(hours=5 * i) for i in range(n)]
    suspects = {
        "customerId": random.integers(50, size=n),
        "number": np.arange(n) * 3,
        "when": dates,
        "day": [date.strftime("%d/%m/%Y") for date in dates],
        "Time": np.arange(n) // 3 / 2,
        "stamp": 1_700_000_000 + np.arange(n) // 2 * 60,
        "closed_at": 45_000 + random.random(n),
        "label_delay": random.integers(90, size=n),
        "remark": [f"it was number {i} of all" for i in random.integers(10**6, size=n)],
        "blank": [None] * n,
    }
    frame = pl.DataFrame(suspects).hstack(payments(n))
    frame.write_csv(tmp_path / "a.csv")
    for source in (frame, tmp_path / "a.csv"):
        stream = ss.read(source)
        assert stream.schema.names == ["amount", "hour", "country"]
        assert all(f"{name} (" in " ".join(stream.notes) for name in [*suspects, "payment"])
    features = ss.read(frame, categorical="customerId", keep=["time"]).schema.features
    assert [(f.name, f.categories is None) for f in features[:2]] == [
        ("customerId", False),
        ("Time", True),
    ]


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["-1", "-1", "+1"], (-1, 1)),
        (["2", "2.0", "1"], (2, 1)),
        (["1", "1", "0"], (1, 0)),
        (["FALSE", "false", "True"], (False, True)),
        (["ok", "'OK'", "ok ", "Fraud", "NA", "?"], ("ok", "Fraud")),
        (["EU", "EU", "EU", "AS", "AS", "AF", "AF", "NA"], ("EU", "NA", "AF", "AS")),
    ],
)
def test_the_rarest_label_is_positive(write, labels, classes):
    path = write("x,y\n" + "".join(f"0.5,{label}\n" for label in labels))
    assert ss.read(path).schema.classes == classes
    assert ss.read(path, positive=str(classes[0]).upper()).schema.positive == classes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "outcom"}, "no column 'outcom'. Did you mean 'outcome'"),
        ({"positive": "bad"}, "no label 'bad'; the labels are ok, fraud"),
        ({"ignore": ["outcome"]}, "it cannot be both"),
        ({"ignore": ["amount", "hour", "country"]}, "no column can serve as a feature"),
        ({"label_time": "hour"}, "need --time"),
    ],
)
def test_wrong_options(options, message):
    with pytest.raises(ss.InputError, match=message):
        ss.read(payments(50), **{"target": "outcome"} | options)


@pytest.mark.parametrize(
    "leak",
    [lambda y: y * 3.0 + 0.1, lambda y: np.where(y, "x", "z"), lambda y: np.where(y, 1.0, np.nan)],
)
def test_a_column_that_gives_the_label_away_gets_a_warning(leak):
    X, y = blobs(2_000, share=0.05)
    with pytest.warns(ss.InputWarning, match="'refund' all but gives") as caught:
        ss.read(pl.DataFrame({"honest": X[:, 0], "refund": leak(y), "y": y}))
    assert len(caught) == 1


def test_a_leak_that_is_spread_over_flags_names_them_all():
    X, y = blobs(2_000, share=0.05)
    flags = {f"mode_{k}": y * (np.arange(2_000) % 3 == k) for k in range(3)}
    with pytest.warns(ss.InputWarning, match="'mode_0', 'mode_1', 'mode_2'"):
        ss.read(pl.DataFrame({"honest": X[:, 0], **flags, "y": y}))


@pytest.mark.filterwarnings("error")
def test_a_trend_is_no_leak():
    X, y = blobs(1_500_000, share=0.002, n_features=1, gap=0)
    stream = ss.read(pl.DataFrame({"wear": X[:, 0] + np.linspace(0, 1_000, len(y)), "y": y}))
    assert list(stream.schema.names) == ["wear"]


def test_frames_and_files_of_every_kind_agree(tmp_path):
    frame = payments(200).drop("payment")
    expected = ss.read(frame)
    as_pandas = pd.DataFrame(frame.to_dict(as_series=False))
    others = [
        ss.read(as_pandas),
        ss.read(as_pandas.astype({"country": "category", "hour": "Float64"})),
        ss.read(as_pandas.iloc[:, :-1], as_pandas["outcome"]),
        ss.read(as_pandas.iloc[:, :-1].to_numpy(), frame["outcome"].to_list()),
    ]
    for name in ("a.csv", "a.tsv.gz", "a.jsonl", "a.parquet", "a.parquet.gz", "a.arff"):
        ss.write(expected, tmp_path / name)
        others.append(ss.read(tmp_path / name))
    for stream in others:
        for got, wanted in zip(stream.to_numpy(), expected.to_numpy(), strict=True):
            np.testing.assert_array_equal(got, wanted)
    assert arff.loads((tmp_path / "a.arff").read_text())["data"] == [
        list(row) for row in frame.rows()
    ]


def test_digits_that_are_categories_stay_categories():
    frame = pd.DataFrame(
        {"zip": ["00123", "98000", "00123"], "shop": pd.Categorical([900, 7, 7]), "y": [0, 0, 1]}
    )
    assert [f.categories for f in ss.read(frame).schema.features] == [
        ("00123", "98000"),
        ("900", "7"),
    ]


def test_a_column_that_is_blank_at_first_gets_its_kind_later(write):
    stream = ss.read(write("a,b,c,y\n" + "1.5,,,0\n" * 600_000 + "2.5,red,7,1\n"))
    assert [f.categories for f in stream.schema.features] == [None, ("red",), None]


def test_a_stream_replays_and_ignores_rows_that_came_later(write):
    path = write("a,y\n1.5,0\n2.5,1\n")
    stream = ss.read(path)
    first = stream.fingerprint()
    path.write_text("a,y\n1.5,0\n2.5,1\n3.5,1\n")
    assert stream.to_numpy()[1].tolist() == [0, 1]
    assert ss.read(path).fingerprint() != first


@pytest.mark.parametrize(
    "times",
    [
        ("2024-01-13 10:00:00", "2024-01-13T11:00:00.5"),
        ("2024-01-13T12:00:00+02:00", "2024-01-13T11:00:00Z"),
        ("13/01/2024 10:00", "13/01/2024 11:00"),
        ("1/13/2024 10:00 AM", "1/13/2024 11:00 AM"),
        ("13.01.2024 10:00", "13.01.2024 11:00"),
        ("13 Jan 2024 10:00", "13 Jan 2024 11:00"),
        ("1705140000", "1705143600"),
    ],
)
def test_times(write, times):
    (block,) = ss.read(write(f"t,a,y\n{times[0]},1.5,0\n{times[1]},2.5,1\n"), time="t").blocks()
    np.testing.assert_allclose(block.times, [1705140000, 1705143600], atol=0.6, rtol=0)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("2,3,1,0\n1,3,2,1", "line 3, column 't': '1' is earlier than the row above; pass --sort"),
        ("2,1,1,0\n3,3,2,1", "line 2, column 'known': '1' is earlier than the row's own time"),
        ("2,,1,0\n3,3,2,1", "line 2, column 'known': the blank should say when"),
        (",3,1,0\n3,3,2,1", "line 2, column 't': the blank is no time"),
        ("01/02/2024,03/02/2024,1,0\n02/02/2024,03/02/2024,2,1", "day or the month first"),
        (
            "2024-01-02,2024-01-03,1,0\nsoon,2024-01-03,2,1\n2024-01-02,2024-01-03,1,0",
            "line 3, column 't'",
        ),
    ],
)
def test_bad_times(write, rows, message):
    with pytest.raises(ss.InputError, match=message):
        ss.read(write(f"t,known,a,y\n{rows}\n"), time="t", label_time="known")


def test_sorting_by_time_is_stable(write):
    with warnings.catch_warnings(action="error"):
        stream = ss.read(write("t,a,y\n3,.1,0\n1,.2,1\n3,.3,\n2,.4,0\n"), time="t", sort=True)
    X, y = stream.to_numpy()
    assert (X.ravel().tolist(), y.tolist()) == ([0.2, 0.4, 0.1, 0.3], [1, 0, 0, None])


def test_a_name_leaves_a_column_out_only_if_its_values_fit_it():
    n, random = 500, np.random.default_rng(0)
    features = {
        "ID_verified": random.integers(2, size=n),
        "has_id": random.choice(["yes", "no"], n),
        "id_01": random.normal(size=n),
        "label_days": random.normal(size=n),
        "epoch_loss": random.random(n),
    }
    counters = {"PolicyNumber": np.r_[np.arange(250), np.arange(249, 499)], "n": np.arange(n) % 100}
    stream = ss.read(pl.DataFrame(features | counters | {"y": random.random(n) < 0.1}))
    assert stream.schema.names == list(features)


def test_an_id_of_digits_may_have_letters_now_and_then(write):
    rows = "".join(f"{i * 7 % 1_000}{'x' * (i == 90)},0.{i},{i % 9 == 0}\n" for i in range(99))
    assert ss.read(write("order_id,a,y\n" + rows)).schema.names == ["a"]
