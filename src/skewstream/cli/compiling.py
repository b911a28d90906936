"""skewstream compile"""

import atexit
import os
import signal
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated

from typer import Option

from skewstream.cli.options import Models
lazy from skewstream import registry
lazy from skewstream.cli import output
lazy from skewstream.compiling import compile_kernels
lazy from skewstream.jit.caching import cache_root


def compile_all(
    models: Models = None,
    jobs: Annotated[
        int | None, Option(metavar="N", min=1, help="Processes; one per core by default.")
    ] = None,
) -> None:
    """Compile all kernels now, or those of some models, so that no later command waits for that."""
    compile_kernels(models or (), jobs)
    output.say(f"The kernels are in {cache_root()}.")


def compile_beside(models: Iterable[str]) -> None:
    """Have other cores compile the built-in ones among these, for as long as this process runs."""
    names = [name for name in models if name in registry.MODELS]
    if len(names) < 2 or (os.process_cpu_count() or 1) < 2 or os.name != "posix":
        return
    command = [
        sys.executable,
        "-m",
        "skewstream",
        "compile",
        *(f"--model={name}" for name in names),
    ]
    quiet = subprocess.DEVNULL
    helper = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, process_group=0)
    atexit.register(_stop, helper)


def _stop(helper: subprocess.Popen) -> None:
    with suppress(ProcessLookupError):
        os.killpg(helper.pid, signal.SIGKILL)
    helper.wait()
