"""Writing tables part by part, in the format that the file's name asks for."""

import gzip
import re
import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import IO, Any

import polars as pl

from skewstream.disk import AnyPath, atomic_write
from skewstream.errors import InputError
from skewstream.formats.frames import frame_of
from skewstream.formats.table import by_position

# What a spreadsheet would take for a formula, and those formulas that could call something: a
# function, another program or another file. An id such as "-Nx3" or "+44 20" cannot.
FORMULA = r"^[=@\t\r]|^[+-]."
FORMULA_WITH_CALL = r"(?s)^[=\t\r]|^[@+-].*[(|!\[]"


def as_text_in_spreadsheets(frame: pl.DataFrame, guarded: str) -> pl.DataFrame:
    """The frame with an apostrophe before each name and cell that matches `guarded`.

    A spreadsheet then shows such a cell as text, and does not run it. Numbers are left alone.
    """
    text = pl.col(pl.String)
    risky = text.str.contains(guarded) & text.cast(pl.Float64, strict=False).is_null()
    safe = by_position(frame).with_columns(pl.col(pl.Categorical, pl.Enum).cast(str))
    safe = safe.with_columns(pl.when(risky).then("'" + text).otherwise(text).name.keep())
    safe.columns = [f"'{name}" if re.match(guarded, name) else name for name in frame.columns]
    return safe


def write_csv(
    frames: Iterable[pl.DataFrame],
    file: IO[bytes],
    separator: str = ",",
    header: bool = True,
    guarded: str = FORMULA,
) -> None:
    """Write the frames as one CSV table, each at once, so that a pipe's reader need not wait."""
    for i, frame in enumerate(frames):
        safe = as_text_in_spreadsheets(frame, guarded)
        file.write(safe.write_csv(include_header=header and i == 0, separator=separator).encode())
        file.flush()


def write_json_lines(frames: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    """Write an object for each row, and each frame at once."""
    for frame in frames:
        file.write(frame.write_ndjson().encode())
        file.flush()


def _write_parquet(frames: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    # Polars cannot append to a Parquet file, but it can stream several into one.
    with tempfile.TemporaryDirectory() as folder:
        parts = []
        for i, frame in enumerate(frames):
            parts.append(Path(folder) / f"{i}.arrow")
            frame.write_ipc(parts[-1])
        (pl.scan_ipc(parts, glob=False) if parts else pl.LazyFrame()).sink_parquet(file)


def _arff_word(text: str) -> str:
    """A name or a category as ARFF writes it: within quotes, unless it is plain."""
    if re.fullmatch(r"[\w.+-]+", text):
        return text
    escaped = re.sub(r"(['\\%])", r"\\\1", text)
    return "'" + escaped.replace("\n", r"\n").replace("\r", r"\r") + "'"


def _write_arff(frames: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    for i, frame in enumerate(frames):
        header, cells = ["@relation skewstream"], []
        for name, column in zip(frame.columns, by_position(frame), strict=True):
            dtype, kind = column.dtype, "numeric"
            if isinstance(dtype, pl.Enum):
                words = pl.Series([_arff_word(category) for category in dtype.categories])
                column, kind = words.gather(column.to_physical()), "{" + ",".join(words) + "}"
            elif dtype == pl.Datetime:
                column, kind = column.dt.to_string("%Y-%m-%dT%H:%M:%S"), "date"
            header.append(f"@attribute {_arff_word(name)} {kind}")
            cells.append(column)
        if i == 0:
            file.write("\n".join([*header, "@data\n"]).encode())
        rows = frame_of(cells).write_csv(include_header=False, null_value="?", quote_style="never")
        file.write(rows.encode())


def write_frames(frames: Iterable[pl.DataFrame], path: AnyPath, guarded: str = FORMULA) -> None:
    """Write one table from its parts. In CSV, text that matches `guarded` gets an apostrophe."""
    writers: dict[str, Any] = {
        ".csv": partial(write_csv, guarded=guarded),
        ".tsv": partial(write_csv, separator="\t", guarded=guarded),
        ".jsonl": write_json_lines,
        ".parquet": _write_parquet,
        ".arff": _write_arff,
    }
    name = Path(path).name.lower()
    if (writer := writers.get(Path(name.removesuffix(".gz")).suffix)) is None:
        raise InputError(
            f"{path}: the name must end in one of {', '.join(writers)}, or that and .gz"
        )
    with atomic_write(path) as file:
        if name.endswith(".gz"):
            with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file) as compressed:
                writer(frames, compressed)
        else:
            writer(frames, file)
