"""The peak memory of `evaluate`, on long files and with each model. It needs Linux."""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import polars as pl
from common import hardware, markdown

from skewstream import registry

FEW_ROWS, MANY_ROWS = 500_000, 5_000_000


def peak_megabytes(*arguments, folder):
    command = [sys.executable, "-m", "skewstream", *arguments]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return usage.ru_maxrss // 1024


def on_file(n_rows):
    with tempfile.TemporaryDirectory() as folder:
        run = partial(peak_megabytes, folder=folder)
        run("generate", f"StaticIm10_Split5(n_rows={n_rows})", "-o", "rows.csv")
        size = (Path(folder) / "rows.csv").stat().st_size // 2**20
        peak = run("evaluate", "rows.csv", "--out", "out")
    return {"rows": n_rows, "file MB": size, "peak MB": peak}


def backtest(name, generator, n_rows):
    """The peak memory of the process, and the summary's row for the model."""
    with tempfile.TemporaryDirectory() as folder:
        stream = f"{generator}(minority_share=0.1, n_rows={n_rows})"
        peak = peak_megabytes("evaluate", stream, "-m", name, "--out", "out", folder=folder)
        return peak, pl.read_csv(Path(folder) / "out/summary.csv").row(0, named=True)


def by_model(generator, name):
    (_, few), (peak, many) = (backtest(name, generator, n) for n in (FEW_ROWS, MANY_ROWS))
    row = {
        "model": name,
        "model MB": many["megabytes"],
        "peak MB": peak,
        "seconds": many["seconds"],
        "times those of a tenth": many["seconds"] / few["seconds"],
    }
    print(row, file=sys.stderr, flush=True)  # The whole table takes long.
    return row


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("part", nargs="?", default="files", choices=("files", "models"))
    arguments.add_argument("models", nargs="*", default=list(registry.MODELS))
    arguments.add_argument("--generator", default="Agrawal", help="of the models' stream")
    options = arguments.parse_args()
    print(hardware())
    if options.part == "files":
        print(markdown([on_file(n_rows) for n_rows in (2_000_000, 20_000_000)]))
    else:
        # A model's seconds are processor time, so the runs may share the cores.
        with ThreadPoolExecutor(os.process_cpu_count()) as pool:
            print(markdown(list(pool.map(partial(by_model, options.generator), options.models)), 1))
