import html
import os
import re
import subprocess
import sys

import polars as pl
import pytest

import skewstream as ss
from skewstream.calls import parse_call
from skewstream.registry import MODELS
from skewstream.reports.tables import ReportTable
from tests.helpers import payments

SUMMARY = (
    "stream model seed rows gmean recall specificity precision f1 bac kappa auc pr_auc seconds"
)
SCRIPT = "<script>document.title='run'</script>"


def test_help_loads_no_heavy_library():
    code = "import sys, skewstream.cli.app; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True
    ).stdout.split()
    assert "typer" in loaded and not {"numpy", "numba", "sklearn", "polars", "matplotlib"} & set(
        loaded
    )


def test_evaluate_says_what_it_took_and_writes_its_files(cli, tmp_path):
    arguments = (
        "evaluate",
        "-",
        "Split5(n_rows=3000)",
        "-m",
        "VFDT",
        "-m",
        "oob(n_estimators=3)",
        "--out",
        "out",
    )
    output = cli(
        *arguments, "--predictions", "--figures", "pdf", stdin=payments(2_500).write_csv()
    ).stdout
    assert all(
        text in output for text in ("label is 'outcome'", "class is 'fraud'", "payment (an id)")
    )
    summary = pl.read_csv(tmp_path / "out/summary.csv")
    assert (
        summary.columns[:14] == SUMMARY.split()
        and summary["rows"].to_list() == [2_500] * 2 + [3_000] * 2
    )
    assert len(pl.read_csv(tmp_path / "out/windows.csv")) == 12
    assert len(pl.read_csv(tmp_path / "out/predictions.csv")) == 11_000
    figures = {path.stem.split("-", 1)[1] for path in tmp_path.glob("out/figures/2-*.pdf")}
    kinds = "gmean recall precision minority-share budget precision-recall reliability marks"
    assert {f"split5-n-rows-3000-{kind}" for kind in kinds.split()} >= figures and len(figures) > 6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evaluate", "bad.csv"], "bad.csv, line 3, column 'a'"),
        (["evaluate", "Spilt5"], "Did you mean 'Split5'"),
        (["generate", "Split5", "-o", "a.xlsx"], "must end in"),
        (["predict", "bad.csv", "--state", "none"], "none: No such file"),
    ],
)
def test_errors_are_one_line(cli, write, arguments, message):
    write("a,y\n1,0\n1e200,1\n", "bad.csv")
    assert message in cli(*arguments, status=1).stderr.splitlines()[-1]


def test_generate_and_list(cli, tmp_path):
    cli("generate", "Rare40(n_rows=500)", "-o", "a.arff", "--truth", "--plot", "a.png")
    X, y = ss.read(tmp_path / "a.arff", ignore=["type", "cluster"], positive=1).to_numpy()
    expected = ss.scenario("Rare40", n_rows=500).to_numpy()
    assert (X.tolist(), y.tolist()) == (expected[0].tolist(), expected[1].tolist())
    assert [line.split()[0] for line in cli("list", "models").stdout.splitlines()] == list(MODELS)


@pytest.mark.slow
def test_after_compile_a_model_needs_no_compilation(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels"))
    assert "kernels" in cli("compile", "-m", "rlsacp").stdout
    code = (
        "import skewstream as ss; from skewstream.jit.clock import on_first_compilation;"
        "on_first_compilation(lambda: print('compiling'));"
        "ss.model('rlsacp').fit([[0.0], [1.0]] * 9, [0, 1] * 9)"
    )
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout == b""
    )


def test_parameters_in_names():
    assert parse_call("m(a=1e-3, b=(1, 2), c=x(d=1, e=2), f='a,b', g=none,)") == (
        "m",
        {"a": 0.001, "b": (1, 2), "c": "x(d=1, e=2)", "f": "a,b", "g": None},
    )


def test_users_text_stays_text_in_latex():
    latex = ReportTable(pl.DataFrame({"stream": [r"$x_{$ \input{a} 5% & #"]})).latex()
    assert r"\$x\_\{\$ \textbackslash{}input\{a\} 5\% \& \# \\" in latex


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    frame = payments(4_000).rename({"amount": "$x_{$", "hour": SCRIPT, "outcome": "=1+1"})
    stream = ss.read(frame.with_columns(pl.col("=1+1").replace("fraud", f"={SCRIPT}$x_{{$")))
    stream.name = f"=cmd{SCRIPT}$x_{{$"
    models = {"=1+1": "uob", f"_{SCRIPT}": "vfdt", "$x_{$": "ob"}
    ss.save_report(
        ss.evaluate(stream, models, detectors="adwin", predictions=True), folder / "evaluation"
    )
    ss.save_report(ss.diagnose(stream), folder / "diagnosis")
    ss.run_study(ss.Study([stream, "Split5(n_rows=4000)"], models), folder / "study", jobs=1)
    return folder


@pytest.mark.slow
def test_users_text_stays_text_in_spreadsheets(reports):
    tables = [
        pl.read_csv(path, has_header=False, infer_schema=False) for path in reports.rglob("*.csv")
    ]
    cells = {cell for table in tables for row in table.rows() for cell in row if cell}
    assert "'=1+1" in cells and not any(cell.startswith("=") for cell in cells)


@pytest.mark.slow
@pytest.mark.usefixtures("chromium")
@pytest.mark.parametrize("kind", ["evaluation", "diagnosis", "study"])
def test_reports_open_offline_without_errors(reports, tmp_path, kind):
    page = reports / kind / "report.html"
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --enable-logging=stderr --dump-dom"
    flags += " --no-sandbox" * (os.geteuid() == 0)
    done = subprocess.run(
        ["chromium", *flags.split(), f"--user-data-dir={tmp_path}", page.as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert "CONSOLE" not in done.stderr
    assert "· skewstream</title>" in done.stdout and html.escape(SCRIPT, quote=False) in done.stdout
    assert not re.search(r'(src|href)="(?!data:)', done.stdout.partition("<footer>")[0])
    assert ('<path d="M' in done.stdout.partition("<footer>")[0]) == (kind == "study")
    assert ('class="bk-Figure"' in done.stdout) == (kind != "study")
    assert page.stat().st_size < 3_000_000
