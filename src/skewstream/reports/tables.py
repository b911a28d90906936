"""A table as people read it: on a terminal, in a page, and in LaTeX."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from skewstream.evaluation.measures import POOLED_TITLES, TITLES
from skewstream.wording import number

_HEADINGS = {
    **TITLES,
    **POOLED_TITLES,
    "overall_gmean": "Overall G-mean",
    "alerts_per_day": "Alerts a day",
    "interval": "95 % interval",
}
_LATEX_ESCAPES = {c: f"\\{c}" for c in "&%$#_{}"} | {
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


class TableCell(NamedTuple):
    """A heading or a value as it is shown. Numbers are set right, and the best in bold."""

    text: str
    is_number: bool
    is_best: bool = False


@dataclass
class ReportTable:
    """A frame with a caption, and with what it takes to show its values to people."""

    frame: pl.DataFrame
    caption: str = ""
    name: str | None = None  # of its CSV and LaTeX files, if it gets any
    best_down: Sequence[str] = ()  # columns in each of which the highest value is marked
    best_across: Sequence[str] = ()  # columns across which each row's highest value is marked
    verbatim: Sequence[str] = ()  # columns whose names come from users, and are shown as they are
    percentages: Sequence[str] = ()  # columns of shares
    rounded: Sequence[str] = ()  # columns of which three digits are enough

    def headings(self) -> list[TableCell]:
        return [
            TableCell(self._heading(name), dtype.is_numeric())
            for name, dtype in self.frame.schema.items()
        ]

    def rows(self) -> list[list[TableCell]]:
        frame = self.frame.fill_nan(None)
        highest = {name: frame[name].max() for name in self.best_down if len(frame) > 1}
        rows = []
        for row in frame.iter_rows(named=True):
            compared = [row[name] for name in self.best_across if row[name] is not None]
            best = highest | dict.fromkeys(self.best_across, max(compared, default=None))
            cells = []
            for name, value in row.items():
                is_number = frame[name].dtype.is_numeric()
                is_best = value is not None and value == best.get(name)
                cells.append(TableCell(self._text(name, value), is_number, is_best))
            rows.append(cells)
        return rows

    def latex(self) -> str:
        """Return the table as a LaTeX `tabular`, which needs the booktabs package."""
        alignment = "".join("r" if cell.is_number else "l" for cell in self.headings())
        lines = [
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            _latex_line(self.headings()),
            r"\midrule",
            *map(_latex_line, self.rows()),
            r"\bottomrule",
            r"\end{tabular}",
        ]
        return "\n".join(lines) + "\n"

    def _heading(self, column: str) -> str:
        if column in self.verbatim or column in self.best_across:
            return column
        spelt_out = column.replace("_", " ").replace("gmean", "G-mean").capitalize()
        return _HEADINGS.get(column, spelt_out)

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


def _latex_line(cells: list[TableCell]) -> str:
    texts = []
    for cell in cells:
        text = cell.text.translate(str.maketrans(_LATEX_ESCAPES))
        texts.append(rf"\textbf{{{text}}}" if cell.is_best else text)
    return " & ".join(texts) + r" \\"
