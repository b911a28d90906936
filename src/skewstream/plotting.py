"""The look that all figures share. They are made without pyplot, so they need no display."""

from collections.abc import Iterable, Mapping
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from skewstream.colours import COLOURS

MAJORITY_COLOUR, MINORITY_COLOUR = "#B8BEC6", COLOURS[1]
_DASHES = ("-", "--", ":", "-.")
_LONGEST_LABEL = 60


def plain(text: object) -> str:
    """Users' text, safe from being read as a formula."""
    shown = "".join(c if c.isprintable() else " " for c in str(text))
    shown = shown if len(shown) <= _LONGEST_LABEL else shown[: _LONGEST_LABEL - 1] + "…"
    return shown.replace("$", r"\$")


def new_figure(
    rows: int = 1, columns: int = 1, height: float = 3.0, **options: Any
) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(9.0, height * rows), dpi=130, layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#E6E8EB", linewidth=0.7)
        axes.set_axisbelow(True)
    return figure, panels


def line_style(index: int) -> dict[str, Any]:
    round_number, place = divmod(index, len(COLOURS))
    return {"color": COLOURS[place], "linestyle": _DASHES[round_number % len(_DASHES)]}


def legend(axes: Axes, artists: Mapping[str, Any]) -> None:
    labels = [plain(label) for label in artists]
    columns = len(labels) // 15 + 1
    axes.legend(
        artists.values(),
        labels,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        ncols=columns,
    )


def shade(axes: Axes, spans: Iterable[tuple[float, float]]) -> None:
    for start, end in spans:
        axes.axvspan(start, end, color="#8892A0", alpha=0.18, linewidth=1, zorder=0)


def row_axis(axes: Axes) -> None:
    axes.set_xlabel("Row")
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
