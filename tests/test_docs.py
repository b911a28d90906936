"""Every `sh`, `python` and `toml` block of the docs runs, in the order of its page."""

import os
import re
import shutil
import signal
import subprocess
import sysconfig
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

import skewstream as ss

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def stop_what_is_left(group):
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, tmp_path, monkeypatch, request):
    text, names = page.read_text("utf-8"), {}
    for target in re.findall(r"\]\(([^)#]+)", text):
        assert (page.parent / target).exists(), target
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "sh":
            shell = subprocess.Popen(["bash", "-eo", "pipefail", "-c", code], process_group=0)
            request.addfinalizer(partial(stop_what_is_left, shell.pid))
            assert shell.wait() == 0, code
        elif language == "toml" or re.match(r"# \w+\.py\n", code):
            Path(code.split()[1]).write_text(code)
        elif language == "python":
            exec(code, names)


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs/api.md").read_text("utf-8")
    assert [name for name in ss.__all__ if not re.search(rf"`{name}\b", reference)] == []


@pytest.mark.parametrize("name", ["jit_tomcat.csv", "jit_npm.csv"])
def test_auto_is_not_behind_under_real_label_delays(shared, name):
    path = shared / "data/streams" / name
    stream = ss.read(path, id="commit_id", time="committed_at", label_time="label_at")
    assert ss.evaluate(stream, ["auto", "oob", "uob"]).summary["model"][0] == "auto"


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
