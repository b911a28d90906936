"""Each detector at a minority of 1 %, as recall falls from 0.9 to 0.1 and specificity stays."""

import numpy as np
from common import markdown

import skewstream as ss
from skewstream.evaluation.alarms import GRACE, score_alarms
from skewstream.registry import DETECTORS
from skewstream.streams.base import DriftSpan

STATIONARY_ROWS, SEEDS = 200_000, range(700, 720)


def alarms(name, seed):
    """The missed positives are those that lie among the majority."""
    random, n = np.random.default_rng(seed), STATIONARY_ROWS + GRACE
    y = random.random(n) < 0.01
    predicted = random.random(n) < np.where(
        y, np.where(np.arange(n) < STATIONARY_ROWS, 0.9, 0.1), 0.05
    )
    X = random.normal(size=(n, 5)) + 2 * (y & predicted)[:, None]
    signals = ss.detector(name).update(y, predicted, (predicted + random.random(n)) / 2, X)
    return score_alarms(np.flatnonzero(signals == 2), [DriftSpan(STATIONARY_ROWS, STATIONARY_ROWS)])


def row(name):
    scores = [alarms(name, seed) for seed in SEEDS]
    return {
        "detector": f"`{name}`",
        "fires, of 20 seeds": sum(not score["missed"] for score in scores),
        "rows of delay": round(np.nanmean([score["delay"] for score in scores])),
        "false alarms per 200,000 rows": np.mean([score["false_alarms"] for score in scores]),
    }


if __name__ == "__main__":
    print(markdown([row(name) for name in DETECTORS], 2))
