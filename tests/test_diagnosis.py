from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import skewstream as ss
from skewstream.diagnosis.example_types import TYPES, coordinates, own_neighbours, types_of
from tests.helpers import blobs


@pytest.fixture(scope="module")
def credit(shared):
    return ss.read(shared / "data/streams/pakdd.arff.gz")


@pytest.mark.slow
def test_published_measures_of_the_credit_stream(credit):
    blocks = ss.diagnose(credit, distance="euclidean").blocks
    assert blocks["minority_share", *TYPES].mean().row(0) == pytest.approx(
        [0.197, 0.012, 0.298, 0.392, 0.297], abs=0.005
    )
    assert len(blocks) == 25 and 25 <= blocks["clusters"].mean() <= 36


def test_published_types_of_the_credit_stream_when_standardised(credit):
    """The sub-clusters, which take most of a diagnosis's time, do not depend on the distance."""
    shares = []
    for X, y, *_ in credit.blocks_of(2_000):
        types = types_of(coordinates(X, y == 1, credit.schema.slots > 0, "standardised"), y == 1)
        shares.append(np.bincount(types, minlength=len(TYPES)) / len(types))
    assert np.mean(shares, axis=0) == pytest.approx([0.024, 0.313, 0.371, 0.292], abs=0.005)


def test_hvdm_equals_its_definition():
    X, y = blobs(120, gap=1)
    random, y = np.random.default_rng(0), y == 1
    X = np.c_[X * [1, 1e3, 1e-3], random.integers(3, size=120) + y]
    X[:, 1:][random.random((120, 3)) < 0.1] = np.nan

    def part(a, b, j):
        if np.isnan(a + b):
            return 1
        if j < 3:
            return abs(a - b) / (4 * np.nanstd(X[:, j]))
        return np.hypot(
            *(np.mean(y[X[:, j] == a] == c) - np.mean(y[X[:, j] == b] == c) for c in (0, 1))
        )

    def neighbours(i):
        distances = [sum(part(X[i, j], X[k, j], j) ** 2 for j in range(4)) for k in range(120)]
        return [k for k in np.argsort(distances) if k != i][:5]

    got = own_neighbours(coordinates(X, y, np.arange(4) == 3, "hvdm"), y)
    assert got.tolist() == [y[neighbours(i)].sum() for i in np.flatnonzero(y)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "StaticIm20_Im5",
        "StaticIm10_Im80",
        "StaticIm10_Rare40",
        "StaticIm10_Borderline60",
        "StaticIm10_Split5",
        "StaticIm10_Join3",
        "StaticIm10_Move3",
    ],
)
def test_a_drift_is_one_event_with_its_true_categories(name):
    stream = ss.scenario(name, geometry="ellipsoid", n_rows=60_000, seed=77)
    events, (span,) = ss.diagnose(stream, block=500).events, stream.drift_spans
    for criterion, value in span.categories.items():
        ((start, end, got),) = events.filter(criterion=criterion)["start", "end", "value"].rows()
        assert got == value and start < span.end and end > span.start
    if "ratio" in span.categories:
        assert set(events["criterion"]) == {"ratio", "locality"}


@pytest.mark.parametrize("name", ["StaticIm10", "StaticIm10_Split5+Rare40-post-drift"])
def test_a_stationary_stream_has_no_event(name):
    diagnosis = ss.diagnose(ss.scenario(name, n_rows=60_000), block=500)
    assert len(diagnosis.events) == 0 and "No lasting drift" in str(diagnosis)


@pytest.mark.parametrize("speed", ["sudden", "gradual", "incremental"])
def test_speed(speed):
    X, y = blobs(40_000, share=0.1, gap=0)
    progress = np.clip((np.arange(40_000) - 15_000) / 10_000, 0, 1)
    moved = {
        "sudden": progress > 0.5,
        "gradual": np.random.default_rng(1).random(40_000) < progress,
        "incremental": progress,
    }
    X[:, 0] += y * (4 + 8 * moved[speed])
    event = ss.diagnose((X, y)).events.filter(criterion="composition").row(0, named=True)
    assert (event["value"], event["speed"], event["severity"] > 0.9) == ("move", speed, True)


def test_a_split_that_is_undone():
    drifts = [ss.Drift("gather", 1), ss.Drift("move", 20_000, 40_000, periodic=True)]
    stream = ss.Scenario(60_000, n_clusters=3, minority_share=0.2, drifts=drifts)
    assert stream.drift_spans[0].categories["composition"] == "split-merge"
    assert ss.diagnose(stream, block=500).events.filter(criterion="composition")[
        "value", "recurring"
    ].rows() == [("split-merge", True)]


@pytest.mark.filterwarnings("ignore:.*gives the label away")
def test_one_region_that_grows_has_not_split():
    X, y = blobs(40_000, share=0.1, gap=0)
    X[y == 1] *= np.where(np.flatnonzero(y) < 20_000, 0.05, 0.5)[:, None]
    X[y == 1] += np.where(np.flatnonzero(y) < 20_000, 4, 5)[:, None]
    diagnosis = ss.diagnose((X, y))
    events = diagnosis.events.filter(criterion="composition")
    assert events["value", "before", "after"].rows() == [("spread", 1, 1)]
    assert "spread over a wider region" in " ".join(diagnosis.summary)


def test_each_of_many_classes_is_told_with_those_that_it_lies_among():
    random = np.random.default_rng(0)
    y = random.choice(4, 6_000, p=[0.7, 0.15, 0.1, 0.05])
    X = random.normal(size=(6_000, 2)) + np.array([0, 10, 20, 10])[y, None]
    diagnosis = ss.diagnose((X, np.array(["usual", "twin", "apart", "hidden"])[y]))
    rows = {row["class"]: row for row in diagnosis.classes.iter_rows(named=True)}
    assert [row["rows"] for row in rows.values()] == np.bincount(y).tolist()
    assert rows["apart"]["safe"] == pytest.approx(1) and not rows["apart"]["confused_with"]
    assert rows["hidden"]["safe"] < 0.05
    assert rows["hidden"]["confused_with"][:9] == "'twin' (7"  # three twins for each hidden row
    assert "These have regions of their own: 'apart'." in diagnosis.summary


def test_no_advice_is_given_where_the_types_are_unknown():
    summary = " ".join(ss.diagnose(blobs(2_000, share=0.002)).summary)
    assert "show neither how hard" in summary and "In our study" not in summary


def test_the_summary_gives_shares_and_dates():
    X, y = (
        np.concatenate(parts)
        for parts in zip(blobs(10_000, 0.2), blobs(10_000, 0.05, seed=1), strict=True)
    )
    days = [datetime(2020, 1, 1) + timedelta(hours=i) for i in range(20_000)]
    summary = ss.diagnose(
        ss.read(pl.DataFrame({"t": days, "a": X[:, 0], "y": y}), time="t")
    ).summary
    assert "(2021-02-" in summary[1] and "suddenly fell from 20 % to 5" in summary[1]
    assert "auto" in summary[-1]


def test_scarce_blocks_are_widened_or_marked():
    X, y = (
        np.concatenate(parts) for parts in zip(blobs(6_000, 0.015), blobs(15_000, 0), strict=True)
    )
    blocks = ss.diagnose((X, y), block=1_000).blocks
    assert blocks["end"][0] == 2_000 and blocks["end"][-1] == 21_000
    assert (
        blocks["safe"].is_not_null().to_list()
        == (blocks["positives"] >= 20).to_list()
        == blocks["reliable"].to_list()
    )


@pytest.mark.parametrize(
    "X",
    [
        np.ones((40, 1)),
        np.ones((3_000, 2)),
        np.tile([[1.0, np.nan], [2.0, np.nan], [3.0, np.nan]], (1_000, 1)),
    ],
)
def test_degenerate_streams_still_get_a_report(tmp_path, X):
    diagnosis = ss.diagnose((X, np.arange(len(X)) % 4 == 0))
    assert (
        "25 %" in ss.save_report(diagnosis, tmp_path).read_text("utf-8")
        and not diagnosis.found_events
    )


@pytest.mark.slow
def test_the_bank_shows_its_rising_share(shared):
    events = ss.diagnose(
        ss.read(shared / "data/streams/bank-full.csv", ignore="duration")
    ).events.filter(criterion="ratio")
    assert events["before"][0] < 0.05 and events["after"][-1] > 0.4
