"""The entry point. The commands' imports are lazy, so that `--help` is quick."""

import atexit
import gc
import sys
import warnings
from typing import Any

import typer

import skewstream
from skewstream.cli import (
    compiling,
    diagnose,
    evaluate,
    features,
    generate,
    listing,
    live,
    serve,
    study,
)
from skewstream.errors import InputError, InputWarning, printable

_OBJECTS_BETWEEN_COLLECTIONS = 200_000

app = typer.Typer(
    help="Classify imbalanced, drifting data streams.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    evaluate.evaluate,
    diagnose.diagnose,
    features.features,
    generate.generate,
    study.study,
    live.learn,
    live.predict,
    serve.serve,
    live.configure,
    live.status,
):
    app.command()(command)
app.command("compile")(compiling.compile_all)
app.command("list")(listing.list_names)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"skewstream {skewstream.__version__}")
        raise typer.Exit


@app.callback()
def _global_options(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, help="Show the version."
    ),
) -> None:
    pass  # `--version` does its work in its callback.


def _shorten_input_warnings() -> None:
    """Show warnings about the user's input without the file and line of our code."""
    format_as_usual = warnings.formatwarning

    def format_warning(
        message: Warning | str, category: type[Warning], *args: Any, **kwargs: Any
    ) -> str:
        if category is InputWarning:
            return f"Warning: {message}\n"
        return format_as_usual(message, category, *args, **kwargs)

    warnings.formatwarning = format_warning


def main() -> None:
    """Run the command. An error that a user can mend is shown as one line, not as a traceback."""
    # Importing the libraries makes millions of lasting objects. The collector would go through them
    # again and again, and once more at the exit.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    _shorten_input_warnings()
    try:
        app(prog_name="skewstream")
    except InputError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(printable(f"Error: {place}{error.strerror or error}"))
    except MemoryError:
        sys.exit("Error: out of memory; try a smaller model, window or block")
