"""What the history stage gains on two event logs, what noise costs, and its time and memory."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from common import LOGS, REAL_PANEL, hardware, markdown, parser, pooled_precision, real_stream

import skewstream as ss
from skewstream.pipeline.history.stage import History
from skewstream.pipeline.schedules import Schedule
from skewstream.pipeline.served import pipeline_for
from skewstream.streams.writing import frames_of

MODELS = ("auto", "oob", "boosted")


def average_precisions(stream):
    answers = ss.evaluate(stream, MODELS, predictions=True).predictions
    return {
        name: pooled_precision(stream, answers.filter(model=name)["probability"].to_numpy())
        for name in MODELS
    }


def quality(data):
    """Each model's average precision on each log, with and without the history."""
    logs = {name: (data / "data/streams" / name, options) for name, options in LOGS.items()}
    payments = pl.concat(ss.Payments().log())
    logs["Payments"] = payments, {"time": "paid_at", "label_time": "known_at"}
    for name, (source, options) in logs.items():
        for history in (False, True):
            stream = ss.read(source, history=history, **options)
            yield {"log": name, "history": "yes" if history else "no"} | average_precisions(stream)


def noise(data):
    """What a column of random ids costs `auto` on the real streams."""
    frames = [pl.concat(frames_of(real_stream(data, name))) for name in REAL_PANEL]
    for n_ids in (0, 10, 500, 5_000):
        summaries = []
        for frame in frames:
            ids = np.random.default_rng(0).integers(max(n_ids, 1), size=len(frame))
            rows = frame.with_columns(customer_id=ids) if n_ids else frame
            stream = ss.read(rows, target=frame.columns[-1])
            assert len(stream.entities) == bool(n_ids)
            summaries += [
                ss.evaluate(stream, "auto", seed=seed, window=1_000).summary for seed in (1, 2, 3)
            ]
        means = pl.concat(summaries).select(pl.mean("gmean", "pr_auc"))
        yield {"random ids": n_ids} | means.row(0, named=True)


def random_log(n_rows, n_entities, first=0):
    random = np.random.default_rng(first)
    return pl.DataFrame(
        {
            "at": 1.7e9 + first + np.arange(n_rows),
            "customer": random.integers(n_entities, size=n_rows),
            "amount": random.lognormal(size=n_rows),
            "fraud": random.random(n_rows) < 0.01,
        }
    )


def speed(data):
    """The time of the stage alone, with each row's late label."""
    streams = {name: ss.read(data / "data/streams" / name, **own) for name, own in LOGS.items()}
    streams["5,000,000 customers"] = ss.read(random_log(5_000_000, 5_000_000), time="at")
    for name, stream in streams.items():
        blocks, seconds = list(stream.blocks_of(20_000)), []
        schedule = Schedule(0 if stream.has_label_times else "1d").for_stream(stream)
        for _ in range(3):
            pipeline, stage = pipeline_for(stream, []), History(stream.history, stream.schema)
            pipeline.stages = []
            seconds.append(0.0)
            for step in schedule.steps(blocks, pipeline.waiting):
                replaced, _ = pipeline.waiting.replace_labels(*step.events[:3])
                start = time.perf_counter()
                stage.count_class(step.events, replaced, pipeline.waiting)
                seconds[-1] += time.perf_counter() - start
                pipeline.waiting.release(step.events.places[~step.events.is_arrival])
        each = 1e6 * min(seconds) / stream.n_rows / len(stream.entities)
        yield {"log": name, "µs a row per entity column": each}


def memory(data):
    """The time and peak memory of a backtest with more entities than the history keeps."""
    with tempfile.TemporaryDirectory() as folder:
        for day in range(20):
            rows = random_log(1_000_000, 5_100_000, first=day * 1_000_000)
            rows.write_parquet(Path(folder) / f"{day}.parquet")
        start = time.perf_counter()
        options = ["--time", "at", "--delay", "1d", "-m", "oob"]
        command = [sys.executable, "-m", "skewstream", "evaluate", folder, *options]
        done = subprocess.run(command, check=True, capture_output=True, text=True)
    assert "'customer' is an entity" in done.stdout
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1_024
    yield {"rows": 20_000_000, "seconds": time.perf_counter() - start, "peak MB": peak}


if __name__ == "__main__":
    parts = {part.__name__: part for part in (memory, quality, noise, speed)}
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="*", default=list(parts))
    options = arguments.parse_args()
    print(hardware())
    for name in options.parts:
        print(markdown(list(parts[name](options.data)), 4 if name == "noise" else 3), flush=True)
