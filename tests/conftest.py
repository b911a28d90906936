import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

from skewstream.jit import compiler
from tests.forked import run_forked
from tests.helpers import command

compiler.VERIFY_ENTRY_TYPES = True

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests that take seconds")
    parser.addoption("--skip-nothing", action="store_true", help="fail where a test would skip")
    parser.addoption("--kills", type=int, default=6, help="how often the crash test kills")


def pytest_collection_modifyitems(config, items):
    """Leave out the slow tests, unless they are asked for or their file is named."""
    if config.getoption("--slow") or config.args_source == config.ArgsSource.ARGS:
        return
    config.hook.pytest_deselected(items=[item for item in items if "slow" in item.keywords])
    items[:] = [item for item in items if "slow" not in item.keywords]


def _require(request, is_there, what):
    if not is_there:
        (pytest.fail if request.config.getoption("--skip-nothing") else pytest.skip)(
            f"needs {what}"
        )


@pytest.fixture(scope="session")
def shared(request):
    """The folder of reference figures and real streams, which is not part of the project."""
    folder = Path(__file__).parents[2] / "shared"
    _require(request, folder.is_dir(), "../shared")
    return folder


@pytest.fixture(scope="session")
def chromium(request):
    _require(request, shutil.which("chromium"), "Chromium")


@pytest.fixture
def write(tmp_path):
    """Make a file from text or bytes."""

    def write(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def cli(tmp_path):
    """Run the real command in a scratch folder."""

    def cli(*arguments, status=0, stdin=None):
        if stdin is None and arguments[0] not in ("study", "compile"):  # Those start processes.
            done = run_forked(arguments, tmp_path)
        else:
            options = {"capture_output": True, "encoding": "utf-8", "cwd": tmp_path}
            done = subprocess.run(command(*arguments), input=stdin, **options)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return cli
