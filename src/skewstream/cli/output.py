"""What commands print, and where they may write."""

import shlex
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

import skewstream
from skewstream.errors import InputError
from skewstream.jit.clock import on_first_compilation
from skewstream.progress import messages
from skewstream.reports.tables import Table
from skewstream.streams.base import Stream

results = Console(highlight=False, markup=False, emoji=False)

_REPORT_FILES = (
    "summary",
    "windows",
    "predictions",
    "alarms",
    "detectors",
    "blocks",
    "events",
    "failures",
)


def announce_compilation() -> None:
    on_first_compilation(
        lambda: messages.print("Compiling kernels; this happens on first use only.")
    )


def command_line() -> str:
    return shlex.join(["skewstream", *sys.argv[1:]])


def say(*lines: str) -> None:
    for line in lines:
        results.print(_printable(line), soft_wrap=True)


def show(table: Table) -> None:
    shown = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in table.headings():
        shown.add_column(
            Text(heading.text), justify="right" if heading.is_number else "left", overflow="fold"
        )
    for row in table.rows():
        shown.add_row(
            *(Text(_printable(cell.text), "bold" if cell.is_best else "") for cell in row)
        )
    # A pipe has no width of its own, so nothing need be folded there.
    (results if results.is_terminal else Console(width=250)).print(shown)


def introduce(stream: Stream) -> None:
    say(f"{stream.name}: {stream.require_end():,} rows", *(f"  {note}" for note in stream.notes))


def save(findings: Any, folder: Path, figures: str | None) -> None:
    say(
        f"Wrote {skewstream.save_report(findings, folder, figures, command_line())} and its tables."
    )


def _printable(text: str) -> str:
    """Names from a file must not send control codes to the terminal."""
    return "".join(c if c.isprintable() else " " for c in text)


def refuse_overwriting(inputs: Iterable[str | Path], *outputs: Path | None) -> None:
    for source in map(Path, inputs):
        for output in outputs:
            if (
                output
                and _is_file(source)
                and (
                    source.resolve() == output.resolve()
                    or (output.exists() and source.samefile(output))
                )
            ):
                raise InputError(f"writing {output} would destroy an input; choose another place")


def _is_file(path: Path) -> bool:
    return len(path.name) < 256 and path.is_file()


def prepare_folder(folder: Path | None, inputs: Iterable[str]) -> None:
    """Fail now rather than after the work."""
    if folder:
        refuse_overwriting(
            inputs,
            *(folder / f"{name}.{kind}" for name in _REPORT_FILES for kind in ("csv", "parquet")),
        )
        folder.mkdir(parents=True, exist_ok=True)
