"""The evaluation loop."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone
from threadpoolctl import ThreadpoolController

from skewstream import registry
from skewstream.adapters.any_model import agreed_positive, as_learner, is_foreign
from skewstream.arrays import Floats, Ints
from skewstream.durations import AnyDuration
from skewstream.errors import InputError
from skewstream.evaluation.result import Result, Run
from skewstream.evaluation.scoreboard import Scoreboard
from skewstream.formats.frames import is_frame
from skewstream.pipeline.pipeline import Member, Outcome
from skewstream.pipeline.schedules import Schedule, Step
from skewstream.pipeline.served import pipeline_for, served_schema
from skewstream.progress import progress_bar
from skewstream.schema import UNLABELLED, rows_per_block
from skewstream.streams.base import Stream
from skewstream.streams.sources import as_stream, reading_options

DEFAULT_WINDOW = 1_000

_thread_pools = cache(ThreadpoolController)


def evaluate(
    streams: Any,
    models: Any = None,
    *,
    window: int | None = None,
    seed: int = 1,
    delay: AnyDuration = 0,
    chunk: int | None = None,
    detectors: Any = (),
    predictions: bool | Callable[[pl.DataFrame], None] = False,
    jobs: int | None = None,
    progress: bool = True,
    **options: Any,
) -> Result:
    """Have fresh copies of the models predict each row of each stream, and only then learn it.

    Parameters
    ----------
    streams : stream, name, path, data frame, pair (X, y), or a list of those
        The rows.
    models : name, estimator, a list of those, or a dict of them by label, default=None
        By default, `auto` and the leading models of the two studies.
    window : int, default=None
        The rows over which each measure is taken: 1,000, or the chunk.
    seed : int, default=1
        Serves the models that have no `random_state`.
    delay : int, str or timedelta, default=0
        How late labels come: a number of rows or, if the rows have times, a time such as "7d".
    chunk : int, default=None
        Labels come at the end of each chunk of this many rows.
    detectors : name, detector, a list of those, or a dict of them by label, default=()
        Drift detectors, which watch each model.
    predictions : bool or callable, default=False
        Whether to keep every row's prediction. A function gets them in parts instead.
    jobs : int, default=None
        How many threads share the models, with the same results as one. By default, one per core.
    progress : bool, default=True
        Whether to show a bar on a terminal.
    **options
        The fields of `ReadOptions`, for sources that are tables.

    Examples
    --------
    >>> result = evaluate("StaticIm10_Split5(n_rows=20000)", ["vfdt", "uob"])
    >>> result.summary["model"].to_list()
    ['uob', 'vfdt']
    """
    schedule = Schedule(delay, chunk)
    window = window_for(window, schedule)
    sources: dict[str, Stream] = {}
    templates = {} if models is None else registry.named(models, registry.model)
    positive = agreed_positive(templates.values())
    is_list_of_sources = isinstance(streams, list) and not is_frame(streams)
    for source in streams if is_list_of_sources else [streams]:
        stream = as_stream(source, reading_options(options, "evaluate"), positive)
        sources[registry.unique_name(stream.name, sources)] = stream
    if models is None:
        n_classes = max((stream.schema.n_classes for stream in sources.values()), default=2)
        templates = registry.named(registry.default_models(n_classes), registry.model)
    watchers = registry.named(detectors, registry.detector)
    if not (templates and sources):
        raise InputError("give at least one stream and one model")

    kept: list[pl.DataFrame] = []
    sink = kept.append if predictions is True else predictions or None
    runs = []
    for name, stream in sources.items():
        trials = [_Trial(name, stream, *item, watchers, window, seed) for item in templates.items()]
        _run(stream, trials, schedule.for_stream(stream), window, sink, jobs, progress)
        runs += [trial.finish(unscored=chunk or 0) for trial in trials]
    settings = {"window": window, "seed": seed, "delay": delay, "chunk": chunk}
    return Result(runs, sources, settings, pl.concat(kept) if kept else None)


def window_for(window: int | None, schedule: Schedule) -> int:
    if window is None:
        return schedule.chunk or DEFAULT_WINDOW
    if not isinstance(window, int | np.integer) or not 1 <= window <= 2**50:
        raise InputError(f"the window must be a positive number of rows, not {window!r}")
    return int(window)


class _Trial:
    """One model on one stream."""

    def __init__(
        self,
        stream_name: str,
        stream: Stream,
        name: str,
        template: Any,
        detectors: dict[str, Any],
        window: int,
        seed: int,
    ) -> None:
        stream.require_two_classes()
        self.stream_name, self.name, self.schema = stream_name, name, served_schema(stream)
        self.member = Member(
            as_learner(template).start(self.schema, seed),
            {key: clone(detector).start(self.schema, seed) for key, detector in detectors.items()},
        )
        self.alarms: dict[str, list[int]] = {key: [] for key in detectors}
        self.scoreboard = Scoreboard(window, stream.schema.n_classes)

    def record(self, outcome: Outcome, step: Step) -> tuple[Ints, Floats]:
        """Score the answers that the step's arrivals got, and return those."""
        for key, events in outcome.alarms.items():
            self.alarms[key] += step.stream_rows[events].tolist()
        arrivals = slice(None) if len(step.truth) == len(outcome.chosen) else step.events.is_arrival
        answers = outcome.chosen[arrivals], outcome.scores[arrivals]
        self.scoreboard.add(step.truth, *answers)
        return answers

    def table_of(self, step: Step, chosen: Ints, scores: Floats) -> pl.DataFrame:
        classes = pl.Series([str(label) for label in self.schema.classes])
        return pl.select(
            stream=pl.lit(self.stream_name),
            model=pl.lit(self.name),
            row=pl.Series(step.stream_rows[step.events.is_arrival]),
            label=classes.gather(pl.Series(step.truth).replace(UNLABELLED, None)),
            prediction=classes.gather(chosen),
            probability=pl.Series(scores),
        )

    def finish(self, unscored: int) -> Run:
        windows = self.scoreboard.windows().filter(pl.col("end") > unscored)
        if not windows["labelled"].sum():
            raise InputError(f"{self.stream_name}: no labelled row follows the first chunk")
        learner, seconds = self.member.learner, self.member.seconds or 0.0
        described = " ".join(repr(learner).split())
        return Run(
            self.stream_name, self.name, learner.seed_, seconds, windows, self.alarms, described
        )


def _run(
    stream: Stream,
    trials: list[_Trial],
    schedule: Schedule,
    window: int,
    sink: Callable[[pl.DataFrame], None] | None,
    jobs: int | None,
    progress: bool,
) -> None:
    pipeline = pipeline_for(stream, [trial.member for trial in trials])
    # Other people's models go row by row in Python: slowly, and perhaps with global random state.
    foreign = any(is_foreign(trial.member.learner) for trial in trials)
    size = (
        max((2_000 if foreign else rows_per_block(trials[0].schema.n_features)) // window, 1)
        * window
    )
    n_threads = 1 if foreign else min(jobs or os.cpu_count() or 1, len(trials))
    with (
        _thread_pools().limit(limits=1),  # Our matrices are too small to gain from more.
        ThreadPoolExecutor(n_threads) as threads,
        progress_bar(stream.name, stream.require_end(), progress) as advance,
    ):
        map_trials: Any = threads.map if n_threads > 1 else map
        for step in schedule.steps(stream.blocks_of(size), pipeline.waiting):
            outcomes = pipeline.advance(step.events, map_trials).outcomes
            answers = map_trials(partial(_Trial.record, step=step), trials, outcomes)
            for trial, own in zip(trials, answers, strict=True):
                if sink:
                    sink(trial.table_of(step, *own))
            advance(len(step.truth))
