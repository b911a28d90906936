"""From whatever users name or pass to a stream."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from skewstream.calls import call_with, suggestion
from skewstream.disk import AnyPath
from skewstream.encoding.columns import ColumnReader, whole_rows
from skewstream.errors import InputError
from skewstream.formats.frames import FrameTable, columns_of, frame_of, is_frame
from skewstream.formats.opening import STANDARD_INPUT, open_table
from skewstream.formats.options import ReadOptions
from skewstream.formats.table import Cells, Kind
from skewstream.schema import Label
from skewstream.streams.base import Stream
from skewstream.streams.scenarios.lookup import PUBLISHED, is_scenario, scenario
from skewstream.streams.table import TableStream


def read(source: Any, y: Any = None, **options: Any) -> TableStream:
    """Read a table as a stream, and check every cell of it.

    The format, the label, the positive class and the kind of each column are worked out from the
    data, unless an option says otherwise. The stream's `notes` say what was decided.

    Parameters
    ----------
    source : path, "-", data frame, list of dicts, or matrix
        A file or a folder of files, standard input, or rows in memory.
    y : array-like of shape (n_rows,), default=None
        The rows' labels, if `source` is in memory and has only their features.
    **options
        The parameters of `ReadOptions`, such as `target` and `time`.

    Returns
    -------
    Stream
        The encoded rows. A file is read in parts, so it need not fit in memory.

    Raises
    ------
    InputError
        If the table cannot be read. The message names the line and the column of a bad cell.

    Examples
    --------
    >>> stream = read([[0.2, "web"], [0.9, "shop"], [0.1, "web"]], ["ok", "fraud", "ok"])
    >>> stream.schema.positive
    'fraud'
    >>> stream.to_numpy()[0].tolist()
    [[0.2, 0.0], [0.9, 1.0], [0.1, 0.0]]
    """
    return _read(source, y, reading_options(options, "read"))


def reading_options(options: dict[str, Any], caller: str) -> ReadOptions:
    """The keywords that `caller` was given, as `ReadOptions`. An unknown one is refused."""
    return call_with(ReadOptions, options, caller)


def _read(source: Any, y: Any, options: ReadOptions) -> TableStream:
    if y is None:
        return TableStream(open_table(source, options), options)
    columns = columns_of(source)
    names = [name for name, _ in columns]
    target = options.target or ("y" if "y" not in names else "label of the row")
    if columns and len(columns[0][1]) != len(y):
        raise InputError(f"there are {len(columns[0][1]):,} rows, but {len(y):,} labels")
    if target in names:
        raise InputError(f"{target!r} is among the features, so `y` cannot go by that name")
    options = replace(options, target=target)
    if not is_frame(source):  # A matrix has no names to judge by, and its owner chose its columns.
        options = replace(options, keep=names)
    return TableStream(FrameTable("data", [*columns, (target, y)], options.decimal), options)


def read_table(source: Any, **options: Any) -> pl.DataFrame:
    """Read all columns of a table into memory, without choosing a label or features.

    Parameters
    ----------
    source : path, "-", data frame, list of dicts, or matrix
        A file or a folder of files, standard input, or rows in memory.
    **options
        The parameters of `ReadOptions`. Only those on how the table is written have an effect:
        `separator`, `decimal`, `missing`, `header` and `encoding`.

    Returns
    -------
    polars.DataFrame
        Numbers as floats and categories as clean text, both with null where a value is missing.
        Times and lists stay as the source has them.

    Examples
    --------
    >>> read_table([{"amount": 2, "country": " DE "}, {"amount": "NA", "country": "NA"}]).rows()
    [(2.0, 'DE'), (None, 'NA')]
    """
    settings = reading_options(options, "read_table")
    table = open_table(source, settings)
    reader, kinds = ColumnReader(table, settings), dict.fromkeys(table.columns)
    frames = [_cleaned(reader, cells, kinds) for cells in whole_rows(table, ())]
    if not frames:
        return pl.DataFrame()
    frame = pl.concat(frames, how="vertical_relaxed")
    frame.columns = list(table.columns)
    return frame


def _cleaned(reader: ColumnReader, cells: Cells, kinds: dict[str, Any]) -> pl.DataFrame:
    """One part of `read_table`'s frame. `kinds` gets each column's kind once that shows itself."""
    for name, kind in kinds.items():
        kinds[name] = kind or reader.kind(cells, name)
    columns = {name: cells[name] for name in kinds}
    numeric = [name for name, kind in kinds.items() if kind is Kind.NUMBER]
    for name, numbers in zip(numeric, reader.numbers(cells, numeric).T, strict=True):
        columns[name] = pl.Series(numbers, nan_to_null=True)
    for name, kind in kinds.items():
        if kind is Kind.CATEGORY:
            columns[name] = reader.categories(cells, name).as_text()
        elif kind is None:
            columns[name] = pl.Series([None] * len(cells))
    return frame_of(columns.values())


def as_stream(
    source: Any, options: ReadOptions | None = None, positive: Label | None = None
) -> Stream:
    """The stream that a user means by `source`.

    That may be a stream, a scenario's name or TOML file, a data file or folder, a frame, or a pair
    (X, y). `positive` serves for a table whose `options` name no class.
    """
    options = options or ReadOptions()
    if isinstance(source, Stream):
        if options != ReadOptions():
            raise InputError(f"{source.name} has been read already; give the options to `read`")
        return source
    if isinstance(source, os.PathLike):
        source = os.fspath(source)
    if isinstance(source, str) and names_scenario(source):
        if options != ReadOptions():
            raise InputError(f"{source} is a scenario, so options for reading a file do not apply")
        return scenario(source)
    if options.positive is None:
        options = replace(options, positive=positive)
    if isinstance(source, tuple) and len(source) == 2:
        return _read(source[0], source[1], options)
    return _read(source, None, options)


def as_streams(sources: list[str], options: ReadOptions, positive: Label | None) -> list[Stream]:
    """A stream for each source. Where files and scenarios are mixed, the options are for files."""
    has_files = not all(map(names_scenario, sources))
    return [
        scenario(text) if has_files and names_scenario(text) else as_stream(text, options, positive)
        for text in sources
    ]


def is_data(path: AnyPath) -> bool:
    """Whether there is such a file or folder, other than the folder of a scenario's report."""
    # Unlike pathlib, these take a long scenario's name for what it is: no file.
    if not os.path.isdir(path):  # noqa: PTH112
        return os.path.exists(path)  # noqa: PTH110
    is_for_report = (Path(path) / "report.html").exists() or not any(Path(path).iterdir())
    return not (is_for_report and is_scenario(Path(path).name))


def names_scenario(text: str) -> bool:
    """Whether the text means a scenario rather than data. It is an error if it means neither.

    A data file or folder goes before a scenario of the same name.
    """
    if text == STANDARD_INPUT or is_data(text):
        return text.lower().endswith(".toml")
    if not is_scenario(text):
        hint = suggestion(text.partition("(")[0], PUBLISHED)
        raise InputError(f"there is no file or scenario {text!r}.{hint}")
    return True
