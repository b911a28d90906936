"""skewstream learn, predict and status"""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from skewstream.cli.options import MODEL_HELP, Seed, Source, reads_tables
from skewstream.errors import InputError

State = Annotated[Path, Option(metavar="FILE", dir_okay=False, help="The model's state file.")]

_COUNTED = {
    "learned": "Rows learned",
    "repeated": "Skipped, as they were learned before",
    "unlabelled": "Skipped, as they have no label",
    "unknown": "Skipped, as their ids were never predicted or have expired",
    "predicted": "Rows predicted",
    "expired": "Rows that expired without a label",
    "alarms": "Drift alarms",
}


def _counted(counts: dict[str, int]) -> list[str]:
    return [f"{text}: {counts[name]:,}" for name, text in _COUNTED.items() if counts.get(name)]


@reads_tables
def learn(
    source: Source,
    state: State,
    reading: dict[str, Any],
    model: Annotated[
        str | None,
        Option(
            "-m", "--model", metavar="MODEL", help=f"For a new state; auto by default. {MODEL_HELP}"
        ),
    ] = None,
    seed: Seed = 1,
    max_waiting: Annotated[
        int | None,
        Option(
            metavar="N",
            min=1,
            help="For a new state: a predicted row waits for this many newer ones.",
        ),
    ] = None,
) -> None:
    """Teach a saved model labelled rows, or the late labels of rows that it has predicted."""
    from skewstream.cli import output
    from skewstream.live.scorer import LiveModel, lock_on
    from skewstream.live.serving import open_source, require_same_setup

    output.announce_compilation()
    table = open_source(source, reading)
    with lock_on(state):
        if state.exists():
            live = LiveModel.load(state, **reading)
            require_same_setup(live, state, model, max_waiting)
        else:
            live = LiveModel(model or "auto", max_waiting=max_waiting, seed=seed, **reading)
        counts = live.learn(table)
        live.save(state)
    output.say(*live.notes, *_counted(counts) or ["There was nothing to learn."])


@reads_tables
def predict(
    source: Source,
    state: State,
    reading: dict[str, Any],
    file: Annotated[
        Path | None,
        Option(
            "-o", "--output", metavar="FILE", dir_okay=False, help="Standard output by default."
        ),
    ] = None,
) -> None:
    """Predict rows with a saved model. With --id, they wait in the state for their labels."""
    from skewstream.cli import output
    from skewstream.live.serving import Server, open_source
    from skewstream.streams.formats.json_lines import JsonLinesTable
    from skewstream.streams.formats.writing import write_csv, write_frames, write_json_lines

    output.announce_compilation()
    output.refuse_overwriting([source, state], file)
    server = Server(state, reading)
    table = open_source(source, reading, once=True)
    if file and file.suffix.lower() == ".arff":
        raise InputError("predictions are written as .csv, .tsv, .jsonl or .parquet")
    if file:
        write_frames(server.answers(table), file)
    else:
        write = write_json_lines if isinstance(table, JsonLinesTable) else write_csv
        write(server.answers(table), sys.stdout.buffer)
    for line in _counted({"expired": server.n_expired}):
        output.messages.print(line)


def status(state: State) -> None:
    """Show a saved model's running measures, waiting rows and drift alarms."""
    from skewstream.cli import output
    from skewstream.learners.registry import name_of
    from skewstream.live.scorer import LiveModel
    from skewstream.reports.tables import Table

    live = LiveModel.load(state)
    schema, positive = live.model.schema_, live.model.encoder_.labels[1]
    output.say(
        f"{name_of(live.model)}: {schema.target!r} = {positive!r}",
        *_counted(live.totals),
        f"Rows waiting for a label: {live.n_waiting:,} of at most {live.max_waiting:,}",
    )
    output.show(Table(live.measures().drop("bac", "kappa")))
    alarms = ", ".join(f"{count:,}" for count in live.alarms[-10:])
    output.say(
        f"The latest drift alarms came at label {alarms}." if alarms else "No drift alarm so far."
    )
