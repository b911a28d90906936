"""What commands print. Users' text is made printable first, so it cannot steer the terminal."""

import shlex
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl
from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from skewstream.errors import printable
from skewstream.formats.table import by_position
from skewstream.jit.clock import on_first_compilation
from skewstream.progress import messages
from skewstream.reports.folder import ReportFolder
from skewstream.reports.tables import ReportTable
from skewstream.streams.base import Stream
lazy from skewstream.reports.saving import write_report

results = Console(highlight=False, markup=False, emoji=False)

_WIDTH_OF_A_PIPE = 250  # A pipe has no width of its own, so nothing need be folded there.


def announce_compilation() -> None:
    """Have the first compilation of a kernel, if there is one, explain the wait."""
    on_first_compilation(
        lambda: messages.print("Compiling kernels; this happens on first use only.")
    )


def command_line() -> str:
    """Return the command as the user could type it again."""
    return shlex.join(["skewstream", *sys.argv[1:]])


def say(*lines: str) -> None:
    """Print results on standard output."""
    for line in lines:
        results.print(printable(line), soft_wrap=True)


def show(table: ReportTable) -> None:
    """Print a table on standard output, with its best values in bold."""
    shown = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in table.headings():
        shown.add_column(
            Text(printable(heading.text)),
            justify="right" if heading.is_number else "left",
            overflow="fold",
        )
    for row in table.rows():
        shown.add_row(*(Text(printable(cell.text), "bold" if cell.is_best else "") for cell in row))
    console = results if results.is_terminal else Console(width=_WIDTH_OF_A_PIPE)
    console.print(shown)


def introduce(stream: Stream) -> None:
    """Print a stream's name and length, and how it was read."""
    say(f"{stream.name}: {stream.require_end():,} rows", *(f"  {note}" for note in stream.notes))


def save(findings: Any, folder: ReportFolder, figures: str | None) -> None:
    """Write the report of an evaluation or a diagnosis, and say where it is."""
    say(f"Wrote {write_report(findings, folder, figures, command_line())} and its tables.")


def tell(*lines: str) -> None:
    """Print remarks on standard error, so that they do not mix with the results."""
    for line in lines:
        messages.print(printable(line))


def safe_for_terminal(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """On a terminal, ids and labels lose their control codes. A file or a pipe gets them whole."""
    for frame in frames:
        if sys.stdout.isatty():
            names, frame = frame.columns, by_position(frame)
            frame = frame.with_columns(pl.col(pl.String).str.replace_all(r"\p{Cc}", " "))
            frame.columns = list(map(printable, names))
        yield frame
