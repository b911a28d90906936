"""A report as sections of text, tables and figures, and its rendering."""

import base64
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
import matplotlib as mpl
import polars as pl
from matplotlib.figure import Figure

import skewstream
from skewstream.disk import atomic_write
from skewstream.formats.writing import write_frames
from skewstream.reports.folder import PAGE, ReportFolder
from skewstream.reports.tables import Table

FIGURE_FORMATS = ("png", "pdf", "svg")

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
)


@dataclass
class Picture:
    name: str
    caption: str
    figure: Figure

    def rendered(self, kind: str) -> bytes:
        file = io.BytesIO()
        # An SVG keeps its text as text, so the browser supplies the glyphs that Matplotlib lacks.
        with mpl.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            self.figure.savefig(file, format=kind)
        return file.getvalue()

    @property
    def url(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.rendered("svg")).decode()


@dataclass
class Code:
    text: str


@dataclass
class Bullets:
    items: Sequence[str]


@dataclass
class Explorer:
    """The curves of whichever stream the reader picks, drawn in the browser."""

    data: dict[str, Any]


@dataclass
class Section:
    """Its parts are paragraphs of plain text, further sections, and the classes above."""

    title: str
    parts: list[Any] = field(default_factory=list)
    folded: bool = False

    def walk(self) -> Iterator[Any]:
        for part in self.parts:
            yield from part.walk() if isinstance(part, Section) else [part]


def write_page(
    page: Section, files: dict[str, pl.DataFrame], folder: ReportFolder, figures: str | None
) -> Path:
    """Write the data `files`, each named table as CSV and LaTeX, any figures, and the page."""
    with folder.new_report() as drafts:
        for name, frame in files.items():
            write_frames([frame], drafts / name)
        for part in page.walk():
            if isinstance(part, Table) and part.name:
                write_frames([part.frame], drafts / "tables" / f"{slug(part.name)}.csv")
                _write(drafts / "tables" / f"{slug(part.name)}.tex", part.latex().encode())
            if isinstance(part, Picture) and figures:
                _write(drafts / "figures" / f"{slug(part.name)}.{figures}", part.rendered(figures))
        template = _TEMPLATES.get_template("page.html")
        _write(drafts / PAGE, template.render(page=page, version=skewstream.__version__).encode())
    return folder.path / PAGE


def slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:80]


def _write(path: Path, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)
