"""The evidence on `auto`: generated and real streams, controls, an ablation, and calibration."""

import warnings
from pathlib import Path

import numpy as np
import polars as pl
from common import LOGS, PANEL, REAL_PANEL, ROOT, markdown, parser, pooled_precision, real_stream
from sklearn.calibration import calibration_curve
from sklearn.metrics import brier_score_loss

import skewstream as ss
from skewstream.plotting import legend, line_style, new_figure

UNSEEN_FILES = ("pakdd2009.arff", "occupancy_training.txt", "kdd99_smtp.csv", "mammography.csv")
WITHOUT = {
    "without neighbours": "network+additive+trees",
    "without the network": "neighbours+additive+trees",
    "without the additive model": "neighbours+network+trees",
    "without the trees": "neighbours+network+additive",
    "the trees alone": "trees",
}


def mean_scores(streams, models, out, measure="gmean", **options):
    """Run a study, and return each model's mean of the measure on each stream."""
    summary = ss.run_study(ss.Study(streams, models, **options), out).summary
    table = summary.pivot("model", index="stream", values=measure, aggregate_function="mean")
    return table.select("stream", *models)


def mean_row(title, table):
    """Sum up a table of `auto` and one rival, whose column is the last."""
    wins = (table["auto"] > table[:, -1]).sum()
    means = table.drop("stream").mean().row(0, named=True)
    return {"streams": title, "count": len(table), "auto wins": wins} | means


def shuffled(name):
    """The scenario shuffled within each 5,000 rows, which breaks up its bursts of rare rows."""
    X, y = ss.scenario(name).to_numpy()
    order = np.random.default_rng(0).permuted(np.arange(len(y)).reshape(-1, 5_000), axis=1).ravel()
    stream = ss.read(X[order], y[order], positive=1)
    stream.name = f"{name}, shuffled"
    return stream


def generated(options):
    catalogue = mean_scores(ss.CATALOGUE, ["auto", "uob"], options.out)
    noisy = [ss.scenario(name, n_features=20, n_noise=10, seed=11) for name in PANEL]
    reseeded = [ss.scenario(name, seed=11) for name in PANEL]
    in_panel = pl.col("stream").is_in(PANEL)
    rows = {
        "the catalogue": catalogue,
        "the panel": catalogue.filter(in_panel),
        "the catalogue without the panel": catalogue.filter(~in_panel),
        "those without rare examples": catalogue.filter(~pl.col("stream").str.contains("Rare")),
        "the panel with another seed": mean_scores(reseeded, ["auto", "uob"], options.out),
        "the panel as ellipsoids in 20 features, half of them noise": mean_scores(
            noisy, ["auto", "uob"], options.out
        ),
        "the panel shuffled within 5,000 rows": mean_scores(
            list(map(shuffled, PANEL)), ["auto", "uob"], options.out
        ),
    }
    print(markdown([mean_row(*item) for item in rows.items()], 4))
    print(markdown(catalogue.filter(pl.col("auto") < pl.col("uob"))))
    chunks = mean_scores(
        ss.Study.load("chunk").streams, ["auto", "o-aue-f"], options.out, chunk=500
    )
    print(markdown([mean_row("the chunk study", chunks)], 4))


def real(options):
    models = ["auto", "csarf", "oob", "uob"]
    table = mean_scores(
        [real_stream(options.data, name) for name in REAL_PANEL], models, options.out
    )
    peers = (
        pl.read_csv(options.data / "reference/peers-measured.csv")
        .group_by("stream")
        .agg(best_peer=pl.max("gmean"))
    )
    table = table.join(peers, on="stream", maintain_order="left")
    print(markdown(pl.concat([table, table.drop("stream").mean()], how="diagonal")))
    unseen = [real_stream(options.data, name) for name in UNSEEN_FILES]
    print(markdown(mean_scores(unseen, models, options.out, "overall_gmean")))
    timing = {"time": "committed_at", "label_time": "label_at"}
    late = [
        real_stream(options.data, name, **timing) for name in REAL_PANEL if name.startswith("jit")
    ]
    print(markdown(mean_scores(late, models, options.out)))


def ablation(options):
    models = {"auto": "auto", **{name: f"auto(experts={kept})" for name, kept in WITHOUT.items()}}
    files = [real_stream(options.data, name) for name in REAL_PANEL]
    columns = {"model": list(models)}
    for title, streams, measure, seeds in (
        ("the panel, G-mean", PANEL, "gmean", [1]),
        ("the real panel, G-mean", files, "gmean", [1, 2, 3]),
        ("the real panel, PR AUC", files, "pr_auc", [1, 2, 3]),
    ):
        columns[title] = (
            mean_scores(streams, models, options.out, measure, seeds=seeds)
            .drop("stream")
            .mean()
            .row(0)
        )
    for name, roles in LOGS.items():
        stream = ss.read(options.data / "data/streams" / name, **roles)
        answers = ss.evaluate(stream, models, predictions=True).predictions
        columns[name] = [
            pooled_precision(stream, answers.filter(model=model)["probability"].to_numpy())
            for model in models
        ]
    print(markdown(columns, 4))


def calibration(options):
    streams = [
        ss.scenario("StaticIm1_Split5"),
        real_stream(options.data, "online_shoppers_intention.csv"),
    ]
    figure, panels = new_figure(columns=2, height=3.8)
    rows = []
    for stream, axes in zip(streams, panels, strict=True):
        models, lines = ["auto", "uob", "calibrated"], {}
        predictions = ss.evaluate(stream, models, predictions=True).predictions
        for i, ((name,), own) in enumerate(predictions.group_by("model", maintain_order=True)):
            y, p = own["label"] == str(stream.schema.positive), own["probability"]
            observed, stated = calibration_curve(y, p, n_bins=10)
            (lines[name],) = axes.plot(stated, observed, marker="o", **line_style(i))
            rates = {
                "true rate": y.mean(),
                "mean probability": p.mean(),
                "Brier score": brier_score_loss(y, p),
            }
            rows.append({"stream": stream.name, "model": name, **rates})
        axes.axline((0, 0), slope=1, color="grey", linewidth=0.8)
        axes.set(title=stream.name, xlabel="Stated probability", ylabel="Share that was positive")
    legend(panels[-1], lines)
    figure.savefig(ROOT / "docs/reliability.png", dpi=100)
    print(markdown(rows, 4))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (generated, real, ablation, calibration)}
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    arguments.add_argument(
        "--out", type=Path, default=Path("out/auto"), help="where the runs are kept"
    )
    options = arguments.parse_args()
    warnings.simplefilter("ignore", ss.InputWarning)
    for name in options.parts:
        parts[name](options)
