"""From whatever users name or pass to a stream."""

import os
from dataclasses import replace
from typing import Any

import polars as pl

from skewstream.calls import call_with, suggestion
from skewstream.errors import InputError
from skewstream.streams.base import Stream
from skewstream.streams.formats.opening import STANDARD_INPUT, open_table
from skewstream.streams.formats.typed import as_polars, as_series
from skewstream.streams.options import ReadOptions
from skewstream.streams.scenarios.lookup import PUBLISHED, is_scenario, scenario
from skewstream.streams.tabular.stream import TableStream
from skewstream.streams.tabular.values import ValueReader, whole_rows


def read(source: Any, y: Any = None, **options: Any) -> TableStream:
    """A file, "-" or a data frame as a stream; or features and, in `y`, their labels.

    The keywords are those of `ReadOptions`. The stream's `notes` say what was decided for you.

    >>> read([[0.2, "web"], [0.9, "shop"], [0.1, "web"]], ["ok", "fraud", "ok"]).schema.positive
    'fraud'
    """
    return _read(source, y, call_with(ReadOptions, options, "read"))


def _read(source: Any, y: Any, options: ReadOptions) -> TableStream:
    if y is not None:
        features = as_polars(source)
        target = options.target or ("y" if "y" not in features.columns else "label of the row")
        labels = as_series(target, y)
        if len(labels) != len(features):
            raise InputError(f"there are {len(features):,} rows, but {len(labels):,} labels")
        # A matrix has no names to judge by, and its owner has chosen its columns.
        keep = options.keep if hasattr(source, "columns") else features.columns
        source, options = features.hstack([labels]), replace(options, target=target, keep=keep)
    return TableStream(open_table(source, options), options)


def read_table(source: Any, **options: Any) -> pl.DataFrame:
    """All the columns of a file in memory, with numbers as floats and the rest as text."""
    settings = call_with(ReadOptions, options, "read_table")
    table = open_table(source, settings)
    values = ValueReader(table, dict.fromkeys(table.columns), settings.decimal)
    frames = [values.frame(cells) for cells in whole_rows(table, ())]
    return pl.concat(frames, how="vertical_relaxed") if frames else pl.DataFrame()


def as_stream(source: Any, options: ReadOptions | None = None) -> Stream:
    """A stream, a scenario's name or TOML file, a data file, a frame, or a pair (X, y)."""
    options = options or ReadOptions()
    if isinstance(source, Stream):
        return source
    if isinstance(source, tuple) and len(source) == 2:
        return _read(*source, options)
    if not isinstance(source, str | os.PathLike):
        return _read(source, None, options)
    if not names_scenario(text := os.fspath(source)):
        return _read(text, None, options)
    if options != ReadOptions():
        raise InputError(f"{text} is a scenario, so options for reading a file do not apply to it")
    return scenario(text)


def as_streams(sources: list[str], options: ReadOptions) -> list[Stream]:
    """Where files and scenarios are mixed, the options are for the files."""
    has_files = not all(map(names_scenario, sources))
    return [
        scenario(s) if has_files and names_scenario(s) else as_stream(s, options) for s in sources
    ]


def names_scenario(text: str) -> bool:
    """False for a data file, which goes before a scenario of the same name."""
    if text == STANDARD_INPUT or (os.path.exists(text) and not os.path.isdir(text)):  # noqa: PTH110, PTH112
        return text.lower().endswith(".toml")
    if not is_scenario(text):
        hint = suggestion(text.partition("(")[0], PUBLISHED)
        raise InputError(f"there is no file or scenario {text!r}.{hint}")
    return True
