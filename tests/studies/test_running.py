import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import replace

import polars as pl
import psutil
import pytest

import skewstream as ss
from tests.helpers import command, payments

STUDY = """
streams = [
    {like = "StaticIm10_Split3", n_rows = 30000},
    {like = "Rare40", n_rows = 30000},
    {path = "payments.csv", target = "outcome"},
]
models = ["auto", "uob", "esos-elm"]
seeds = [1, 2, 3]
"""

OWN_MODEL = """
import os
from helper import CUT

class Mine:
    def __init__(self, fault=None):
        self.fault = fault

    def learn_one(self, x, y):
        if self.fault == "raise":
            raise RuntimeError("my bug")
        if self.fault == "die":
            os._exit(1)

    def predict_one(self, x):
        return int(next(iter(x.values())) > CUT)
"""


def lay_out(folder):
    (folder / "study.toml").write_text(STUDY)
    (folder / "mine.py").write_text(OWN_MODEL)
    (folder / "helper.py").write_text("CUT = 1.0")
    payments(3_000).write_csv(folder / "payments.csv")
    return folder / "study.toml"


def windows(folder):
    return pl.read_parquet(folder / "windows.parquet")


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(process):
    """An orphan that has ended stays a zombie if nothing reaps it."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def n_cells(folder):
    return len(list(folder.glob("cells/*.parquet")))


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    return ss.run_study(lay_out(folder), folder, jobs=1).windows


def test_a_cell_is_a_plain_evaluation(unbroken):
    expected = ss.evaluate(ss.scenario("Rare40", n_rows=30_000), "uob", seed=2).windows
    assert unbroken.filter(stream="Rare40(n_rows=30000)", model="uob", seed=2).equals(expected)


@pytest.mark.slow
def test_a_killed_study_ends_its_workers_and_goes_on_where_it_stopped(unbroken, tmp_path):
    study, out = lay_out(tmp_path), tmp_path / "out"
    with subprocess.Popen(command("study", study, "--out", out, "--jobs", 2)) as process:
        try:
            wait_for(lambda: n_cells(out) >= 6)
            children = psutil.Process(process.pid).children(recursive=True)
        finally:
            process.kill()
    deadline = time.monotonic() + 10
    while any(map(is_running, children)) and time.monotonic() < deadline:
        time.sleep(0.02)
    survivors = list(filter(is_running, children))
    for child in survivors:
        child.kill()
    assert len(children) >= 2 and not survivors

    assert (n_stored := n_cells(out)) < 27
    next(out.glob("cells/*.parquet")).write_bytes(b"damaged")
    assert ss.run_study(study, out, jobs=1).n_reused == n_stored - 1
    assert windows(out).equals(unbroken)


@pytest.mark.slow
def test_on_a_cluster_that_loses_a_worker_and_lacks_our_files(unbroken, tmp_path, tmp_path_factory):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address, elsewhere = f"tcp://127.0.0.1:{port}", tmp_path_factory.mktemp("cluster")
    with ExitStack() as stack:

        def start(*arguments, cwd=elsewhere):
            process = stack.enter_context(
                subprocess.Popen(arguments, cwd=cwd, stderr=subprocess.DEVNULL)
            )
            stack.callback(process.kill)
            return process

        dask = sys.executable, "-m", "dask"
        local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        start(*dask, "scheduler", "--port", str(port), *local)
        workers = [
            start(*dask, "worker", address, "--nthreads", "1", "--no-nanny", *local)
            for _ in range(2)
        ]
        arguments = (
            "study",
            lay_out(tmp_path),
            "--out",
            "out",
            "--scheduler",
            address,
            "-m",
            "mine:Mine",
        )
        study = start(*command(*arguments), cwd=tmp_path)
        wait_for(lambda: n_cells(tmp_path / "out") >= 4)
        (tmp_path / "payments.csv").unlink()
        workers[0].kill()
        assert n_cells(tmp_path / "out") < 36
        assert study.wait(180) == 0
    assert windows(tmp_path / "out").filter(pl.col("model") != "mine:Mine").equals(unbroken)
    assert n_cells(tmp_path / "out") == 36


@pytest.fixture
def own_modules(tmp_path, monkeypatch):
    """Let this process import the modules of `lay_out`, and forget them afterwards."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    yield
    for name in ("mine", "helper"):
        sys.modules.pop(name, None)


@pytest.mark.slow
def test_no_cell_is_reused_after_its_data_parameters_or_code_changed(tmp_path, own_modules, cli):
    study = ss.Study.load(lay_out(tmp_path))

    def n_reused(*models):
        chosen = study.with_models(["uob", *models])
        return ss.run_study(chosen, "out", only="pay*", jobs=1).n_reused

    assert n_reused("mine:Mine") == 0
    # Another process must arrive at the same keys.
    models = "-m", "uob", "-m", "mine:Mine", "-m", "uob(decay=0.8)"
    said = cli("study", "study.toml", "--only", "pay*", "--out", "out", "--jobs", 1, *models).stdout
    assert "9 runs, of which 6 were already stored" in said
    (tmp_path / "helper.py").write_text("CUT = 1.25")
    assert n_reused("mine:Mine") == 3
    payments(3_000, seed=1).write_csv(tmp_path / "payments.csv")
    assert n_reused() == 0


@pytest.mark.slow
def test_cells_that_raise_or_die_are_reported_and_the_others_go_on(tmp_path, cli):
    lay_out(tmp_path).write_text(
        'streams = ["payments.csv"]\n'
        'models = ["mine:Mine(fault=die)", "mine:Mine(fault=raise)", "vfdt"]'
    )
    errors = cli("study", "study.toml", "--out", "out", "--jobs", 2, status=1).stderr
    assert "RuntimeError: my bug" in errors and "died" in errors
    assert pl.read_csv(tmp_path / "out/summary.csv")["model"].to_list() == ["vfdt"]
    assert "Failed runs: 2" in (tmp_path / "out/report.html").read_text("utf-8")


def test_the_published_studies():
    difficulty, chunk = map(ss.Study.load, ("difficulty", "chunk"))
    assert [(len(s.open_streams()), len(s.models)) for s in (difficulty, chunk)] == [
        (385, 5),
        (40, 27),
    ]
    assert len(difficulty.with_models(["auto"]).models) == 6
    assert chunk.with_models(["OOB", "auto"]).models == {
        "oob": "oob(n_estimators=10)",
        "auto": "auto",
    }


def test_the_chunk_tables_list_who_is_worse(tmp_path):
    study = ss.Study.load("chunk").with_models(["aue", "o-aue-f"])
    shortened = [f"{name}(n_rows=20000)" for name in study.open_streams(["Gradual5-*"])]
    ss.run_study(replace(study, streams=shortened), tmp_path, jobs=1)
    cells = pl.read_csv(tmp_path / "tables/gmean.csv")["Gradual5(n_rows=20000)"].to_list()
    assert [cell.partition("\n")[2] for cell in cells] == ["", "(1)"]
