"""Late labels are put back in the order of their rows."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import skewstream as ss
from skewstream.pipeline.ordering import order
from skewstream.pipeline.pipeline import Member, Pipeline
from skewstream.pipeline.schedules import Schedule
from tests.helpers import blobs, payments


class Noting(ss.Learner):
    """A row's only feature is its number. Its opinion is how many rows it has been asked about."""

    n_opinions = 1

    def _new_state(self, schema):
        return {"asked": 0, "taught": [], "remembered": [], "complete": []}

    def _score_then_learn(self, X, y, w, scores):
        raise AssertionError("The pipeline must hand out turns.")

    def _take_turns(self, turns, kept, scores):
        state = self.state_
        for i, (number,) in enumerate(turns.X.astype(int).tolist()):
            if turns.is_asked[i] and turns.places[i] >= 0:
                kept[turns.places[i]] = state["asked"]
            state["asked"] += int(turns.is_asked[i])
            if turns.remembered[i] >= 0:
                state["remembered"].append(number)
            if turns.y[i] >= 0:
                assert kept[turns.places[i], 0] == number
                state["taught"].append(number)
                state["complete"].append(turns.is_complete[i])
        return np.zeros(len(scores), np.int64)


def run(y, known, block_size=500):
    times = np.arange(len(y), dtype=float)
    pipeline = Pipeline(1, [Member(learner := Noting().start(ss.Schema.numeric(1)))])
    rows = ss.Block(times[:, None].copy(), y, times, known.astype(float))
    blocks = [rows.take(slice(start, start + block_size)) for start in range(0, len(y), block_size)]
    for step in Schedule(has_label_times=True).steps(blocks, pipeline.waiting):
        pipeline.advance(step.events)
    return learner.state_, pipeline


@pytest.mark.slow
@settings(max_examples=15)
@given(st.integers(0, 2**32), st.integers(1, 700), st.sampled_from([0.0, 0.05, 0.6]))
def test_each_label_is_learned_once_whatever_the_blocks(seed, block_size, lost):
    random = np.random.default_rng(seed)
    y = np.where(random.random(3_000) < lost, -1, random.random(3_000) < 0.2)
    known = np.arange(3_000) + random.integers(random.integers(1, 300), size=3_000)
    (state, pipeline), (whole, _) = run(y, known, block_size), run(y, known, 3_000)
    assert state == whole
    for name in ("taught", "remembered"):
        assert len(set(state[name])) == len(state[name])
        assert (
            set(np.flatnonzero(y[:2_000] >= 0)) <= set(state[name]) <= set(np.flatnonzero(y >= 0))
        )
    assert len(pipeline.waiting) == (y >= 0).sum() - len(state["taught"])
    assert np.mean(state["complete"][-200:]) == (lost < 0.1)


@pytest.mark.parametrize("lost", [0.0, 0.03])
@pytest.mark.parametrize("first", [0, 1])
def test_a_nights_labels_are_learned_in_the_order_of_their_rows(first, lost):
    random = np.random.default_rng(0)
    y = np.where(random.random(5_000) < lost, -1, random.random(5_000) < 0.05)
    midnights = (np.arange(5_000) // 1_000 + 1) * 1_000
    state, _ = run(y, midnights + 60 * (y != first) + random.integers(40, size=5_000))
    assert state["taught"][:2_900] == np.flatnonzero(y >= 0)[:2_900].tolist()


def test_positives_alone_are_only_remembered_and_take_bounded_room(monkeypatch):
    monkeypatch.setattr(order, "most_waiting", lambda n_features: 100)
    y = np.where(np.arange(20_000) % 10 == 3, 1, -1)
    state, pipeline = run(y, np.arange(20_000) + 5)
    assert (len(state["remembered"]), state["taught"]) == (2_000, [])
    assert len(pipeline.waiting.rows) < 300


@pytest.mark.parametrize("name", ["auto", "boosted(budget=0.1)", "calibrated"])
def test_a_model_answers_alike_alone_and_beside_others(name):
    (X, y), random = blobs(3_000), np.random.default_rng(1)
    frame = pl.DataFrame(X).with_columns(
        t=pl.int_range(3_000),
        known=pl.int_range(3_000) + random.integers(200, size=3_000),
        y=pl.Series(np.where(random.random(3_000) < 0.9, y, np.nan)),
    )
    stream = ss.read(frame, time="t", label_time="known")
    alone = ss.evaluate(stream, {"own": name}, predictions=True).predictions
    models = {"first": "auto(cost_ratio=3)", "own": name, "last": "oob"}
    beside = ss.evaluate(stream, models, predictions=True, window=7).predictions
    assert alone.equals(beside.filter(model="own"))


def test_held_labels_outlive_a_restart(tmp_path):
    def answers(restarts):
        live = ss.LiveModel(target="outcome", id="payment")
        live.learn(payments(500))
        live.predict(rows := payments(600, seed=1))
        for labels in (rows.filter(outcome="ok"), rows.filter(outcome="fraud")[::-1][:50], rows):
            if restarts:
                live.save(tmp_path / "state")
                live = ss.LiveModel.load(tmp_path / "state")
            live.learn(labels["payment", "outcome"])
        assert (live.n_waiting, live.n_in_line, len(live.state.waiting)) == (0, 0, 1_100)
        return live.predict(payments(50, seed=2))

    assert answers(restarts=True).equals(answers(restarts=False))
