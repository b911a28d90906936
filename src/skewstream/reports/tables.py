"""A table as people read it: on a terminal, in a page, and in LaTeX."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from skewstream.evaluation.measures import TITLES
from skewstream.evaluation.protocol import POOLED_TITLES
from skewstream.wording import number

_HEADINGS = (
    TITLES
    | POOLED_TITLES
    | {"overall_gmean": "Overall G-mean", "alerts_per_day": "Alerts a day"}
    | {"interval": "95 % interval"}
)
_LATEX = {c: f"\\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "–": "--",
    "\n": " ",
}


class Cell(NamedTuple):
    text: str
    is_number: bool
    is_best: bool = False


@dataclass
class Table:
    """The highest value is marked in each of `best_down`'s columns, and across `best_across`."""

    frame: pl.DataFrame
    caption: str = ""
    name: str | None = None  # of its CSV and LaTeX files, if it gets any
    best_down: Sequence[str] = ()
    best_across: Sequence[str] = ()
    verbatim: Sequence[str] = ()  # headings that are users' names
    percentages: Sequence[str] = ()  # columns of shares
    rounded: Sequence[str] = ()  # columns of which three digits are enough

    def headings(self) -> list[Cell]:
        def heading(name: str) -> str:
            is_name = name in self.verbatim or name in self.best_across
            return (
                name
                if is_name
                else _HEADINGS.get(
                    name, name.replace("_", " ").replace("gmean", "G-mean").capitalize()
                )
            )

        return [
            Cell(heading(name), dtype.is_numeric()) for name, dtype in self.frame.schema.items()
        ]

    def rows(self) -> list[list[Cell]]:
        frame = self.frame.fill_nan(None)
        highest = {name: frame[name].max() for name in self.best_down if len(frame) > 1}
        rows = []
        for row in frame.iter_rows(named=True):
            across = max(
                (row[name] for name in self.best_across if row[name] is not None), default=None
            )
            best = highest | dict.fromkeys(self.best_across, across)
            rows.append(
                [
                    Cell(
                        self._text(name, value),
                        frame[name].dtype.is_numeric(),
                        value is not None and value == best.get(name),
                    )
                    for name, value in row.items()
                ]
            )
        return rows

    def latex(self) -> str:
        """For the booktabs package."""

        def line(cells: list[Cell]) -> str:
            texts = ((cell.text.translate(str.maketrans(_LATEX)), cell.is_best) for cell in cells)
            return (
                " & ".join(rf"\textbf{{{text}}}" if best else text for text, best in texts) + r" \\"
            )

        alignment = "".join("r" if cell.is_number else "l" for cell in self.headings())
        head = [
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            line(self.headings()),
            r"\midrule",
        ]
        return "\n".join([*head, *map(line, self.rows()), r"\bottomrule", "\\end{tabular}\n"])

    def _text(self, column: str, value: Any) -> str:
        if value is None:
            return "–"
        if column in self.percentages:
            return f"{100 * value:.3g}%" if value >= 1e-5 or not value else "<0.001%"
        if column in self.rounded:
            return number(value, 3)
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, float):
            return f"{value:.3f}" if abs(value) < 100 else f"{value:,.0f}"
        return f"{value:,}" if isinstance(value, int) else str(value)
