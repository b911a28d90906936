import numpy as np
import polars as pl
import pytest

import skewstream as ss


@pytest.mark.slow
def test_all_published_streams_match_their_fingerprints(shared):
    reference = pl.read_csv(shared / "reference/stream-fingerprints.csv")
    assert sorted(reference["scenario"]) == list(ss.CATALOGUE)
    for name, *expected in reference.rows():
        X, y = ss.scenario(name).to_numpy()
        got = y[:1000].sum(), X[:1000].sum(), y.sum(), X.sum()
        np.testing.assert_allclose(got, expected, rtol=0, atol=1e-5, err_msg=name)


def test_published_rows(shared):
    for (name,), rows in pl.read_csv(shared / "reference/stream-rows.csv").group_by("scenario"):
        X, y = ss.scenario(name).to_numpy()
        np.testing.assert_allclose(np.c_[X, y][rows["t"]], rows[:, 2:], rtol=0, atol=1e-11)


def test_one_published_stream_without_the_reference_files():
    X, y = ss.scenario("Borderline40+Rare40").to_numpy()
    assert (len(ss.CATALOGUE), y.sum()) == (385, 99_858)
    assert X.sum() == pytest.approx(122837.289271, abs=1e-5)


@pytest.mark.parametrize("spelling", ["StatIm10+Merge5", "staticim10_join5", "Join5+StaticIm10"])
def test_other_spellings(spelling):
    assert ss.scenario(spelling) == ss.scenario("StaticIm10_Join5")


def test_a_typo_gets_a_suggestion():
    with pytest.raises(ss.InputError, match="Did you mean 'Split5\\+Rare40'"):
        ss.scenario("Splt5+Rare40")


@pytest.mark.parametrize(
    ("name", "categories"),
    [
        ("StaticIm1_Im99", {"ratio": "swap", "locality": "global"}),
        ("Move3", {"composition": "move", "locality": "local"}),
        ("Join7", {"composition": "merge", "locality": "local"}),
        (
            "Split4+Im2+Rare30",
            {
                "composition": "split",
                "ratio": "dynamic",
                "types": "dynamic",
                "locality": "global-local",
            },
        ),
    ],
)
def test_a_scenario_knows_its_drift(name, categories):
    (span,) = ss.scenario(name).drift_spans
    assert (span.start, span.end, span.categories) == (70_000, 100_000, categories)
    assert ss.scenario(f"{name}-post-drift").drift_spans == ()
