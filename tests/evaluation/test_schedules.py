from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import skewstream as ss
from skewstream.pipeline.pipeline import Member, Pipeline
from skewstream.pipeline.schedules import Schedule
from tests.helpers import blobs


def simulated(times, label_times, labelled):
    """The order of events, one row at a time."""
    waiting, events = [], []
    for row, now in enumerate(times):
        for due in sorted(entry for entry in waiting if entry[0] <= now):
            waiting.remove(due)
            events.append(("learn", due[1]))
        events.append(("predict", row))
        waiting += [(label_times[row], row)] * labelled[row]
    return events


def scheduled(schedule, block, cuts):
    """What a learner is fed, when each row's only feature is its number."""
    events = []

    class Recorder(ss.Learner):
        def _new_state(self, schema):
            return None

        def _score_then_learn(self, X, y, w, scores):
            events.extend(
                ("predict" if c < 0 else "learn", int(x)) for (x,), c in zip(X, y, strict=True)
            )

    pipeline = Pipeline(1, [Member(Recorder().start(ss.Schema.numeric(1)))])
    edges = [0, *sorted({cut for cut in cuts if cut < len(block.y)}), len(block.y)]
    blocks = (block.take(slice(*pair)) for pair in pairwise(edges))
    schedule = replace(schedule, has_label_times=block.label_times is not None)
    for step in schedule.steps(blocks, pipeline.waiting):
        pipeline.advance(step.events)
    return events


ROWS = st.lists(
    st.tuples(st.integers(0, 2), st.integers(0, 9), st.booleans()), min_size=1, max_size=40
)
CUTS = st.lists(st.integers(1, 40), max_size=5)


@given(ROWS, CUTS)
def test_label_times(rows, cuts):
    gaps, delays, labelled = np.array(rows).T
    times = gaps.cumsum().astype(float)
    block = ss.Block(
        np.arange(len(rows), dtype=float)[:, None], labelled - 1, times, times + delays
    )
    assert scheduled(Schedule(), block, cuts) == simulated(times, times + delays, labelled)


@given(st.integers(1, 40), st.integers(1, 9), CUTS)
def test_delays_and_chunks(n_rows, size, cuts):
    rows, labelled = np.arange(n_rows), [1] * n_rows
    block = ss.Block(rows[:, None].astype(float), np.zeros(n_rows, int))
    assert scheduled(Schedule(delay=size), block, cuts) == simulated(
        rows, rows + size + 1, labelled
    )
    assert scheduled(Schedule(chunk=size), block, cuts) == simulated(
        rows, rows - rows % size + size, labelled
    )


@pytest.mark.parametrize("name", ["oob", "o-aue-f(chunk_size=100)"])
def test_late_labels_equal_a_loop_over_single_rows(name):
    (X, y), random = blobs(900), np.random.default_rng(1)
    times = random.integers(3, size=900).cumsum()
    known, labelled = times + random.integers(200, size=900), random.random(900) < 0.9
    frame = pl.DataFrame(
        {"t": times, "known": known, "a": X[:, 0], "b": X[:, 1], "y": np.where(labelled, y, np.nan)}
    )
    stream = ss.read(frame, time="t", label_time="known")
    model, expected = ss.model(name).start(stream.schema, 1), []
    for action, row in simulated(times, known, labelled.astype(int)):
        x = {"a": X[row, 0], "b": X[row, 1]}
        if action == "learn":
            model.learn_one(x, y[row])
        else:
            expected.append(model.predict_proba_one(x)[1])
    result = ss.evaluate(stream, name, predictions=True, warm_up=0)
    assert result.predictions["probability"].to_list() == expected
    assert result.windows["labelled"].sum() == labelled.sum()


def test_chunks_are_predicted_whole_and_the_first_is_only_learned():
    X, y = blobs(1_250)
    model, recalls = ss.UOB(random_state=1).fit(X[:500], y[:500]), []
    for chunk in (slice(500, 1_000), slice(1_000, None)):
        recalls.append(model.predict(X[chunk])[y[chunk] == 1].mean())
        model.partial_fit(X[chunk], y[chunk])
    assert ss.evaluate((X, y), "uob", chunk=500).windows["end", "recall"].rows() == [
        *zip((1_000, 1_250), recalls, strict=True)
    ]
