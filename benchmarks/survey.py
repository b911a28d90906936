"""The survey's learners beside its own code and MOA's, and their ranking on some of its streams."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl
from common import fastest, hardware, markdown, parser
from speed import moa

import skewstream as ss
from skewstream.streams.scenarios.classic.survey import SURVEY_STREAMS, experiment_of

SURVEY = ss.Study.load("survey")
TEN_TREES = "-l trees.HoeffdingTree -s 10"
IN_MOA = {
    "lb": "meta.LeveragingBag",
    "oba": "meta.OzaBagAdwin",
    "srp": "meta.StreamingRandomPatches -s 10",
    "oada": f"meta.imbalanced.OnlineAdaBoost {TEN_TREES}",
    "oadac2": f"meta.imbalanced.OnlineAdaC2 {TEN_TREES}",
    "orub": f"meta.imbalanced.OnlineRUSBoost {TEN_TREES}",
    "ouob": f"meta.imbalanced.OnlineUnderOverBagging {TEN_TREES}",
    "osmote": f"meta.imbalanced.OnlineSMOTEBagging {TEN_TREES}",
}


def six_files(data):
    for path in sorted(data.glob("data/survey/*.arff.gz")):
        stream = ss.read(path, positive=1)
        stream.name = path.name.split(".")[0]
        yield stream


def agreement(options):
    """Our means over five seeds, less the survey's own code's single run, repaired if need be."""
    models = SURVEY.models | {"auto(objective=f1)": "auto(objective=f1)"}
    study = replace(SURVEY, streams=list(six_files(options.data)), models=models, seeds=range(1, 6))
    summary = ss.run_study(study, options.out / "agreement").summary
    theirs = pl.read_csv(options.data / "reference/survey-measured.csv").sort("model")
    theirs = theirs.with_columns(pl.col("model").str.strip_suffix("-repaired"))
    theirs = theirs.unique(["stream", "model"], keep="last", maintain_order=True)
    ours = summary.group_by("stream", "model").agg(
        pl.mean("gmean", "kappa"), deviation=pl.std("gmean")
    )
    both = ours.join(theirs, ["stream", "model"], "left", suffix="_theirs")
    gaps = [pl.col(name) - pl.col(f"{name}_theirs") for name in ("gmean", "kappa")]
    print(
        markdown(
            both.filter(pl.min_horizontal(gaps) < -0.05)
            .sort("model", "stream")
            .drop("rows", "auc", "seconds")
        )
    )
    is_compared = pl.col("gmean_theirs").is_not_null() | pl.col("model").str.starts_with("auto")
    table = (
        both.filter(is_compared)
        .group_by("model")
        .agg(pl.len().alias("files"), pl.mean("gmean", "gmean_theirs", "kappa", "kappa_theirs"))
    )
    return table.sort("gmean", descending=True)


def speed(options):
    """How many times as fast as MOA, on only 20,000 rows, since its SMOTE grows ever slower."""
    rows = {name: {"model": name} for name in IN_MOA}
    for name in (
        "Agrawal-drifting-5-sudden",
        "SEA-drifting-5-gradual",
        "RandomRBF-drifting-2-gradual",
    ):
        stream = ss.scenario(name, n_rows=20_000)
        X, y, *_ = ss.Block.join(list(stream.blocks()))
        theirs = moa(stream, list(IN_MOA.values()), runs=2)
        for model, spec in IN_MOA.items():
            run = partial(_process, model, stream.schema, X, y)
            rows[model][name.split("-")[0]] = theirs[spec][0] / fastest(run)
    return list(rows.values())


def _process(model, schema, X, y):
    ss.model(model).start(schema, 1).process(X, y)


def ranking(options):
    """On every seventh stream of each experiment, from its fourth, or on its only middle one."""
    experiments = {}
    for name in SURVEY_STREAMS:
        experiments.setdefault(experiment_of(name), []).append(name)
    sample = [name for own in experiments.values() for name in own[3::7] or own[1:2]]
    streams = [ss.scenario(name, n_rows=options.rows) for name in sample]
    models = SURVEY.models | {"auto(objective=f1)": "auto(objective=f1)"}
    result = ss.run_study(replace(SURVEY, streams=streams, models=models), options.out / "ranking")
    seconds = result.summary.filter(pl.col("model") != "auto(objective=f1)")["seconds"].sum()
    whole = seconds * len(SURVEY_STREAMS) / len(sample) * 200_000 / options.rows / 3_600
    print(
        f"{len(sample)} streams took {seconds:,.0f} s in the models; all would take {whole:.1f} h"
    )
    n_classes = {name: stream.schema.n_classes for name, stream in result.streams.items()}
    kind = (
        pl.when(pl.col("stream").replace_strict(n_classes) == 2)
        .then(pl.lit("two"))
        .otherwise(pl.lit("more"))
    )
    means = result.summary.group_by("model", classes=kind).agg(pl.mean("gmean", "kappa", "pmauc"))
    return means.pivot("classes", index="model").sort("gmean_two", descending=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (agreement, speed, ranking)}
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="*", default=list(parts))
    arguments.add_argument("--rows", type=int, default=200_000, help="of each ranked stream")
    arguments.add_argument("--out", type=Path, default=Path(tempfile.gettempdir()) / "survey")
    options = arguments.parse_args()
    print(hardware())
    for name in options.parts:
        print(markdown(parts[name](options), 1 if name == "speed" else 3), flush=True)
