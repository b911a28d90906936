"""Saving an evaluation or a diagnosis to a folder."""

from pathlib import Path
from typing import TYPE_CHECKING

from skewstream.disk import AnyPath
from skewstream.errors import InputError
from skewstream.evaluation.result import Result
from skewstream.reports.evaluation import data_files, evaluation_page
from skewstream.reports.page import FIGURE_FORMATS, write_page

if TYPE_CHECKING:
    from skewstream.diagnosis.result import Diagnosis


def save_report(
    findings: "Result | Diagnosis",
    folder: AnyPath,
    figures: str | None = None,
    command: str | None = None,
) -> Path:
    """Write the tables and `report.html`, whose path is returned.

    With `figures`, each is also saved as "png", "pdf" or "svg". The page shows `command`.
    """
    if figures not in (None, *FIGURE_FORMATS):
        raise InputError(f"figures must be one of {', '.join(FIGURE_FORMATS)}, not {figures!r}")
    if isinstance(findings, Result):
        return write_page(
            evaluation_page(findings, command), data_files(findings), Path(folder), figures
        )
    from skewstream.reports.diagnosis import diagnosis_page  # slow to import

    files = {"blocks.csv": findings.blocks, "events.csv": findings.events}
    return write_page(diagnosis_page(findings, command), files, Path(folder), figures)
