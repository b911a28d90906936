"""A few streams of each study; `benchmarks/agreement.py` goes through them all."""

import polars as pl
import pytest

import skewstream as ss


def gmeans(streams, models, **options):
    return dict(
        ss.evaluate(streams, models, **options)
        .summary.group_by("model")
        .agg(pl.mean("gmean"))
        .rows()
    )


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("Split5", {"vfdt": 0.956078, "ob": 0.963649, "oob": 0.963884, "uob": 0.960551}),
        ("StaticIm1_Split5", {"vfdt": 0.199837, "ob": 0.159593, "oob": 0.604627, "uob": 0.825713}),
    ],
)
def test_trees_of_the_difficulty_study(name, published):
    got = gmeans(name, list(published))
    assert got["vfdt"] == pytest.approx(published["vfdt"], abs=0.001)
    assert got == pytest.approx(published, abs=0.05 if "Im1" in name else 0.008)


def test_esos_elm():
    assert gmeans("Split5", "esos-elm")["esos-elm"] > 0.908531 - 0.01


@pytest.mark.slow
def test_credit_scoring(shared):
    stream = ss.read(shared / "data/streams/pakdd.arff.gz")
    got = gmeans(stream, ["vfdt", "uob"])
    assert got["vfdt"] == pytest.approx(0.059, abs=0.006)
    assert got["uob"] > 0.549 - 0.02
    # OOB's published 0.542 is the best of twelve seeds in MOA too, where their mean is 0.521.
    seeds = {str(seed): ss.OOB(random_state=seed) for seed in range(1, 13)}
    assert sum(gmeans(stream, seeds).values()) / 12 == pytest.approx(0.521, abs=0.006)


@pytest.mark.slow
def test_chunk_study():
    streams = [f"Sudden20-seed{seed}" for seed in (4, 13, 42, 44, 666)]
    published = {"aue": 0.830, "o-aue-f": 0.882, "u-awe-f": 0.844, "awe-g": 0.807, "wae": 0.815}
    assert gmeans(streams, list(published), chunk=500) == pytest.approx(published, abs=0.03)


def test_csarf_and_rose():
    got = gmeans("StaticIm10_Split5+Im1+Rare40", ["csarf", "rose"])
    assert got == pytest.approx({"csarf": 0.865, "rose": 0.529}, abs=0.02)
