import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from scipy import special, stats

import skewstream
from skewstream import random
from skewstream.jit import lane_math
from skewstream.jit.lanes import WIDTH, load, store


@pytest.mark.parametrize(
    ("ours", "exact", "inputs", "tolerance"),
    [
        (lane_math.exp, np.exp, np.linspace(-600, 600, 4000), {"rtol": 1e-12}),
        (lane_math.log, np.log, np.geomspace(1e-300, 1e300, 4000), {"rtol": 1e-12, "atol": 1e-13}),
        (lane_math.erfc, special.erfc, np.linspace(-9, 9, 4000), {"rtol": 1e-11}),
        (lane_math.sigmoid, special.expit, np.linspace(-80, 80, 4000), {"atol": 1e-5}),
    ],
)
def test_functions_of_lanes(ours, exact, inputs, tolerance):
    @numba.njit
    def apply(values):
        for start in range(0, len(values), WIDTH):
            store(values, start, ours(load(values, start)))
        return values

    np.testing.assert_allclose(apply(inputs.copy()), exact(inputs), **tolerance)


@pytest.mark.parametrize("rate", [0.02, 1.0, 6.0, 29.0, 31.0, 800.0, 1e6])
def test_poisson_draws_follow_their_distribution(rate):
    draws = np.sort([random.poisson(rate, 7, i) for i in range(20_000)])
    values = np.unique(draws)
    observed = np.searchsorted(draws, values, "right") / len(draws)
    assert np.abs(observed - stats.poisson.cdf(values, rate)).max() < 1.7 / math.sqrt(len(draws))


SMALL_RUN = """
import warnings; warnings.simplefilter("ignore")
import skewstream as ss
X, y = ss.scenario("StaticIm30_Split3", n_rows=260, span=(50, 100)).to_numpy()
for name in ["oob(n_estimators=2, estimator=vfdt(grace_period=40, tie_threshold=0.4))",
             "csarf(n_estimators=2)", "auto(memory_size=64)", "rose(n_estimators=2, window=90)",
             "esos-elm(n_estimators=2, n_hidden=9, n_initial=100, period=50)"]:
    print(*ss.model(name, random_state=1).test_then_train(X, y)[:, 1])
"""


def run_python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_kernels_agree_with_their_plain_python():
    """Without the JIT, NumPy also checks every index."""
    compiled, plain = (run_python(SMALL_RUN, NUMBA_DISABLE_JIT=flag).split() for flag in "01")
    np.testing.assert_allclose(np.array(compiled, float), np.array(plain, float), atol=2e-3)


@pytest.mark.slow
def test_a_change_to_a_callee_in_another_file_is_not_hidden_by_the_cache(tmp_path):
    package = shutil.copytree(Path(skewstream.__file__).parent, tmp_path / "skewstream")
    (package / "caller.py").write_text(
        "from skewstream.jit import kernel\nfrom skewstream.random import uniform\n"
        "@kernel\ndef draw():\n    return uniform(1, 2)\n"
    )
    code = "from skewstream.caller import draw; print(draw(), sum(draw.stats.cache_hits.values()))"
    environment = {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    first, again = (run_python(code, **environment).split() for _ in range(2))
    assert again == [first[0], "1"]
    callee = package / "random.py"
    callee.write_text(callee.read_text("utf-8").replace("* 2.0**-53", "* 0.0"), "utf-8")
    assert run_python(code, **environment).split() == ["0.0", "0"]


def test_a_module_that_is_imported_from_its_package_counts_for_the_cache(tmp_path):
    package = shutil.copytree(Path(skewstream.__file__).parent, tmp_path / "skewstream")
    code = (
        "import skewstream.jit as j; print(j.source_digest('skewstream.learners.tree.splitting'))"
    )
    before = run_python(code, PYTHONPATH=str(tmp_path))
    with (package / "learners/tree/merits.py").open("a") as merits:
        merits.write("# changed")
    assert run_python(code, PYTHONPATH=str(tmp_path)) != before


def test_kernels_run_without_a_writable_cache(write):
    code = "from skewstream.random import uniform; print(uniform(1, 2))"
    output = run_python(code, NUMBA_CACHE_DIR=str(write("a file, so no folder") / "cache"))
    assert float(output) == random.uniform(1, 2)
