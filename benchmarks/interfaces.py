"""Time what users call, on shapes of data that nothing was tuned for.

Run `skewstream compile` first.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from common import fastest, hardware, markdown, parser
from speed import MOA_BAG, MOA_FOREST, moa

import skewstream as ss

# Rows, features, and what is unusual.
SHAPES = {
    "1,000 rows": (1_000, 3, {}),
    "200,000 rows": (200_000, 3, {}),
    "2,000,000 rows": (2_000_000, 3, {}),
    "50 features": (50_000, 50, {}),
    "1,000 features": (5_000, 1_000, {}),
    "categorical": (50_000, 20, {"n_categorical": 16}),
    "half missing": (50_000, 20, {"missing": 0.5}),
    "5 classes": (50_000, 20, {"shares": [0.6, 0.2, 0.1, 0.07, 0.03]}),
    "0.1 % minority": (200_000, 20, {"shares": [0.999, 0.001]}),
}
MODELS = (
    "vfdt",
    "oob",
    "aue",
    "arf(n_estimators=10)",
    "auto",
    "boosted",
    "esos-elm",
    "rose",
    "learn++.nie",
    "rea",
    "rlsacp",
    "onn",
)
IN_MOA = {
    "vfdt": "trees.HoeffdingTree",
    "oob": MOA_BAG,
    "aue": "meta.AccuracyUpdatedEnsemble",
    "arf(n_estimators=10)": MOA_FOREST,
    "srp": "meta.StreamingRandomPatches -s 10",
    "lb": "meta.LeveragingBag",
}
MOST_SINGLE_ROWS = 3_000
# MOA is slow, so it gets only so many values of a shape, but always rows for a few chunks.
MOST_MOA_VALUES, FEWEST_MOA_ROWS = 300_000, 1_500


def frame_of(n_rows, n_features, shares=(0.95, 0.05), n_categorical=0, missing=0.0):
    random = np.random.default_rng(n_features)
    y = random.choice(len(shares), n_rows, p=shares)
    X = (
        random.normal(size=(n_rows, n_features))
        + random.normal(size=(len(shares), n_features))[y] * 2 / n_features**0.5
    )
    X[random.random(X.shape) < missing] = np.nan
    frame = pl.DataFrame(X.round(4), nan_to_null=True)
    categories = (
        "c" + (pl.col(name) * 4).round().cast(int).cast(str)
        for name in frame.columns[:n_categorical]
    )
    return frame.with_columns((c.name.keep() for c in categories), y=y)


def files(frame, stream, folder):
    for kind in ("csv", "csv.gz", "parquet", "arff", "jsonl"):
        path = folder / f"rows.{kind}"
        yield f"write {kind}", partial(ss.write, stream, path)
        yield f"read {kind}", lambda path=path: ss.read(path).to_numpy()
    yield "read a frame", lambda: ss.read(frame).to_numpy()


def learners(frame, stream, folder):
    X, y, *_ = ss.Block.join(list(stream.blocks()))
    for name in MODELS:
        if ss.model(name).multiclass or stream.schema.n_classes == 2:
            yield name, lambda name=name: ss.model(name).start(stream.schema, 1).process(X, y)


def calls(frame, stream, folder):
    features, labels = frame.drop("y"), frame["y"].to_numpy()
    rows = features.head(MOST_SINGLE_ROWS).to_dicts()

    def in_parts(name):
        model = ss.model(name)
        for start in range(0, len(labels), 1_000):
            model.partial_fit(
                features[start : start + 1_000],
                labels[start : start + 1_000],
                classes=range(stream.schema.n_classes),
            )

    def singly(name):
        model = ss.model(name).start(stream.schema, 1)
        for x, y in zip(rows, labels, strict=False):
            model.predict_proba_one(x)
            model.learn_one(x, y)

    for name in ("oob", "auto"):
        yield f"{name}, `partial_fit` by 1,000", partial(in_parts, name)
    for name in ("vfdt", "oob", "aue", "csarf", "auto", "os-elm"):
        yield f"{name}, `_one` on 3,000 rows", partial(singly, name)
    model = ss.model("oob").fit(features, labels)
    yield "save oob", partial(model.save, folder / "model")
    yield "load oob", partial(ss.load, folder / "model")


def jobs(frame, stream, folder):
    yield "evaluate vfdt", partial(ss.evaluate, stream, "vfdt")
    yield "the same, labels 5,000 late", partial(ss.evaluate, stream, "vfdt", delay=5_000)
    yield (
        "the same, all detectors",
        partial(
            ss.evaluate,
            stream,
            "vfdt",
            detectors=["adwin", "minority", "ddm-oci", "lfr", "pauc-ph"],
        ),
    )
    yield "its report", partial(ss.save_report, ss.evaluate(stream, "vfdt"), folder)
    yield "diagnose", partial(ss.diagnose, stream)
    ss.write(stream, folder / "rows.csv")
    with_ids = frame.with_row_index("id")

    def serve():
        live = ss.LiveModel("vfdt", target="y", id="id")
        live.learn(with_ids[: len(frame) // 2])
        live.predict(with_ids[len(frame) // 2 :])
        live.save(folder / "state")
        ss.LiveModel.load(folder / "state").learn(with_ids["id", "y"])

    yield "live: learn, predict, restart, labels", serve


def seconds(work):
    """The better of two runs, unless one takes longer than loading kernels could explain."""
    first = fastest(work, 1)
    return first if first > 3 else min(first, fastest(work, 1))


def beside_moa(streams):
    """On each shape's first rows."""
    table = {name: {"times as fast as MOA": name} for name in IN_MOA}
    for shape, (frame, _) in streams.items():
        if shape == "2,000,000 rows":  # Its first rows are like those of the shape before it.
            continue
        n_rows = max(MOST_MOA_VALUES // frame.width, FEWEST_MOA_ROWS)
        stream = ss.read(frame.head(n_rows), positive=1)
        X, y, *_ = ss.Block.join(list(stream.blocks()))
        theirs = moa(stream, list(IN_MOA.values()), runs=2)
        for name, learner in IN_MOA.items():
            own = fastest(lambda: ss.model(name).start(stream.schema, 1).process(X, y))  # noqa: B023
            table[name][shape] = theirs[learner][0] / own
    return markdown(list(table.values()), 1)


def command(line, folder, environment=None):
    arguments = [sys.executable, "-m", "skewstream", *line.split()]
    subprocess.run(arguments, cwd=folder, env=environment, check=True, capture_output=True)


def commands():
    with tempfile.TemporaryDirectory() as folder:
        lines = [
            "--help",
            "list models",
            "generate Split5 -o rows.csv",
            "evaluate StaticIm10_Split5+Im1+Rare40 --out out",
            "diagnose Split5 --out out",
            "learn rows.csv --state state",
            "predict rows.csv --state state -o answers.csv",
        ]
        with tempfile.TemporaryDirectory() as empty:
            cold = partial(command, lines[3], folder, os.environ | {"NUMBA_CACHE_DIR": empty})
            yield {
                "command": "the first `evaluate` below, with nothing compiled",
                "seconds": fastest(cold, 1),
            }
        for line in lines:
            run = partial(command, line, folder)
            run()
            if line.startswith("learn"):
                (Path(folder) / "state").unlink()
            yield {"command": f"`skewstream {line}`", "seconds": fastest(run, 1)}
        for name in ("Split5+Borderline40", "Split5(n_features=50)", "Gradual5(n_rows=200000)"):
            ss.scenario(name).to_numpy()
            start = time.perf_counter()
            ss.scenario(name, seed=2).to_numpy()
            yield {
                "command": f'`scenario("{name}").to_numpy()`',
                "seconds": time.perf_counter() - start,
            }


def main():
    groups = {group.__name__: group for group in (files, learners, calls, jobs)}
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="*", default=[*groups, "moa", "commands"])
    options = arguments.parse_args()
    frames = {
        shape: frame_of(n_rows, n_features, **more)
        for shape, (n_rows, n_features, more) in SHAPES.items()
    }
    streams = {shape: (frame, ss.read(frame)) for shape, frame in frames.items()}
    print(hardware())
    for part in options.parts:
        if part not in groups:
            print(
                beside_moa(streams) if part == "moa" else markdown(list(commands()), 2), flush=True
            )
            continue
        table = {}
        for shape, pair in streams.items():
            with tempfile.TemporaryDirectory() as folder:
                for name, work in groups[part](*pair, Path(folder)):
                    table.setdefault(name, {"seconds": name})[shape] = seconds(work)
        print(markdown(list(table.values())), flush=True)


if __name__ == "__main__":
    main()
