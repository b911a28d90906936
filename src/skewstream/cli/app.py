"""The entry point. The commands' imports are lazy, so that `--help` is quick."""

import atexit
import gc
import sys
import warnings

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
def _options(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, help="Show the version."
    ),
) -> None:
    pass


def main() -> None:
    # Importing the libraries makes millions of lasting objects. The collector would go through them
    # again and again, and once more at the exit.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    usual = warnings.formatwarning
    warnings.formatwarning = lambda message, category, *place, **more: (
        f"Warning: {message}\n"
        if category is InputWarning
        else usual(message, category, *place, **more)
    )
    try:
        app(prog_name="skewstream")
    except InputError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(printable(f"Error: {place}{error.strerror or error}"))
    except MemoryError:
        sys.exit("Error: out of memory; try a smaller model, window or block")
