import sys

import numpy as np
import polars as pl


def command(*arguments):
    return [sys.executable, "-m", "skewstream", *map(str, arguments)]


def blobs(n_rows, share=0.2, n_features=3, gap=2.0, seed=0):
    random = np.random.default_rng(seed)
    y = (random.random(n_rows) < share).astype(int)
    return random.normal(size=(n_rows, n_features)) + gap * y[:, None], y


def payments(n_rows, seed=0):
    """Ids, a category, numbers with blanks, and string labels."""
    X, y = blobs(n_rows, seed=seed)
    X[::17, 1] = np.nan
    countries = np.random.default_rng(seed).choice(["NA", "DE", "FR"], n_rows)
    return pl.DataFrame(
        {
            "payment": [f"p{seed}-{i}" for i in range(n_rows)],
            "amount": X[:, 0].round(3),
            "hour": pl.Series(X[:, 1].round(3), nan_to_null=True),
            "country": countries,
            "outcome": np.where(y, "fraud", "ok"),
        }
    )


def gmean(y, predicted):
    y, predicted = np.asarray(y, bool), np.asarray(predicted, bool)
    return np.sqrt(predicted[y].mean() * (~predicted[~y]).mean())
