"""The function `evaluate`, which runs a backtest on each stream."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import polars as pl

from skewstream import registry
from skewstream.adapters.any_model import agreed_positive
from skewstream.durations import AnyDuration
from skewstream.errors import InputError
from skewstream.evaluation.backtest import Backtest, PredictionExport
from skewstream.evaluation.predictions import PredictionTables
from skewstream.evaluation.protocol import ScoringOptions, ScoringProtocol
from skewstream.evaluation.result import Result
from skewstream.evaluation.side_columns import SideColumns
from skewstream.evaluation.trial import Trial
from skewstream.formats.frames import is_frame
from skewstream.pipeline.schedules import Schedule
from skewstream.streams.base import Stream
from skewstream.streams.sources import as_stream, reading_options


def evaluate(
    streams: Any,
    models: Any = None,
    *,
    window: AnyDuration | None = None,
    seed: int = 1,
    delay: AnyDuration = 0,
    chunk: int | None = None,
    warm_up: AnyDuration | None = None,
    rank_by: str | None = None,
    amount: str | None = None,
    top: int | None = None,
    top_of: str | None = None,
    detectors: Any = (),
    predictions: bool | Callable[[pl.DataFrame], None] = False,
    jobs: int | None = None,
    progress: bool = True,
    **options: Any,
) -> Result:
    """Compare models on streams. Each row is predicted first, and only then learned.

    Every stream gets fresh copies of the models, so those that you pass stay as they are. A table's
    headline figures are pooled over all its scored rows. A scenario's are means over windows, as in
    the papers.

    Parameters
    ----------
    streams : stream, name, path, data frame, pair (X, y), or a list of those
        The streams to run. A name is that of a scenario, such as "StaticIm10_Split5".
    models : name, estimator, a list of those, or a dict of them by label, default=None
        The models to compare. By default they are `auto` and the leading models of the two studies,
        and for a table also the baseline `no-change`.
    window : int, str or timedelta, default=None
        The rows or the time over which each point of a curve is taken. By default it is the chunk,
        or 1,000 rows for a scenario, or long enough to hold some dozens of a table's positives.
    seed : int, default=1
        The seed of the models and detectors that have no `random_state` of their own.
    delay : int, str or timedelta, default=0
        How late labels come: a number of rows or, if the rows have times, a time such as "7d".
    chunk : int, default=None
        If given, labels come at the end of each chunk of this many rows. The first is not scored.
    warm_up : int, str or timedelta, default=None
        The first rows, or the first stretch of time, that is learned but not scored. By default
        there is none, unless a table's labels come late: then it lasts until some dozens have come.
    rank_by : str, default=None
        The measure that ranks the models. By default it is "gmean" for a scenario, "pr_auc" for a
        table with two classes, and "bac" for one with more.
    amount : str, default=None
        The column of the money that is at stake in each row.
    top : int, default=None
        If given, also measure what is found among this many highest scores a day. It is 100 if only
        `top_of` is given.
    top_of : str, default=None
        The column of the customers or other entities that `top` counts, instead of rows.
    detectors : name, detector, a list of those, or a dict of them by label, default=()
        Drift detectors. Each model is watched by its own copy of each.
    predictions : bool or callable, default=False
        Whether to keep every row's prediction in the result. A function is called with each part of
        that table instead, so that it need not fit in memory.
    jobs : int, default=None
        How many threads share the models, with the same results as one. By default, one per core.
    progress : bool, default=True
        Whether to show a bar on a terminal.
    **options
        The fields of `ReadOptions`, for sources that are tables.

    Returns
    -------
    Result
        The tables, the verdict and the charts.

    Examples
    --------
    >>> result = evaluate("StaticIm10_Split5(n_rows=20000)", ["vfdt", "uob"])
    >>> result.summary["model"].to_list()
    ['uob', 'vfdt']
    """
    schedule = Schedule(delay, chunk)
    scoring = ScoringOptions(window, warm_up, rank_by, amount, top, top_of)
    templates = {} if models is None else registry.named(models, registry.model)
    sources = _open_streams(streams, options, agreed_positive(templates.values()))
    named_detectors = registry.named(detectors, registry.detector)
    if not (sources and (templates or models is None)):
        raise InputError("give at least one stream and one model")
    backtests = {
        name: Backtest(name, ScoringProtocol(stream, schedule.for_replay(stream), scoring))
        for name, stream in sources.items()
    }
    sides = [SideColumns(backtest.protocol, bool(predictions)) for backtest in backtests.values()]

    kept: list[pl.DataFrame] = []
    export, runs = None, []
    if predictions:
        carried = (name for side in sides for name in side.names)
        tables = PredictionTables((stream.schema for stream in sources.values()), carried)
        export = PredictionExport(tables, kept.append if predictions is True else predictions)
    n_classes = max(stream.schema.n_classes for stream in sources.values())
    for backtest, side in zip(backtests.values(), sides, strict=True):
        default_names = registry.default_models(n_classes, backtest.protocol.is_pooled)
        trials = [
            Trial(name, template, named_detectors, backtest.schema, seed)
            for name, template in (
                templates or registry.named(default_names, registry.model)
            ).items()
        ]
        runs += backtest.run(trials, side, export, jobs, progress)
    settings = {
        "seed": seed,
        "delay": None if str(delay) == "0" else delay,
        "chunk": chunk,
        **asdict(scoring),
    }
    table = pl.concat(kept, how="vertical_relaxed") if kept else None
    return Result(runs, sources, settings, table, backtests=backtests)


def _open_streams(sources: Any, options: dict[str, Any], positive: Any) -> dict[str, Stream]:
    """Open one source or a list of them, under unique names. A list of dicts is one table."""
    streams: dict[str, Stream] = {}
    if not isinstance(sources, list) or is_frame(sources):
        sources = [sources]
    for source in sources:
        stream = as_stream(source, reading_options(options, "evaluate"), positive)
        stream.require_two_classes()
        streams[registry.unique_name(stream.name, streams)] = stream
    return streams
