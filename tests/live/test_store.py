"""The state file: its journal, its snapshots, and several processes at it."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import skewstream as ss
from skewstream.live.store import folding
from skewstream.live.store.journal import Journal
from skewstream.live.store.replica import Replica
from tests.helpers import payments
from tests.live.background import Command, piped
from tests.live.support import (
    HISTORY,
    LABELS,
    NEW,
    ROWS,
    as_json_rows,
    assert_same_model,
    card_log,
    started,
)

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1"
WITHOUT_TREES = "auto(memory_size=64, experts='neighbours+network+additive')"
LOG = card_log(2_400).with_columns(
    shop=pl.format("s{}", pl.row_index() // 150),
    note=pl.when(pl.row_index() > 1_700).then(pl.format("n{}", pl.row_index() % 3)),
    fraud=pl.when(pl.row_index() % 400 == 399, pl.row_index() > 1_500).then(2).otherwise("fraud"),
)


@pytest.fixture
def state(tmp_path):
    started().save(tmp_path / "state")
    return tmp_path / "state"


def fold(path):
    replica = Replica(path)
    folding.fold(replica)
    replica.close()


@pytest.mark.slow
# The boosted trees are the slowest expert, and have no part in how processes share a state.
@pytest.mark.parametrize(
    ("seed", "patience", "model"),
    [
        (0, None, "auto(memory_size=64)"),
        (1, "6h", WITHOUT_TREES),
        (2, None, WITHOUT_TREES),
        (3, "6h", WITHOUT_TREES),
    ],
)
def test_any_turns_of_two_writers_and_a_reader_give_one_state(tmp_path, seed, patience, model):
    """Categories, a class and a blank feature turn up, and times are a little out of order."""
    path, random = tmp_path / "state", np.random.default_rng(seed)
    options = {"id": "payment", "time": "paid_at", "target": "fraud", "positive": 1}
    direct = ss.LiveModel(model, negative_after=patience, max_waiting=400, **options)
    direct.learn(LOG[:1_500]), direct.save(path)
    jitter = pl.duration(minutes=pl.Series(random.integers(9, size=900)))
    rows, start = as_json_rows(LOG[1_500:].with_columns(pl.col("paid_at") + jitter)), 0
    with ss.LiveModel.open(path) as first, ss.LiveModel.open(path) as second:
        while start < len(rows):
            live, kind = random.choice([first, second]), random.integers(10)
            if kind < 6:
                some = rows[max(start - 1, 0) : (start := start + random.integers(1, 25))]
                assert live.answer_each(some) == direct.answer_each(some)
            elif kind < 9:
                some = random.choice(rows[: start + 1], 30)
                labels = [{"payment": r["payment"], "fraud": r["fraud"] * (kind > 6)} for r in some]
                assert live.learn(labels, new_classes=True) == direct.learn(
                    labels, new_classes=True
                )
            elif random.random() < 0.5:
                fold(path)
            else:
                budget = random.uniform(0.01, 0.2)
                live.set_params(budget=budget), direct.set_params(budget=budget)
        first.catch_up(), second.catch_up()
        for live in (first, second, ss.LiveModel.load(path)):
            assert_same_model(live, direct)
            assert live.status() == direct.status()


def test_a_new_snapshot_is_followed_without_loading_it_and_keeps_later_records(state):
    with ss.LiveModel.open(state) as live:
        live.predict(NEW[:300])
        replica, in_memory, size = Replica(state), live.state, state.stat().st_size
        live.predict(NEW[300:])
        folding.fold(replica), replica.close()
        assert Replica(state).journal.snapshot_size > size - 300 * 100
        live.learn(LABELS[:10])
        assert live.state is in_memory and ss.LiveModel.load(state).n_waiting == 590


@pytest.mark.slow
def test_a_long_run_has_its_journal_folded_in_the_background(state, monkeypatch):
    monkeypatch.setattr(folding, "_LEAST_WORK_IN_BACKGROUND", 500)
    with ss.LiveModel.open(state) as live:
        inode, deadline = state.stat().st_ino, time.monotonic() + 200
        live.predict(NEW)
        while state.stat().st_ino == inode and time.monotonic() < deadline:
            time.sleep(0.05)
        assert Replica(state).work == 0 and ss.LiveModel.load(state).n_waiting == 600


@pytest.mark.slow
def test_what_a_row_writes_does_not_grow_with_the_state(state):
    sizes = []
    with ss.LiveModel.open(state) as live:
        for row in ROWS[:2]:
            before = state.stat()
            live.predict(row)
            sizes.append(state.stat().st_size - before.st_size)
            assert state.stat().st_ino == before.st_ino
            live.predict(payments(50_000, seed=len(sizes) + 5))
    assert sizes[0] == sizes[1] < 200


@pytest.fixture(scope="module")
def journalled(tmp_path_factory):
    """A file's content with five records of one row, and where each of those ends."""
    started().save(path := tmp_path_factory.mktemp("journalled") / "state")
    ends = [path.stat().st_size]
    with ss.LiveModel.open(path) as live:
        for row in ROWS[:5]:
            live.predict(row)
            ends.append(path.stat().st_size)
        return path, path.read_bytes(), ends


@pytest.mark.slow
@given(st.data())
def test_a_file_that_ends_amid_a_record_is_the_state_before_that_and_goes_on(journalled, data):
    path, content, ends = journalled
    size = data.draw(st.integers(ends[0], ends[-1]))
    zeros = bytes(data.draw(st.sampled_from([0, 40])) * (size in ends))
    path.write_bytes(content[:size] + zeros)
    with ss.LiveModel.open(path) as live:
        assert live.n_waiting == (n_whole := sum(end <= size for end in ends[1:]))
        live.predict(ROWS[9])
    assert ss.LiveModel.load(path).n_waiting == n_whole + 1


@given(st.data())
def test_damage_before_the_last_record_is_refused(journalled, data):
    path, content, ends = journalled
    damaged = bytearray(content)
    damaged[data.draw(st.integers(ends[0] - 4, ends[-2] - 1))] ^= data.draw(st.integers(1, 255))
    path.write_bytes(damaged)
    with pytest.raises(ss.InputError, match="journal is damaged"):
        ss.LiveModel.open(path)
    assert path.read_bytes() == damaged


@pytest.mark.parametrize("restore", [shutil.copyfile, shutil.move])
def test_a_copy_is_a_backup_even_under_a_process_that_has_it_open(state, tmp_path, restore):
    with ss.LiveModel.open(state) as live:
        live.predict(NEW[:100])
        shutil.copy(state, tmp_path / "backup")
        live.predict(NEW[100:]), live.learn(LABELS[:50])
        restore(tmp_path / "backup", state)
        assert live.learn(LABELS) == {"learned": 100, "unknown": 500}
    assert ss.LiveModel.load(state).totals == live.totals


def test_load_gives_the_model_with_all_that_the_journal_taught_it(state):
    with ss.LiveModel.open(state) as live:
        live.learn(NEW)
        assert ss.load(state).state_.n_learned == 1_600


def test_rows_keep_the_answers_that_they_got_if_a_later_release_would_give_others(
    state, monkeypatch
):
    with ss.LiveModel.open(state) as live:
        answers, content = live.predict(NEW), state.read_bytes()
    state.write_bytes(content)
    monkeypatch.setattr(ss.UOB, "_score_then_learn", lambda *_: None)
    assert ss.LiveModel.load(state).predict(NEW).equals(answers)


@pytest.mark.parametrize("name", ["waiting-auto.state", "live.state", "without-ids.state"])
def test_a_file_of_format_1_is_migrated_whole_by_its_first_turn(tmp_path, name):
    path, direct = shutil.copy(FORMAT_1 / name, tmp_path), ss.LiveModel.load(FORMAT_1 / name)
    rows = payments(50, seed=77).with_columns(shop=pl.lit("s1"), abroad=True)
    with ss.LiveModel.open(path) as live:
        assert Path(path).read_bytes() == (FORMAT_1 / name).read_bytes()
        assert live.predict(rows).equals(direct.predict(rows))
    assert Path(path).read_bytes().startswith(b"skewstream model 2 ")
    assert_same_model(ss.LiveModel.load(path), direct)


def test_a_new_state_is_private_and_an_old_one_keeps_its_owner_and_mode(state):
    assert state.stat().st_mode & 0o777 == 0o600
    owner = (4_321, 4_322) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(state, *owner), state.chmod(0o640)
    with ss.LiveModel.open(state) as live:
        live.predict(NEW)
    with ss.LiveModel.editing(state) as live:
        live.learn(LABELS)
    facts = state.stat()
    assert (facts.st_uid, facts.st_gid, facts.st_mode & 0o777) == (*owner, 0o640)


def test_a_state_that_cannot_be_written_answers_only_if_it_keeps_no_rows(tmp_path, monkeypatch):
    started(id=None).save(tmp_path / "plain"), started().save(tmp_path / "with ids")
    usual, before = Path.open, (tmp_path / "plain").read_bytes()

    def read_only(path, mode="r", *arguments, **more):
        if mode != "rb":
            raise PermissionError(13, "Permission denied", path)
        return usual(path, mode, *arguments, **more)

    monkeypatch.setattr(Path, "open", read_only)
    with ss.LiveModel.open(tmp_path / "plain") as live:
        assert len(live.predict(NEW)) == 600
    with ss.LiveModel.open(tmp_path / "with ids") as live, pytest.raises(PermissionError):
        live.predict(NEW)
    assert (tmp_path / "plain").read_bytes() == before


def test_predicting_with_a_models_own_file_leaves_no_row_in_it(tmp_path):
    started().model.save(path := tmp_path / "model")
    before = path.read_bytes()
    with ss.LiveModel.open(path) as live:
        assert len(live.predict(NEW)) == 600
    assert path.read_bytes() == before


def test_a_turn_that_is_interrupted_is_undone(state, monkeypatch):
    with ss.LiveModel.open(state) as live:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(ss.UOB, "process", lambda *_: signal.raise_signal(signal.SIGINT))
            live.predict(NEW)
        assert live.learn(LABELS) == {"unknown": 600}


def test_what_others_add_while_the_disk_refuses_a_process_is_not_lost_to_it(state, monkeypatch):
    def refuse(*_):
        raise OSError(28, "No space left on device")

    with ss.LiveModel.open(state) as live, ss.LiveModel.open(state) as other:
        with monkeypatch.context() as patch, pytest.raises(OSError, match=r"No space.*state"):
            patch.setattr(Journal, "_write_at_end", refuse)
            live.predict(NEW[:100])
        live.catch_up(), other.predict(NEW[100:])
        assert live.learn(LABELS.row(100, named=True)) == {"learned": 1}
        assert live.learn(LABELS[:100]) == {"unknown": 100}


def test_without_ids_a_learn_that_was_cut_short_goes_on_where_it_was(tmp_path, monkeypatch):
    (direct := started(id=None)).save(tmp_path / "state")
    NEW.write_csv(tmp_path / "new.csv"), direct.learn(NEW)
    turns = iter([250, 100])
    with ss.LiveModel.open(tmp_path / "state") as live, pytest.raises(RuntimeError):
        monkeypatch.setattr(live, "rows_per_turn", lambda: next(turns))
        live.learn(tmp_path / "new.csv")
    with ss.LiveModel.open(tmp_path / "state") as live:
        assert live.learn(tmp_path / "new.csv") == {"repeated": 350, "learned": 250}
    assert_same_model(live, direct)


def test_threads_may_share_an_open_state(state):
    with ss.LiveModel.open(state) as live:
        parts = [ROWS[i::4] for i in range(4)]
        threads = [threading.Thread(target=lambda p=p: list(map(live.predict, p))) for p in parts]
        for act in (threading.Thread.start, threading.Thread.join):
            list(map(act, threads))
    assert ss.LiveModel.load(state).n_waiting == 600


@pytest.mark.slow
def test_two_busy_writers_take_turns(state):
    code = (
        "import sys, skewstream as ss\n"
        "with ss.LiveModel.open(sys.argv[1]) as live:\n"
        "    for i in range(10**9):\n"
        "        with live.turn():\n"
        "            __import__('time').sleep(0.002), live.predict({'payment': i, 'amount': 1})\n"
        "        i or print(flush=True)\n"
    )
    with subprocess.Popen([sys.executable, "-c", code, state], stdout=subprocess.PIPE) as busy:
        try:
            busy.stdout.readline()
            with ss.LiveModel.open(state) as live:
                counts = [(live.predict(row), live.totals["predicted"])[1] for row in ROWS[:60]]
        finally:
            busy.kill()
    assert np.median(np.diff(counts)) <= 3


@pytest.mark.slow
def test_a_command_says_that_it_waits_for_an_editor_and_then_sees_its_work(state):
    LABELS.write_csv(state.with_name("labels.csv"))
    with ss.LiveModel.editing(state) as live:
        learning = Command("learn", state.with_name("labels.csv"), "--state", state)
        assert any("Waiting for another process" in line for line in learning.stderr)
        live.predict(NEW)
    with learning:
        assert learning.stdout.read() == "Rows learned: 600\n"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_every_row_that_a_busy_pipe_answered_takes_its_label_after_a_signal(state, number):
    rows, answered = payments(100_000, seed=3), []
    pipe = Command("predict", "-", "--state", state)
    with suppress(BrokenPipeError), pipe:

        def keep_busy():
            for row in rows.iter_rows(named=True):
                with suppress(BrokenPipeError):
                    print(json.dumps(row), file=pipe.stdin)
                if not (line := pipe.stdout.readline()):
                    return
                answered.append(json.loads(line)["payment"])

        (feeder := threading.Thread(target=keep_busy, daemon=True)).start()
        others = HISTORY.with_columns(pl.col("payment") + "x")
        done = piped(others.write_csv(), "learn", "-", "--state", state)
        assert "Rows learned: 1,000" in done.stdout
        while len(answered) < 50:
            time.sleep(0.01)
        os.kill(pipe.pid, number), feeder.join()
    labels = rows[: len(answered)]["payment", "outcome"]
    assert ss.LiveModel.load(state).learn(labels)["learned"] == len(answered) < len(rows)
