"""`skewstream generate`, which writes a scenario's rows to a file."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import skewstream as ss
from skewstream.cli.options import OutputFile
lazy from skewstream.cli import output
lazy from skewstream.reports.folder import require_replaceable_table
lazy from skewstream.streams.scenarios.classic.stage import GENERATORS

_PAYMENT_COLUMNS = ["payment", "paid_at", "customer", "terminal", "amount", "known_at", "fraud"]


def generate(
    scenario: Annotated[
        str,
        Argument(metavar="SCENARIO", help="A name, with any (name=value, ...), or a TOML file."),
    ],
    file: OutputFile,
    truth: Annotated[
        bool,
        Option("--truth", help="Add each row's true type and cluster. They give the label away."),
    ] = False,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Also draw it around its first drift.")
    ] = None,
) -> None:
    """Write a scenario's rows to a file."""
    output.announce_compilation()
    stream = ss.scenario(scenario)
    if plot and plot.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ss.InputError("the name after --plot must end in .png, .pdf or .svg")
    if plot and isinstance(stream, ss.Payments):
        raise ss.InputError("payments have no picture; `skewstream diagnose` draws them")
    if truth and not isinstance(stream, ss.Scenario):
        raise ss.InputError("only the difficulty scenarios have true types and clusters")
    require_replaceable_table(file, [scenario], _look_generated)
    ss.write(stream, file, stream.truth() if truth and isinstance(stream, ss.Scenario) else None)
    if plot:
        stream.plot().savefig(plot)
    output.say(f"Wrote {stream.n_rows:,} rows of {stream.name} to {file}.")
    for span in stream.drift_spans:
        categories = ", ".join(
            f"{criterion} {value}" for criterion, value in span.categories.items()
        )
        output.say(f"  Drift over rows {span.start:,} to {span.end:,}, {span.speed}: {categories}")


def _look_generated(columns: list[str]) -> bool:
    """Whether a file with these columns seems to be this command's earlier output."""
    of_generators = (
        [*(feature.name for feature in generator.features), "y"]
        for generator in GENERATORS.values()
    )
    is_numbered = all(re.fullmatch(r"x\d+|y|type|cluster", name) for name in columns)
    return columns == _PAYMENT_COLUMNS or is_numbered or columns in of_generators
