"""`skewstream features`, which writes the features that models are served."""

from functools import partial
from typing import Any

import skewstream as ss
from skewstream.cli.options import Delay, OutputFile, Source, reads_tables
lazy from skewstream.cli import output
lazy from skewstream.evaluation.export import feature_frames
lazy from skewstream.formats.writing import FORMULA_WITH_CALL, write_frames
lazy from skewstream.reports.folder import require_replaceable_table
lazy from skewstream.streams.sources import as_stream


@reads_tables
def features(source: Source, file: OutputFile, reading: dict[str, Any], delay: Delay = "0") -> None:
    """Write the features that models are served, with each entity's history, for your own model."""
    if ".arff" in file.name.lower():
        raise ss.InputError("features are written as .csv, .tsv, .jsonl or .parquet")
    output.announce_compilation()
    stream = as_stream(source, ss.ReadOptions(**reading))
    require_replaceable_table(
        file, [source], partial(_look_like_features, source_features=stream.schema.names)
    )
    output.introduce(stream)
    write_frames(feature_frames(stream, delay), file, FORMULA_WITH_CALL)
    output.say(f"Wrote {file}.")


def _look_like_features(columns: list[str], source_features: list[str]) -> bool:
    """Whether a file with these columns seems to be this command's earlier output."""
    if columns[:1] not in (["row"], ["row_"]):
        return False
    has_history = any(name == "hour of day" or ": positive rate over " in name for name in columns)
    before_label = columns[-len(source_features) - 1 : -1]
    return has_history or before_label == source_features
