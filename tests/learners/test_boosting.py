from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score

import skewstream as ss
from skewstream.checks import example_rows
from skewstream.learners.boosting import growing

SCHEMA = ss.Schema((ss.Feature("a"), ss.Feature("b"), ss.Feature("kind", ()), ss.Feature("blank")))


def best_gain(bins, derivatives, is_categorical):
    """The best gain of all ways to split the rows on one feature, and the merit of one side."""

    def merit(rows):
        excess = derivatives[rows, 0].sum() - derivatives[:, 0].sum() * rows.mean()
        return excess**2 / (derivatives[rows, 1].sum() + growing.SHRINKAGE)

    present = sorted(set(bins) - {growing.MISSING_BIN})
    lefts = [present[:n] for n in range(len(present) + 1)]
    if is_categorical:
        lefts = [own for n in range(len(present) + 1) for own in combinations(present, n)]
    masks = [
        np.isin(bins, [*left, *more]) for left in lefts for more in ([], [growing.MISSING_BIN])
    ]
    return max(merit(mask) + merit(~mask) for mask in masks), merit


@settings(max_examples=20)
@given(st.integers(0, 2**32), st.booleans())
def test_a_stump_makes_the_best_of_all_splits(seed, is_categorical):
    random = np.random.default_rng(seed)
    codes = random.integers(6, size=(2, 3_000))
    bins = np.where(codes == 5, growing.MISSING_BIN, codes).astype(np.uint8)
    effects = random.normal(size=(2, 6))
    gradients = effects[0, codes[0]] + effects[1, codes[1]] + random.normal(size=3_000)
    derivatives = np.c_[gradients, np.full(3_000, 50.0)].astype(np.float32)
    sample = growing.Sample(np.arange(2), bins, derivatives)
    (feature,), (to_right,) = growing.find_splits(sample, np.full(2, is_categorical), 1, 0, 0.0)
    gain, merit = max(
        (best_gain(own, derivatives, is_categorical) for own in bins), key=lambda r: r[0]
    )
    is_right = to_right[bins[feature]]
    assert merit(is_right) + merit(~is_right) == pytest.approx(gain, rel=1e-4)


def test_each_remembered_rows_margin_is_what_the_trees_give_it():
    model = ss.BoostedTrees(n_estimators=7, memory_size=900).start(SCHEMA, 1)
    model.process(*example_rows(4_000))
    (booster,) = model.state_.scorer

    def leaf_value(tree, row):
        place = 0
        while place < 31:
            threshold, feature, missing_go_right = booster.trees.nodes[tree, place]
            if np.isnan(row[feature]):
                goes_right = missing_go_right
            elif np.isnan(threshold):
                goes_right = booster.trees.categories_to_right[tree, place, int(row[feature])]
            else:
                goes_right = row[feature] > threshold
            place = 2 * place + 1 + int(goes_right)
        return booster.trees.values[tree, place - 31]

    expected = [sum(leaf_value(tree, row) for tree in range(7)) for row in booster.rows]
    stored = booster.trees.values[np.arange(7)[:, None], booster.leaves[:, :900]].sum(axis=0)
    np.testing.assert_allclose(stored, expected, atol=1e-5)
    # What is left of a margin is the log odds of the class, of which a fifth of the rows are.
    np.testing.assert_allclose(booster.kept[2, :900] - expected, np.log(0.2 / 0.8), atol=0.1)
    assert np.std(expected) > 0.3


@pytest.mark.slow
def test_it_ranks_a_scarce_class_as_batch_boosting_does_and_at_its_true_rate():
    random = np.random.default_rng(0)
    X = random.normal(size=(140_000, 6))
    y = random.random(len(X)) < np.where((X[:, 0] > 1.3) & (X[:, 1] * X[:, 2] > 0.5), 0.7, 0.003)
    past, future = slice(100_000), slice(100_000, None)
    ours, theirs = (
        model.fit(X[past], y[past]).predict_proba(X[future])[:, 1]
        for model in (
            ss.BoostedTrees(random_state=1),
            HistGradientBoostingClassifier(random_state=1),
        )
    )
    areas = [average_precision_score(y[future], own) for own in (ours, theirs)]
    assert areas[0] > areas[1] - 0.03 > 0.3
    assert ours.mean() == pytest.approx(y.mean(), rel=0.25)
