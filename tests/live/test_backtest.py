"""A backtest gives the answers that the live model would have given."""

import numpy as np
import polars as pl
import pytest
from threadpoolctl import threadpool_limits

import skewstream as ss
from skewstream.pipeline.pipeline import Member, Pipeline
from skewstream.pipeline.schedules import Schedule
from tests.helpers import payments

N_ROWS, N_FIRST = 2_400, 300


def event_log():
    """After its first rows: late labels, some that never come, new shops, and a sudden drift."""
    random, row, numbers = np.random.default_rng(1), pl.row_index(), pl.col("amount", "hour")
    times = np.arange(N_ROWS) * 10
    delays = np.where(np.arange(N_ROWS) < N_FIRST, 0, random.integers(2_000, size=N_ROWS))
    never = (random.random(N_ROWS) < 0.1) & (delays > 0)
    return payments(N_ROWS).with_columns(
        pl.when(row <= 1_400).then(numbers).otherwise(2 - numbers),
        pl.when(~pl.Series(never)).then("outcome"),
        shop=pl.Series([f"s{random.integers(2 + i // 100)}" for i in range(N_ROWS)]),
        at=times,
        known=times + delays,
    )


@pytest.mark.slow
@pytest.mark.parametrize("model", ["auto", "oob", "o-aue-f(chunk_size=100)", "os-elm"])
@threadpool_limits.wrap(1)  # as in `evaluate`; more threads round an ELM's first fit otherwise
def test_the_same_arrivals_and_labels_give_the_same_answers_and_alarms(tmp_path, model):
    log, options = event_log(), {"target": "outcome", "id": "payment"}
    stream = ss.read(log, time="at", label_time="known", **options)
    backtest = ss.evaluate(stream, model, detectors="adwin", predictions=True)

    live = ss.LiveModel(model, **options)
    live.learn(log[:N_FIRST].drop("at", "known"))
    pending, answers, alarms = [], [], []
    for number, row in enumerate(log[N_FIRST:].to_dicts(), N_FIRST):
        due = sorted(
            (own for own in pending if own["known"] <= row["at"]), key=lambda r: r["known"]
        )
        pending = [own for own in pending if own["known"] > row["at"]] + [row]
        if due:
            alarms += [number] * live.learn([{k: own[k] for k in options.values()} for own in due])[
                "alarms"
            ]
        answers.append(live.predict(row).row(0)[1:])
        if number % 700 == 0:
            live.save(tmp_path / "state")
            live = ss.LiveModel.load(tmp_path / "state")

    assert answers == backtest.predictions["prediction", "probability"][N_FIRST:].rows()
    assert alarms == backtest.alarms["row"].to_list() != []


class Counting:
    """A stage that puts, in place of a row's first feature, how many events came before it."""

    def __init__(self):
        self.n_events = self.n_arrivals = 0

    def count_class(self, events, replaced, waiting):
        X = events.X.copy()
        X[:, 0] = self.n_events + np.flatnonzero(events.is_arrival)
        self.n_events += len(events.y)
        self.n_arrivals += len(X)
        return X


class Remembering(ss.Learner):
    def _new_state(self, schema):
        return {"served": [], "learned": []}

    def _score_then_learn(self, X, y, w, scores):
        self.state_["served"] += X[y < 0, 0].tolist()
        self.state_["learned"] += X[y >= 0, 0].tolist()


def test_a_stage_sees_each_arrival_once_and_a_row_is_learned_as_it_was_served():
    stream, stage = ss.read(payments(500)), Counting()
    learners = [Remembering().start(stream.schema) for _ in range(2)]
    pipeline = Pipeline(3, list(map(Member, learners)), [stage])
    for step in Schedule(delay=30).steps(stream.blocks_of(64), pipeline.waiting):
        pipeline.advance(step.events)
    assert (stage.n_arrivals, len(pipeline.waiting)) == (500, 31)
    assert len(pipeline.waiting.rows) < 150
    for learner in learners:
        assert learner.state_["learned"] == learner.state_["served"][:469]
        assert learner.state_["served"][29:34] == [29, 30, 32, 34, 36]
