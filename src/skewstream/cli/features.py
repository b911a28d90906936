"""skewstream features"""

from functools import partial
from typing import Any

from skewstream.cli.options import Delay, OutputFile, Source, reads_tables


@reads_tables
def features(source: Source, file: OutputFile, reading: dict[str, Any], delay: Delay = "0") -> None:
    """Write the features that models are served, with each entity's history, for your own model."""
    import skewstream as ss
    from skewstream.cli import output
    from skewstream.evaluation.export import feature_frames
    from skewstream.formats.writing import FORMULA_WITH_CALL, write_frames
    from skewstream.reports.folder import require_replaceable
    from skewstream.streams.sources import as_stream

    if ".arff" in file.name.lower():
        raise ss.InputError("features are written as .csv, .tsv, .jsonl or .parquet")
    output.announce_compilation()
    stream = as_stream(source, ss.ReadOptions(**reading))
    require_replaceable(file, [source], partial(_look_like_features, own=stream.schema.names))
    output.introduce(stream)
    write_frames(feature_frames(stream, delay), file, FORMULA_WITH_CALL)
    output.say(f"Wrote {file}.")


def _look_like_features(columns: list[str], own: list[str]) -> bool:
    is_made = (name == "hour of day" or ": positive rate over " in name for name in columns)
    return columns[:1] in (["row"], ["row_"]) and (
        any(is_made) or columns[-len(own) - 1 : -1] == own
    )
