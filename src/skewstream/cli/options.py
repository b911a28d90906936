"""The arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

SOURCE_HELP = "A data file or folder, - for standard input, or a scenario's name or TOML file."
MODEL_HELP = "A name from `list models`, or your own module:Class; either with (name=value, ...)."

Source = Annotated[str, Argument(metavar="SOURCE", help=SOURCE_HELP)]
Models = Annotated[
    list[str] | None, Option("-m", "--model", metavar="MODEL", help=MODEL_HELP + " Repeatable.")
]
Out = Annotated[
    Path | None,
    Option(metavar="DIR", file_okay=False, help="Where to write the tables and report.html."),
]
OutputFile = Annotated[
    Path,
    Option(
        "-o",
        "--output",
        metavar="FILE",
        dir_okay=False,
        help=".csv, .tsv, .jsonl or .parquet, or .arff for a scenario; add .gz to compress.",
    ),
]
DELAY_HELP = "Labels come that late: a number of rows or, with --time, a time such as 7d."
Delay = Annotated[str, Option(metavar="DURATION", help=DELAY_HELP)]
Figures = Annotated[
    Literal["png", "pdf", "svg"] | None, Option(help="Also save each figure to DIR/figures.")
]
Seed = Annotated[int, Option(metavar="N", min=0, help="For the models' random draws.")]

# For each field of `ReadOptions`: its type, the placeholder of its value, and its help.
_READ_OPTIONS: dict[str, tuple[Any, str | None, str]] = {
    "target": (
        str,
        "COL",
        "The label. By default, a column named class, label, target or y, or the last.",
    ),
    "positive": (str, "LABEL", "The class of interest. By default, the rarest."),
    "negative": (str, "LABEL", "The usual class. All other labels are the positive class."),
    "ignore": (list[str], "COL", "Leave a column out. Repeatable."),
    "categorical": (list[str], "COL", "Take a column as categories. Repeatable."),
    "keep": (list[str], "COL", "Use a column although it looks like an id or a time. Repeatable."),
    "id": (str, "COL", "The rows' ids."),
    "time": (str, "COL", "When each row arrived."),
    "label_time": (str, "COL", "When each row's label became known."),
    "negative_after": (str, "DURATION", "A row without a label by then, as in 30d, is negative."),
    "entity": (
        list[str],
        "COL",
        "A customer or terminal that was not found by itself. Repeatable.",
    ),
    "history": (
        bool,
        None,
        "Whether to make features from entities' past and the time; yes by default.",
    ),
    "sort": (bool, None, "Put the rows in the order of --time."),
    "time_format": (str, "FORMAT", "Such as %d/%m/%Y, where dates are ambiguous."),
    "separator": (str, "CHAR", "Between fields, if it is not found by itself."),
    "decimal": (str, "CHAR", "The decimal mark, where numbers are ambiguous."),
    "missing": (list[str], "TEXT", "Another mark for a missing value. Repeatable."),
    "header": (bool, None, "Whether there is a header, if it is not found by itself."),
    "encoding": (str, "NAME", "Such as cp1252, for a file that is not UTF-8."),
}


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command an option for each field of `ReadOptions`.

    Typer reads a command's options from its signature. So the parameter `reading` is replaced there
    by those options, and the command receives in it the ones that the user gave.
    """

    @functools.wraps(command)
    def with_reading(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in _READ_OPTIONS}
        command(
            **arguments, reading={name: value for name, value in given.items() if value is not None}
        )

    declared = inspect.signature(command).parameters
    parameters = [parameter for name, parameter in declared.items() if name != "reading"]
    for name, (kind, metavar, text) in _READ_OPTIONS.items():
        flag = "--" + name.replace("_", "-")
        if name in ("header", "history"):
            flag += f"/--no-{name}"
        option = Option(flag, metavar=metavar, help=text, show_default=False)
        annotation: Any = Annotated[kind | None, option]
        parameters.append(
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
            )
        )
    with_reading.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_reading.__annotations__ = {
        parameter.name: parameter.annotation for parameter in parameters
    }
    return with_reading
