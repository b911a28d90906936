"""The behaviour that defines each learner of Aguiar, Krawczyk & Cano (2024)."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import cohen_kappa_score

import skewstream as ss
from skewstream.learners.chunk.rows import Chunk
from skewstream.learners.chunk.samplers import resampled
from skewstream.learners.tree.layout import WEIGHT
from skewstream.online import smote
from tests.helpers import blobs, gmean

X, Y = blobs(2_000, share=0.1, gap=0)  # No tree splits on these, so each root has all its weight.
SIZES, PLACES = np.bincount(Y), np.arange(1, 11) / 10


def fitted(name, X=X, y=Y):
    return ss.model(name, random_state=1).fit(X, y)


def learned(trees, step=1):
    """[tree, class]"""
    return trees.forest.classes["weight"][::step, 0]


@pytest.mark.parametrize(
    ("name", "rates"),
    [
        ("oba", np.ones((10, 2))),
        ("lb(rate=1.5)", np.full((10, 2), 1.5)),
        ("ouob", np.outer(PLACES, [1, 2])),
        ("osmote", np.ones((10, 2))),
    ],
)
def test_each_tree_learns_each_class_at_its_rate(name, rates):
    expected = rates * SIZES
    assert (abs(learned(fitted(name).state_.trees) - expected) < 4 * np.sqrt(expected)).all()


@pytest.mark.parametrize(
    "name", ["lb", "oba", "ouob", "oada", "srp", "calmid", "kue", "c-smote", "vfc-smote", "micfoal"]
)
def test_it_recovers_when_the_classes_change_places(name):
    X, y = blobs(24_000, share=0.3, gap=3)
    y[18_000:] ^= 1
    late = slice(-500, None)
    stuck, own = (ss.model(n, random_state=1).test_then_train(X, y) for n in ("os-elm", name))
    assert gmean(y[late], stuck[late, 1] > 0.5) < 0.7 < 0.9 < gmean(y[late], own[late, 1] > 0.5)


def test_a_smote_row_lies_between_its_seed_and_one_of_the_five_nearest():
    store = smote.new_class_rows(50, ss.Schema.numeric(3))
    rows, neighbourhood, made = blobs(80)[0], np.zeros(6, np.int64), np.zeros(3)
    for row in rows:
        place = smote.add(store, row)
    assert smote.find_neighbourhood(store, place, neighbourhood) == 6
    scaled = store.columns.T / np.ptp(rows, axis=0)
    assert neighbourhood.tolist() == cdist(scaled[[place]], scaled)[0].argsort()[:6].tolist()
    smote.make_row(store, neighbourhood, 5, made)
    steps = (made - rows[-1]) / (store.columns.T[neighbourhood[1:]] - rows[-1])
    assert ((steps > 0) & (steps < 1)).all(axis=1).any()


def test_boosting_hands_on_as_much_weight_with_mistakes_as_without():
    X, y = blobs(5_000, gap=1)
    tallies = fitted("oada", X, y).state_.tallies.members
    shares = tallies["wrong"] / (tallies["wrong"] + tallies["right"])
    assert shares[0] < 0.16 < 0.25 < shares[1:].min() and tallies["vote"].argmax() == 0


def test_adac2_hands_on_less_of_the_negatives_weight_than_adaboost():
    plain, costly = (fitted(name).state_.tallies.members[3] for name in ("oada", "oadac2"))
    odds = [own["positive"] / own["negative"] for own in (plain, costly)]
    assert odds[1] > 3 * odds[0]


def test_rusboost_learns_three_negatives_for_each_positive():
    X, y = blobs(6_000, share=0.05, gap=0)
    negatives, positives = learned(fitted("orub", X, y).state_.trees)[0]
    assert negatives / positives == pytest.approx(3, rel=0.25)


def test_arfr_gives_both_classes_the_same_weight():
    weights = learned(fitted("arfr(grace_period=1e9)").state_.forest.trees, 2).sum(axis=0)
    assert weights[0] / weights[1] == pytest.approx(1, abs=0.15)


def test_each_tree_of_srp_has_features_of_its_own():
    X, y = blobs(3_000, n_features=5, gap=1)
    forest = fitted("srp", X, y).state_.trees.forest
    sets = {tuple(roles[0, :5] > 0) for roles in forest.roles[::2]}
    assert len(sets) == 10 and {sum(own) for own in sets} == {3}
    for roles, tree in zip(forest.roles, forest.trees, strict=True):
        assert (roles[: tree["n_nodes"]] == roles[0]).all()
    assert forest.trees["n_nodes"].max() > 1


def test_kues_trees_vote_by_their_kappa_on_the_last_chunk():
    X, y = blobs(3_000, gap=1)
    trees, _, kappas, (spare,) = fitted("kue", X, y).state_
    chosen = trees.proba(np.arange(11), X[2_000:], 2).argmax(axis=2)
    expected = np.array([cohen_kappa_score(y[2_000:], own) for own in chosen])
    np.testing.assert_allclose(np.delete(kappas, spare), np.delete(expected, spare), atol=1e-12)
    assert expected[spare] == expected.min() and kappas[spare] == 0


def test_c_smote_levels_the_classes():
    model = fitted("c-smote(estimator=vfdt(grace_period=1e9))")
    negatives, positives = learned(model.state_.learner.state_)[0]
    assert negatives == positives > 500


def test_vfc_smote_levels_the_classes_with_rows_like_its_mistakes():
    counts = fitted("vfc-smote").state_.counts
    assert counts.made[1] > 1_000 and (counts.real + counts.made).tolist() == [SIZES[0]] * 2


def test_smote_ob_levels_the_classes_for_its_last_tree_and_makes_rows_for_its_first():
    X, y = blobs(3_000, share=0.2, gap=0)
    forest = fitted("smote-ob", X, y).state_.trees.forest
    weights = forest.statistics[:, 0, :, WEIGHT, 0]
    assert weights[-1, 1] / weights[-1, 0] == pytest.approx(1, abs=0.15)
    assert weights[0, 1] / weights[0, 0] > 6


def test_the_sketch_follows_a_drift_within_its_room(tmp_path):
    random = np.random.default_rng(0)
    X = random.random((60_000, 2))
    y = (X[:, 0] > 0.5) ^ (X[:, 1] > 0.8) ^ (np.arange(60_000) // 15_000 % 2 == 1)
    y = y.astype(int)
    model = fitted("smote-ob(n_estimators=1, positive=1)", X, y)
    model.save(tmp_path / "m.skew")  # Loading checks every node.
    tree = ss.load(tmp_path / "m.skew").state_.summary.tree
    assert (tree.proba(np.zeros(1, int), X[-999:], 2)[0].argmax(axis=1) == y[-999:]).mean() > 0.9


@pytest.mark.parametrize("name", ["calmid", "micfoal"])
def test_active_learners_keep_to_their_budget(name):
    X, y = blobs(20_000, gap=1)
    model = fitted(name, X, y)
    assert 0.15 < model.n_asked_ / 20_000 < 0.205 and gmean(y, model.predict(X)) > 0.6
    assert fitted(f"{name}(label_budget=0.5)", X, y).n_asked_ > 1.5 * model.n_asked_


@pytest.mark.parametrize("name", ["hdvfdt", "ghvfdt"])
def test_hellinger_trees_split_on_what_parts_the_later_classes(name):
    X, y = blobs(9_000, gap=0)[0], np.arange(9_000) % 3
    X[:, 2] += 8 * (y == 2)
    assert fitted(name, X, y).state_.forest.nodes[0, 0]["feature"] == 2


def sampled(sampler):
    """Each class has a large cluster, and a small one far from it."""
    X, y = blobs(600, gap=0)[0] / 10, np.repeat([0, 1, 2], [480, 90, 30])
    is_far = np.arange(600) % 15 == 0
    X[:, 0] += 5 * is_far
    rows = resampled(
        Chunk(X, y, np.ones(600)),
        sampler,
        ss.Schema.numeric(3, (0, 1, 2)),
        np.random.default_rng(0),
    )
    far = [(rows.X[rows.y == c, 0] > 2.5).mean() for c in range(3)]
    return (
        np.bincount(rows.y).tolist(),
        far,
        [len(np.unique(rows.X[rows.y == c], axis=0)) for c in range(3)],
    )


def test_scut_levels_to_the_mean_size_and_spares_small_clusters():
    sizes, far, distinct = sampled("scut")
    assert sizes == distinct == [200] * 3 and far[0] > 1.5 / 15


def test_cluster_oversampling_grows_small_clusters_most():
    sizes, far, distinct = sampled("cluster")
    assert (sizes, distinct) == ([480] * 3, [480, 90, 30]) and min(far[1:]) > 1.5 / 15
