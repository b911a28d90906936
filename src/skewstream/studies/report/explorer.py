"""The curves of all of a study's streams, packed small for `templates/explorer.js` to draw."""

import math

import polars as pl

from skewstream.colours import COLOURS
from skewstream.evaluation.figures import smoothed, smoothing_for
from skewstream.evaluation.measures import TITLES
from skewstream.evaluation.result import Result
from skewstream.reports.parts import Explorer
from skewstream.studies.report import chunks
from skewstream.studies.report.comparison import measures_for

_MOST_POINTS = 200  # of a curve
_N_MEASURES = 3


def explorer(result: Result) -> Explorer:
    """Gather each model's mean curve over its seeds, in whole thousandths."""
    has_chunks = bool(result.settings["chunk"])
    measures = chunks.MEASURES if has_chunks else measures_for(result, result.summary)[:_N_MEASURES]
    means = pl.col(measures).drop_nans().mean()
    all_windows = result.windows.group_by("stream", "model", "end", maintain_order=True).agg(means)
    streams = []
    for (name,), windows in all_windows.partition_by("stream", as_dict=True).items():
        n_windows = windows["end"].n_unique()
        span = 1 if has_chunks else smoothing_for(n_windows)
        step = math.ceil(n_windows / _MOST_POINTS)
        thousandths = [
            (smoothed(measure, span) * 1000).round().cast(int).gather_every(step)
            for measure in measures
        ]
        curves = windows.group_by("model", maintain_order=True).agg(
            pl.col("end").gather_every(step), *thousandths
        )
        streams.append(
            {
                "name": name,
                "ends": curves["end"][0].to_list(),
                "drifts": [(drift.start, drift.end) for drift in result.streams[name].drift_spans],
                "curves": [curves["model", measure].rows() for measure in measures],
            }
        )
    titles = [TITLES[measure] for measure in measures]
    return Explorer({"streams": streams, "measures": titles, "colours": COLOURS})
