"""Whether reasons are faithful, for every model, and how long an explained answer takes."""

import time

import numpy as np
import polars as pl
from common import LOGS, hardware, markdown, parser

import skewstream as ss
from skewstream.registry import MODELS

N_FEATURES, N_CAUSES = 10, 3


def planted(n_rows, seed):
    """Each positive stands out by five deviations in one of three features; the rest is noise."""
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(n_rows, N_FEATURES)), random.random(n_rows) < 0.05
    causes = random.integers(N_CAUSES, size=n_rows)
    X[np.arange(n_rows), causes] += 5 * y
    return X, y, causes


def faithfulness(data):
    """How often the planted cause is the first reason, and how much the reasons carry the score.

    For the latter, the stated features get the values of a random negative row. The fall in the
    score is compared with that for as many random features.
    """
    (past, labels, _), (X, y, causes) = planted(30_000, 100), planted(10_000, 101)
    for name in (name for name in MODELS if name != "no-change"):
        model, random = ss.model(name, random_state=1).fit(past, labels), np.random.default_rng(0)
        is_caught = y & model.predict(X)
        alerts = X[is_caught]
        explained = ss.explain(model, alerts, past[-1_000:])["reasons"].to_list()
        stated = [[int(reason["feature"][1:]) for reason in own] for own in explained]
        at_random = [random.permutation(N_FEATURES)[: len(own)] for own in stated]
        usual, falls = random.permutation(past[~labels])[: len(alerts)], []
        for chosen in (stated, at_random):
            changed = alerts.copy()
            for row, columns in enumerate(chosen):
                changed[row, columns] = usual[row, columns]
            falls.append((model.predict_proba(alerts) - model.predict_proba(changed))[:, 1].mean())
        is_first = [
            own[:1] == [cause] for own, cause in zip(stated, causes[is_caught], strict=True)
        ]
        yield {
            "model": f"`{name}`",
            "true alerts": len(alerts),
            "cause first": np.mean(is_first),
            "fall without the reasons": falls[0],
            "without random features": falls[1],
        }


def cards(data):
    """`auto` on the card payments, one dict at a time, after 400,000 rows."""
    log = pl.read_parquet(data / "data/streams/cards.parquet")
    live = ss.LiveModel("auto", id="TRANSACTION_ID", **LOGS["cards.parquet"])
    live.learn(log[:400_000])
    rows = log[400_000:406_000].drop("TX_FRAUD", "LABEL_AT").to_dicts()
    for explain, part in ((False, rows[:3_000]), (True, rows[3_000:])):
        seconds = []
        for row in part:
            start = time.perf_counter()
            live.predict(row, explain=explain)
            seconds.append(time.perf_counter() - start)
        median, high = 1e3 * np.quantile(seconds[100:], [0.5, 0.99])
        yield {"explained": "yes" if explain else "no", "median ms": median, "p99 ms": high}


if __name__ == "__main__":
    parts = {part.__name__: part for part in (faithfulness, cards)}
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="*", default=list(parts))
    options = arguments.parse_args()
    print(hardware())
    for name in options.parts:
        print(markdown(list(parts[name](options.data))), flush=True)
