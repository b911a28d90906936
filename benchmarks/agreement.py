"""Run the two published studies, and compare them with the papers' figures."""

from pathlib import Path

import polars as pl
from common import markdown, parser

import skewstream as ss
from skewstream.studies.report.comparison import ranks_table
from skewstream.studies.report.difficulty import COMPLEX, group_of

PUBLISHED_MEANS = {"vfdt": 0.664, "ob": 0.645, "oob": 0.808, "uob": 0.867, "esos-elm": 0.823}
CHUNK_MEASURES = ["f1", "gmean", "bac"]
# The published runs of these had faults that we do not repeat; see docs/agreement.md.
REPAIRED = ["awe", "u-awe", "o-awe", "oob", "uob"]


def difficulty(reference, out):
    summary = ss.run_study("difficulty", out).summary
    published = pl.read_csv(reference / "difficulty-study-published.csv").rename(
        {"scenario": "stream"}
    )
    lead = pl.col("gmean") - pl.col("gmean_right")
    gaps = (
        summary.join(published, on=["stream", "model"])
        .group_by("model")
        .agg(
            lead.abs().mean().alias("mean gap"),
            lead.abs().max().alias("largest gap"),
            (lead.abs() <= 0.001).mean().alias("within 0.001"),
            (lead >= -0.01).mean().alias("within 0.01 or above"),
        )
    )
    complex_names = [name for name in ss.CATALOGUE if group_of(name) == COMPLEX]
    ranks = ranks_table("", summary.filter(pl.col("stream").is_in(complex_names))).frame
    means = summary.group_by("model").agg(pl.mean("gmean").alias("mean G-mean"))
    table = pl.DataFrame(
        {"model": list(PUBLISHED_MEANS), "published": list(PUBLISHED_MEANS.values())}
    )
    for part in (
        means,
        gaps,
        ranks.select("model", pl.col("mean_rank").alias("rank when complex")),
    ):
        table = table.join(part, on="model", maintain_order="left")
    print(markdown(table, 4))


def chunk(reference, out):
    summary = ss.run_study("chunk", out).summary
    cells = summary.group_by("model", setup=pl.col("stream").str.extract("(.*)-")).agg(
        pl.mean(*CHUNK_MEASURES)
    )
    published = pl.read_csv(reference / "chunk-study-published.csv").select(
        *CHUNK_MEASURES,
        model=pl.col("method").str.to_lowercase(),
        setup=pl.col("drift").str.to_titlecase() + pl.col("minority_percent").cast(str),
    )
    ours, theirs = (
        frame.unpivot(CHUNK_MEASURES, index=["model", "setup"]) for frame in (cells, published)
    )
    gap = (pl.col("value") - pl.col("value_right")).abs()
    gaps = (
        ours.join(theirs, on=["model", "setup", "variable"])
        .filter(~pl.col("model").is_in(REPAIRED))
        .group_by("model")
        .agg(
            mean=gap.mean(),
            largest=gap.max(),
            at_20_and_30=gap.filter(pl.col("setup").str.contains("20|30")).max(),
        )
    )
    print(markdown(gaps.sort("model")), markdown(gaps.drop("model").max()), sep="\n")
    means = summary.group_by("model").agg(pl.mean(*CHUNK_MEASURES)).sort("gmean", descending=True)
    print(markdown(means.filter(pl.col("model").is_in([*REPAIRED, means["model"][0]]))))


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument(
        "--out", type=Path, default=Path("out"), help="where the studies are kept"
    )
    options = arguments.parse_args()
    for study in (difficulty, chunk):
        study(options.data / "reference", options.out / study.__name__)
