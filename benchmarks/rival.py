"""The rival that practitioners run: LightGBM, refitted on a schedule, with its own features."""

import lightgbm
import numpy as np
import polars as pl

SETTINGS = {
    "objective": "binary",
    "num_leaves": 15,
    "min_data_in_leaf": 30,
    "feature_fraction": 0.7,
    "lambda_l2": 5,
    "num_threads": 1,
    "seed": 1,
    "verbose": -1,
}
HOUR, DAY, WEEK = 3_600, 86_400, 604_800


def fitted(X, y, n_trees, rate, categorical):
    rows = lightgbm.Dataset(X, y, categorical_feature=categorical)
    return lightgbm.train(SETTINGS | {"learning_rate": rate}, rows, n_trees)


def on_a_table(X, y, categorical):
    """Return each row's probability, refitting after each further tenth of the rows so far."""
    proba, start = np.full(len(y), 0.5), 1_000
    while start < len(y):
        past, end = slice(max(start - 100_000, 0), start), start + max(start // 10, 1_000)
        proba[start:end] = fitted(X[past], y[past], 150, 0.05, categorical).predict(X[start:end])
        start = end
    return proba


def on_a_log(log, *, target, time, label_time, entities, number, windows, negatives_kept, left_out):
    """Return each row's probability, from a weekly refit on the latest known labels."""
    seconds, known = (log[name].dt.epoch("s").to_numpy() for name in (time, label_time))
    y, table = log[target].to_numpy(), log.drop(target, time, label_time)
    texts = [name for name, kind in table.schema.items() if kind == pl.String]
    table = table.with_columns(pl.col(texts).rank("dense") - 1)
    given = [name for name in table.columns if name not in left_out]
    columns = [*table.select(given).to_numpy().T, seconds % DAY / HOUR, seconds // DAY % 7]
    for entity in entities:
        keys = table[entity].rank("dense").fill_null(0).cast(pl.Int64).to_numpy()
        columns += window_features(keys, seconds, known, table[number].to_numpy(), y, windows)
    X = np.stack(columns, axis=1, dtype=np.float32)

    is_kept = (y == 1) | (np.random.default_rng(1).random(len(y)) < negatives_kept)
    proba, categorical = np.zeros(len(y)), [j for j, name in enumerate(given) if name in texts]
    for now in range(seconds[0] + WEEK, seconds[-1] + 1, WEEK):
        past = np.flatnonzero(is_kept & (known <= now))[-200_000:]
        if y[past].any():
            week = slice(*np.searchsorted(seconds, [now, now + WEEK]))
            proba[week] = fitted(X[past], y[past], 120, 0.07, categorical).predict(X[week])
    return proba


def window_features(keys, seconds, known, numbers, y, windows):
    """Return four features of each row's entity for each window of time.

    They are its number of rows, this row's number over their mean, its known positives, and their
    rate.
    """
    # With each entity's times in a range of their own, one sorted array serves all entities.
    arrivals, labels = (keys * 2**32 + times for times in (seconds, known))
    by_arrival, by_label = np.argsort(arrivals, kind="stable"), np.argsort(labels, kind="stable")
    arrivals, labels, numbers = arrivals[by_arrival], labels[by_label], numbers[by_arrival]
    amounts, positives = (np.r_[0, np.cumsum(column)] for column in (numbers, y[by_label]))
    last_row, last_label = np.arange(1, len(y) + 1), np.searchsorted(labels, arrivals, "right")
    features, original_order = [], np.argsort(by_arrival)
    for window in windows:
        first_row, first_label = (
            np.searchsorted(column, arrivals - window, "right") for column in (arrivals, labels)
        )
        n_rows, n_positives = last_row - first_row, positives[last_label] - positives[first_label]
        mean = (amounts[last_row] - amounts[first_row]) / n_rows
        rate = n_positives / np.maximum(last_label - first_label, 1)
        features += [
            column[original_order]
            for column in (n_rows, numbers / (mean + 1e-9), n_positives, rate)
        ]
    return features
