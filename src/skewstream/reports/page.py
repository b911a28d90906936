"""A report's figures, and writing the report to its folder."""

import base64
import io
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl
lazy import matplotlib as mpl
lazy from matplotlib.figure import Figure

from skewstream.disk import atomic_write
from skewstream.errors import InputError
from skewstream.formats.writing import write_frames
from skewstream.reports.folder import PAGE, ReportFolder
from skewstream.reports.interactive import Curves
from skewstream.reports.parts import Section, as_html
from skewstream.reports.tables import ReportTable
lazy from skewstream.plotting import draw

FIGURE_FORMATS = ("png", "pdf", "svg")


@dataclass
class Picture:
    """A Matplotlib figure in a page. `name` is that of its file, if figures are saved too."""

    name: str
    caption: str
    figure: Figure

    def rendered(self, kind: str) -> bytes:
        """Return the figure as the content of a file, in one of FIGURE_FORMATS."""
        file = io.BytesIO()
        # An SVG keeps its text as text, so the browser supplies the glyphs that Matplotlib lacks.
        with mpl.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            self.figure.savefig(file, format=kind)
        return file.getvalue()

    @property
    def url(self) -> str:
        """The figure as a data URL, which keeps the page to one file."""
        return "data:image/svg+xml;base64," + base64.b64encode(self.rendered("svg")).decode()


def require_figure_format(figures: str | None) -> None:
    """Refuse a format in which figures are not saved. None asks for no figures."""
    if figures not in (None, *FIGURE_FORMATS):
        raise InputError(f"figures must be one of {', '.join(FIGURE_FORMATS)}, not {figures!r}")


def write_page(
    page: Section,
    files: Mapping[str, pl.DataFrame | bytes],
    folder: ReportFolder,
    figures: str | None,
) -> Path:
    """Write the data `files`, each named table as CSV and LaTeX, any figures, and the page."""
    with folder.new_report() as drafts:
        for name, content in files.items():
            if isinstance(content, bytes):
                _write(drafts / name, content)
            else:
                write_frames([content], drafts / name)
        for part in page.walk():
            if isinstance(part, ReportTable) and part.name:
                write_frames([part.frame], drafts / "tables" / f"{_file_stem(part.name)}.csv")
                _write(drafts / "tables" / f"{_file_stem(part.name)}.tex", part.latex().encode())
            if isinstance(part, Curves) and figures:
                part = Picture(part.name, part.caption, draw({"": part.chart}))
            if isinstance(part, Picture) and figures:
                _write(
                    drafts / "figures" / f"{_file_stem(part.name)}.{figures}",
                    part.rendered(figures),
                )
        _write(drafts / PAGE, as_html(page).encode())
    return folder.path / PAGE


def _file_stem(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:80]


def _write(path: Path, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)
