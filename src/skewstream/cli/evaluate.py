"""`skewstream evaluate`, which compares models in a backtest."""

from contextlib import ExitStack
from functools import partial
from typing import IO, Annotated, Any

from typer import Argument, Option

import skewstream as ss
from skewstream.cli.compiling import compile_beside
from skewstream.cli.options import SOURCE_HELP, Delay, Figures, Models, Out, Seed, reads_tables
lazy from skewstream import registry
lazy from skewstream.adapters.any_model import agreed_positive
lazy from skewstream.cli import output
lazy from skewstream.formats.writing import write_csv
lazy from skewstream.jit.clock import on_first_compilation
lazy from skewstream.reports.folder import EVALUATION_FILES, PREDICTIONS, ReportFolder
lazy from skewstream.reports.rankings import detections, ranking, recall_by_class
lazy from skewstream.streams.sources import as_streams

_WINDOW_HELP = (
    "Rows, or a time such as 7d, for each point of a curve. By default, the chunk; or 1,000 rows "
    "of a scenario; or enough of a file to hold dozens of positives."
)
_WARM_UP_HELP = (
    "Rows, or a time, that are learned but not scored. By default, a file's rows until its late "
    "labels start to come."
)
_RANK_BY_HELP = "By default, gmean for a scenario; for a file pr_auc, or bac with many classes."


@reads_tables
def evaluate(
    sources: Annotated[list[str], Argument(metavar="SOURCE...", help=SOURCE_HELP)],
    reading: dict[str, Any],
    models: Models = None,
    window: Annotated[str | None, Option(metavar="DURATION", help=_WINDOW_HELP)] = None,
    warm_up: Annotated[str | None, Option(metavar="DURATION", help=_WARM_UP_HELP)] = None,
    rank_by: Annotated[str | None, Option(metavar="MEASURE", help=_RANK_BY_HELP)] = None,
    amount: Annotated[
        str | None, Option(metavar="COL", help="The money at stake in each row.")
    ] = None,
    top: Annotated[
        int | None, Option(metavar="N", min=1, help="Measure each day's N highest scores too.")
    ] = None,
    top_of: Annotated[
        str | None, Option(metavar="COL", help="For --top, count these customers and not rows.")
    ] = None,
    seed: Seed = 1,
    delay: Delay = "0",
    chunk: Annotated[
        int | None, Option(metavar="N", min=1, help="Predict N rows, then learn them.")
    ] = None,
    detectors: Annotated[
        list[str] | None,
        Option(
            "-d", "--detector", metavar="NAME", help="A name from `list detectors`. Repeatable."
        ),
    ] = None,
    predictions: Annotated[
        bool, Option("--predictions", help="Also write DIR/predictions.csv.")
    ] = False,
    out: Out = None,
    figures: Figures = None,
) -> None:
    """Compare models on streams. Each row is predicted before it is learned."""
    if (predictions or figures) and not out:
        raise ss.InputError("--predictions and --figures need --out")
    output.announce_compilation()
    on_first_compilation(
        lambda: compile_beside(models or registry.default_models(n_classes=2, with_baseline=False))
    )
    folder = ReportFolder(out) if out else None
    if folder:
        folder.prepare(
            [*EVALUATION_FILES, PREDICTIONS] if predictions else EVALUATION_FILES, sources
        )
    positive = agreed_positive(registry.named(models or (), registry.model).values())
    streams = as_streams(sources, ss.ReadOptions(**reading), positive)
    for stream in streams:
        output.introduce(stream)
    with ExitStack() as resources:
        sink: Any = False
        if folder and predictions:
            file = resources.enter_context(folder.draft(PREDICTIONS))
            sink = partial(_append_csv, file)
        result = ss.evaluate(
            streams,
            models,
            window=window,
            warm_up=warm_up,
            rank_by=rank_by,
            amount=amount,
            top=top,
            top_of=top_of,
            seed=seed,
            delay=delay,
            chunk=chunk,
            detectors=detectors or (),
            predictions=sink,
        )
        _show(result)
        if folder:
            output.save(result, folder, figures)


def _append_csv(file: IO[bytes], part: Any) -> None:
    write_csv([part], file, header=file.tell() == 0)


def _show(result: ss.Result) -> None:
    """Print each stream's tables, verdict and notes."""
    for name, standings in result.standings.items():
        if len(result.streams) > 1:
            output.say("", name)
        output.show(ranking(standings))
        if len(standings.labels) > 2:
            output.show(recall_by_class(standings))
        if table := detections(result, name):
            output.show(table)
        output.say(*result.verdict(name), *result.notes(name))
