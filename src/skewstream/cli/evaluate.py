"""skewstream evaluate"""

from contextlib import ExitStack
from typing import Annotated, Any

from typer import Argument, Option

from skewstream.cli.options import SOURCE_HELP, Delay, Figures, Models, Out, Seed, reads_tables

_SHOWN = ("gmean", "recall", "specificity", "precision", "f1", "pr_auc")


@reads_tables
def evaluate(
    sources: Annotated[list[str], Argument(metavar="SOURCE...", help=SOURCE_HELP)],
    reading: dict[str, Any],
    models: Models = None,
    window: Annotated[
        int | None, Option(metavar="N", min=1, help="Rows per window: 1,000, or the chunk.")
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
    import skewstream as ss
    from skewstream.adapters.any_model import agreed_positive
    from skewstream.cli import output
    from skewstream.formats.writing import write_csv
    from skewstream.reports.evaluation import detections, ranking
    from skewstream.reports.folder import EVALUATION_FILES, PREDICTIONS, ReportFolder
    from skewstream.streams.sources import as_streams

    if (predictions or figures) and not out:
        raise ss.InputError("--predictions and --figures need --out")
    output.announce_compilation()
    folder = ReportFolder(out) if out else None
    if folder:
        folder.prepare([*EVALUATION_FILES, *([PREDICTIONS] if predictions else [])], sources)
    positive = agreed_positive(map(ss.model, models or ()))
    streams = as_streams(sources, ss.ReadOptions(**reading), positive)
    for stream in streams:
        output.introduce(stream)
    with ExitStack() as stack:
        sink: Any = False
        if folder and predictions:
            file = stack.enter_context(folder.draft(PREDICTIONS))
            sink = lambda part: write_csv([part], file, header=not file.tell())  # noqa: E731
        result = ss.evaluate(
            streams,
            models,
            window=window,
            seed=seed,
            delay=delay,
            chunk=chunk,
            detectors=detectors or (),
            predictions=sink,
        )
        for name in result.streams:
            if len(streams) > 1:
                output.say("", name)
            for table in filter(None, (ranking(result, name, _SHOWN), detections(result, name))):
                output.show(table)
            output.say(*result.notes(name))
        if folder:
            output.save(result, folder, figures)
