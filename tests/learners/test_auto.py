import numpy as np
import pytest
from sklearn.metrics import brier_score_loss, f1_score

import skewstream as ss
from skewstream.learners.memory.network import CURRENT, N_UNITS, add_gradient, new_network
from tests.helpers import blobs, gmean


@pytest.mark.parametrize(
    "stream",
    [
        ss.scenario("StaticIm1_Split5"),
        ss.scenario("StaticIm2_Move5+Borderline40", n_features=20, n_noise=10, n_rows=60_000),
    ],
    ids=lambda stream: stream.name,
)
def test_halves_the_error_of_uob(stream):
    scores = dict(ss.evaluate(stream, ["auto", "uob"]).summary["model", "gmean"].rows())
    assert 1 - scores["auto"] < (1 - scores["uob"]) / 2


def test_finds_a_few_features_among_a_thousand():
    X, y = blobs(6_000, share=0.1, n_features=1_000, gap=0)
    X[:, :5] += 1.5 * y[:, None]
    assert ss.evaluate((X * np.geomspace(1e-3, 1e6, 1_000), y), "auto").windows["gmean"][-1] > 0.88


def test_the_networks_gradient_is_that_of_its_loss():
    random = np.random.default_rng(0)
    network, x = new_network(5, random), random.normal(size=5).astype(np.float32)
    add_gradient(network, x, 0, 1.0)
    weights = [layer[CURRENT].astype(float) for layer in network]

    def loss():
        first = np.maximum(x @ weights[0], 0)
        units = np.r_[first, np.maximum(np.r_[first, 1] @ weights[1], 0)]
        return np.logaddexp(0, units @ weights[2].reshape(N_UNITS))

    for layer, own in zip(network, weights, strict=True):
        slopes, before = np.zeros(own.shape), loss()
        for place in np.ndindex(own.shape):
            own[place] += 1e-7
            slopes[place] = (loss() - before) / 1e-7
            own[place] -= 1e-7
        np.testing.assert_allclose(-layer[2], slopes, atol=1e-5)


X, Y = blobs(60_000, share=0.02, gap=1)
TRUE_PROBABILITY = 1 / (1 + 49 * np.exp(1.5 - X.sum(axis=1)))
LATE = slice(20_000, None)


def outcome(name, X=X, y=Y):
    proba, chosen = ss.model(name).start(ss.Schema.numeric(3), 1).process(X, y)
    return proba[LATE, 1], chosen[LATE]


@pytest.mark.parametrize("name", ["auto", "calibrated(estimator=uob)", "calibrated(estimator=oob)"])
def test_probabilities_are_at_the_true_rate(name):
    p, chosen = outcome(name)
    assert p.mean() == pytest.approx(Y[LATE].mean(), rel=0.1)
    assert brier_score_loss(Y[LATE], p) < 1.05 * brier_score_loss(Y[LATE], TRUE_PROBABILITY[LATE])
    assert gmean(Y[LATE], chosen) > gmean(Y[LATE], TRUE_PROBABILITY[LATE] > 0.02) - 0.025


@pytest.mark.parametrize("wrapper", ["auto(", "calibrated(estimator=oob, "])
def test_each_operating_point_is_near_the_best_possible(wrapper):
    y, truth = Y[LATE], TRUE_PROBABILITY[LATE]
    best_f1 = max(f1_score(y, truth > cut) for cut in np.linspace(0.05, 0.4, 15))
    assert f1_score(y, outcome(wrapper + "objective=f1)")[1]) > best_f1 - 0.04

    def cost(flagged):
        return np.where(y, 10 * (1 - flagged), flagged).sum()

    assert cost(outcome(wrapper + "cost_ratio=10)")[1]) < 1.08 * cost(truth > 1 / 11)
    flagged = outcome(wrapper + "budget=0.01)")[1]
    assert flagged.mean() == pytest.approx(0.01, rel=0.1)
    assert y[flagged == 1].mean() > 0.8 * y[truth > np.quantile(truth, 0.99)].mean()


def test_the_budget_and_the_probabilities_follow_a_changing_rate():
    more_X, more_y = blobs(30_000, share=0.3, gap=1, seed=1)
    p, flagged = outcome("auto(budget=0.05)", np.r_[X[:30_000], more_X], np.r_[Y[:30_000], more_y])
    assert flagged[12_000:].mean() == pytest.approx(0.05, rel=0.1)
    assert p[12_000:].mean() == pytest.approx(0.3, rel=0.05)


def test_two_operating_points_at_once_are_refused():
    with pytest.raises(ss.InputError, match="choose one"):
        ss.MemoryStack(budget=0.1, cost_ratio=3).fit(X[:9], Y[:9])
