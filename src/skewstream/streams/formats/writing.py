"""Writing tables part by part, in the format that the file's name asks for."""

import gzip
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any

import polars as pl

from skewstream.disk import AnyPath, atomic_write
from skewstream.errors import InputError
from skewstream.schema import UNLABELLED
from skewstream.streams.base import Stream

_FORMULA = r"^[=@\t\r]|^[+-]."


def as_text_in_spreadsheets(frame: pl.DataFrame) -> pl.DataFrame:
    """With an apostrophe before any name or cell that a spreadsheet would run as a formula."""
    text = pl.col(pl.String)
    risky = text.str.contains(_FORMULA) & text.cast(pl.Float64, strict=False).is_null()
    safe = frame.with_columns(pl.when(risky).then("'" + text).otherwise(text).name.keep())
    return safe.rename(lambda name: f"'{name}" if re.match(_FORMULA, name) else name)


def write_csv(
    frames: Iterable[pl.DataFrame], file: IO[bytes], separator: str = ",", header: bool = True
) -> None:
    for i, frame in enumerate(frames):
        safe = as_text_in_spreadsheets(frame)
        file.write(safe.write_csv(include_header=header and i == 0, separator=separator).encode())
        file.flush()


def write_json_lines(frames: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    for frame in frames:
        file.write(frame.write_ndjson().encode())
        file.flush()


def _write_tsv(frames: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    write_csv(frames, file, "\t")


def _write_parquet(frames: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    # Polars cannot append to a Parquet file, but it can stream several into one.
    with tempfile.TemporaryDirectory() as folder:
        parts = []
        for i, frame in enumerate(frames):
            parts.append(Path(folder) / f"{i}.arrow")
            frame.write_ipc(parts[-1])
        (pl.scan_ipc(parts, glob=False) if parts else pl.LazyFrame()).sink_parquet(file)


def _arff_word(text: str) -> str:
    if re.fullmatch(r"[\w.+-]+", text):
        return text
    escaped = re.sub(r"(['\\%])", r"\\\1", text)
    return "'" + escaped.replace("\n", r"\n").replace("\r", r"\r") + "'"


def _write_arff(frames: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    for i, frame in enumerate(frames):
        header, cells = ["@relation skewstream"], []
        for name, dtype in frame.schema.items():
            column, kind = frame[name], "numeric"
            if isinstance(dtype, pl.Enum):
                words = pl.Series([_arff_word(category) for category in dtype.categories])
                column, kind = words.gather(column.to_physical()), "{" + ",".join(words) + "}"
            header.append(f"@attribute {_arff_word(name)} {kind}")
            cells.append(column.alias(name))
        if i == 0:
            file.write("\n".join([*header, "@data\n"]).encode())
        rows = pl.DataFrame(cells).write_csv(
            include_header=False, null_value="?", quote_style="never"
        )
        file.write(rows.encode())


_WRITERS = {
    ".csv": write_csv,
    ".tsv": _write_tsv,
    ".jsonl": write_json_lines,
    ".parquet": _write_parquet,
    ".arff": _write_arff,
}


def write_frames(frames: Iterable[pl.DataFrame], path: AnyPath) -> None:
    name = Path(path).name.lower()
    writer: Any = _WRITERS.get(Path(name.removesuffix(".gz")).suffix)
    if writer is None:
        raise InputError(
            f"{path}: the name must end in one of {', '.join(_WRITERS)}, or that and .gz"
        )
    with atomic_write(path) as file:
        zipped = gzip.GzipFile("", "wb", 1, file) if name.endswith(".gz") else nullcontext(file)
        with zipped as sink:
            writer(frames, sink)


def frames_of(stream: Stream) -> Iterator[pl.DataFrame]:
    """A stream's rows with their names, categories and labels back."""

    def decoded(name: str, codes: pl.Series, values: Iterable[Any]) -> pl.Series:
        texts = [str(value) for value in values]
        return pl.Series(name, texts, pl.Enum(texts)).gather(codes.cast(pl.Int64))

    stream.require_end()
    schema = stream.schema
    for X, y, *_ in stream.blocks():
        frame = pl.from_numpy(X, schema.names, orient="row").fill_nan(None)
        yield frame.with_columns(
            *(
                decoded(f.name, frame[f.name], f.categories)
                for f in schema.features
                if f.categories
            ),
            decoded(schema.target, pl.Series(y).replace(UNLABELLED, None), schema.classes),
        )


def write(stream: Stream, path: AnyPath, truth: Iterable[pl.DataFrame] | None = None) -> None:
    """Write a stream as .csv, .tsv, .jsonl, .parquet or .arff, after any columns of `truth`."""
    frames: Iterable[pl.DataFrame] = frames_of(stream)
    if ".arff" not in Path(path).name.lower() and all(
        type(c) is int for c in stream.schema.classes
    ):
        frames = (f.with_columns(f[:, -1].cast(pl.String).cast(pl.Int64)) for f in frames)
    if truth is not None:
        frames = (known.hstack(frame) for known, frame in zip(truth, frames, strict=True))
    write_frames(frames, path)
