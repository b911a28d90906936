import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import skewstream as ss
from skewstream.detectors.four_rates import lower_bounds
from skewstream.evaluation.alarms import score_alarms
from skewstream.online.adwin import WINDOW, change_after
from skewstream.registry import DETECTORS
from skewstream.streams.base import DriftSpan

DRIFT = 2


def collapsing(seed, share, n_before, n_after):
    """Recall falls from 0.9 to 0.1, as the minority moves in among the majority."""
    random, n = np.random.default_rng(seed), n_before + n_after
    y = random.random(n) < share
    recall = np.where(np.arange(n) < n_before, 0.9, 0.1)
    predicted = random.random(n) < np.where(y, recall, 0.05)
    X = random.normal(size=(n, 2)) + 3 * (y & predicted)[:, None]
    return y, predicted, (predicted + random.random(n)) / 2, X


@pytest.mark.parametrize(("name", "most_false"), [("adwin", 20), ("ddm-oci", 40), ("pauc-ph", 40)])
def test_detectors_at_one_percent(name, most_false):
    n_found = n_false = 0
    for seed in range(20):
        alarms = np.flatnonzero(
            ss.detector(name).update(*collapsing(seed, 0.01, 200_000, 10_000)[:3]) == DRIFT
        )
        n_found, n_false = n_found + (alarms >= 200_000).any(), n_false + (alarms < 200_000).sum()
    assert n_found >= 19 and n_false <= most_false


@pytest.mark.parametrize("name", DETECTORS)
def test_each_sees_a_collapse_of_recall_whatever_the_block_size(name):
    outcomes = collapsing(0, 0.1, 5_000, 2_000)
    signals = ss.detector(name).update(*outcomes)
    assert DRIFT in signals[5_000:6_000]
    assert (signals[:5_000] == DRIFT).sum() <= (0 if name in ("adwin", "minority") else 3)
    detector = ss.detector(name)
    parts = [
        detector.update(*part)
        for part in zip(*(np.split(a, [1, 2, 999, 5_100]) for a in outcomes), strict=True)
    ]
    np.testing.assert_array_equal(np.concatenate(parts), signals)


def test_ddm_oci_does_not_fire_on_the_first_miss_after_a_perfect_start():
    y = np.tile([0, 0, 0, 1], 60)
    assert DRIFT not in ss.DDMOCI().update(y, np.r_[y[:-1], 0])


def test_adwins_window_is_the_latest_inputs():
    values, window = (
        np.r_[np.random.default_rng(0).random(3_000), 0.4 + np.random.default_rng(1).random(900)],
        np.zeros(1, WINDOW)[0],
    )
    moves = [change_after(window, value, 0.002, 32) for value in values]
    kept = values[-int(window["width"]) :]
    assert not any(moves[:3_000]) and max(moves[3_000:3_200]) > 0
    assert 800 < len(kept) < 1_200
    assert (window["total"], window["squares"]) == pytest.approx(
        (kept.sum(), kept.var() * len(kept))
    )


def test_lfr_bounds_equal_simulated_ones():
    hits = np.random.default_rng(0).random((200_000, 20)) < 0.8
    statistics = 0.1 * hits @ 0.9 ** np.arange(20) + 0.5 * 0.9**20
    assert lower_bounds(0.9, 0.01, 0.001)[20, 160] == pytest.approx(
        np.quantile(statistics, [0.01, 0.001]), abs=0.01
    )


def test_pauc_keeps_the_auc_of_its_window():
    y, predicted, scores, _ = collapsing(0, 0.2, 1_300, 0)
    detector = ss.PAUCPageHinkley(window=500)
    detector.update(y, predicted, scores.round(1))
    n_pairs = y[-500:].sum() * (~y[-500:]).sum()
    assert detector.state_.sums["ordered_pairs"][0] / n_pairs == pytest.approx(
        roc_auc_score(y[-500:], scores[-500:].round(1))
    )


@pytest.mark.parametrize(
    "name", ["StaticIm10_Im2", "StaticIm10_Rare40", "StaticIm10_Move3", "StaticIm10"]
)
def test_the_minority_watch_needs_no_errors(name):
    stream = ss.scenario(name)
    X, y = stream.to_numpy()
    scores = score_alarms(
        np.flatnonzero(ss.MinorityWatch().update(y, y, X=X) == DRIFT), stream.drift_spans
    )
    assert (scores["missed"], scores["false_alarms"]) == (0, 0)


def test_alarms_are_scored_against_the_spans():
    spans = [DriftSpan(1_000, 2_000), DriftSpan(50_000, 50_000), DriftSpan(80_000, 90_000)]
    scores = score_alarms([500, 1_300, 2_500, 40_000, 80_100], spans)
    assert scores == {"drifts": 3, "missed": 1, "delay": 200, "repeats": 1, "false_alarms": 2}


def test_evaluate_marks_and_scores_alarms():
    result = ss.evaluate("StaticIm10_Split5", "uob", detectors="adwin")
    assert result.detector_scores["missed"].item() == 0
    assert (
        result.plot().axes[0].collections[0].get_offsets()[:, 0].tolist()
        == result.alarms["row"].to_list()
    )


@pytest.mark.parametrize("scores", [None, [0.1, 0.9, 0.2]])
def test_labels_and_predictions_of_different_lengths_are_refused(scores):
    with pytest.raises(ss.InputError, match="do not match in size"):
        ss.ClassADWIN().update([0, 1, 0], [0, 1], scores)


def test_a_missing_score_is_refused():
    with pytest.raises(ss.InputError, match="must not be missing"):
        ss.PAUCPageHinkley().update([0, 1], [0, 1], [0.2, np.nan])
