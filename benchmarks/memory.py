"""The time and peak memory of `evaluate` on CSV files of 2 and 20 million rows. For Linux."""

import os
import subprocess
import sys
import tempfile
import time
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


if __name__ == "__main__":
    print(markdown([measure(n_rows) for n_rows in (2_000_000, 20_000_000)]))
