"""Saving an evaluation or a diagnosis to a folder."""

from pathlib import Path

from skewstream.disk import AnyPath
from skewstream.errors import InputError
from skewstream.evaluation.result import Result
from skewstream.reports.evaluation import data_files, evaluation_page
from skewstream.reports.folder import ReportFolder
from skewstream.reports.page import FIGURE_FORMATS, write_page
lazy from skewstream.diagnosis.result import Diagnosis
lazy from skewstream.reports.diagnosis import diagnosis_page


def save_report(
    findings: Result | Diagnosis,
    folder: AnyPath,
    figures: str | None = None,
    command: str | None = None,
) -> Path:
    """Write the tables and `report.html`, whose path is returned.

    All of an earlier report in the folder is replaced, and nothing else is.

    Parameters
    ----------
    findings : Result or Diagnosis
        What to report.
    folder : str or path
        Where to write.
    figures : {"png", "pdf", "svg"}, default=None
        Also save each figure in this format.
    command : str, default=None
        The command that the page shows as the way to repeat the work.
    """
    return write_report(findings, ReportFolder(folder), figures, command)


def write_report(
    findings: Result | Diagnosis, folder: ReportFolder, figures: str | None, command: str | None
) -> Path:
    if figures not in (None, *FIGURE_FORMATS):
        raise InputError(f"figures must be one of {', '.join(FIGURE_FORMATS)}, not {figures!r}")
    if isinstance(findings, Result):
        folder.protect(stream.path for stream in findings.streams.values())
        return write_page(evaluation_page(findings, command), data_files(findings), folder, figures)
    folder.protect([findings.stream.path])
    files = {"blocks.csv": findings.blocks, "events.csv": findings.events}
    files["tables/marks.csv"] = findings.marks
    return write_page(diagnosis_page(findings, command), files, folder, figures)
