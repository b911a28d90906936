"""The commands `learn`, `predict`, `configure` and `status`, which work on a state file."""

import json
import re
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from skewstream.cli.options import DELAY_HELP, MODEL_HELP, Source, reads_tables
from skewstream.errors import InputError
lazy from skewstream.calls import parse_call
lazy from skewstream.cli import output
lazy from skewstream.formats.json_rows import JsonLinesTable, JsonTable
lazy from skewstream.formats.writing import (
    FORMULA_WITH_CALL,
    write_csv,
    write_frames,
    write_json_lines,
)
lazy from skewstream.live.agreement import contradiction
lazy from skewstream.live.answers import Extras, with_reasons_as_text
lazy from skewstream.live.piping import TableAnswerer
lazy from skewstream.live.scorer import LiveModel
lazy from skewstream.locks import FairLock
lazy from skewstream.registry import name_of
lazy from skewstream.reports import status as report
lazy from skewstream.reports.folder import ReportFolder, require_replaceable_table
lazy from skewstream.reports.page import write_page
lazy from skewstream.reports.status import counted
lazy from skewstream.streams.scenarios.lookup import scenario
lazy from skewstream.streams.sources import names_scenario

StateFileOption = Annotated[
    Path, Option(metavar="FILE", dir_okay=False, help="The model's state file.")
]
FeaturesOption = Annotated[
    bool, Option("--features", help="Add the history features that each row was served.")
]
ExplainOption = Annotated[bool, Option("--explain", help="Add the main reasons for each answer.")]

_ALARMS_SHOWN, _DAYS_SHOWN, _FEATURES_SHOWN = 10, 7, 10
# The columns that can follow `prediction`. A history feature's name starts with its entity's.
_ANSWER_COLUMN = "probability|reasons$|hour of day$|day of week$|.*: "


def open_state(state: Path, delay: str | None = None, **reading: Any) -> LiveModel:
    """Open a state file, and tell the user if that means compiling or waiting."""
    output.announce_compilation()
    return LiveModel.open(state, delay, _say_why_it_waits, **reading)


def _say_why_it_waits() -> None:
    output.tell("Waiting for another process, which is writing the state.")


def _named_source(source: str) -> Any:
    """What a command's SOURCE stands for, as `LiveModel` takes it."""
    return scenario(source) if names_scenario(source) else source


@reads_tables
def learn(
    source: Source,
    state: StateFileOption,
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
    overrule: Annotated[
        bool, Option("--overrule", help="Go back to labels that have been corrected since.")
    ] = False,
    new_classes: Annotated[
        bool, Option("--new-classes", help="Let auto take an unknown label as a further class.")
    ] = False,
) -> None:
    """Teach a saved model labelled rows, or the late or corrected labels of rows that it knows."""
    output.announce_compilation()
    live = fresh = LiveModel(
        model or "auto",
        max_waiting=max_waiting,
        seed=1 if seed is None else seed,
        delay=delay or 0,
        **reading,
    )
    table = live.table_of(_named_source(source))  # A pipe is read to its end before any turn.
    counts = None
    if not state.exists():
        with FairLock(state, _say_why_it_waits):
            if not state.exists():  # Another process may have made it meanwhile.
                counts = live.learn(table)
                live.save(state)
    if counts is None:
        with open_state(state, delay, **reading) as live:
            model_name = name_of(fresh.model) if model else None
            _require_same_settings(state, live, model_name, max_waiting, seed)
            counts = live.learn(table, overrule, new_classes)
    queued = {"held": live.n_held, "in_line": live.n_in_line}
    output.say(*live.notes, *counted({**counts, **queued}) or ["There was nothing to learn."])


def _require_same_settings(
    state: Path, live: LiveModel, model_name: str | None, max_waiting: int | None, seed: int | None
) -> None:
    """Refuse options for a new state that differ from those of the state that is there."""
    settings = {
        "model": (model_name, name_of(live.model)),
        "max-waiting": (max_waiting, live.max_waiting),
        "seed": (seed, live.model.seed_),
    }
    for option, (given, settled) in settings.items():
        if given is not None and given != settled:
            raise contradiction(state, option, settled, given)


@reads_tables
def predict(
    source: Source,
    state: StateFileOption,
    reading: dict[str, Any],
    file: Annotated[
        Path | None,
        Option(
            "-o", "--output", metavar="FILE", dir_okay=False, help="Standard output by default."
        ),
    ] = None,
    features: FeaturesOption = False,
    explain: ExplainOption = False,
) -> None:
    """Predict rows with a saved model. With --id, they wait in the state for their labels."""
    if file:
        if ".arff" in file.name.lower():
            raise InputError("predictions are written as .csv, .tsv, .jsonl or .parquet")
        require_replaceable_table(file, [source, state], _are_answers)
    with open_state(state, **reading) as live:
        table, n_expired = live.table_of(_named_source(source), once=True), live.totals["expired"]
        if table.is_pipe:
            live.make_room()
        extras = Extras(features, explain)
        answerer = TableAnswerer(live, table, extras, lambda error: output.tell(f"Error: {error}"))
        flat_frames = map(with_reasons_as_text, answerer.frames())
        if file:
            has_lists = not re.search(r"\.[ct]sv(\.gz)?$", file.name.lower())
            write_frames(answerer.frames() if has_lists else flat_frames, file, FORMULA_WITH_CALL)
        elif isinstance(table, JsonLinesTable) and table.is_pipe:
            for replies in answerer.dicts():
                lines = (json.dumps(reply, separators=(",", ":")) for reply in replies)
                print(*lines, sep="\n", flush=True)
        elif isinstance(table, JsonTable):
            write_json_lines(output.safe_for_terminal(answerer.frames()), sys.stdout.buffer)
        else:
            frames = output.safe_for_terminal(flat_frames)
            write_csv(frames, sys.stdout.buffer, guarded=FORMULA_WITH_CALL)
        answerer.counts["expired"] = live.totals["expired"] - n_expired
    output.tell(*table.notes, *counted(answerer.counts))
    if n_refused := answerer.counts["refused"]:
        raise InputError(
            f"{n_refused:,} of the rows got no answer. The first: {answerer.first_error}"
        )


def _are_answers(columns: list[str]) -> bool:
    """Whether a file with these columns is an earlier output of `predict`, and may be replaced."""
    if "prediction" not in columns[:2]:  # Only an id may come before it.
        return False
    others = columns[columns.index("prediction") + 1 :]
    return bool(others) and all(re.match(_ANSWER_COLUMN, name) for name in others)


def configure(
    state: StateFileOption,
    settings: Annotated[
        list[str],
        Argument(
            metavar="NAME=VALUE", help="budget=0.005, cost_ratio=10, or objective=f1 or gmean."
        ),
    ],
) -> None:
    """Give a saved model another operating point. A running service or pipe takes it up at once."""
    goal = parse_call(f"configure({', '.join(settings)})")[1]
    with open_state(state) as live:
        live.set_params(**goal)
    output.say(f"The model is now {name_of(live.model)}.")


def status(
    state: StateFileOption,
    as_json: Annotated[bool, Option("--json", help="Print it all as JSON, for scripts.")] = False,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", file_okay=False, help="Where to write report.html and status.json."),
    ] = None,
) -> None:
    """Show a saved model's alarms, alerts, measures and the drift of its features."""
    output.announce_compilation()
    found = LiveModel.load(state).status()
    text = json.dumps(found, indent=1, allow_nan=False)
    if out:
        (folder := ReportFolder(out)).protect([state])
        page = write_page(report.status_page(found), {"status.json": text.encode()}, folder, None)
        (output.tell if as_json else output.say)(f"Wrote {page}.")
    if as_json:
        print(text)
        return
    output.say(report.headline(found), *report.count_lines(found), *found["history"])
    output.show(report.measures_table(found))
    output.say(*report.measures_notes(found))
    if found["days"]:
        output.show(report.days_table(found, _DAYS_SHOWN))
    if found["features"]:
        output.show(report.features_table(found, _FEATURES_SHOWN))
    alarms = sorted(found["alarms"], key=lambda alarm: not alarm["is_active"])
    n_shown = max(sum(alarm["is_active"] for alarm in alarms), _ALARMS_SHOWN)
    lines = [f"  {report.alarm_line(alarm)}" for alarm in alarms[:n_shown]]
    output.say("Alarms, in UTC:" if lines else "No alarm so far.", *lines)
