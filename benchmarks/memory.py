"""The time and peak memory of `evaluate` on CSV files of 2 and 20 million rows. For Linux.

With the names of models, those of each on a numeric and a categorical scenario instead.
"""

import os
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

from common import markdown


def run(*arguments, folder):
    start = time.perf_counter()
    command = [sys.executable, "-m", "skewstream", *arguments]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return {"seconds": round(time.perf_counter() - start), "peak MB": usage.ru_maxrss // 1024}


def measure(n_rows):
    with tempfile.TemporaryDirectory() as folder:
        run("generate", f"StaticIm10_Split5(n_rows={n_rows})", "-o", "rows.csv", folder=folder)
        size = {"rows": n_rows, "file MB": (Path(folder) / "rows.csv").stat().st_size // 2**20}
        return size | run("evaluate", "rows.csv", "--out", "out", folder=folder)


def by_model(name, source, n_rows):
    with tempfile.TemporaryDirectory() as folder:
        measured = run("evaluate", f"{source}n_rows={n_rows})", "-m", name, folder=folder)
    return {"model": name, "stream": source.partition("(")[0], "rows": n_rows} | measured


if __name__ == "__main__":
    if models := sys.argv[1:]:
        sources = "RandomRBF(minority_share=0.1, ", "AssetNegotiation(minority_share=0.1, "
        cases = product(models, sources, (500_000, 5_000_000))
        print(markdown([by_model(*case) for case in cases]))
    else:
        print(markdown([measure(n_rows) for n_rows in (2_000_000, 20_000_000)]))
