"""A model's memory has one bound, and threads change nothing."""

import pickle
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import skewstream as ss
from skewstream import registry
from skewstream.learners.elm.ensemble import ESOSELM
from tests.helpers import blobs, gmean

WITH_TREES = [
    name
    for name in registry.MODELS
    if "max_megabytes" in ss.model(name).get_params() and name not in registry.CHUNK_STUDY_MODELS
]


def shops(n_rows, n_shops=200):
    """Half of the shops have most of the positives."""
    random = np.random.default_rng(0)
    codes = random.integers(n_shops, size=(n_rows, 4))
    y = random.random(n_rows) < np.where(codes[:, 0] % 2, 0.6, 0.02)
    return pl.DataFrame(codes.astype(str)), y


@pytest.mark.parametrize(
    "name", ["arf", "srp(n_estimators=50)", "oob(estimator=arf(n_estimators=3))"]
)
def test_a_model_stays_within_its_bound_and_goes_on_learning(name):
    X, y = ss.scenario("Split5", n_rows=20_000).to_numpy()
    bounded, free = (ss.model(name, random_state=1, max_megabytes=own) for own in (3, 512))
    sizes = [len(pickle.dumps(model.fit(X, y).state_)) / 2**20 for model in (bounded, free)]
    assert sizes[0] < 4 < sizes[1] and gmean(y[-999:], bounded.predict(X[-999:])) > 0.85
    bounded.partial_fit(X[-9_000:], 1 - y[-9_000:].astype(int))
    assert gmean(1 - y[-999:], bounded.predict(X[-999:])) > 0.7


@pytest.mark.parametrize("name", WITH_TREES)
def test_without_any_room_a_model_still_answers(name):
    X, y = shops(1_200)
    model = ss.model(name, random_state=1, max_megabytes=0)
    assert np.isfinite(model.test_then_train(X, y)).all()


def test_leaves_keep_room_only_for_the_categories_that_they_have_seen():
    X, y = shops(3_000)
    forest = ss.HoeffdingTree(grace_period=2_000, tie_threshold=1).fit(X, y).state_.forest
    n_nodes, n_blocks = forest.trees["n_nodes"][0], forest.pools["n_used"][0]
    assert n_nodes == 201 and 0 < n_blocks <= 4 * 1_000  # 1,000 rows have come since the split.
    taken = forest.directories[0, :n_nodes]
    assert not taken[0].any() and len(np.unique(taken[taken > 0])) == n_blocks


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_forest_on_many_categories_takes_little_memory(tmp_path):
    X, y = shops(20_000, n_shops=40)
    X.with_columns(y=y).write_parquet(tmp_path / "shops.parquet")
    # The peak of `getrusage` would include that of the process which started this one.
    code = (
        "import skewstream as ss; ss.evaluate('shops.parquet', 'arf');"
        "print(open('/proc/self/status').read().partition('VmHWM:')[2].split()[0])"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, check=True
    )
    assert int(done.stdout) / 2**10 < 1_000


@pytest.mark.parametrize("name", ["arf(n_estimators=7)", "csarf(mode=local)", "srp", "arfr", "oob"])
def test_threads_give_the_very_same_answers(name):
    X, y = blobs(9_000, gap=1)
    y[5_000:] ^= 1
    one, three = (ss.model(name, random_state=1, n_jobs=n).test_then_train(X, y) for n in (1, 3))
    np.testing.assert_array_equal(one, three)


def test_heavy_work_from_python_keeps_to_one_blas_thread_and_puts_the_setting_back():
    def n_threads():
        return {own["num_threads"] for own in threadpool_info() if own["user_api"] == "blas"}

    class Watching(ESOSELM):
        def _end_period(self, *rows):
            seen.update(n_threads())
            super()._end_period(*rows)

    seen = set()
    with threadpool_limits(2):
        Watching().test_then_train(*blobs(3_000))
        assert (seen, n_threads()) == ({1}, {2})
