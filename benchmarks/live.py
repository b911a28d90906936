"""Time the live model with a million rows waiting and history features on.

It needs `pip install lightgbm fastapi`, for the rival service.
"""

import asyncio
import gc
import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl
import uvloop
from common import hardware, markdown, parser
from load import as_fast_as_answered, at_a_steady_rate, post, run_punctually

import skewstream as ss
from skewstream.live.store.journal import Journal, Position

N_LEARNED, N_WAITING = 400_000, 1_000_000
ID, TIME, TARGET = "TRANSACTION_ID", "TX_DATETIME", "TX_FRAUD"
COMMAND = [sys.executable, "-m", "skewstream"]


class Traffic:
    """The payments that follow those of the state, each used once, and the labels that are due."""

    def __init__(self, cards):
        rows = cards[N_LEARNED + N_WAITING :].drop(TARGET)
        self._rows = rows.with_columns(pl.col(TIME).dt.to_string("%Y-%m-%dT%H:%M:%S"))
        self._labels = cards[N_LEARNED:][ID, TARGET]

    def rows(self, n_rows):
        taken, self._rows = self._rows[:n_rows], self._rows[n_rows:]
        assert len(taken) == n_rows
        return taken.to_dicts()

    def labels(self, n_labels):
        taken, self._labels = self._labels[:n_labels], self._labels[n_labels:]
        return taken


def posts(path, rows, size=None):
    """A request for each row, or for each list of `size` rows."""
    bodies = [rows[i : i + size] for i in range(0, len(rows), size)] if size else rows
    return [post(path, json.dumps(body)) for body in bodies]


def settle():
    """Let the machine finish with the gigabytes that setting up has written and freed."""
    os.sync()
    time.sleep(20)


def make_states(cards, folder):
    live = ss.LiveModel(target=TARGET, time=TIME, id=ID, max_waiting=2 * N_WAITING)
    live.learn(cards[:N_LEARNED])
    live.save(folder / "none waiting")
    live.predict(cards[N_LEARNED : N_LEARNED + N_WAITING])
    live.save(folder / "a million waiting")


def in_python(cards, folder):
    """Time one dict, a pipe and `status`, for a state with and one without waiting rows."""
    for name in ("none waiting", "a million waiting"):
        traffic = Traffic(cards)
        row = {"state": name, "MB": (folder / name).stat().st_size // 10**6}
        state = shutil.copy(folder / name, folder / "copy")
        for way, opened in (("load", ss.LiveModel.load), ("open", ss.LiveModel.open)):
            with opened(state) as live:
                for one in traffic.rows(1_000):
                    live.predict(one)
                rows, started = traffic.rows(10_000), time.perf_counter()
                for one in rows:
                    live.predict(one)
                row[f"one dict after `{way}`, µs"] = round((time.perf_counter() - started) * 100)
        started = time.perf_counter()
        subprocess.run([*COMMAND, "status", "--state", state], check=True, capture_output=True)
        row["`status`, s"] = time.perf_counter() - started
        yield row | {"a row each 0.1 s in a pipe, ms": piped(state, traffic.rows(60))}


def piped(state, rows):
    """The mean milliseconds that `predict` takes to answer a row from a pipe."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    seconds = []
    with subprocess.Popen([*COMMAND, "predict", "-", "--state", state], **pipes) as process:
        for row in rows:
            time.sleep(0.1)
            started = time.perf_counter()
            print(json.dumps(row), file=process.stdin)
            assert "probability" in process.stdout.readline()
            seconds.append(time.perf_counter() - started)
    return 1e3 * float(np.mean(seconds[10:]))


@contextmanager
def serving(command):
    """Run a server whose last argument is its port, and yield that once it listens."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([*command, str(port)], stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.1)
            yield port
        finally:
            process.terminate()


async def latencies(port, traffic, seconds, labels_per_request=None):
    """The percentiles of the milliseconds to answer, at 1,000 rows a second."""
    requests = posts("/predict", traffic.rows(1_000 * seconds))
    work = [at_a_steady_rate(port, requests, 1_000)]
    if labels_per_request:
        labels = posts("/learn", traffic.labels(1_000 * seconds).to_dicts(), labels_per_request)
        work.append(at_a_steady_rate(port, labels, 1_000 / labels_per_request, 8))
    gc.collect()
    gc.disable()  # A pause of the client's is none of the server's.
    taken = (await asyncio.gather(*work))[0]
    gc.enable()
    return dict(
        zip(
            ("p50", "p99", "p99.9", "longest"),
            1e3 * np.percentile(taken, [50, 99, 99.9, 100]),
            strict=True,
        )
    )


def over_http(cards, folder):
    """Print the service's latencies under load, and its rate beside the rival's."""
    state, traffic = shutil.copy(folder / "a million waiting", folder / "copy"), Traffic(cards)
    history = cards[:N_LEARNED]
    data = lightgbm.Dataset(
        history["CUSTOMER_ID", "TERMINAL_ID", "TX_AMOUNT"].to_numpy(), history[TARGET].to_numpy()
    )
    lightgbm.train({"objective": "binary", "verbose": -1}, data).save_model(folder / "rival")
    ours = [*COMMAND, "serve", "--state", state, "--port"]
    theirs = [sys.executable, Path(__file__).with_name("stateless.py"), folder / "rival"]
    with serving(ours) as port, serving(theirs) as rival_port:
        settle()
        waits = {
            "1,000 labels a second, in lists of 50": run_punctually(
                latencies(port, traffic, 30, 50)
            ),
            "1,000 labels a second, one by one": run_punctually(latencies(port, traffic, 20, 1)),
        }
        traffic.labels(50_000).write_csv(folder / "labels.csv")
        others = {
            "`learn` of 50,000 labels": [
                *COMMAND,
                "learn",
                folder / "labels.csv",
                "--state",
                state,
            ],
            "a new snapshot": [
                "nice",
                sys.executable,
                "-m",
                "skewstream.live.store.folding",
                state,
            ],
        }
        for name, command in others.items():
            with subprocess.Popen(command, stdout=subprocess.DEVNULL):
                waits[f"{name}, by another process"] = run_punctually(latencies(port, traffic, 15))
        print(
            markdown([{"1,000 rows a second, and": name} | own for name, own in waits.items()], 1)
        )

        rates = []
        for n_connections in (1, 8, 64):
            runs = [
                posts("/predict", traffic.rows(5_000 if n_connections == 1 else 15_000))
                for _ in range(3)
            ]
            both = [
                [
                    uvloop.run(as_fast_as_answered(own, run, n_connections))
                    for own in (port, rival_port)
                ]
                for run in runs
            ]
            own, rival = np.median(both, axis=0).tolist()
            rates.append(
                {
                    "connections": n_connections,
                    "serve": own,
                    "FastAPI and LightGBM": rival,
                    "ratio": own / rival,
                }
            )
        print(markdown(rates, 2))
        lists = posts("/predict", traffic.rows(150_000), 1_000)
        rate = 1_000 * uvloop.run(as_fast_as_answered(port, lists, 2))
        print(f"In lists of 1,000: {rate:,.0f} rows a second.\n")


def against_sqlite(folder):
    """Time our journal and SQLite at the same two jobs.

    A record of one row, with a sync; and putting a snapshot of 512 MB in place of another.
    """
    record, piece = os.urandom(150), os.urandom(2**21)

    def timed(add, replace_snapshot, count_in_copy):
        replace_snapshot(0)
        started = time.perf_counter()
        replace_snapshot(1)
        seconds, started = time.perf_counter() - started, time.perf_counter()
        for _ in range(3_000):
            add()
        micros = round((time.perf_counter() - started) / 3_000 * 1e6)
        shutil.copy(path, folder / "backup")
        size = path.stat().st_size // 2**20
        return {
            "record, µs": micros,
            "snapshot, s": seconds,
            "MB": size,
            "of 3,000 in a copy": count_in_copy(),
        }

    for mode in ("wal", "truncate"):
        with closing(sqlite3.connect(path := folder / mode, isolation_level=None)) as base:
            base.executescript(
                f"pragma journal_mode={mode}; pragma synchronous=full; create table journal(entry);"
                "create table snapshot(number, piece); create index own on snapshot(number)"
            )

            def replace_in_base(number):
                for _ in range(256):  # One transaction would keep all other writers out.
                    base.execute("insert into snapshot values (?, ?)", (number, piece))
                base.execute("delete from snapshot where number < ?", (number,))

            def count_in_base():
                with closing(sqlite3.connect(folder / "backup")) as copy:
                    return copy.execute("select count(*) from journal").fetchone()[0]

            figures = timed(
                lambda: base.execute("insert into journal values (?)", (record,)),
                replace_in_base,
                count_in_base,
            )
        yield {"store": f"SQLite, {mode}"} | figures

    path, journals = folder / "own", []

    def replace_file(_):
        file = (folder / "draft").open("w+b", buffering=0)
        for _ in range(256):
            file.write(piece)
            os.fsync(file.fileno())
        file.write(Position.first().packed())
        file.seek(256 * len(piece))
        (folder / "draft").replace(path)
        while journals:
            journals.pop().file.close()
        journals.append(Journal(file))

    def count_in_file():
        with (folder / "backup").open("rb") as copy:
            copy.seek(256 * len(piece))
            return sum(1 for _ in Journal(copy).new_records())

    yield {"store": "one file that is added to"} | timed(
        lambda: journals[0].add(record), replace_file, count_in_file
    )


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=("python", "http", "sqlite"))
    options = arguments.parse_args()
    cards = pl.read_parquet(options.data / "data/streams/cards.parquet").drop("LABEL_AT")
    print(hardware(), end="\n\n")
    with tempfile.TemporaryDirectory() as name:
        if options.only != "sqlite":
            make_states(cards, Path(name))
        if options.only in (None, "python"):
            print(markdown(list(in_python(cards, Path(name))), 1))
        if options.only in (None, "http"):
            over_http(cards, Path(name))
        if options.only in (None, "sqlite"):
            print(markdown(list(against_sqlite(Path(name))), 1))
