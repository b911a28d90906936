from collections import Counter
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import brier_score_loss, f1_score, recall_score

import skewstream as ss
from skewstream.learners.memory.layers import CURRENT, GRADIENT, N_UNITS, add_gradient, new_layers
from skewstream.learners.memory.scorer import Experts
from tests.helpers import blobs, gmean, payments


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


@pytest.mark.slow
def test_finds_a_few_features_among_a_thousand():
    X, y = blobs(6_000, share=0.1, n_features=1_000, gap=0)
    X[:, :5] += 1.5 * y[:, None]
    assert ss.evaluate((X * np.geomspace(1e-3, 1e6, 1_000), y), "auto").windows["gmean"][-1] > 0.88


def test_the_networks_gradient_is_that_of_its_loss():
    random = np.random.default_rng(0)
    network, x = new_layers(5, random), random.normal(size=5).astype(np.float32)
    add_gradient(network, x, 0, 1.0, 0.0)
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
        np.testing.assert_allclose(-layer[GRADIENT], slopes, atol=1e-5)


X, Y = blobs(60_000, share=0.02, gap=1)
TRUE_PROBABILITY = 1 / (1 + 49 * np.exp(1.5 - X.sum(axis=1)))
LATE = slice(20_000, None)


def outcome(name, X=X, y=Y):
    """The positive class's probabilities and the chosen classes, once the model has settled."""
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


def boxes(n_rows, n_features):
    """Trees suit these rows, and most features are noise."""
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, n_features))
    return X, (random.random(n_rows) < np.where((X[:, :3] > 0).sum(axis=1) == 3, 0.6, 0.02)) * 1


def count_calls(monkeypatch):
    """A counter of the turns that each expert is given from now on."""
    calls = Counter()
    for name, kind in Experts.__annotations__.items():

        def counted(self, batch, *rest, name=name, method=kind.opine_then_learn):
            calls[name] += len(batch.Z)
            method(self, batch, *rest)

        monkeypatch.setattr(kind, "opine_then_learn", counted)
    return calls


def test_an_expert_that_is_switched_off_is_never_called(monkeypatch):
    calls = count_calls(monkeypatch)
    ss.model("auto(experts=additive+trees)").fit(X[:500], Y[:500])
    assert calls == {"additive": 500, "trees": 500}


@pytest.mark.slow
def test_experts_that_earn_nothing_rest_and_a_drift_calls_them_back(monkeypatch, tmp_path):
    calls, (X, y) = count_calls(monkeypatch), boxes(100_000, 30)
    model = ss.model("auto", random_state=1).fit(X[:54_000], y[:54_000])
    model.save(tmp_path / "on trial")
    proba = model.test_then_train(X[54_000:], y[54_000:])
    assert calls["neighbours"] < 65_000 and calls["trees"] == 100_000
    best = np.where((X[54_000:, :3] > 0).all(axis=1), 0.6, 0.02)
    assert brier_score_loss(y[54_000:], proba[:, 1]) < 1.03 * brier_score_loss(y[54_000:], best)

    resumed, cuts = ss.load(tmp_path / "on trial"), [54_000, 54_321, 57_344, 60_001, 65_000]
    parts = [resumed.test_then_train(X[a:b], y[a:b]) for a, b in pairwise(cuts)]
    np.testing.assert_array_equal(np.concatenate(parts), proba[:11_000])

    calls.clear()
    model.partial_fit(-X[:12_000], y[:12_000])
    assert calls["neighbours"] > 0


def test_a_class_is_recognised_after_its_first_few_rows():
    X, y = blobs(12_000, share=0.2)
    rare = np.arange(3_000, 12_000, 700)
    X[rare, 0], y[rare] = X[rare, 0] - 9, 2
    chosen = ss.model("auto").start(ss.Schema.numeric(3, (0, 1, 2)), 1).process(X, y).labels
    assert (chosen[rare[3:]] == 2).mean() >= 0.9
    assert (chosen[y != 2] == 2).mean() < 0.05
    assert 2 not in chosen[:3_000]


def with_new_classes(n_rows, seed):
    """Payments among which two further classes have unusual amounts."""
    frame, number = payments(n_rows, seed), pl.int_range(n_rows)
    kind = (
        pl.when(number % 20 == 7).then(pl.lit("abuse")).when(number % 50 == 49).then(pl.lit("test"))
    )
    shift = kind.replace_strict({"abuse": -6, "test": 9}, default=0)
    return frame.with_columns(outcome=kind.otherwise("outcome"), amount=pl.col("amount") + shift)


@pytest.mark.slow
@pytest.mark.parametrize("way", ["partial_fit", "learn_one", "live"])
def test_new_classes_may_appear_at_any_time(way, tmp_path):
    first, later, last = payments(3_000), with_new_classes(1_500, 1), with_new_classes(1_000, 2)
    features = ["amount", "hour", "country"]
    if way == "live":
        live = ss.LiveModel(target="outcome", id="payment")
        live.learn(first)
        live.predict(later)
        live.learn(later[:20]["payment", "outcome"], new_classes=True)
        assert live.notes == ("'abuse' is a new class.",)
        live.learn(later["payment", "outcome"], new_classes=True)
        live.save(tmp_path / "saved")
        assert ss.LiveModel.load(tmp_path / "saved").measures()["labels"][1] == 4_500
        model = live.model
    else:
        model = ss.model("auto", random_state=1).fit(first[features], first["outcome"])
        if way == "partial_fit":
            model.partial_fit(later[features], later["outcome"])
        else:
            for row in later.to_dicts():
                model.learn_one({name: row[name] for name in features}, row["outcome"])
        model.save(tmp_path / "saved")
    chosen = ss.load(tmp_path / "saved").predict(last[features])
    np.testing.assert_array_equal(chosen, model.predict(last[features]))
    assert recall_score(last["outcome"], chosen, average=None).min() > 0.85
    assert model.schema_.positive == "fraud"


def test_a_bad_file_leaves_no_new_class_behind():
    live = ss.LiveModel(target="outcome", id="payment")
    live.learn(payments(300))
    rows = with_new_classes(100, 1).with_columns(pl.col("amount").cast(pl.String))
    with pytest.raises(ss.InputError, match="amount"):
        live.learn(rows.with_columns(amount=rows["amount"].scatter(90, "much")), new_classes=True)
    with pytest.raises(ss.InputError, match="is not among the model's classes"):
        live.learn(payments(300, 1).with_columns(outcome="payment"), new_classes=True)
    assert live.predict(payments(3, 2)).columns == ["payment", "prediction", "probability"]
