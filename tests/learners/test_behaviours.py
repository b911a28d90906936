"""What defines each method."""

import numpy as np
import pytest
from imblearn.over_sampling import ADASYN, SMOTE
from imblearn.under_sampling import NeighbourhoodCleaningRule
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import skewstream as ss
from skewstream import registry
from skewstream.checks import example_rows
from skewstream.learners.chunk.neighbours import nearest
from skewstream.learners.elm.networks import new_networks
from skewstream.online.dense import new_densifier
from tests.helpers import blobs, gmean


class Recorder(ss.Learner):
    """A member that keeps what it is taught."""

    def _new_state(self, schema):
        return []

    def _score_then_learn(self, X, y, w, scores):
        self.state_.append((X[y >= 0], y[y >= 0], w[y >= 0]))
        scores[:, 0], scores[:, 1] = X[:, 0] < 1, X[:, 0] >= 1

    def taught(self):
        return [np.concatenate(part) for part in zip(*self.state_, strict=True)]


def members_of(ensemble):
    return [ensemble.state_.committee.learners[seat] for seat in ensemble._members()]


def flipping(n_rows=8_000, share=0.3):
    X, y = blobs(n_rows, share, gap=3)
    X[n_rows // 2 :] = 3 - X[n_rows // 2 :]
    return X, y


@pytest.mark.parametrize("name", ["ob", "oob", "uob"])
def test_bagging_rates_follow_recent_class_sizes(name):
    y = np.r_[np.tile([0, 0, 0, 1], 1_000), np.tile([1, 1, 1, 0], 1_000)]
    sizes, expected = np.array([0.5, 0.5]), []
    for label in y:
        sizes = 0.9 * sizes + 0.1 * (np.arange(2) == label)
        expected.append(
            {"ob": sizes[label], "oob": sizes.max(), "uob": sizes.min()}[name] / sizes[label]
        )
    model = ss.model(name, estimator=Recorder(), random_state=1).fit(np.arange(8_000.0)[:, None], y)
    drawn = np.zeros((15, len(y)))
    for own, member in zip(drawn, model.state_.committee.learners, strict=True):
        rows, _, weights = member.taught()
        own[rows[:, 0].astype(int)] = weights
    for rows in (slice(3, 4_000, 4), slice(0, 4_000, 4), slice(4_003, None, 4)):
        assert drawn[:, rows].mean() == pytest.approx(np.mean(expected[rows]), rel=0.05)
        assert drawn[:, rows].var() == pytest.approx(np.mean(expected[rows]), rel=0.1)


def test_recursive_steps_give_the_least_squares_fit():
    X, y = blobs(400)
    stepwise, at_once = (
        new_networks(1, 6, new_densifier(ss.Schema.numeric(3)), 2, np.random.default_rng(0))
        for _ in range(2)
    )
    w = 1.0 + y
    stepwise.fit(0, X[:100], y[:100], w[:100])
    stepwise.run(X[100:], y[100:], w[None, 100:])
    H = at_once.hidden(0, X) * np.sqrt(w)[:, None]
    expected = np.linalg.lstsq(H, np.eye(2)[y] * np.sqrt(w)[:, None])[0]
    np.testing.assert_allclose(stepwise.outputs[0, :, :6].T, expected, rtol=1e-6)


def test_only_the_weighted_elm_finds_a_scarce_class():
    X, y = blobs(20_000, share=0.02, gap=1)
    plain, weighted = (
        gmean(y, ss.model(name, random_state=1).fit(X, y).predict(X))
        for name in ("os-elm", "w-elm")
    )
    assert plain < 0.4 < 0.75 < weighted


def test_esos_elm_archives_a_concept_and_brings_it_back():
    X, y = blobs(24_000, gap=3)
    X[8_000:16_000] = 3 - X[8_000:16_000]
    model = ss.ESOSELM(random_state=1, archive_size=2)
    chosen = model.test_then_train(X, y).argmax(axis=1)
    assert model.state_.n_archived[0] >= 2
    assert gmean(y[18_000:20_000], chosen[18_000:20_000]) > 0.95


def test_esos_elm_recovers_from_a_start_without_positives_and_from_all_members_failing():
    X, y = blobs(12_000, gap=3)
    X[:3_000], y[:3_000] = blobs(3_000, share=0)
    y[5_500:6_500] = 1 - y[5_500:6_500]
    chosen = ss.ESOSELM(random_state=1).test_then_train(1e4 * X, y).argmax(axis=1)
    assert gmean(y[-2_000:], chosen[-2_000:]) > 0.9


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("awe", lambda q, e, f1: q * (1 - q) - e),
        ("aue", lambda q, e, f1: 1 / (e + 0.001)),
        ("u-awe-f", lambda q, e, f1: f1),
    ],
)
def test_chunk_weights_come_from_the_chunk_as_it_arrived(name, expected):
    X, y = blobs(1_000, gap=3)
    model = ss.model(name, estimator=Recorder(), random_state=1).fit(X, y)
    y, said = y[500:], X[500:, 0] >= 1
    weight = expected(
        y.mean(), (said != y).mean(), 2 * (said & (y == 1)).sum() / (said.sum() + y.sum())
    )
    assert model.state_.votes[model._members()] == pytest.approx([weight] * 2)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [("awe", [400, 100]), ("u-awe", [100, 100]), ("o-awe", [400, 400]), ("aue", [800, 200])],
)
def test_what_the_oldest_member_has_learned(name, sizes):
    y = np.tile([0, 0, 0, 0, 1], 200)
    _, taught, _ = members_of(ss.model(name, estimator=Recorder()).fit(2.0 * y[:, None], y))[
        0
    ].taught()
    assert np.bincount(taught).tolist() == sizes
    assert 0 < taught[:50].sum() < 50


@pytest.mark.parametrize(
    "model",
    [
        *(
            ss.model(name)
            for name in (
                "aue-f",
                "u-awe-g",
                "o-aue-b",
                "wae",
                "ub",
                "sera",
                "rea",
                "learn++.cds",
                "learn++.nie",
            )
        ),
        *(
            ss.AWE(sampler=sampler, weight="gmean")
            for sampler in (SMOTE(), ADASYN(), NeighbourhoodCleaningRule())
        ),
        ss.AUE(GaussianNB(), sampler="over"),
        ss.AWE(LogisticRegression(), weight="f1"),
    ],
    ids=lambda model: registry.name_of(model),
)
def test_thin_chunks_and_a_short_last_one(model):
    X, y = blobs(3_750, gap=3)
    X[:1_500], y[:1_500] = blobs(1_500, share=0, seed=1)
    X[700], y[[700, 1_200, 1_201]] = 3, 1
    X[::50, 1] = np.nan
    proba = model.set_params(random_state=1).test_then_train(X, np.array(["ok", "bad"])[y])
    assert (
        proba[1:500].argmax(axis=1) == 1
    ).all()  # the commonest class, in the order of `classes_`
    assert gmean(y[-250:], proba[-250:, 0] > 0.5) > 0.9


def test_synthetic_rows_get_real_categories():
    X, y = example_rows(500)
    schema = ss.Schema(
        (*ss.Schema.numeric(2).features, ss.Feature("k", tuple("xyz")), ss.Feature("blank"))
    )
    for model, n_rows in (
        (ss.AWE(Recorder(), sampler=SMOTE()), 2 * (y == 0).sum()),
        (ss.LearnCDS(Recorder()), 500 + 2 * y.sum()),
    ):
        rows, _, _ = members_of(model.start(schema, 1).partial_fit(X, y))[0].taught()
        assert len(rows) == n_rows
        assert set(rows[rows[:, 2] == rows[:, 2], 2]) == {0, 1, 2}


def test_wae_weighs_by_age():
    y = np.tile([0, 1], 1_500)
    model = ss.WAE(Recorder(), n_estimators=4).fit(2.0 * y[:, None], y)
    assert model.state_.votes[model._members()] == pytest.approx(np.sqrt([1 / 4, 1 / 3, 1 / 2, 1]))


def test_uncorrelated_bagging_shares_the_minority_and_deals_out_the_majority():
    y = np.tile([0] * 49 + [1], 30)
    members = members_of(ss.UncorrelatedBagging(Recorder()).fit(np.arange(1_500.0)[:, None], y))
    taught = [member.taught() for member in members]
    assert [np.bincount(labels).tolist() for _, labels, _ in taught] == [[60, 30]] * 5
    majority = np.concatenate([rows[labels == 0] for rows, labels, _ in taught])
    assert len(np.unique(majority)) == 300 and majority.min() >= 1_000


@pytest.mark.parametrize(("name", "n_members"), [("sera", 1), ("rea", 3)])
def test_sera_and_rea_recall_the_minority_rows_that_fit(name, n_members):
    X, y = blobs(1_500, share=0.2, gap=4)
    X[500:1_000][y[500:1_000] == 1] *= -1
    members = members_of(ss.model(name, estimator=Recorder(), ratio=0.3).fit(X, y))
    rows, labels, _ = members[-1].taught()
    assert (len(members), labels.sum()) == (n_members, 150)
    assert rows[labels == 1].mean(axis=1).min() > 0


@pytest.mark.parametrize("name", ["learn++.cds", "learn++.nie"])
def test_learn_plus_plus_silences_old_members_and_wakes_them_when_their_concept_returns(name):
    X, y = blobs(25_000, gap=3)
    X[1_000:15_000] = 3 - X[1_000:15_000]
    model = ss.model(name, random_state=1).fit(X[:15_000], y[:15_000])
    first = model._members()[0]
    assert model.state_.votes[first] < 0.05
    assert model.partial_fit(X[15_000:], y[15_000:]).state_.votes[first] > 0.15


def test_nie_members_are_five_undersampled_models():
    X, y = blobs(500)
    learners = ss.LearnNIE(Recorder()).fit(X, y).state_.committee.learners
    assert [np.bincount(learner.taught()[1]).tolist() for learner in learners[:5]] == [
        [100, y.sum()]
    ] * 5


@pytest.mark.parametrize(
    "name", ["arf(n_estimators=10)", "csarf", "rose", "rlsacp", "reset(estimator=ob, retrain=50)"]
)
def test_recovers_from_a_flip_long_before_plain_bagging(name):
    X, y = flipping()
    own, plain = (
        ss.model(n, random_state=1).test_then_train(X, y)[4_600:5_000].argmax(axis=1)
        for n in (name, "ob")
    )
    assert gmean(y[4_600:5_000], own) > 0.9 > 0.6 > gmean(y[4_600:5_000], plain)


def test_arf_leaves_draw_their_own_features_but_rose_members_keep_theirs():
    X, y = ss.scenario("Split5", n_rows=20_000).to_numpy()
    for model, sizes, sets_per_tree in ((ss.ARF(4), {3}, range(4, 11)), (ss.ROSE(), {3, 4}, [1])):
        forest = model.set_params(random_state=1).fit(X, y).state_.trees.forest
        trees = [
            roles[:n] > 0
            for roles, n in zip(forest.roles, forest.trees["n_nodes"], strict=True)
            if n > 10
        ]
        assert {size for tree in trees for size in tree.sum(axis=1)} == sizes
        assert all(len(np.unique(tree, axis=0)) in sets_per_tree for tree in trees)


@pytest.mark.parametrize(
    "name", ["csarf", "csarf(mode=local)", "rlsacp", "rlsacp(weighting=recalls)", "onn"]
)
def test_costs_rescue_the_recall_of_a_scarce_class(name):
    X, y = blobs(30_000, share=0.02, gap=1)
    own, blind = (
        ss.evaluate((X, y), n, window=1_000).windows["recall"][10:].mean()
        for n in (name, "arf(n_estimators=10)")
    )
    assert own > blind + 0.15


def test_rose_raises_the_rate_of_the_scarce_class():
    X, y = blobs(450, share=0.05, gap=0)
    model = ss.ROSE(random_state=1).fit(X, y)
    sizes, rates = np.array([0.5, 0.5]), np.zeros(2)
    for label in y:
        sizes = 0.99 * sizes + 0.01 * (np.arange(2) == label)
        rates[label] += 6 * (1 + np.log(sizes.max() / sizes[label]))
    roots = model.state_.trees.forest.classes["weight"][::2, 0]
    np.testing.assert_allclose(np.median(roots, axis=0), rates, rtol=0.1)


@pytest.mark.parametrize(("n_points", "n_among", "k"), [(1, 1, 3), (700, 61, 10), (9, 5_000, 4)])
def test_nearest_rows_are_those_that_sorting_all_distances_gives(n_points, n_among, k):
    random = np.random.default_rng(n_points)
    points, among = random.normal(size=(n_points, 3)), random.normal(size=(n_among, 3))
    assert (nearest(points, among, k) == cdist(points, among).argsort(axis=1)[:, :k]).all()
