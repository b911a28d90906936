"""Commands that run beside a test, forked from the process that `tests.forked` keeps ready.

Each child imports this module, so it must not import skewstream or anything else that is large.
"""

import multiprocessing
import os
import subprocess
import sys
from contextlib import suppress

import tests.forked  # noqa: F401  It names the libraries that the fork server loads.

_PROCESSES = multiprocessing.get_context("forkserver")
_STREAMS = {"stdin": "r", "stdout": "w", "stderr": "w"}


def _run(arguments, pipe_ends):
    for number, (name, mode) in enumerate(_STREAMS.items()):
        with pipe_ends[number] as end:
            os.dup2(end.fileno(), number)
        # As in a new interpreter, only standard error is flushed after each line.
        options = {"buffering": 1 if name == "stderr" else -1, "encoding": "utf-8"}
        setattr(sys, name, open(number, mode, closefd=False, **options))  # noqa: SIM115
    sys.argv = ["skewstream", *arguments]
    from skewstream.cli.app import main

    main()


def _as_file(pipe_end, mode):
    with pipe_end:
        return os.fdopen(os.dup(pipe_end.fileno()), mode, buffering=1, encoding="utf-8")


class Command:
    """`skewstream` with these arguments, as a `subprocess.Popen` with three text pipes would be."""

    def __init__(self, *arguments):
        (its_stdin, stdin), (stdout, its_stdout), (stderr, its_stderr) = (
            _PROCESSES.Pipe(duplex=False) for _ in _STREAMS
        )
        its_ends = its_stdin, its_stdout, its_stderr
        self._process = _PROCESSES.Process(
            target=_run, args=(list(map(str, arguments)), its_ends), daemon=True
        )
        self._process.start()
        for end in its_ends:
            end.close()
        self.stdin = _as_file(stdin, "w")
        self.stdout, self.stderr = _as_file(stdout, "r"), _as_file(stderr, "r")
        self.pid, self.kill = self._process.pid, self._process.kill
        self.terminate = self._process.terminate

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("skewstream", timeout)
        return self.poll()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(BrokenPipeError):
            self.stdin.close()
        self.wait()
        self.stdout.close(), self.stderr.close()


def piped(content, *arguments, status=0):
    """Run a command with text or bytes in a real pipe, and return its output and its errors.

    The content and the errors must each fit into a pipe's buffer of 64 KiB.
    """
    with Command(*arguments) as process:
        process.stdin.buffer.write(content if isinstance(content, bytes) else content.encode())
        process.stdin.close()
        output, errors = process.stdout.read(), process.stderr.read()
    assert process.poll() == status and "Traceback" not in errors, errors
    return subprocess.CompletedProcess(arguments, status, output, errors)
