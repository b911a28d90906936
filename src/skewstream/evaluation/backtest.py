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
from skewstream.evaluation.protocol import SECONDS_IN_DAY, ScoringProtocol
from skewstream.evaluation.scoreboard import Answers
from skewstream.evaluation.side_columns import SideColumns, SideRows
from skewstream.evaluation.spool import Spool
from skewstream.evaluation.trial import Run, Trial
from skewstream.explaining.marks import MarkSampler
from skewstream.learners.baselines.no_change import labels_before
from skewstream.pipeline.pipeline import MemberResults
from skewstream.pipeline.schedules import Step
from skewstream.pipeline.served import pipeline_for, served_schema
from skewstream.progress import progress_bar
from skewstream.schema import NEGATIVE, UNLABELLED, rows_per_block

_FOREIGN_ROWS_PER_BLOCK = 2_000  # Slow models get small blocks, so that the progress bar moves.
_FEWEST_DAYS = 3  # Over fewer, a part of a day would count for too much.


class PredictionExport(NamedTuple):
    """How each row's predictions are laid out, and the function that receives them."""

    tables: PredictionTables
    sink: Callable[[pl.DataFrame], None]


class _Arrivals(NamedTuple):
    """The rows that arrive in one step, against which all models' answers are scored."""

    step: Step
    rows: Ints  # their numbers in the stream
    windows: Ints  # the number of each one's window
    dates: Floats  # in seconds since 1970, or NaN
    truth: Ints  # UNLABELLED during the warm-up
    n_warm_up_rows: int  # how many of them, from the first, belong to the warm-up


class Backtest:
    """Takes trials through a stream together, and keeps what is the same for all of them.

    With `pools=False` it measures only the windows, which is all that a study needs.

    Attributes
    ----------
    counts_of_no_change : shape (3, n_classes)
        The outcomes of repeating the last known label.
    n_rows, n_days : int
        How many rows follow the warm-up, and on how many days they arrived.
    first_date, last_date : float
        The dates of those rows, in seconds since 1970, or NaN.
    mark_sampler : MarkSampler
        A sample of those rows, which shows the features that mark the minority.
    """

    def __init__(self, name: str, protocol: ScoringProtocol, pools: bool = True) -> None:
        self.name, self.protocol, self._pools = name, protocol, pools
        self.stream = stream = protocol.stream
        self.schema = served_schema(stream)
        self.mark_sampler = MarkSampler(self.schema, stream.history, stream.require_end())
        self.counts_of_no_change = np.zeros((3, self.schema.n_classes), np.int64)
        self.n_rows = self.n_days = 0
        self.first_date = self.last_date = np.nan
        self._last_label, self._last_day = np.array([NEGATIVE]), np.nan

    @property
    def has_days(self) -> bool:
        """Whether the rows have dates, and span enough days for figures per day."""
        return bool(self.stream.seconds_per_unit) and self.n_days >= _FEWEST_DAYS

    def run(
        self,
        trials: list[Trial],
        side: SideColumns,
        export: PredictionExport | None = None,
        jobs: int | None = 1,
        progress: bool = False,
    ) -> list[Run]:
        """Run the trials on `jobs` threads, and return their results. Call it only once."""
        stream = self.stream
        pipeline = pipeline_for(stream, [trial.member for trial in trials])
        # Other people's models go row by row in Python: slowly, and perhaps with global state.
        has_foreign = any(is_foreign(trial.member.learner) for trial in trials)
        size = _FOREIGN_ROWS_PER_BLOCK if has_foreign else rows_per_block(self.schema.n_features)
        n_threads = 1 if has_foreign else min(jobs or os.process_cpu_count() or 1, len(trials))
        with ExitStack() as resources:
            resources.enter_context(single_threaded())  # Every model is timed on one thread.
            scored_rows = resources.enter_context(closing(Spool()))
            for trial in trials:
                resources.enter_context(closing(trial.answers))
            threads = resources.enter_context(
                ThreadPoolExecutor(n_threads, initializer=limit_openmp)
            )
            advance = resources.enter_context(
                progress_bar(stream.name, stream.require_end(), progress)
            )
            map_trials: Callable[..., Iterable[Any]] = threads.map if n_threads > 1 else map
            for step in self.protocol.schedule.steps(stream.blocks_of(size), pipeline.waiting):
                served, _, outcomes = pipeline.advance(step.events, map_trials)
                side_rows = side.take(len(step.truth))
                arrivals = self._note_arrivals(step, served, side_rows, scored_rows)
                answers = list(map_trials(partial(self._score_answers, arrivals), trials, outcomes))
                if export:
                    for trial, (proba, chosen) in zip(trials, answers, strict=True):
                        table = export.tables.table(
                            self.name,
                            trial.name,
                            self.schema,
                            arrivals.rows,
                            arrivals.n_warm_up_rows,
                            step.truth,
                            proba,
                            chosen,
                            side_rows.carried,
                        )
                        export.sink(table)
                advance(len(step.truth))
            return list(map_trials(partial(self._finish, scored_rows), trials))

    def _note_arrivals(
        self, step: Step, served: Floats, side: SideRows, scored_rows: Spool
    ) -> _Arrivals:
        """Place a step's new rows in their windows, and keep what pooling will need of them."""
        events, seconds_per_unit = step.events, self.stream.seconds_per_unit
        rows = step.stream_rows[events.is_arrival]
        no_times = np.full(len(step.truth), np.nan)
        # Times that are plain numbers count as seconds, but they are not dates.
        seconds = no_times if events.times is None else events.times * (seconds_per_unit or 1.0)
        dates = seconds if seconds_per_unit else no_times
        n_warm_up = self.protocol.count_warm_up(step, rows, seconds)
        truth = step.truth.copy()
        truth[:n_warm_up] = UNLABELLED
        if self._pools:
            repeated = labels_before(events.y, self._last_label)[events.is_arrival]
            self.counts_of_no_change += count_all_outcomes(truth, repeated, self.schema.n_classes)
            self.mark_sampler.add(rows[0], served, truth, dates)
        if self._pools and n_warm_up < len(rows):
            columns: dict[str, Any] = {"truth": truth.astype(np.int16), "amount": side.amounts}
            if events.times is not None:
                columns |= {"day": seconds // SECONDS_IN_DAY, "entity": side.entities}
                self._count_days(seconds[n_warm_up:] // SECONDS_IN_DAY)
            given = {name: column for name, column in columns.items() if column is not None}
            scored_rows.append(**{name: column[n_warm_up:] for name, column in given.items()})
            self.first_date, self.last_date = np.fmin(self.first_date, dates[n_warm_up]), dates[-1]
            self.n_rows = scored_rows.n_rows
        windows = self.protocol.windows_of(rows, seconds)
        return _Arrivals(step, rows, windows, dates, truth, n_warm_up)

    def _count_days(self, days: Floats) -> None:
        self.n_days += int(np.count_nonzero(np.diff(days, prepend=self._last_day)))
        self._last_day = days[-1]

    def _score_answers(
        self, arrivals: _Arrivals, trial: Trial, outcome: MemberResults
    ) -> tuple[Floats, Ints]:
        """Score one model's answers to the arrivals, and return its probabilities and classes."""
        step, _, windows, dates, truth, n_warm_up = arrivals
        for key, events in outcome.alarms.items():
            trial.alarms[key] += step.stream_rows[events].tolist()
        # A row with a late label is answered twice. Only the answer at its arrival counts.
        arrived = slice(None) if len(truth) == len(outcome.chosen) else step.events.is_arrival
        proba, chosen = outcome.proba[arrived], outcome.chosen[arrived]
        trial.scoreboard.add(Answers(windows, dates, truth, chosen, proba))
        if self._pools:
            spool_answers(trial.answers, chosen[n_warm_up:], proba[n_warm_up:])
        return proba, chosen

    def _finish(self, scored_rows: Spool, trial: Trial) -> Run:
        windows = trial.scoreboard.windows().filter(pl.col("end") > self.protocol.n_warm_up_rows)
        if not windows["labelled"].sum():
            what = "warm-up" if self.protocol.options.warm_up else "first chunk"
            raise InputError(f"{self.name}: no labelled row follows the {what}")
        if not self._pools:
            return trial.finish(self.name, windows, None)
        class_sizes = self.counts_of_no_change[ACTUAL]
        pooling = Pooling(scored_rows, trial.answers, class_sizes, self.protocol.top)
        return trial.finish(self.name, windows, pooling.pooled(window_means(windows)))
