import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imblearn.metrics import geometric_mean_score
from sklearn import metrics

import skewstream as ss
from skewstream.evaluation.scoreboard import Answers, Scoreboard
from tests.helpers import blobs


def by_scikit_learn(y, chosen, scores):
    y, chosen, scores = (column[y >= 0] for column in (y, chosen, scores))
    return {
        "gmean": geometric_mean_score(y, chosen),
        "recall": metrics.recall_score(y == 1, chosen == 1),
        "specificity": metrics.recall_score(y != 1, chosen != 1),
        "precision": metrics.precision_score(y == 1, chosen == 1),
        "f1": metrics.f1_score(y == 1, chosen == 1),
        "bac": metrics.balanced_accuracy_score(y, chosen),
        "macro_precision": metrics.precision_score(y, chosen, average="macro"),
        "macro_f1": metrics.f1_score(y, chosen, average="macro"),
        "kappa": metrics.cohen_kappa_score(y, chosen),
        "auc": metrics.roc_auc_score(y == 1, scores),
        "pr_auc": metrics.average_precision_score(y == 1, scores),
    }


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("digits", [1, 9])
def test_windowed_and_cumulative_measures_equal_scikit_learns(n_classes, digits):
    random = np.random.default_rng(digits)
    y = random.integers(-1, n_classes, 1_100)
    chosen = np.where(random.random(1_100) < 0.5, np.abs(y), random.integers(n_classes, size=1_100))
    scores = ((random.random(1_100) + 0.3 * (y == 1)) / 1.3).round(digits)
    proba = np.where(np.arange(n_classes) == 1, scores[:, None], 0.0)
    answers = Answers(np.arange(1_100) // 300, np.full(1_100, np.nan), y, chosen, proba)
    board = Scoreboard(n_classes)
    for part in (slice(600), slice(600, 700), slice(700, None)):
        board.add(answers.take(part))
    assert board.windows()["end"].to_list() == [300, 600, 900, 1_100]
    for start, row in zip(range(0, 1_100, 300), board.windows().rows(named=True), strict=True):
        for prefix, first, tolerance in (("", start, 1e-12), ("cumulative_", 0, 2e-3)):
            expected = by_scikit_learn(
                *(column[first : row["end"]] for column in (y, chosen, scores))
            )
            assert {name: row[prefix + name] for name in expected} == pytest.approx(
                expected, abs=tolerance
            )


def test_windows_without_positives_are_undefined_and_left_out():
    X, y = blobs(5_000)
    y[1_000:4_000] = 0
    result = ss.evaluate((X, y), "vfdt", window=1_000)
    undefined = result.windows.filter(positives=0)
    assert len(undefined) == 3
    assert all(
        undefined[name].is_nan().all() for name in ("gmean", "recall", "f1", "bac", "auc", "pr_auc")
    )
    assert result.summary["gmean"].item() == pytest.approx(result.windows["gmean"][[0, 4]].mean())


def test_a_figure_is_given_even_if_no_window_has_both_classes():
    X, y = blobs(3_000, share=0)
    y[2_000:], X[2_000:] = 1, X[2_000:] + 4
    row = ss.evaluate((X, y), "oob", window=1_000).summary.row(0, named=True)
    assert row["gmean"] == row["overall_gmean"] > 0.9


def test_a_short_stream_is_one_window():
    result = ss.evaluate(blobs(300), "vfdt")
    assert result.summary["gmean"].item() > 0.8
    assert len(result.windows) == 1
    short = ss.evaluate(ss.scenario("Split5", n_rows=300), "vfdt")
    assert "makes one window" in next(short.notes(*short.streams))


@given(st.sampled_from([(-1, 1), (2, 1), (1, 0), ("ok", "fraud"), (True, False)]))
def test_the_spelling_of_labels_changes_nothing(labels):
    X, y = blobs(400)
    got, expected = (ss.evaluate((X, own), "uob").windows for own in (np.array(labels)[y], y))
    assert got.equals(expected)


def test_runs_repeat_whatever_the_threads_and_leave_the_callers_model_alone():
    stream, mine = ss.scenario("Split5", n_rows=9_000), ss.UOB()
    first, second = (ss.evaluate(stream, [mine, "uob", "auto"], jobs=jobs) for jobs in (1, 3))
    assert first.windows.equals(second.windows)
    assert first.windows["model"].unique(maintain_order=True).to_list() == ["uob", "uob #2", "auto"]
    assert not hasattr(mine, "state_")
    assert (
        not ss.evaluate(stream, "uob", seed=2)
        .windows["gmean"]
        .equals(first.windows.filter(pl.col("model") == "uob")["gmean"])
    )
