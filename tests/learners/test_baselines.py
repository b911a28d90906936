import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import skewstream as ss
from tests.helpers import blobs


def test_no_change_repeats_the_last_label_that_has_come():
    X, y = blobs(500, share=0.4)
    rows = ss.evaluate((X, y), "no-change", delay=7, predictions=True).predictions
    assert rows["prediction"][8:].cast(int).to_list() == y[:-8].tolist()


def test_retrained_is_a_batch_model_on_the_labels_known_at_each_weeks_start():
    X, y = blobs(3_500, gap=1)
    day = np.arange(3_500) / 100
    table = pl.DataFrame({"at": 1_700_000_000 + 86_400 * day, "a": X[:, 0], "label": y})
    model = ss.Retrained(LogisticRegression(), every="7d")
    options = {"time": "at", "delay": "2d", "history": False, "predictions": True}
    scores = ss.evaluate(table, model, **options).predictions["probability"].to_numpy()
    for week in (3, 4):
        is_known, is_asked = day + 2 < 7 * week - 1e-9, day // 7 == week
        by_hand = LogisticRegression().fit(X[is_known, :1], y[is_known])
        expected = by_hand.predict_proba(X[is_asked, :1])[:, 1]
        np.testing.assert_allclose(scores[is_asked], expected, atol=2e-3)


def test_sampled_negatives_leave_the_probabilities_right():
    X, y = blobs(20_000, share=0.05, gap=1)
    model = ss.Retrained(LogisticRegression(), negative_share=0.1, random_state=0).fit(X, y)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.05, abs=0.005)


@pytest.mark.parametrize(
    ("model", "message"),
    [("retrained(every=7d)", "needs the rows' times"), ("retrained(every=0)", "above 0")],
)
def test_a_schedule_that_cannot_be_kept_is_refused(model, message):
    with pytest.raises(ss.InputError, match=message):
        ss.evaluate(blobs(500), model)
