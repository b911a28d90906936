"""Saving an evaluation or a diagnosis to a folder."""

from pathlib import Path

from skewstream.disk import AnyPath
from skewstream.evaluation.result import Result
from skewstream.reports.evaluation import data_files, evaluation_page
from skewstream.reports.folder import ReportFolder
from skewstream.reports.page import require_figure_format, write_page
lazy from skewstream.diagnosis.result import Diagnosis
lazy from skewstream.reports.diagnosis import diagnosis_page


def save_report(
    findings: Result | Diagnosis,
    folder: AnyPath,
    figures: str | None = None,
    command: str | None = None,
) -> Path:
    """Write an evaluation or a diagnosis to a folder, as tables and one page.

    The page, `report.html`, opens offline. All of an earlier report in the folder is replaced, and
    nothing else is: if a file of yours is in the way, an `InputError` is raised.

    Parameters
    ----------
    findings : Result or Diagnosis
        What `evaluate` or `diagnose` returned.
    folder : str or path
        Where to write. It is made if it does not exist.
    figures : {"png", "pdf", "svg"}, default=None
        If given, each figure is also saved in this format, in the subfolder `figures`.
    command : str, default=None
        The command that the page shows as the way to repeat the work.

    Returns
    -------
    Path
        The path of the page.

    Examples
    --------
    >>> import tempfile
    >>> import skewstream as ss
    >>> result = ss.evaluate("StaticIm10(n_rows=2000)", "uob")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_report(result, folder).name
    'report.html'
    """
    return write_report(findings, ReportFolder(folder), figures, command)


def write_report(
    findings: Result | Diagnosis, folder: ReportFolder, figures: str | None, command: str | None
) -> Path:
    """Do the work of `save_report`, in a folder that may hold drafts already."""
    require_figure_format(figures)
    if isinstance(findings, Result):
        folder.protect(stream.path for stream in findings.streams.values())
        return write_page(evaluation_page(findings, command), data_files(findings), folder, figures)
    folder.protect([findings.stream.path])
    files = {"blocks.csv": findings.blocks, "events.csv": findings.events}
    files["tables/marks.csv"] = findings.marks
    return write_page(diagnosis_page(findings, command), files, folder, figures)
