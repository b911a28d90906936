"""`auto` beside retrained LightGBM and CSARF, in one run. It needs `pip install lightgbm`."""

import tempfile
import time
import warnings

import numpy as np
import polars as pl
import rival
from common import LOGS, REAL_PANEL, hardware, markdown, parser, pooled_precision, real_stream
from rival import DAY, HOUR
from sklearn.metrics import average_precision_score
from threadpoolctl import threadpool_limits

import skewstream as ss

RIVALS_FEATURES = {
    "cards.parquet": {
        "entities": ["CUSTOMER_ID", "TERMINAL_ID"],
        "number": "TX_AMOUNT",
        "windows": [DAY, 7 * DAY, 30 * DAY],
        "negatives_kept": 0.1,
        "left_out": ["TRANSACTION_ID", "CUSTOMER_ID", "TERMINAL_ID"],
    },
    "flights.csv.gz": {
        "entities": ["carrier", "flight", "origin", "dest"],
        "number": "distance",
        "windows": [3 * HOUR, DAY, 30 * DAY],
        "negatives_kept": 1.0,
        "left_out": ["flight"],
    },
}
NOT_TUNED_ON = ("agrawal-sudden", "sea-gradual", "sine-flip", "rbf-gradual")
RARE_CLASSES = ("shuttle.arff.gz", "page-blocks.arff.gz", "mammography.csv")


def timed(work, *arguments):
    """Return the result of `work`, and the processor's seconds that it took in all threads."""
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def ours_on_a_log(path):
    result = ss.evaluate(path, "auto", predictions=True, **LOGS[path.name])
    return result.predictions["probability"].to_numpy()


def rival_on_a_log(path):
    roles, is_parquet = LOGS[path.name], path.suffix == ".parquet"
    log = pl.read_parquet(path) if is_parquet else pl.read_csv(path, try_parse_dates=True)
    log = log.with_columns(pl.col(roles["target"]).cast(pl.String).is_in(["1", "yes"]))
    return rival.on_a_log(log, **roles, **RIVALS_FEATURES[path.name])


def logs(data):
    """Compare average precision and time on the event logs.

    Both models read the file and make their own features. Our kernels are compiled first.
    """
    ss.evaluate("Payments(n_rows=150000)", "auto")
    for name, roles in LOGS.items():
        path, row = data / "data/streams" / name, {"log": name}
        for model, work in {"auto": ours_on_a_log, "LightGBM": rival_on_a_log}.items():
            proba, seconds = timed(work, path)
            row[model] = pooled_precision(ss.read(path, **roles), proba)
            row[f"{model}, seconds"] = seconds
        yield row


def windowed_precision(y, proba):
    """Return the mean average precision over windows of 1,000 rows, from row 1,000."""
    windows = [slice(start, start + 1_000) for start in range(1_000, len(y), 1_000)]
    return np.mean(
        [average_precision_score(y[rows], proba[rows]) for rows in windows if y[rows].any()]
    )


def side_by_side(streams):
    """Compare both models on each stream, and add a row of means."""
    rows = []
    for stream in streams:
        X, y, *_ = ss.Block.join(list(stream.blocks()))
        result = ss.evaluate(stream, "auto", predictions=True)
        theirs = rival.on_a_table(X, y, np.flatnonzero(stream.schema.slots).tolist())
        rows.append(
            {
                "stream": stream.name,
                "auto": windowed_precision(y, result.predictions["probability"].to_numpy()),
                "LightGBM": windowed_precision(y, theirs),
                "auto's G-mean": result.summary["gmean"].item(),
            }
        )
    return [*rows, {"stream": "mean"} | pl.DataFrame(rows).drop("stream").mean().row(0, named=True)]


def panel(data):
    return side_by_side(real_stream(data, name) for name in REAL_PANEL)


def unseen(data):
    """Compare both models on streams that `auto` was not tuned on."""
    generated = [ss.read(data / f"data/survey/{name}.arff.gz") for name in NOT_TUNED_ON]
    return side_by_side([real_stream(data, "pakdd2009.arff"), *generated])


def scenarios(data):
    """Measure `auto` alone on all the difficulty scenarios."""
    with tempfile.TemporaryDirectory() as folder:
        summary = ss.run_study(ss.Study(ss.CATALOGUE, ["auto"]), folder).summary
    yield {"scenarios": len(summary), "auto's G-mean": summary["gmean"].mean()}


def classes(data):
    """Compare `auto` with CSARF on rare classes, by balanced accuracy over three seeds."""
    for stream in (real_stream(data, name) for name in RARE_CLASSES):
        runs = pl.concat(
            ss.evaluate(stream, ["auto", "csarf"], seed=seed).summary for seed in (1, 2, 3)
        )
        yield {"stream": stream.name} | dict(
            runs.group_by("model").agg(pl.mean("overall_bac")).sort("model").rows()
        )


def budget(data):
    """Measure how well a budget of 1 % holds on the cards, if labels come only at midnight."""
    log = pl.read_parquet(data / "data/streams/cards.parquet")
    for labels, known in {"a week on": "LABEL_AT", "that night": "TX_DATETIME"}.items():
        nightly = log.with_columns(LABEL_AT=pl.col(known).dt.truncate("1d").dt.offset_by("1d"))
        answers = ss.evaluate(
            nightly, "auto(budget=0.01)", predictions=True, **LOGS["cards.parquet"]
        ).predictions
        days = answers.group_by(log["TX_DATETIME"].dt.date()).agg(
            alerts=(pl.col("prediction") == "1").sum(), aim=pl.len() / 100
        )
        yield {
            "labels": labels,
            "days": len(days),
            "within 30 %": ((days["alerts"] / days["aim"] - 1).abs() <= 0.3).sum(),
            "mean alerts": days["alerts"].mean(),
            "most alerts": days["alerts"].max(),
            "mean probability": answers["probability"].mean(),
            "true rate": log["TX_FRAUD"].mean(),
        }


if __name__ == "__main__":
    parts = {part.__name__: part for part in (logs, panel, unseen, classes, budget, scenarios)}
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    options = arguments.parse_args()
    warnings.simplefilter("ignore", ss.InputWarning)
    print(hardware())
    with threadpool_limits(1):
        for name in options.parts:
            print(markdown(list(parts[name](options.data)), 4), flush=True)
