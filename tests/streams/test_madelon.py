import numpy as np
import pytest
from strlearn import streams

import skewstream as ss


@pytest.mark.parametrize(
    ("name", "sums"),
    [("Sudden5-seed4", (431.775, -45026.748)), ("Gradual5-seed4", (193.163, -44980.259))],
)
def test_check_values_of_the_published_streams(name, sums):
    X, y = ss.scenario(name).to_numpy()
    np.testing.assert_allclose(X[0], (0.2726791, -0.6580343), atol=1e-7)
    np.testing.assert_allclose(X.sum(axis=0), sums, atol=1e-3)
    assert (y[0], y.sum()) == (0, 2_937)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"drift": "sudden"}, {"concept_sigmoid_spacing": 9999}),
        (
            {"drift": "incremental", "n_features": 6},
            {"incremental": True, "n_features": 6, "n_informative": 6},
        ),
        ({"recurring": True}, {"recurring": True}),
        ({"imbalance": "oscillating"}, {"weights": (2, 5, 0.9)}),
        ({"imbalance": "per_chunk"}, {"weights": (0.9, 0.02)}),
        ({"n_drifts": 0}, {"n_drifts": 0}),
    ],
)
def test_same_rows_as_stream_learn(ours, theirs):
    usual = {
        "n_chunks": 20,
        "chunk_size": 500,
        "random_state": 13,
        "n_drifts": 5,
        "weights": [0.9, 0.1],
    }
    usual |= {
        "n_features": 2,
        "n_informative": 2,
        "n_redundant": 0,
        "concept_sigmoid_spacing": 5,
        "y_flip": 0.01,
    }
    peer = streams.StreamGenerator(**usual | theirs)
    chunks = [peer.get_chunk() for _ in range(20)]
    for got, expected in zip(
        ss.Madelon(10_000, seed=13, **ours).to_numpy(), zip(*chunks, strict=True), strict=True
    ):
        np.testing.assert_allclose(got, np.concatenate(expected), atol=1e-9)


def test_each_chunk_has_both_classes_when_its_share_is_drawn():
    _, y = ss.Madelon(
        5_000, imbalance="per_chunk", minority_share=1e-4, share_deviation=0, label_noise=0
    ).to_numpy()
    assert set(y.reshape(-1, 500).max(axis=1)) == {1}


def test_sudden_drifts_fall_in_the_middle_of_their_periods():
    assert [span.start for span in ss.scenario("Sudden10").drift_spans] == pytest.approx(
        range(5_000, 50_000, 10_000), abs=2
    )
