"""Taking all models through one stream."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from skewstream.adapters.any_model import is_foreign
from skewstream.arrays import Floats, Ints
from skewstream.cores import limit_openmp, single_threaded
from skewstream.errors import InputError
from skewstream.evaluation.measures import ACTUAL, count_all_outcomes
from skewstream.evaluation.pooled import Pooling, spool_answers, window_means
from skewstream.evaluation.predictions import PredictionTables
from skewstream.evaluation.protocol import SECONDS_IN_DAY, Protocol
from skewstream.evaluation.scoreboard import Answers
from skewstream.evaluation.side_columns import SideColumns, SideRows
from skewstream.evaluation.spool import Spool
from skewstream.evaluation.trial import Run, Trial
from skewstream.explaining.marks import MarkSampler
from skewstream.learners.baselines.no_change import labels_before
from skewstream.pipeline.pipeline import Outcome
from skewstream.pipeline.schedules import Step
from skewstream.pipeline.served import pipeline_for, served_schema
from skewstream.progress import progress_bar
from skewstream.schema import NEGATIVE, UNLABELLED, rows_per_block

_FOREIGN_ROWS_PER_BLOCK = 2_000
_FEWEST_DAYS = 3  # Over fewer, a part of a day would count for too much.


class Export(NamedTuple):
    tables: PredictionTables
    sink: Callable[[pl.DataFrame], None]


class _Arrivals(NamedTuple):
    """What all models' answers to one step are scored against."""

    step: Step
    rows: Ints
    windows: Ints
    dates: Floats
    truth: Ints  # UNLABELLED during the warm-up
    n_warm_up_rows: int


class Backtest:
    """Runs the trials, and keeps what all of them have in common.

    Unless it `pools`, it measures only the windows, which is all that a study needs.

    Attributes
    ----------
    counts_of_no_change : shape (3, n_classes)
        The outcomes of repeating the last known label.
    n_rows, n_days : int
        How many there are after the warm-up. Days count if they have a row.
    first_date, last_date : float
        Of those rows, in seconds since 1970, or NaN.
    """

    def __init__(self, name: str, protocol: Protocol, pools: bool = True) -> None:
        self.name, self.protocol, self._pools = name, protocol, pools
        self.stream = stream = protocol.stream
        self.schema = served_schema(stream)
        self.sampler = MarkSampler(self.schema, stream.history, stream.require_end())
        self.counts_of_no_change = np.zeros((3, self.schema.n_classes), np.int64)
        self.n_rows = self.n_days = 0
        self.first_date = self.last_date = np.nan
        self._last_label, self._last_day = np.array([NEGATIVE]), np.nan

    @property
    def has_days(self) -> bool:
        """Whether figures per day make sense."""
        return bool(self.stream.seconds_per_unit) and self.n_days >= _FEWEST_DAYS

    def run(
        self,
        trials: list[Trial],
        side: SideColumns,
        export: Export | None = None,
        jobs: int | None = 1,
        progress: bool = False,
    ) -> list[Run]:
        stream, pipeline = self.stream, pipeline_for(self.stream, [own.member for own in trials])
        # Other people's models go row by row in Python: slowly, and perhaps with global state.
        foreign = any(is_foreign(trial.member.learner) for trial in trials)
        size = _FOREIGN_ROWS_PER_BLOCK if foreign else rows_per_block(self.schema.n_features)
        n_threads = 1 if foreign else min(jobs or os.process_cpu_count() or 1, len(trials))
        with ExitStack() as stack:
            stack.enter_context(single_threaded())  # for other people's models too, to be fair
            facts = stack.enter_context(closing(Spool()))
            for trial in trials:
                stack.enter_context(closing(trial.answers))
            threads = stack.enter_context(ThreadPoolExecutor(n_threads, initializer=limit_openmp))
            advance = stack.enter_context(progress_bar(stream.name, stream.require_end(), progress))
            map_trials: Callable[..., Iterable[Any]] = threads.map if n_threads > 1 else map
            for step in self.protocol.schedule.steps(stream.blocks_of(size), pipeline.waiting):
                served, _, outcomes = pipeline.advance(step.events, map_trials)
                side_rows = side.take(len(step.truth))
                arrivals = self._take_in(step, served, side_rows, facts)
                answers = list(map_trials(partial(self._record, arrivals), trials, outcomes))
                for trial, own in zip(trials, answers, strict=True) if export else ():
                    assert export
                    keys, rows = (self.name, trial.name), (arrivals.rows, arrivals.n_warm_up_rows)
                    export.sink(
                        export.tables.table(
                            keys, self.schema, *rows, step.truth, own, side_rows.shown
                        )
                    )
                advance(len(step.truth))
            return list(map_trials(partial(self._finish, facts), trials))

    def _take_in(self, step: Step, served: Floats, side: SideRows, facts: Spool) -> _Arrivals:
        protocol, events, unit = self.protocol, step.events, self.stream.seconds_per_unit
        rows, no_times = step.stream_rows[events.is_arrival], np.full(len(step.truth), np.nan)
        seconds = no_times if events.times is None else events.times * (unit or 1.0)
        dates, n_early = seconds if unit else no_times, protocol.count_warm_up(step, rows, seconds)
        truth = step.truth.copy()
        truth[:n_early] = UNLABELLED
        if self._pools:
            repeated = labels_before(events.y, self._last_label)[events.is_arrival]
            self.counts_of_no_change += count_all_outcomes(truth, repeated, self.schema.n_classes)
            self.sampler.add(rows[0], served, truth, dates)
        if self._pools and n_early < len(rows):
            columns: dict[str, Any] = {"truth": truth.astype(np.int16), "amount": side.amounts}
            if events.times is not None:
                columns |= {"day": seconds // SECONDS_IN_DAY, "entity": side.entities}
                self._count_days(seconds[n_early:] // SECONDS_IN_DAY)
            facts.append(**{k: own[n_early:] for k, own in columns.items() if own is not None})
            self.first_date, self.last_date = np.fmin(self.first_date, dates[n_early]), dates[-1]
            self.n_rows = facts.n_rows
        return _Arrivals(step, rows, protocol.windows_of(rows, seconds), dates, truth, n_early)

    def _count_days(self, days: Floats) -> None:
        self.n_days += int(np.count_nonzero(np.diff(days, prepend=self._last_day)))
        self._last_day = days[-1]

    def _record(self, arrivals: _Arrivals, trial: Trial, outcome: Outcome) -> tuple[Floats, Ints]:
        """Score the answers that the arrivals got, and return those."""
        step, _, windows, dates, truth, n_early = arrivals
        for key, events in outcome.alarms.items():
            trial.alarms[key] += step.stream_rows[events].tolist()
        own = slice(None) if len(truth) == len(outcome.chosen) else step.events.is_arrival
        proba, chosen = outcome.proba[own], outcome.chosen[own]
        trial.scoreboard.add(Answers(windows, dates, truth, chosen, proba))
        if self._pools:
            spool_answers(trial.answers, chosen[n_early:], proba[n_early:])
        return proba, chosen

    def _finish(self, facts: Spool, trial: Trial) -> Run:
        windows = trial.scoreboard.windows().filter(pl.col("end") > self.protocol.n_warm_up_rows)
        if not windows["labelled"].sum():
            what = "warm-up" if self.protocol.wishes.warm_up else "first chunk"
            raise InputError(f"{self.name}: no labelled row follows the {what}")
        if not self._pools:
            return trial.run(self.name, windows, None)
        class_sizes = self.counts_of_no_change[ACTUAL]
        pooling = Pooling(facts, trial.answers, class_sizes, self.protocol.top)
        return trial.run(self.name, windows, pooling.pooled(window_means(windows)))
