"""Nothing of the user's is overwritten, and nothing stale is left beside new output."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

import skewstream as ss
from tests.helpers import command, payments

DATA = payments(2_500)
QUICK = "-m", "vfdt"


def names_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("[!.]*"))


@pytest.mark.slow
def test_a_rerun_replaces_all_of_the_earlier_report_and_nothing_else(cli, write, tmp_path):
    write(DATA.write_csv())
    options = "--predictions", "--figures", "svg", "-d", "adwin"
    cli("evaluate", "data.csv", *QUICK, "--out", "out", *options)
    assert {"predictions.csv", "alarms.csv", "figures"} < set(names_in(tmp_path / "out"))
    write("mine", "out/events.csv")
    cli("evaluate", "data.csv", *QUICK, "--out", "out")
    report = ["report.html", "summary.csv", "windows.csv", "windows.parquet"]
    assert [n for n in names_in(tmp_path / "out") if "tables" not in n] == ["events.csv", *report]
    assert (
        "events.csv is in the way" in cli("diagnose", "data.csv", "--out", "out", status=1).stderr
    )
    assert (tmp_path / "out/events.csv").read_text() == "mine"


@pytest.mark.slow
def test_a_table_that_the_user_has_changed_is_the_users(tmp_path):
    result = ss.evaluate(DATA, "vfdt", predictions=True)
    ss.save_report(result, tmp_path)
    for name in ("predictions.csv", "summary.csv"):
        (tmp_path / name).write_text("with my remarks")
    with pytest.raises(ss.InputError, match=r"summary\.csv is in the way"):
        ss.save_report(ss.evaluate(DATA, "vfdt"), tmp_path)
    ss.save_report(ss.diagnose(DATA), tmp_path)
    assert names_in(tmp_path) == [
        "blocks.csv",
        "events.csv",
        "predictions.csv",
        "report.html",
        "summary.csv",
        "tables",
        "tables/marks.csv",
    ]


@pytest.mark.slow
def test_a_report_from_before_there_were_lists_of_contents_is_replaced_too(tmp_path, write):
    def save_without_list(findings, figures=None):
        ss.save_report(findings, tmp_path, figures)
        (tmp_path / ".skewstream-report.json").unlink()
        (tmp_path / "report.html").touch()

    write("id,what\n", "alarms.csv")
    save_without_list(ss.diagnose(DATA))
    save_without_list(ss.evaluate(DATA, "vfdt", predictions=True), "svg")
    save_without_list(ss.evaluate(DATA, "vfdt"), "svg")
    tables = [name for name in names_in(tmp_path) if name.endswith(".csv") and "/" not in name]
    assert tables == ["alarms.csv", "summary.csv", "windows.csv"]


@pytest.mark.parametrize("name", ["summary.csv", "failures.csv"])
def test_a_study_does_not_write_over_its_input(tmp_path, name):
    DATA.write_csv(tmp_path / name)
    with pytest.raises(ss.InputError, match="would destroy an input"):
        ss.run_study(ss.Study([tmp_path / name], ["vfdt"]), tmp_path, jobs=1)
    assert names_in(tmp_path) == [name]


def test_a_report_does_not_go_into_the_folder_that_is_read(cli, write):
    write(DATA.write_csv())
    assert "read as data" in cli("evaluate", ".", "--out", "out", status=1).stderr


@pytest.mark.slow
def test_predict_and_generate_replace_only_their_own_output(cli, write, tmp_path):
    path = write(DATA.write_csv())
    cli("learn", path, "--state", "state", *QUICK)
    for _ in range(2):
        cli("predict", path, "--state", "state", "-o", "answers.csv")
        cli("generate", "Split5(n_rows=99)", "-o", "rows.csv")
    predict = "predict", "-", "--state", "state", "-o", path
    with path.open() as file:
        done = subprocess.run(command(*predict), stdin=file, cwd=tmp_path, capture_output=True)
    assert b"would destroy an input" in done.stderr
    assert "in the way" in cli(*predict, stdin=DATA.write_csv(), status=1).stderr
    assert "in the way" in cli("generate", "Split5", "-o", path, status=1).stderr
    assert path.read_text() == DATA.write_csv()


RUN_EACH = """
import json, sys, warnings
from skewstream.cli.app import main

for sys.argv[1:] in json.loads(sys.argv[1]):
    try:
        with warnings.catch_warnings():  # Each command repeats the warnings of the last.
            main()
    except SystemExit as stop:
        print(stop.code, "<the end>", flush=True)
"""


def shown_on_a_terminal(commands, folder):
    """What each command prints. They share a process, since starting one takes most of the time."""
    terminal, other_end = pty.openpty()
    arguments = sys.executable, "-c", RUN_EACH, json.dumps(commands)
    shown = b""
    with subprocess.Popen(arguments, stdout=other_end, stderr=other_end, cwd=folder):
        os.close(other_end)
        with suppress(OSError):  # Linux ends a terminal's output with an error.
            while part := os.read(terminal, 2**16):
                shown += part
    os.close(terminal)
    return shown.split(b"<the end>")[:-1]


@pytest.mark.slow
def test_escape_codes_do_not_reach_the_terminal(write, tmp_path):
    code = "\x1b]0:title\x07\x9b2J"
    frame = DATA[:99].rename({"amount": f"a{code}"}).with_columns(DATA[:99]["payment"] + code)
    path = write(frame.write_csv() + "p,1", f"{code}.csv")
    write("streams = [{path = '\\u001b]0:x.csv'}]\nmodels = ['vfdt']".replace("'", '"'), "s.toml")
    commands = [
        ["evaluate", str(path), *QUICK, "--ignore", f"a{code}"],
        ["evaluate", str(path), "--target", "none"],
        ["learn", str(path), "--state", "state", "--id", "payment", *QUICK],
        ["predict", str(path), "--state", "state"],
        ["status", "--state", code],
        ["study", "s.toml", "--out", "out"],
    ]
    screens = shown_on_a_terminal(commands, tmp_path)
    assert len(screens) == len(commands)
    for shown in screens:
        assert b"Traceback" not in shown and b"]0:" in shown
        assert not any(part in shown for part in (b"\x1b]", b"\x07", "\x9b".encode()))


def test_a_folder_named_like_a_scenario_is_data_unless_it_holds_a_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ss.save_report(ss.evaluate(DATA, "vfdt"), "Split5")
    (tmp_path / "payments").mkdir()
    DATA.write_csv("payments/monday.csv")
    assert ss.evaluate(["Split5", "payments"], "vfdt").summary["rows"].to_list() == [200_000, 2_500]
