import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import estimator_checks_generator

import skewstream as ss
from skewstream import checks, registry
from skewstream.checks import example_rows
from skewstream.learners.calibration.base import Calibrating
from tests.helpers import blobs, gmean

QUICKER = {
    "arf": "arf(n_estimators=5)",
    "retrained": "retrained(estimator=lightgbm:LGBMClassifier(n_estimators=5))",
}
NAMES = [QUICKER.get(name, name) for name in registry.MODELS]
FAMILIES = [
    "auto",
    "boosted",
    "vfdt",
    "oob",
    "esos-elm",
    "w-elm",
    "csarf",
    "rose",
    "o-aue-f",
    "learn++.cds",
    "rlsacp",
    "onn",
    "reset",
    "calibrated",
]


@pytest.mark.parametrize(
    "name",
    [*NAMES, "rlsacp(weighting=recalls)", "auto(budget=0.1)", "uob(estimator=onn, n_estimators=2)"],
)
def test_common_checks(name, monkeypatch):
    if name == "no-change":  # It is there to show what can be had without learning.
        unfit = checks.it_learns, checks.weights_count
        monkeypatch.setattr(checks, "CHECKS", [c for c in checks.CHECKS if c not in unfit])
    ss.check_learner(name)


class Peeking(ss.HoeffdingTree):
    """It sees its own row's label."""

    def _score_then_learn(self, X, y, w, scores):
        super()._score_then_learn(X, y, w, scores)
        scores[y == 1, 1] += 0.01


class Foreseeing(ss.HoeffdingTree):
    """It sees the rows that follow."""

    def _score_then_learn(self, X, y, w, scores):
        super()._score_then_learn(X, y, w, scores)
        scores[:, 1] += abs(np.nansum(X[:, 0])) * 1e-6


def test_the_checks_catch_a_learner_that_peeks():
    with pytest.raises(AssertionError, match="one_by_one_equals_batch"):
        ss.check_learner(Peeking())


@pytest.mark.parametrize("kind", [Peeking, Foreseeing])
def test_the_look_ahead_check_fails_by_itself(kind, monkeypatch):
    monkeypatch.setattr(checks, "CHECKS", [checks.there_is_no_look_ahead])
    ss.check_learner(ss.HoeffdingTree())
    with pytest.raises(AssertionError, match="there_is_no_look_ahead"):
        ss.check_learner(kind())


def scikit_learns_checks():
    """Without the two that shuffle rows, whose order matters here. `weights_count` stands in."""
    for name in NAMES:
        if name not in registry.CHUNK_STUDY_MODELS or name in ("awe", "o-aue-f"):
            for model, check in estimator_checks_generator(ss.model(name), mark=None):
                # A threshold that follows the stream is not that of the likeliest class.
                wants_likeliest = check.func.__name__ == "check_classifiers_train"
                shuffles = check.func.__name__.startswith("check_sample_weight_equivalence")
                if not (shuffles or (wants_likeliest and isinstance(model, Calibrating))):
                    yield pytest.param(model, check, id=f"{name}-{check.func.__name__}")


@pytest.mark.parametrize(("estimator", "check"), list(scikit_learns_checks()))
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("labels", [(-1, 1), (2, 1), ("ok", "fraud"), (True, False)])
def test_any_labels_keep_their_columns(name, labels):
    X, y = blobs(2_000, gap=3)
    model = ss.model(name, random_state=1).fit(X, np.array(labels)[y])
    clear = np.array([[0.0] * 3, [3.0] * 3])
    assert model.predict(clear).tolist() == list(labels)
    assert model.classes_[model.predict_proba(clear).argmax(axis=1)].tolist() == list(labels)


@pytest.mark.parametrize(
    "name",
    [
        "auto",
        "boosted",
        "vfdt",
        "oob",
        "uob",
        "os-elm",
        "w-elm",
        "csarf",
        "rose",
        "o-aue-g",
        "u-awe",
        "wae",
        "calibrated",
    ],
)
def test_five_classes(name):
    random = np.random.default_rng(0)
    y = random.choice(5, 6_000, p=[0.5, 0.2, 0.15, 0.1, 0.05])
    X = random.normal(size=(6_000, 5)) + 4 * np.eye(5)[y]
    assert ss.evaluate((X, y), name).windows["gmean"][-1] > 0.9


@pytest.mark.parametrize("name", FAMILIES)
def test_extreme_values_and_swapped_classes_leave_no_scar(name):
    X, y = blobs(14_000, gap=3)
    X[1_700], X[1_701], X[1_702, 0], X[1_703] = 1e100, -1e100, 1e-300, np.nan
    X[7_000:], y[7_000:] = blobs(7_000, share=0.9, gap=3, seed=1)
    proba = ss.model(name, random_state=1).test_then_train(X, y)
    assert np.isfinite(proba).all()
    assert gmean(y[-1_000:], proba[-1_000:].argmax(axis=1)) > 0.85  # A constant answer has 0.


def test_a_missing_value_is_not_the_category_that_spells_it():
    model = ss.HoeffdingTree()
    for kind, label in [("None", 1), ("other", 0), (None, 0)] * 20:
        model.learn_one({"kind": kind}, label)
    assert [model.predict_one({"kind": kind}) for kind in ("None", None, "")] == [1, 0, 0]


def test_frames_dicts_and_their_orders_agree():
    X, y = example_rows(900)
    frame = pd.DataFrame(
        {"a": X[:, 0], "kind": pd.Series(X[:, 2]).map({0: "7", 1: "NA", 2: "c"}).bfill()}
    )
    batch, single = ss.OOB(random_state=1), ss.OOB(random_state=1)
    batch.partial_fit(frame[:1], y[:1]).partial_fit(frame[1:][["kind", "a"]], y[1:])
    for row, label in zip(frame.to_dict("records"), y, strict=True):
        single.learn_one(row, label)
    np.testing.assert_array_equal(batch.predict_proba(frame), single.predict_proba(frame))


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda m: m.learn_one({"a": 1.0, "b": 2.0}, 2), "label 2 is not among"),
        (lambda m: m.learn_one({"a": 1.0, "c": 2.0}, 1), "no feature 'c'"),
        (lambda m: m.learn_one({"a": "x", "b": 2.0}, 1), "'a' takes numbers"),
        (lambda m: m.predict_one({"a": 1.0, "b": 1e200}), "'b' takes numbers"),
        (lambda m: m.predict(pd.DataFrame({"a": [1.0]})), "column 'b'"),
        (lambda m: m.partial_fit([[1.0, 2.0]], [1], sample_weight=[-1]), "negative"),
        (lambda m: ss.model("oob(n_estimators=0)").fit([[1.0]], [1]), "n_estimators must be"),
        (lambda m: ss.model("oob(trees=3)"), "Its parameters are: estimator"),
        (lambda m: ss.model("esos"), "Did you mean 'esos-elm'"),
    ],
)
def test_wrong_input_is_named(act, message):
    with pytest.raises(ss.InputError, match=message):
        act(ss.HoeffdingTree().fit(pd.DataFrame({"a": [1.0, 2.0], "b": [2.0, 1.0]}), [0, 1]))


@pytest.mark.parametrize("name", list(registry.MODELS))
def test_a_model_knows_its_name(name):
    assert registry.name_of(ss.model(name.upper())) == name
