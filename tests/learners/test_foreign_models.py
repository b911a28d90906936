"""Models and samplers from other libraries, and users' own."""

import random

import numpy as np
import polars as pl
import pytest
from imblearn.over_sampling import SMOTE, SMOTENC, KMeansSMOTE, RandomOverSampler
from river import ensemble, forest, linear_model, preprocessing, tree
from sklearn.dummy import DummyClassifier

import skewstream as ss
from skewstream.learners.chunk.rows import Chunk
from skewstream.learners.chunk.samplers import resampled
from tests.helpers import blobs, gmean


class Guessing:
    def __init__(self, rate=0.5, seed=None):
        self.rate, self.random = rate, random.Random(seed)

    def learn_one(self, x, y):
        pass

    def predict_one(self, x):
        return int(self.random.random() < self.rate)


class Forgetful(Guessing):
    """It does not keep `share` under that name, and so cannot be made again with a seed."""

    def __init__(self, share=0.5, seed=None):
        super().__init__(share, seed)


@pytest.mark.parametrize(
    "model",
    [
        Guessing(0.3),
        preprocessing.StandardScaler() | forest.ARFClassifier(n_models=2),
        ensemble.VotingClassifier([forest.ARFClassifier(1, grace_period=20) for _ in range(2)]),
        ensemble.BaggingClassifier(tree.HoeffdingTreeClassifier(), n_models=2),
    ],
    ids=["plain", "pipeline", "list", "wrapper"],
)
def test_a_model_without_a_seed_gets_the_runs(model):
    one, again, other = (
        ss.evaluate(blobs(300, gap=1), model, seed=seed, predictions=True).predictions
        for seed in (1, 1, 2)
    )
    assert one.equals(again) and not one.equals(other)


def test_a_class_that_cannot_be_seeded_says_why():
    with pytest.raises(ss.InputError, match=r"keep its parameter 'share' as `self\.share`"):
        ss.evaluate(blobs(100), Forgetful())


@pytest.mark.parametrize("is_pipeline", [False, True])
def test_a_two_class_river_model_is_refused_on_three(is_pipeline):
    model = linear_model.LogisticRegression()
    model = preprocessing.StandardScaler() | model if is_pipeline else model
    with pytest.raises(ss.InputError, match="LogisticRegression was given 3 classes"):
        ss.evaluate((blobs(90)[0], np.arange(90) % 3), model)


def sampled(sampler, n_minority=40):
    """The class sizes after resampling 400 rows, and the number of distinct minority rows."""
    X, y = blobs(400, gap=0)[0], (np.arange(400) < n_minority).astype(int)
    X[:, 2] = np.arange(400) % 3
    table = pl.DataFrame(X).with_columns(label=np.where(y, "fraud", "ok"))
    schema = ss.read(table).schema
    rows = resampled(Chunk(X, y, np.ones(400)), sampler, schema, np.random.default_rng(0))
    return np.bincount(rows.y).tolist(), len(np.unique(rows.X[rows.y == 1], axis=0))


@pytest.mark.parametrize(
    ("sampler", "sizes"),
    [
        (SMOTE(sampling_strategy={"fraud": 100}), [360, 100]),
        (SMOTENC(categorical_features=[2]), [360, 360]),
        (RandomOverSampler(shrinkage=1), [360, 360]),
        (RandomOverSampler(sampling_strategy={"fraud": 90}, shrinkage={"fraud": 1}), [360, 90]),
    ],
)
def test_a_sampler_is_used_as_it_was_given(sampler, sizes):
    assert sampled(sampler) == (sizes, sizes[1])  # Random oversampling would leave 40 distinct.


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        (KMeansSMOTE(), "No clusters found"),
        (SMOTENC(categorical_features=[7]), "SMOTENC failed"),
        (SMOTE(sampling_strategy={1: 100}), "the classes are"),
    ],
)
def test_a_samplers_error_shows(sampler, message):
    with pytest.raises(ss.InputError, match=message):
        sampled(sampler)


def test_only_a_chunk_with_too_few_minority_rows_falls_back():
    assert sampled(SMOTE(), n_minority=5) == ([395, 395], 5)


def test_uncorrelated_bagging_keeps_its_ratio_when_its_store_is_full():
    X, y = blobs(20_000, share=0.3, gap=0.7)
    flagged = ss.model("ub", random_state=1).fit(X, y).predict(X[-5_000:])
    assert flagged.mean() < 0.4 and gmean(y[-5_000:], flagged) > 0.5  # Not all are flagged.


def test_weights_that_are_all_one_are_not_passed_to_a_batch_classifier():
    """scikit-learn's histogram boosting bins weighted rows many times as slowly."""
    given = []

    class Recording(DummyClassifier):
        def fit(self, X, y, sample_weight=None):
            given.append(sample_weight)
            return super().fit(X, y, sample_weight)

    X, y = np.arange(40.0)[:, None], np.arange(40) % 2
    ss.SERA(Recording(), chunk_size=40).fit(X, y)
    ss.SERA(Recording(), chunk_size=40).fit(X, y, sample_weight=np.full(40, 2.0))
    assert given[0] is None
    assert given[1].tolist() == [2.0] * 40
