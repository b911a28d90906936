"""The simple parts of a page, and the page itself as HTML.

`templates/page.html` tells the kinds of parts apart by the names of their classes.
"""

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
    """A live model's active alarms, which stand out, or a line that says there are none."""

    items: Sequence[str]


@dataclass
class Verdict:
    """The paragraphs that a reader should see first."""

    items: Sequence[str]


@dataclass
class Code:
    """Text that is shown as it is, such as a command."""

    text: str


@dataclass
class Bullets:
    """A list of remarks. An empty one is left out."""

    items: Sequence[str]


@dataclass
class Explorer:
    """The curves of whichever stream the reader picks, drawn in the browser."""

    data: dict[str, Any]


@dataclass
class Section:
    """A heading and what stands under it. A whole page is a section too.

    Its parts are paragraphs of plain text, further sections, tables, pictures, charts and the
    classes above. A `folded` section opens when it is clicked.
    """

    title: str
    parts: list[Any] = field(default_factory=list)
    folded: bool = False

    def walk(self) -> Iterator[Any]:
        """Yield the parts of this section and of all those within it, in order."""
        for part in self.parts:
            yield from part.walk() if isinstance(part, Section) else [part]


def as_html(page: Section) -> str:
    """Render a page as one file. Bokeh's script is included only if a chart needs it."""
    library = next((part.library for part in page.walk() if hasattr(part, "library")), None)
    template = _TEMPLATES.get_template("page.html")
    return template.render(page=page, library=library, version=skewstream.__version__)
