"""The tables and curves of Wegier & Ksieniewicz (2020), for Madelon streams that differ by seed."""

import re

import numpy as np
import polars as pl

from skewstream.evaluation.figures import over_time
from skewstream.evaluation.measures import TITLES
from skewstream.evaluation.result import Result
from skewstream.plotting import draw
from skewstream.registry import CHUNK_STUDY_MODELS
from skewstream.reports.page import Picture
from skewstream.reports.parts import Section
from skewstream.reports.tables import ReportTable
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
    """Return the chunk study's sections, or none if there are no Madelon streams."""
    setups: dict[str, list[str]] = {}  # the names of the streams that differ only in their seed
    for name, stream in result.streams.items():
        if isinstance(stream, Madelon) and name in result.summary["stream"]:
            setups.setdefault(re.sub(r"-seed\d+", "", name), []).append(name)
    if not setups:
        return []
    models = list(dict.fromkeys(run.model for run in result.runs))
    tables = [
        Section(TITLES[measure], [_table(result.summary, measure, setups, models)])
        for measure in MEASURES
    ]
    return [*tables, Section("Curves per chunk", _curves(result, setups, models))]


def _table(
    summary: pl.DataFrame, measure: str, setups: dict[str, list[str]], models: list[str]
) -> ReportTable:
    scores, columns = by_stream(summary, measure), {}
    for setup, names in setups.items():
        of_setup = scores.filter(pl.col("stream").is_in(names))[models].to_numpy()
        worse = worse_by_t_test(of_setup) if len(of_setup) > 1 else np.zeros((len(models), 0))
        columns[setup] = [
            f"{mean:.3f}\n{_as_ranges(np.flatnonzero(row) + 1)}".strip()
            for mean, row in zip(of_setup.mean(axis=0), worse, strict=True)
        ]
    frame = pl.DataFrame({"model": models, **columns}).with_row_index("number", 1)
    return ReportTable(frame, _CAPTION, measure, verbatim=list(setups))


def _as_ranges(numbers: np.ndarray) -> str:
    """Write rising numbers as in "(1–3, 5)", or "" if there are none."""
    if not len(numbers):
        return ""
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    ranges = (f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"({', '.join(ranges)})"


def _curves(result: Result, setups: dict[str, list[str]], models: list[str]) -> list[Picture]:
    """Draw the G-mean of each chunk, for the paper's leading models and all other ones."""
    shown = [model for model in models if model in _CURVES_SHOWN or model not in CHUNK_STUDY_MODELS]
    windows = result.windows.filter(pl.col("model").is_in(shown or models))
    pictures = []
    for setup, names in setups.items():
        of_setup = windows.filter(pl.col("stream").is_in(names))
        figure = draw(
            {setup: over_time(of_setup, "gmean", result.streams[names[0]].drift_spans, smooth=1)}
        )
        pictures.append(Picture(f"chunks {setup}", "G-mean of each chunk, over the seeds.", figure))
    return pictures
