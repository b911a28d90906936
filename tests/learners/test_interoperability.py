"""Working with scikit-learn and River, in both directions."""

import numpy as np
import pandas as pd
import pytest
from river import evaluate, linear_model, metrics, naive_bayes, preprocessing, stream, tree
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import skewstream as ss
from tests.helpers import blobs, payments

X, Y = blobs(600)


def rows():
    return stream.iter_array(X, Y.astype(bool), feature_names=["a", "b", "c"])


def test_in_a_grid_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), ss.UOB(ss.HoeffdingTree(), random_state=1))
    grid = {"uob__n_estimators": [1, 5], "uob__estimator__grace_period": [50, 200]}
    assert GridSearchCV(pipeline, grid, scoring="roc_auc", cv=3).fit(X, Y).best_score_ > 0.95


@pytest.mark.parametrize("name", ["auto", "oob"])
def test_in_rivers_pipeline_and_evaluator(name):
    model = ss.model(name, random_state=1)
    ours = ss.evaluate((X, Y), model, predictions=True).predictions
    accuracy = evaluate.progressive_val_score(
        rows(), model.clone(), metrics.Accuracy(), show_memory=True
    )
    assert accuracy.get() == pytest.approx((ours["label"] == ours["prediction"])[1:].mean())
    pipeline = (preprocessing.StandardScaler() | model).clone()
    assert evaluate.progressive_val_score(rows(), pipeline, metrics.ROCAUC()).get() > 0.9


def test_a_river_model_scores_here_as_it_does_there():
    theirs = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    here = ss.evaluate((X, Y), theirs).summary["f1"].item()
    assert here == pytest.approx(evaluate.progressive_val_score(rows(), theirs, metrics.F1()).get())


def test_a_scikit_learn_model_scores_here_as_in_a_plain_loop():
    model, expected = SGDClassifier(loss="log_loss", random_state=0), [0.5]
    here = ss.evaluate((X[:99], Y[:99]), model, predictions=True).predictions["probability"]
    for i in range(98):
        model.partial_fit(X[i : i + 1], Y[i : i + 1], [0, 1])
        expected.append(model.predict_proba(X[i + 1 : i + 2])[0, 1])
    np.testing.assert_allclose(here, expected)


@pytest.mark.parametrize(
    "member",
    [GaussianNB(), SGDClassifier(), tree.HoeffdingTreeClassifier(), naive_bayes.GaussianNB()],
    ids=lambda member: type(member).__name__,
)
def test_as_members_on_categories_and_blanks(member):
    result = ss.evaluate(payments(400), ss.OOB(member, n_estimators=2), window=200)
    assert result.windows["gmean"][-1] > 0.75


def test_the_common_checks_take_other_peoples_models():
    ss.check_learner(tree.HoeffdingTreeClassifier(), n_rows=500)


def test_a_model_without_partial_fit_is_refused_clearly():
    with pytest.raises(ss.InputError, match="cannot learn row by row"):
        ss.evaluate((X, Y), RandomForestClassifier())


def test_sparse_rows_from_a_one_hot_encoder():
    frame = payments(600).to_pandas()
    pipeline = make_pipeline(OneHotEncoder(), ss.ONN(random_state=1))
    dense = make_pipeline(OneHotEncoder(sparse_output=False), ss.ONN(random_state=1))
    rows = frame[["amount", "country"]].round()
    np.testing.assert_array_equal(
        *(model.fit(rows, frame["outcome"]).predict_proba(rows) for model in (pipeline, dense))
    )


def test_feature_names_as_scikit_learn_has_them():
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    assert ss.OOB().fit(frame, Y).feature_names_in_.tolist() == ["a", "b", "c"]
    model = ss.OOB().fit(X, Y)
    assert not hasattr(model, "feature_names_in_")
    with pytest.warns(UserWarning, match="X has feature names, but"):
        np.testing.assert_array_equal(model.predict_proba(frame), model.predict_proba(X))


def test_a_random_state_of_numpy_seeds_a_model(tmp_path):
    first, again, other = (
        ss.OOB(random_state=np.random.RandomState(s)).fit(X, Y) for s in (1, 1, 2)
    )
    first.save(tmp_path / "m.skew")
    answers = [
        m.test_then_train(X, Y).tolist() for m in (ss.load(tmp_path / "m.skew"), again, other)
    ]
    assert answers[0] == answers[1] != answers[2]
