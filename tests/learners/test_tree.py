import numpy as np
import polars as pl
import pytest

import skewstream as ss
from tests.helpers import blobs
from tests.learners import oracle


def n_nodes(tree):
    return tree.state_.forest.trees["n_nodes"][0]


@pytest.mark.parametrize(
    ("criterion", "n_classes", "n_numeric"),
    [("info_gain", 2, 2), ("info_gain", 3, 10), ("hellinger", 2, 3), ("gaussian_hellinger", 2, 3)],
)
def test_equals_the_oracle(criterion, n_classes, n_numeric):
    random, n = np.random.default_rng(n_numeric), 700
    y, w = random.integers(n_classes, size=n), random.integers(1, 4, n).astype(float)
    kinds = np.where(random.random(n) < 0.45, 2 * y, random.choice([0, 2, 3], n))
    X = np.c_[
        kinds, random.normal(size=(n, n_numeric)) + y[:, None] * random.random(n_numeric) * 1.5
    ]
    X[random.random(X.shape) < 0.05] = np.nan
    # A child's weight is fractional, so a whole grace period would hang on its last bit.
    rules = {"grace_period": 70.5, "delta": 0.05, "tie_threshold": 0.15, "criterion": criterion}
    features = ss.Feature("kind", tuple("abcde")), *ss.Schema.numeric(n_numeric).features
    tree = ss.HoeffdingTree(**rules).start(ss.Schema(features, tuple(range(n_classes))))
    slow = oracle.Tree(n_classes, {0}, **rules)
    expected = [slow.predict_then_learn(*row) for row in zip(X, y, w, strict=True)]
    np.testing.assert_allclose(tree.process(X, y, w).proba, expected, atol=1e-8)
    assert n_nodes(tree) >= 7


def test_wide_data_does_not_underflow():
    X, y = blobs(600, share=0.5, n_features=2_000, gap=0.2)
    assert ss.HoeffdingTree().fit(1e6 * X[:500], y[:500]).score(1e6 * X[500:], y[500:]) > 0.95


def test_at_its_memory_cap_a_tree_stops_growing_but_not_learning():
    X, y = ss.scenario("Split5").to_numpy()
    capped = ss.HoeffdingTree(max_megabytes=0.01).fit(X, y)
    assert 1 < n_nodes(capped) < 13 < n_nodes(ss.HoeffdingTree().fit(X, y))
    assert capped.score(X[-999:], y[-999:]) > 0.8
    capped.partial_fit(X, 1 - y, sample_weight=np.full(len(y), 9))
    assert capped.score(X[-999:], 1 - y[-999:]) > 0.8


def test_new_and_very_many_categories_are_predicted_and_learned():
    codes = np.random.default_rng(0).integers(400, size=30_000)
    frame = pl.DataFrame({"shop": codes.astype(str)})
    tree = ss.HoeffdingTree().fit(frame, codes % 2)
    assert tree.score(frame, codes % 2) > 0.75
    assert sum(tree.predict_proba_one({"shop": "new"}).values()) == pytest.approx(1)


@pytest.mark.parametrize("name", ["hdvfdt", "ghvfdt"])
def test_hellinger_trees_split_for_a_minority_too_scarce_for_information_gain(name):
    X, y = blobs(1_000, share=0.01, gap=0)
    X[:, 1] += 4 * y
    tree = ss.model(name).fit(X, y)
    assert (n_nodes(tree) > 1, tree.state_.forest.nodes[0, 0]["feature"]) == (True, 1)
    assert n_nodes(ss.HoeffdingTree().fit(X, y)) == 1
