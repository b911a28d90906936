"""Every `sh`, `python` and `toml` block of the docs runs, in the order of its page."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sysconfig
from contextlib import suppress
from functools import partial
from itertools import groupby
from pathlib import Path

import pytest

import skewstream as ss
from tests.forked import run_forked

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def commands_of(script):
    """The script's commands, each with all the lines over which it goes on."""
    command = ""
    for line in script.splitlines(keepends=True):
        command += line
        is_in_quotes = command.count("'") % 2
        if not (is_in_quotes or line.rstrip().endswith(("\\", "|"))):
            yield command
            command = ""
    assert not command, f"this command does not end: {command}"


def needs_no_shell(command):
    """Whether this is a call of `skewstream` in which a shell would only split the words."""
    unquoted = re.sub(r'"[^"$`\\]*"|\\\n| #.*', "", command)
    return re.fullmatch(r"skewstream [\w ./=-]*\n", unquoted) is not None


def stop_what_is_left(group):
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)


def run_script(script, request):
    """Plain calls are forked, which saves their imports. The other lines go to a real shell."""
    for is_plain, commands in groupby(commands_of(script), needs_no_shell):
        if is_plain:
            for command in commands:
                run_plain_call(command)
        else:
            lines = "".join(commands)
            shell = subprocess.Popen(["bash", "-eo", "pipefail", "-c", lines], process_group=0)
            request.addfinalizer(partial(stop_what_is_left, shell.pid))
            assert shell.wait() == 0, lines


def run_plain_call(command):
    arguments = shlex.split(command.replace("\\\n", ""), comments=True)[1:]
    if arguments[0] == "study":
        # Each worker would import the libraries again, and the results do not depend on them.
        arguments += ["--jobs", "1"]
    done = run_forked(arguments, Path.cwd())
    assert done.returncode == 0, command + done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples_run_and_links_lead_somewhere(page, tmp_path, monkeypatch, request):
    text, names = page.read_text("utf-8"), {}
    for target in re.findall(r"\]\(([^)#]+)", text):
        assert (page.parent / target).exists(), target
    if page.parent.name != "tutorials":  # Those must run without a clone.
        shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "sh":
            run_script(code, request)
        elif language == "toml" or re.match(r"# \w+\.py\n", code):
            Path(code.split()[1]).write_text(code)
        elif language == "python":
            exec(code, names)


@pytest.mark.parametrize("script", ["skewstream list nothing\n", "skewstream --help\nfalse\n"])
def test_an_example_that_fails_is_noticed(script, request):
    with pytest.raises(AssertionError):
        run_script(script, request)


def test_the_reference_has_every_public_name_once():
    reference = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/api/*.md"))
    names = re.findall(r"^::: skewstream\.(\w+)$", reference, re.MULTILINE)
    assert sorted(names) == sorted(ss.__all__)


def test_every_page_is_in_the_navigation():
    configuration = (ROOT / "zensical.toml").read_text("utf-8")
    pages = [page.relative_to(ROOT / "docs").as_posix() for page in ROOT.glob("docs/**/*.md")]
    assert sorted(re.findall(r'"([\w/-]+\.md)"', configuration)) == sorted(pages)


@pytest.mark.parametrize("name", ["jit_tomcat.csv", "jit_npm.csv"])
def test_auto_is_not_behind_under_real_label_delays(shared, name):
    path = shared / "data/streams" / name
    stream = ss.read(path, id="commit_id", time="committed_at", label_time="label_at")
    assert ss.evaluate(stream, ["auto", "oob", "uob"]).summary["model"][0] == "auto"


@pytest.mark.slow
def test_the_walk_through_on_real_commits(shared, cli, write):
    path = shared / "data/streams/jit_tomcat.csv"
    header, *rows = path.read_text().splitlines(keepends=True)
    write("".join([header, *rows[:18_000]]), "old.csv")
    write("".join([header, *rows[18_000:]]), "new.csv")
    labels = [f"{row.split(',')[0]},{row.split(',')[-1]}" for row in [header, *rows[18_000:]]]
    timing = "--id", "commit_id", "--time", "committed_at", "--label-time", "label_at"
    assert re.search(r"ratio .* 2013-05-28", cli("diagnose", path, *timing).stdout)
    cli("learn", "old.csv", "--state", "state", *timing)
    assert len(cli("predict", "new.csv", "--state", "state").stdout.splitlines()) == 878
    assert "learned: 877" in cli("learn", "-", "--state", "state", stdin="".join(labels)).stdout
