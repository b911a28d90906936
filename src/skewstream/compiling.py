"""Filling the kernel cache, by giving every part of the package a little work."""

import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import polars as pl

import skewstream as ss
from skewstream import registry
from skewstream.checks import example_rows
from skewstream.jit.caching import cache_root
from skewstream.live.rehearsal import rehearse

_N_ROWS = 2_500  # Some models do their heavier work only after a few chunks.
# The folders of the learners that share few kernels with the trees, and the family of each.
_FAMILIES = {
    **dict.fromkeys(("memory", "boosting", "calibration"), "auto"),
    **dict.fromkeys(("elm", "perceptrons"), "networks"),
}


def compile_kernels(models: Sequence[str] = (), jobs: int | None = None) -> None:
    """Compile the kernels of these built-in models, or else all that the package has.

    Each family of models gets a process, of which `jobs` run at a time.
    """
    if cache_root() is None:
        raise ss.InputError("the cache folder cannot be written; name another in NUMBA_CACHE_DIR")
    families: dict[str, list[str]] = {}
    for name in models or registry.MODELS:
        *_, folder, _ = type(registry.model(name)).__module__.split(".")
        families.setdefault(_FAMILIES.get(folder, "trees"), []).append(name)
    tasks: list[Callable[[], None]] = [
        partial(_run_models, own, every_way=not models) for own in families.values()
    ]
    if not models:
        tasks[2:2] = [_run_streams, _run_live]  # The two largest families start first.
    with ProcessPoolExecutor(jobs, initializer=partial(warnings.simplefilter, "ignore")) as pool:
        for task in list(map(pool.submit, tasks)):
            task.result()


def _run_models(names: list[str], every_way: bool) -> None:
    """Backtest the models. `every_way` adds late labels and single rows, with their kernels."""
    X, y = example_rows(_N_ROWS)
    for name in names:
        model = registry.model(name)
        ss.evaluate((X, y), model, progress=False)
        if every_way:
            ss.evaluate((X, y), model, delay=50, progress=False)
            model.fit(X[:100], y[:100]).learn_one({"x0": 1.0}, 1)
            model.predict_proba_one({"x0": 1.0})


def _run_streams() -> None:
    for name in ("Split3+Rare20", "Sudden5", "RandomRBF-5classes-static"):
        ss.diagnose(ss.scenario(name, n_rows=_N_ROWS), progress=False)
    ss.evaluate(
        f"SEA(n_rows={_N_ROWS})", "no-change", detectors=[*registry.DETECTORS], progress=False
    )


def _run_live() -> None:
    live = ss.LiveModel("no-change", id="payment", time="paid_at", label_time="known_at")
    live.learn(
        pl.concat(ss.Payments(_N_ROWS, n_customers=40, n_terminals=20, label_days=1, seed=3).log())
    )
    rehearse(live.state)
