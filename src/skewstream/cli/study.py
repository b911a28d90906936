"""`skewstream study`, which runs many models on many streams and compares them."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import skewstream as ss
from skewstream.cli.options import MODEL_HELP, Figures
lazy from skewstream.cli import output
lazy from skewstream.studies.report.comparison import measures_for, ranks_table
lazy from skewstream.studies.report.groups import widest_groups
lazy from skewstream.studies.report.page import window_notes

_MODEL_HELP = (
    f"{MODEL_HELP} It joins the study's own; name any of those, and only the named run. Repeatable."
)
_MOST_FAILURES_SHOWN = 10


def study(
    definition: Annotated[
        str, Argument(metavar="STUDY", help="difficulty, chunk, survey, or a TOML file.")
    ],
    out: Annotated[
        Path,
        Option(metavar="DIR", file_okay=False, help="Where results are kept, and found again."),
    ],
    only: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Only the streams that match. Repeatable.")
    ] = None,
    models: Annotated[
        list[str] | None, Option("-m", "--model", metavar="MODEL", help=_MODEL_HELP)
    ] = None,
    jobs: Annotated[
        int | None, Option(metavar="N", min=1, help="Local processes; one per core by default.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster instead.")
    ] = None,
    rank_by: Annotated[
        list[str] | None, Option(metavar="MEASURE", help="Instead of the study's own. Repeatable.")
    ] = None,
    figures: Figures = None,
) -> None:
    """Run many models on many streams, and compare them. A rerun does only what is missing."""
    if jobs and scheduler:
        raise ss.InputError("give --jobs or --scheduler, not both")
    output.announce_compilation()
    defined = ss.Study.load(definition).with_models(models or ())
    result = ss.run_study(
        replace(defined, rank_by=rank_by or defined.rank_by),
        out,
        only=only or (),
        jobs=jobs or -1,
        scheduler=scheduler,
        figures=figures,
        command=output.command_line(),
    )
    groups = widest_groups(result)
    for title, summary in groups.items():
        if len(groups) > 1:
            output.say(f"{title.capitalize()}:")
        output.show(ranks_table(title, summary, measures_for(result, summary)))
    output.say(
        *window_notes(result.summary),
        f"{len(result.runs):,} runs, of which {result.n_reused:,} were already stored.",
        f"Wrote {out / 'report.html'} and its tables.",
    )
    if len(result.failures):
        for stream, model, seed, error, _ in result.failures.head(_MOST_FAILURES_SHOWN).rows():
            output.tell(f"Failed: {model} on {stream}, seed {seed}: {error}")
        output.tell(f"{len(result.failures):,} runs failed; see {out / 'failures.csv'}.")
        raise Exit(1)
