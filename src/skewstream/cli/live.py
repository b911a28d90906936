"""skewstream learn, predict and status"""

import re
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from skewstream.cli.options import DELAY_HELP, MODEL_HELP, Source, reads_tables
from skewstream.errors import InputError

State = Annotated[Path, Option(metavar="FILE", dir_okay=False, help="The model's state file.")]

_COUNTED = {
    "learned": "Rows learned",
    "repeated": "Skipped, as they were learned before",
    "unlabelled": "Not learned, as they have no label",
    "unknown": "Skipped, as their ids were never predicted or have expired",
    "held": "Labels held back until a row arrives at or after their time",
    "in line": "Labels in line until those of earlier rows come or are overdue",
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
    seed: Annotated[
        int | None, Option(metavar="N", min=0, help="For a new state's random draws; 1 by default.")
    ] = None,
    delay: Annotated[str | None, Option(metavar="DURATION", help=DELAY_HELP)] = None,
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
    from skewstream import registry
    from skewstream.cli import output
    from skewstream.live.scorer import LiveModel, lock_on
    from skewstream.live.serving import named_source
    from skewstream.live.setup import refusal

    output.announce_compilation()
    live = LiveModel(
        model or "auto",
        max_waiting=max_waiting,
        seed=1 if seed is None else seed,
        delay=delay or 0,
        **reading,
    )
    table = live.open(named_source(source))  # A pipe is read to its end before the lock is taken.
    with lock_on(state):
        if state.exists():
            wanted, live = live, LiveModel.load(state, delay, **reading)
            settings = {
                "model": (model and registry.name_of(wanted.model), registry.name_of(live.model)),
                "max-waiting": (max_waiting, live.max_waiting),
                "seed": (seed, live.model.seed_),
            }
            for option, (given, settled) in settings.items():
                if given is not None and given != settled:
                    raise refusal(state, option, settled, given)
        counts = live.learn(table)
        live.save(state)
    output.say(
        *live.notes,
        *_counted({**counts, "held": live.n_held, "in line": live.n_in_line})
        or ["There was nothing to learn."],
    )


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
    features: Annotated[
        bool, Option("--features", help="Add the history features that each row was served.")
    ] = False,
) -> None:
    """Predict rows with a saved model. With --id, they wait in the state for their labels."""
    from skewstream.cli import output
    from skewstream.formats.json_rows import JsonTable
    from skewstream.formats.writing import (
        FORMULA_WITH_CALL,
        write_csv,
        write_frames,
        write_json_lines,
    )
    from skewstream.live.serving import Server, named_source
    from skewstream.reports.folder import require_replaceable

    output.announce_compilation()
    if file:
        if ".arff" in file.name.lower():
            raise InputError("predictions are written as .csv, .tsv, .jsonl or .parquet")
        require_replaceable(file, [source, state], _are_answers)
    server = Server(state, reading)
    table = server.live.open(named_source(source), once=True)
    answers = server.answers(table, features)
    if file:
        write_frames(answers, file, FORMULA_WITH_CALL)
    elif isinstance(table, JsonTable):
        write_json_lines(output.safe_for_terminal(answers), sys.stdout.buffer)
    else:
        write_csv(output.safe_for_terminal(answers), sys.stdout.buffer, guarded=FORMULA_WITH_CALL)
    output.tell(*table.notes, *_counted({"expired": server.n_expired}))


def _are_answers(columns: list[str]) -> bool:
    """After any id, ours have only these columns, and then perhaps history features."""
    own = columns[columns.index("prediction") + 1 :] if "prediction" in columns[:2] else []
    is_ours = (re.match("probability|hour of day$|day of week$|.*: ", name) for name in own)
    return bool(own) and all(is_ours)


def status(state: State) -> None:
    """Show a saved model's running measures, waiting rows and drift alarms."""
    from skewstream.cli import output
    from skewstream.live.scorer import LiveModel
    from skewstream.registry import name_of
    from skewstream.reports.tables import Table

    live = LiveModel.load(state)
    schema, positive = live.model.schema_, live.model.encoder_.classes.labels[1]
    output.say(
        f"{name_of(live.model)}: {schema.target!r} = {positive!r}",
        *_counted({**live.totals, "held": live.n_held, "in line": live.n_in_line}),
        *(history.notes() if (history := live.state.setup.history) else ()),
        f"Rows waiting for a label: {live.n_waiting:,} of at most {live.max_waiting:,}",
    )
    output.show(Table(live.measures().drop("bac", "kappa")))
    alarms = ", ".join(f"{count:,}" for count in live.alarms[-10:])
    output.say(
        f"The latest drift alarms came at label {alarms}." if alarms else "No drift alarm so far."
    )
