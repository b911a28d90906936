from itertools import combinations, islice

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import skewstream as ss
from skewstream.streams.scenarios.difficulty.drifting import KINDS


def truth_of(scenario):
    return pl.concat(scenario.truth())


@given(
    st.integers(2, 100),
    st.integers(1, 8),
    st.integers(0, 10**6),
    st.sampled_from(["uniform", "normal"]),
)
def test_ellipsoids_hold_their_points_and_shares(n_features, n_clusters, seed, distribution):
    weights = {"safe": 4, "borderline": 3, "rare": 2, "outlier": 1}
    scenario = ss.Scenario(
        3_000, n_features, 0, n_clusters, 0.4, **weights, seed=seed, distribution=distribution
    )
    (X, y), truth, world = scenario.to_numpy(), truth_of(scenario), scenario.layout()
    centres, radii, borders = world.centres[0], world.radii[0], world.borders[0]
    core, border, near = (
        (((X[:, None] - centres) / (radii + widths * borders[:, None])) ** 2).sum(axis=2) < 1
        for widths in range(3)
    )
    types, own = truth["type"].to_numpy(), (np.arange(len(y)), truth["cluster"].fill_null(0))
    assert not core[y == 0].any()
    assert core[own][types == "safe"].all()
    assert (border & ~core)[own][types == "borderline"].all()
    assert not near[(types == "rare") | (types == "outlier")].any()
    for a, b in combinations(range(n_clusters), 2):
        reach = radii[a].max() + borders[a] + radii[b].max() + borders[b]
        assert np.linalg.norm(centres[a] - centres[b]) >= reach
    assert y.mean() == pytest.approx(0.4, abs=0.04)
    for name, weight in weights.items():
        assert (types[y == 1] == name).mean() == pytest.approx(weight / 10, abs=0.06)


@given(st.integers(2, 40), st.integers(1, 9), st.integers(0, 10**6))
def test_ellipsoids_always_find_room_to_split_and_end_apart(n_features, n_clusters, seed):
    scenario = ss.scenario(
        f"Split{n_clusters}", n_features=n_features, n_rows=2_000, span=(100, 200), seed=seed
    )
    X, clusters = scenario.to_numpy()[0][200:], truth_of(scenario)["cluster"].to_numpy()[200:]
    for a, b in combinations(range(n_clusters), 2):
        one, other = X[clusters == a], X[clusters == b]
        axis = one.mean(axis=0) - other.mean(axis=0)
        assert (one @ axis).min() > (other @ axis).max()


def minority_around(drift, **parameters):
    scenario = ss.Scenario(n_rows=30_000, drifts=[drift], **{"n_features": 2} | parameters)
    frame = truth_of(scenario).hstack(pl.DataFrame(scenario.to_numpy()[0], ["x0", "x1"]))
    return [frame[start : start + 2_000].drop_nulls("type") for start in (8_000, 14_000, 20_000)]


def drift_of(kind, *progress, **more):
    return ss.Drift(kind, 10_000, 20_000, progress or None, **more)


def test_a_split_finds_room_whatever_the_seed():
    for seed in range(12):
        assert len(ss.scenario("Split3", n_rows=200, seed=seed).to_numpy()[1]) == 200


def test_progressions():
    def shares(drift):
        return pytest.approx([len(part) / 2_000 for part in minority_around(drift)], abs=0.03)

    assert shares(drift_of("minority_share", 1, 0.2)) == [0.5, 0.3, 0.1]
    assert shares(drift_of("minority_share", 1, 0.2, periodic=True)) == [0.5, 0.14, 0.5]
    assert shares(ss.Drift("minority_share", 10_000, progress=(1, 0.2))) == [0.5, 0.1, 0.1]
    assert shares(drift_of("disappearing_minority")) == [0.5, 0.25, 0.0]


@pytest.mark.parametrize("kind", ["safe", "borderline", "rare", "outlier"])
def test_type_drifts_scale_a_weight(kind):
    before, _, after = minority_around(drift_of(kind, 1, 3), borderline=1, rare=1, outlier=1)
    assert [(part["type"] == kind).mean() for part in (before, after)] == pytest.approx(
        [0.25, 0.5], abs=0.05
    )


def test_drifts_of_shape_and_place():
    def ratio(drift, measure, **parameters):
        before, _, after = minority_around(drift, **parameters)
        return measure(after) / measure(before)

    assert ratio(drift_of("shape_shift"), lambda part: part["x0"].std()) == pytest.approx(
        1.5, rel=0.07
    )
    assert ratio(drift_of("shape_shift"), lambda part: part["x1"].std()) == pytest.approx(
        0.5, rel=0.07
    )
    assert ratio(drift_of("border_growth", 0, 1), lambda part: part["x0"].std()) < 0.85
    assert (
        ratio(drift_of("gather"), lambda part: part["x0"].var() + part["x1"].var(), n_clusters=5)
        < 0.2
    )
    for kind, least in {"move": 0.3, "jitter": 0.03}.items():
        before, _, after = (
            part["x0", "x1"].to_numpy().mean(axis=0) for part in minority_around(drift_of(kind))
        )
        assert np.linalg.norm(after - before) > least
    _, during, after = minority_around(drift_of("appearing_clusters", 1, 4), n_clusters=4)
    assert [part["cluster"].n_unique() for part in (during, after)] == [2, 4]
    _, during, after = minority_around(drift_of("appearing_minority"))
    assert len(during) / len(after) == pytest.approx(0.5, abs=0.06)
    assert during["x0"].std() / after["x0"].std() == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("geometry", ["published", "ellipsoid"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_drift_runs_in_both_geometries(kind, geometry):
    drift = ss.Drift(kind, 100, 400, (0.5, 1))
    scenario = ss.Scenario(600, 5, 0, 2, 0.5, 1, 1, 1, 1, [drift], geometry)
    assert np.abs(scenario.to_numpy()[0]).max() < 2.5
    assert len(scenario.drift_spans) == 1


def test_an_endless_stream_starts_like_a_finite_one():
    endless = ss.scenario("Split5", n_rows=None)
    np.testing.assert_array_equal(
        ss.Block.join(list(islice(endless.blocks_of(100_000), 3))).X[:200_000],
        ss.scenario("Split5").to_numpy()[0],
    )
    with pytest.raises(ss.InputError, match="no end"):
        ss.evaluate(endless, "vfdt")


def test_toml_says_the_same_as_python(write):
    text = 'n_clusters = 3\nn_rows = 900\n[[drifts]]\nkind = "move"\nstart = 100\nend = 200\n'
    expected = ss.Scenario(900, n_clusters=3, drifts=[ss.Drift("move", 100, 200)], name="mine")
    assert ss.scenario(write(text, "mine.toml")) == expected
    assert [axes.get_title().split()[0] for axes in expected.plot(n_rows=100).axes] == [
        "before",
        "during",
        "after",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "n_clusters = 9\ncluster_radius = 0.9\nn_features = 2",
            "lower n_clusters or cluster_radius",
        ),
        ('geometry = "published"\nn_features = 30', "needs geometry='ellipsoid'"),
        ("n_cluster = 2", "n_cluster.*Its parameters are"),
        ("minority_share = 5", "minority_share must be a number from 0 to 1"),
        ('[[drifts]]\nkind = "rare"\nstart = 5\nprogress = [1, 9]', "set rare above 0"),
        ('[[drifts]]\nkind = "minority_share"\nstart = 5', "needs progress"),
        ('like = "Rare70+Borderline70"', "within 100 %"),
        ("n_rows = ", "not valid TOML"),
    ],
)
def test_an_impossible_scenario_names_what_to_change(write, text, message):
    with pytest.raises(ss.InputError, match=message):
        ss.scenario(write(text, "bad.toml")).to_numpy()
