"""Time predicting and learning beside MOA and River in one run: warm, in memory, on one core.

It needs Java 11 or later, River, and MOA's jar, which `pip install --no-deps capymoa` brings.
"""

import os
import subprocess
import tempfile
from functools import partial
from importlib.metadata import distribution
from itertools import islice
from pathlib import Path

import numpy as np
from common import PANEL, fastest, hardware, markdown, parser, real_stream
from river import ensemble, forest, tree
from threadpoolctl import threadpool_limits

import skewstream as ss
from skewstream.streams.writing import frames_of

MOA_BAG, MOA_FOREST = "meta.OzaBag -s 15", "meta.AdaptiveRandomForest -s 10"
RIVER_ROWS = 30_000

# Ours, and MOA's learner for the same job. Its AUE has ten members and chunks of 500 by default.
PAIRS = (
    ("vfdt", "trees.HoeffdingTree"),
    ("ob", MOA_BAG),
    ("oob", MOA_BAG),
    ("uob", MOA_BAG),
    ("esos-elm", MOA_BAG),
    ("aue", "meta.AccuracyUpdatedEnsemble"),
    ("arf(n_estimators=10)", MOA_FOREST),
    ("srp", "meta.StreamingRandomPatches -s 10"),
    ("lb", "meta.LeveragingBag"),
)


def moa(stream, learners, runs=3):
    """Seconds and accuracy by learner."""
    jar = distribution("capymoa").locate_file("capymoa/jar/moa.jar")
    with tempfile.TemporaryDirectory() as folder:
        ss.write(stream, path := Path(folder) / "rows.arff")
        command = [
            "java",
            "-cp",
            jar,
            Path(__file__).with_name("MoaLoop.java"),
            path,
            str(runs),
            *learners,
        ]
        lines = subprocess.run(
            command, capture_output=True, text=True, check=True
        ).stdout.splitlines()
    return {
        learner: tuple(map(float, line.split()))
        for learner, line in zip(learners, lines, strict=True)
    }


def ours(stream, name):
    X, y, *_ = ss.Block.join(list(stream.blocks()))

    def run():
        return ss.model(name).start(stream.schema, 1).process(X, y).labels

    return fastest(run), np.mean(run() == y)


def beside_moa(streams):
    for stream in streams:
        theirs = moa(stream, list(dict.fromkeys(learner for _, learner in PAIRS)), runs=2)
        for name, learner in PAIRS:
            (seconds, accuracy), (moa_seconds, moa_accuracy) = ours(stream, name), theirs[learner]
            yield {
                "stream": stream.name,
                "model": name,
                "seconds": seconds,
                "MOA's": moa_seconds,
                "times as fast": f"{moa_seconds / seconds:.1f}",
                "accuracy": accuracy,
                "MOA's accuracy": moa_accuracy,
            }


def threads():
    stream = ss.scenario("Split5", n_rows=100_000)
    one, two = (ours(stream, f"arf(n_jobs={n_jobs})")[0] for n_jobs in (1, 2))
    yield {"100 trees, one thread": one, "two threads": two, "times as fast": one / two}


def auto_on_the_panel():
    streams = list(map(ss.scenario, PANEL))
    own = np.array([ours(stream, "auto")[0] for stream in streams])
    theirs = np.array([moa(stream, [MOA_FOREST], runs=2)[MOA_FOREST][0] for stream in streams])
    ratios = {
        "times as fast": theirs.sum() / own.sum(),
        "on the worst stream": (theirs / own).min(),
    }
    yield {"auto, seconds": own.sum(), "MOA's ARF": theirs.sum(), **ratios}


def beside_river(streams):
    for stream in streams:
        rows = list(
            islice(
                (row for frame in frames_of(stream) for row in frame.rows(named=True)), RIVER_ROWS
            )
        )
        labels = [int(row.pop(stream.schema.target) == str(stream.schema.positive)) for row in rows]
        nominal = [f.name for f in stream.schema.features if f.categories] or None
        one_tree = partial(tree.HoeffdingTreeClassifier, nominal_attributes=nominal)
        peers = {
            "vfdt": one_tree,
            "oob": lambda one_tree=one_tree: ensemble.BaggingClassifier(
                one_tree(), n_models=15, seed=1
            ),
            "arf(n_estimators=10)": partial(
                forest.ARFClassifier, 10, max_features=0.6, nominal_attributes=nominal, seed=1
            ),
        }

        def microseconds(make, runs, rows=rows, labels=labels):
            def run():
                model = make()
                for x, y in zip(rows, labels, strict=True):
                    model.predict_proba_one(x)
                    model.learn_one(x, y)

            return 1e6 * fastest(run, runs) / len(rows)

        X, y, *_ = next(stream.blocks_of(RIVER_ROWS))
        for name, peer in peers.items():
            in_blocks = fastest(lambda: ss.model(name).start(stream.schema, 1).process(X, y))  # noqa: B023
            yield {
                "stream": stream.name,
                "model": name,
                "µs per row in blocks": 1e6 * in_blocks / len(y),
                "through `_one`": microseconds(partial(ss.model, name, random_state=1), 3),
                "River's": microseconds(peer, 3 if name == "vfdt" else 1),
            }


def main():
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="*", default=["moa", "threads", "river", "auto"])
    options = arguments.parse_args()
    streams = [ss.scenario("Split5"), ss.scenario("StaticIm1_Split5")]
    if options.data.is_dir():
        streams += [real_stream(options.data, name) for name in ("pakdd.arff.gz", "bank-full.csv")]
    tables = {
        "moa": partial(beside_moa, streams),
        "river": partial(beside_river, streams),
        "threads": threads,
        "auto": auto_on_the_panel,
    }
    print(hardware(), f"{os.cpu_count()} cores", sep=", ")
    with threadpool_limits(1):
        for part in options.parts:
            print(markdown(list(tables[part]())), flush=True)


if __name__ == "__main__":
    main()
