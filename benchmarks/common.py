"""What the benchmarks share: the panels, the real streams, and printing."""

import argparse
import platform
import re
import time
from pathlib import Path

import polars as pl
from sklearn.metrics import average_precision_score

import skewstream as ss

PANEL = (
    "StaticIm1",
    "StaticIm10_Im1",
    "Split5",
    "StaticIm1_Split5",
    "StaticIm1_Move7",
    "StaticIm10_Borderline60",
    "Split5+Im1+Borderline100",
    "Rare40",
    "Im1+Rare60",
    "StaticIm10_Split5+Im1+Rare40",
    "StaticIm10_Split5+Rare80-post-drift",
    "Split5+Im1+Borderline40+Rare40-post-drift",
)
REAL_PANEL = (
    "pakdd.arff.gz",
    "jit_tomcat.csv",
    "jit_npm.csv",
    "noaa_weather.csv",
    "bank-full.csv",
    "online_shoppers_intention.csv",
)
LOGS = {
    "cards.parquet": {"target": "TX_FRAUD", "time": "TX_DATETIME", "label_time": "LABEL_AT"},
    "flights.csv.gz": {"target": "disrupted", "time": "scheduled_at", "label_time": "known_at"},
}
ROOT = Path(__file__).parents[1]


def parser(description):
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument(
        "--data", type=Path, default=ROOT.parent / "shared", help="has data/streams/ and reference/"
    )
    return arguments


def real_stream(data, name, **options):
    """The bank's call duration is known only after the call, and so leaks the label."""
    return ss.read(data / "data/streams" / name, ignore=["duration"] * ("bank" in name), **options)


def pooled_precision(stream, proba):
    """The average precision after the first quarter of a log's time span."""
    _, y, times, *_ = ss.Block.join(list(stream.blocks()))
    is_scored = times >= times[0] + (times[-1] - times[0]) / 4
    return average_precision_score(y[is_scored], proba[is_scored])


def fastest(work, runs=3):
    """The seconds of the fastest run, after which compilation and caches play no part."""
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def markdown(frame, digits=3):
    def text(value):
        if isinstance(value, float):
            return f"{value:,.0f}" if abs(value) >= 1_000 else f"{value:.{digits}f}"
        return "" if value is None else f"{value:,}" if isinstance(value, int) else str(value)

    frame = pl.DataFrame(frame, infer_schema_length=None)
    rules = ["--:" if dtype.is_numeric() else "---" for dtype in frame.dtypes]
    rows = [frame.columns, rules, *(map(text, row) for row in frame.rows())]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def hardware():
    details = Path("/proc/cpuinfo")
    named = details.exists() and re.search(r"model name\s*: (.*)", details.read_text())
    return f"{named[1] if named else platform.machine()}, Python {platform.python_version()}"
