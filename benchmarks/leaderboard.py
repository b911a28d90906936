"""Write docs/leaderboard.md, and the table from which `diagnose` recommends models."""

from pathlib import Path

import polars as pl
from common import PANEL, REAL_PANEL, ROOT, hardware, markdown, parser, real_stream

import skewstream as ss
from skewstream.diagnosis.advice import TRAITS, group_name
from skewstream.registry import MODELS

# ARF's default of 100 trees would not be a like comparison with CSARF and ROSE.
ENTRANTS = [
    name if name != "arf" else "arf(n_estimators=10)"
    for name in MODELS
    if name not in ("no-change", "retrained")
]
ADVISED = [
    "auto",
    "vfdt",
    "ob",
    "oob",
    "uob",
    "esos-elm",
    "w-elm",
    "o-aue-f",
    "csarf",
    "rose",
    "onn",
]
# For each of TRAITS, the endings of the names of the scenarios that have it.
NAMES_BY_TRAIT = (
    [""],
    ["+Borderline40", "+Borderline80"],
    ["+Rare40", "+Rare80"],
    ["+Split5", "+Move5", "+Join5"],
)

PAGE = """# Leaderboard

Every model with its defaults, one seed, and labels at once. Each figure is the mean over a panel's
streams of the mean over windows of 1,000 rows. Rows per second count predicting and learning, on
one core of: {hardware}. `python benchmarks/leaderboard.py` writes this page.

The panels are listed in [benchmarks](benchmarks.md). `auto` was tuned on some of their streams;
[its page](auto.md) has figures on others. The chunk ensembles learn only after 500 rows.

## The panel: 12 generated scenarios

{panel}
## The real panel: 6 files

{real}"""


def board(streams, out):
    """Run every model on the streams, and return their table as Markdown."""
    summary = ss.run_study(ss.Study(streams, ENTRANTS), out).summary
    table = summary.group_by("model").agg(
        pl.mean("gmean").alias("G-mean"),
        pl.mean("f1").alias("F1"),
        pl.mean("pr_auc").alias("PR AUC"),
        (pl.sum("rows") / pl.sum("seconds")).round_sig_figs(2).alias("rows per second"),
    )
    return markdown(
        table.sort("G-mean", descending=True).with_columns(model="`" + pl.col("model") + "`")
    )


def advice(out):
    """Return each advised model's mean G-mean on each group of scenarios."""
    groups = {
        ss.scenario(f"StaticIm{share}{part}").name: group_name(share < 5, trait)
        for trait, parts in zip(TRAITS, NAMES_BY_TRAIT, strict=True)
        for part in parts
        for share in (1, 3, 10, 30)
    }
    summary = ss.run_study(ss.Study(list(groups), ADVISED), out).summary
    means = summary.group_by(pl.col("stream").replace(groups).alias("group"), "model").agg(
        pl.mean("gmean").round(3)
    )
    return means.sort("group", -pl.col("gmean"), "model")


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument(
        "--out", type=Path, default=Path("out"), help="where the studies are kept"
    )
    options = arguments.parse_args()
    files = [real_stream(options.data, name) for name in REAL_PANEL]
    tables = {
        "panel": board(PANEL, options.out / "panel"),
        "real": board(files, options.out / "real"),
    }
    (ROOT / "docs/leaderboard.md").write_text(PAGE.format(hardware=hardware(), **tables))
    advice(options.out / "advice").write_csv(ROOT / "src/skewstream/diagnosis/advice.csv")
