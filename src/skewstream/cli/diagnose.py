"""`skewstream diagnose`, which tells why a minority is hard and what drifted."""

from typing import Annotated, Any, Literal

from typer import Option

import skewstream as ss
from skewstream.cli.options import Delay, Figures, Out, Source, reads_tables
lazy from skewstream.cli import output
lazy from skewstream.reports.diagnosis import events_table
lazy from skewstream.reports.folder import DIAGNOSIS_FILES, ReportFolder
lazy from skewstream.streams.sources import as_stream


@reads_tables
def diagnose(
    source: Source,
    reading: dict[str, Any],
    block: Annotated[int, Option(metavar="N", min=10, help="Rows per block.")] = 2_000,
    distance: Annotated[
        Literal["hvdm", "euclidean", "standardised"], Option(help="For example types.")
    ] = "hvdm",
    delay: Delay = "0",
    out: Out = None,
    figures: Figures = None,
) -> None:
    """Tell why the minority is hard, and what drifted when."""
    output.announce_compilation()
    if out:
        ReportFolder(out).prepare(DIAGNOSIS_FILES, [source])
    stream = as_stream(source, ss.ReadOptions(**reading))
    output.introduce(stream)
    diagnosis = ss.diagnose(stream, block, distance, delay=delay)
    output.say("", *diagnosis.summary)
    if diagnosis.found_events:
        output.show(events_table(diagnosis))
    if out:
        output.save(diagnosis, ReportFolder(out), figures)
