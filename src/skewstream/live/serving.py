"""Answering from a state file that other processes may be teaching meanwhile."""

import queue
import threading
import time
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import polars as pl

from skewstream.formats.table import Cells, Table
from skewstream.live.scorer import LiveModel, lock_on
from skewstream.streams.scenarios.lookup import scenario
from skewstream.streams.sources import names_scenario

# Rows that come this close together share one save, but no run of them keeps others out for long.
_PAUSE_SECONDS, _LONGEST_TURN_SECONDS = 0.05, 10.0


def named_source(source: str) -> Any:
    """What a command's SOURCE stands for, as `LiveModel` takes it."""
    return scenario(source) if names_scenario(source) else source


class Server:
    def __init__(self, state: Path, reading: dict[str, Any]) -> None:
        self.state, self.reading, self.n_expired = state, reading, 0
        self._version: tuple | None = None
        self._refresh()

    def _current_version(self) -> tuple:
        facts = self.state.stat()
        return facts.st_ino, facts.st_mtime_ns, facts.st_size

    def _refresh(self) -> None:
        if (version := self._current_version()) != self._version:
            self.live, self._version = LiveModel.load(self.state, **self.reading), version

    def answers(self, table: Table, features: bool = False) -> Iterator[pl.DataFrame]:
        """Rows that wait are saved whenever the input pauses, and the lock is free meanwhile."""
        intake = self.live.intake(table)
        intake.require_columns()
        waits, has_rows = self.live.state.is_changed_by_answers, False
        for burst in _bursts(table) if table.is_pipe else [intake.parts()]:
            with lock_on(self.state) if waits else nullcontext():
                self._refresh()
                intake.model, n_expired = self.live.model, self.live.totals["expired"]
                try:
                    for cells in burst:
                        has_rows = True
                        yield self.live.answer(intake, cells, features)
                finally:  # An answer that went out must be able to take its label.
                    if waits:
                        self.live.save(self.state)
                        self._version = self._current_version()
                self.n_expired += self.live.totals["expired"] - n_expired
        if not has_rows:
            yield self.live.no_answers(features)


def _bursts(table: Table) -> Iterator[Iterator[Cells]]:
    """Runs of a pipe's parts that come close together."""
    parts = _read_ahead(table)

    def burst(first: Cells) -> Iterator[Cells]:
        deadline = time.monotonic() + _LONGEST_TURN_SECONDS
        yield first
        while time.monotonic() < deadline:
            try:
                cells = parts.get(timeout=_PAUSE_SECONDS)
            except queue.Empty:
                return
            if not isinstance(cells, Cells):
                parts.put(cells)  # the end, for the loop below to find
                return
            yield cells

    while isinstance(cells := parts.get(), Cells):
        yield burst(cells)
    if cells:
        raise cells


def _read_ahead(table: Table) -> "queue.Queue[Any]":
    """The table's parts, and then None or the error that ended them."""
    parts: queue.Queue[Any] = queue.Queue(maxsize=1)

    def read() -> None:
        try:
            for cells in table.parts():
                parts.put(cells)
            parts.put(None)
        except Exception as error:
            parts.put(error)

    threading.Thread(target=read, daemon=True).start()
    return parts
