"""The tables and curves of Wegier & Ksieniewicz (2020), for Madelon streams that differ by seed."""

import re

import numpy as np
import polars as pl

from skewstream.evaluation.figures import over_time
from skewstream.evaluation.measures import TITLES
from skewstream.evaluation.result import Result
from skewstream.plotting import draw
from skewstream.reports.page import Picture
from skewstream.reports.parts import Section
from skewstream.reports.tables import Table
from skewstream.streams.scenarios.madelon import Madelon
from skewstream.studies.report.comparison import by_stream
from skewstream.studies.statistics import worse_by_t_test

MEASURES = ("f1", "gmean", "bac")

_CURVES_SHOWN = ("awe", "aue", "u-aue-f", "o-aue-f", "wae", "oob", "uob")
_CAPTION = (
    "Means over the streams' seeds. Under each are the numbers of the models that are worse by an "
    "unpaired t-test at 0.05, uncorrected. The paper names Wilcoxon's test, which can find nothing "
    "in five pairs; its lists are those of this test."
)


def chunk_sections(result: Result) -> list[Section]:
    setups: dict[str, list[str]] = {}
    for name, stream in result.streams.items():
        if isinstance(stream, Madelon) and name in result.summary["stream"]:
            setups.setdefault(re.sub(r"-seed\d+", "", name), []).append(name)
    if not setups:
        return []
    models = list(dict.fromkeys(run.model for run in result.runs))
    tables = [Section(TITLES[m], [_table(result.summary, m, setups, models)]) for m in MEASURES]
    return [*tables, Section("Curves per chunk", _curves(result, setups, models))]


def _table(
    summary: pl.DataFrame, measure: str, setups: dict[str, list[str]], models: list[str]
) -> Table:
    scores, columns = by_stream(summary, measure), {}
    for setup, names in setups.items():
        own = scores.filter(pl.col("stream").is_in(names))[models].to_numpy()
        worse = worse_by_t_test(own) if len(own) > 1 else np.zeros((len(models), 0))
        columns[setup] = [
            f"{mean:.3f}\n{_ranges(np.flatnonzero(row) + 1)}".strip()
            for mean, row in zip(own.mean(axis=0), worse, strict=True)
        ]
    frame = pl.DataFrame({"model": models, **columns}).with_row_index("number", 1)
    return Table(frame, _CAPTION, measure, verbatim=list(setups))


def _ranges(numbers: np.ndarray) -> str:
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1) if len(numbers) else []
    listed = ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return listed and f"({listed})"


def _curves(result: Result, setups: dict[str, list[str]], models: list[str]) -> list[Picture]:
    """Of the paper's models only the leading ones are drawn, and all of a user's own."""
    shown = [
        m for m in models if m in _CURVES_SHOWN or not re.fullmatch(r"([uo]-)?a[wu]e(-[fgb])?", m)
    ]
    windows = result.windows.filter(pl.col("model").is_in(shown or models))
    pictures = []
    for setup, names in setups.items():
        own = windows.filter(pl.col("stream").is_in(names))
        figure = draw(
            {setup: over_time(own, "gmean", result.streams[names[0]].drift_spans, smooth=1)}
        )
        pictures.append(Picture(f"chunks {setup}", "G-mean of each chunk, over the seeds.", figure))
    return pictures
