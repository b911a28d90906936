"""Running the command in a process that has imported the large libraries already.

Importing them takes most of a small command's time, and the tests run hundreds. skewstream itself
is imported afresh each time.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    [
        "bokeh.plotting",
        "matplotlib.figure",
        "numba",
        "polars",
        "scipy.stats",
        "sklearn.metrics",
        "typer",
    ]
)


def _run(arguments, folder, streams):
    os.chdir(folder)
    for number, (name, mode) in enumerate({"stdin": "r", "stdout": "w", "stderr": "w"}.items()):
        with Path(streams, name).open(mode) as file:
            os.dup2(file.fileno(), number)
        setattr(sys, name, open(number, mode, encoding="utf-8", closefd=False))  # noqa: SIM115
    sys.argv = ["skewstream", *arguments]
    from skewstream.cli.app import main

    main()


def run_forked(arguments, folder):
    with tempfile.TemporaryDirectory() as streams:
        Path(streams, "stdin").touch()
        process = _PROCESSES.Process(target=_run, args=(list(map(str, arguments)), folder, streams))
        process.start()
        process.join()
        said = (Path(streams, name).read_text("utf-8") for name in ("stdout", "stderr"))
        return subprocess.CompletedProcess(arguments, process.exitcode, *said)
