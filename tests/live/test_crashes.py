"""The service, the pipe and `learn` are killed at random moments, and the disk is filled once.

A caller sends again whatever it has had no answer to. Pass `--kills 200` for the long run.
"""

import http.client
import json
import resource
import threading
import time
from collections import Counter
from contextlib import suppress

import numpy as np
import polars as pl
import pytest

import skewstream as ss
from tests.live.background import Command
from tests.live.support import Service, as_json_rows, assert_same_model, card_log

N_FIRST, ROWS_PER_ROUND, ROWS_BEFORE_LEARN = 3_000, 500, 1_500


class Run:
    """The same rows and labels go to the state file, and to a model that is never killed."""

    def __init__(self, state, n_rounds):
        self.state, self.random = state, np.random.default_rng(15)
        log = card_log(N_FIRST + n_rounds * (ROWS_PER_ROUND + ROWS_BEFORE_LEARN // 2))
        self.unbroken = ss.LiveModel(
            "auto(budget=0.03)", id="payment", time="paid_at", target="fraud"
        )
        self.unbroken.learn(log[:N_FIRST]), self.unbroken.save(state)
        self.rows, self.n_answered = as_json_rows(log[N_FIRST:]), 0
        self.caught = Counter()  # how many kills found a process running, and in what midst
        self.labels = []  # of the answered rows, as far as they have not been acknowledged

    def next_rows(self, n_rows):
        return self.rows[self.n_answered : self.n_answered + n_rows]

    def note_answers(self, rows, answers):
        assert answers == self.unbroken.answer_each(rows)
        self.n_answered += len(rows)
        for row in rows:  # Some frauds are cleared at first.
            is_missed = row["fraud"] and self.random.random() < 0.5
            self.labels += [
                {"payment": row["payment"], "fraud": y} for y in [0] * is_missed + [row["fraud"]]
            ]

    def note_labels(self, n_labels):
        self.unbroken.learn(self.labels[:n_labels])
        del self.labels[:n_labels]

    def kill_soon(self, process, seconds):
        def kill():
            self.caught["running"] += process.poll() is None
            process.kill()

        (timer := threading.Timer(self.random.uniform(0, seconds), kill)).start()
        return timer

    def request(self, service, pending):
        """Send rows or labels. Returns the response's status."""
        path, sent = pending
        response = service.call(path, sent)
        if response.status == 200 and path == "/predict":
            self.note_answers(sent, response.json)
        elif response.status == 200:
            assert not (response.json["unknown"] or response.json["errors"])
            self.note_labels(len(sent))
        return response.status

    def next_request(self):
        if len(self.labels) > 200 and self.random.random() < 0.3:
            return "/learn", self.labels[: self.random.integers(1, 20)]
        return "/predict", self.next_rows(self.random.integers(1, 12))

    def through_service(self):
        service, end = Service(self.state), self.n_answered + ROWS_PER_ROUND - 12
        timer, pending = self.kill_soon(service.process, 0.15), None
        with suppress(OSError, http.client.HTTPException):
            while self.n_answered < end:
                assert self.request(service, pending := self.next_request()) == 200
                pending = None
        timer.join(), service.kill()
        if pending:  # It may or may not have been recorded.
            self.send_again(*pending)

    def send_again(self, path, sent):
        with ss.LiveModel.open(self.state) as live:
            if path == "/predict":
                self.note_answers(sent, live.answer_each(sent))
            else:
                counts = live.learn(sent)
                assert not counts["unknown"]
                self.caught["amid labels"] += bool(counts["learned"] and counts["repeated"])
                self.note_labels(len(sent))

    def through_pipe(self):
        rows, answers = self.next_rows(ROWS_PER_ROUND), []
        pipe = Command("predict", "-", "--state", self.state)
        with suppress(BrokenPipeError), pipe:
            for i, row in enumerate(rows):
                print(json.dumps(row), file=pipe.stdin)
                if not (line := pipe.stdout.readline()).endswith("\n"):
                    break
                answers.append(json.loads(line))
                if not i:
                    timer = self.kill_soon(pipe, 0.2)
            timer.join()
        self.note_answers(rows[: len(answers)], answers)
        self.send_again("/predict", self.next_rows(1))

    def through_learn(self):
        """It is killed among its records, or while it writes a new snapshot."""
        self.send_again("/predict", self.next_rows(ROWS_BEFORE_LEARN))
        pl.DataFrame(self.labels).write_csv(path := self.state.with_name("labels.csv"))
        before = self.state.stat()
        with Command("learn", path, "--state", self.state) as process:
            while self.state.stat().st_size == before.st_size and process.poll() is None:
                # Another writer makes it take short turns, and so it can be killed between them.
                self.state.touch(), time.sleep(0.001)
            self.kill_soon(process, self.random.choice([0.01, 0.03, 0.3])).join()
        self.send_again("/learn", self.labels[:])

    def with_a_full_disk(self):
        service = Service(self.state)
        limit = self.state.stat().st_size + 5_000
        resource.prlimit(
            service.process.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY)
        )
        while (status := self.request(service, pending := self.next_request())) == 200:
            pass
        assert (status, self.request(service, pending), service.call("/healthz").status) == (
            503,
            503,
            503,
        )
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert (self.request(service, pending), service.call("/healthz").status) == (200, 200)
        assert service.stop() == (0, "Stopped.\n")


@pytest.mark.slow
def test_nothing_is_lost_or_learned_twice(tmp_path, request):
    n_kills = request.config.getoption("--kills")
    run = Run(tmp_path / "state", n_kills + 1)
    for number in range(n_kills):
        (run.through_pipe, run.through_service, run.through_learn)[number % 3]()
        if number == n_kills // 2:
            run.with_a_full_disk()
    run.send_again("/learn", run.labels)
    live = ss.LiveModel.load(run.state)
    print(f"{run.n_answered:,} rows were answered. Kills: {run.caught}. Totals: {live.totals}")
    assert (live.n_waiting, live.totals["learned"]) == (0, N_FIRST + run.n_answered)
    assert (live.totals["predicted"], live.totals["unknown"]) == (run.n_answered, 0)
    assert live.totals["corrected"] == run.unbroken.totals["corrected"] > 0
    assert_same_model(live, run.unbroken)
    assert len(list(tmp_path.glob(".*.tmp"))) <= 1
