"""The parts of a page that are only text, and the page itself as HTML."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import jinja2

import skewstream

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
# Bokeh defines each object where it first names it, so the keys must keep their order.
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


@dataclass
class Alarms:
    """Those that are active, which stand out; or else a line that there are none."""

    items: Sequence[str]


@dataclass
class Verdict:
    """The paragraphs that a reader should see first."""

    items: Sequence[str]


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
    """Its parts are paragraphs of plain text, further sections, tables, pictures, charts
    and the classes above.
    """

    title: str
    parts: list[Any] = field(default_factory=list)
    folded: bool = False

    def walk(self) -> Iterator[Any]:
        for part in self.parts:
            yield from part.walk() if isinstance(part, Section) else [part]


def as_html(page: Section) -> str:
    library = next((part.library for part in page.walk() if hasattr(part, "library")), None)
    template = _TEMPLATES.get_template("page.html")
    return template.render(page=page, library=library, version=skewstream.__version__)
