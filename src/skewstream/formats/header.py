"""Finding a delimited file's separator, its header, and the line where its rows start."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import filterfalse, pairwise, takewhile
from typing import Any, NamedTuple

from skewstream.formats.text import first_lines

# The names that we give to a column with a blank heading, and to those of a file without a header.
UNNAMED, NUMBERED = "unnamed_", "column_"
SAMPLE_LINES = 200  # The layout is found from so many first lines.
_BODY_ROWS = 50  # The last so many of those show which columns are numeric.

# A comma comes last because it may well be a decimal mark in a file that has any of the others.
_SEPARATORS = "\t;|,"
_QUOTED_FIELD = re.compile(r'(?<![^\t;|, \n])"(?:[^"]|"")*+(?:"(?![^\t;|, \n])|\Z)')
_NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,\s']*(e[+-]?\d+)?|[+-]?inf(inity)?", re.IGNORECASE)
# What stands for a missing value among numbers, in lower case.
MISSING_NUMBERS = ("", "?", "na", "n/a", "nan", "null", "none", "#n/a", "<na>", "<null>")


class Layout(NamedTuple):
    """How a delimited file is laid out."""

    separator: str
    names: list[str]
    first_data_line: int
    notes: list[str]  # for the user, on what was guessed
    headings: Sequence[str] = ()  # as the header has them, if there is one


class _Row(NamedTuple):
    line: int
    next_line: int  # is further on than the next number if a quoted field has line breaks
    cells: list[str]


def split_rows(lines: Iterable[str], separator: str, strict: bool = True) -> Any:
    """A `csv.reader` of these lines. Unless it is `strict`, it puts up with stray quotes."""
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def find_layout(opening: str, separator: str | None, header: bool | None) -> Layout:
    """The layout that a file's first lines show. A `separator` or `header` that is given holds."""
    lines = [line + "\n" for line in first_lines(opening, SAMPLE_LINES).split("\n")[:SAMPLE_LINES]]
    separator = separator or _find_separator(lines)
    rows = _filled_rows(lines, separator)
    if not rows:
        return Layout(separator, [], 1, [])
    width = _usual_width(rows)[0]
    names_row = _find_header(rows, width, header)
    first = names_row or next(
        row for row in rows if len(row.cells) == width or _is_row_of_numbers(row)
    )
    notes = []
    if first is not rows[0]:
        notes.append(f"The table starts at line {first.line}; the text above it was skipped.")
    if names_row is None:
        notes.append(f"There is no header, so the columns are column_1 to column_{width}.")
        return Layout(separator, [f"{NUMBERED}{j + 1}" for j in range(width)], first.line, notes)

    names = names_row.cells
    data = [row.cells for row in rows if row.line > names_row.line and len(row.cells) == width]
    if len(names) == width - 1 and any(cells[-1] for cells in data):
        names = ["", *names]  # R writes row names, but no heading for them.
    while len(names) > width and not names[-1]:
        names = names[:-1]
    filled = [name or f"{UNNAMED}{j + 1}" for j, name in enumerate(names)]
    return Layout(separator, filled, names_row.next_line, notes, names)


def _filled_rows(lines: list[str], separator: str) -> list[_Row]:
    """The rows that are not blank, up to the first that cannot be split."""
    reader, rows, line = split_rows(lines, separator, strict=False), [], 1
    with suppress(csv.Error):
        for cells in reader:
            if any(map(str.strip, cells)):
                rows.append(_Row(line, reader.line_num + 1, list(map(str.strip, cells))))
            line = reader.line_num + 1
    return rows


def _usual_width(rows: list[_Row]) -> tuple[int, int]:
    """The commonest number of fields, and how many rows have it."""
    widths = Counter(len(row.cells) for row in rows)
    width = max(widths, key=lambda own: (widths[own], own), default=0)
    return width, widths[width]


def _find_separator(lines: list[str]) -> str:
    """The separator that gives the most rows of one width, or a space if none splits them."""
    text = "".join(lines)
    # What stands within a quoted field separates nothing, however regular it looks.
    if '"' in text:
        text = _QUOTED_FIELD.sub("x", text)

    def n_regular_rows(separator: str) -> int:
        width, count = _usual_width(_filled_rows(text.split("\n"), separator))
        return count if width > 1 else 0

    counts = {mark: n_regular_rows(mark) for mark in _SEPARATORS if mark in text}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else " "


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _is_word(cell: str) -> bool:
    return not _is_number(cell) and cell.lower() not in MISSING_NUMBERS


def _are_mostly_numbers(cells: Sequence[str]) -> bool:
    """Whether a column has a number, and no fewer numbers than words."""
    others = list(filterfalse(_NUMBER.fullmatch, cells))
    return len(cells) - len(others) >= max(sum(map(_is_word, others)), 1)


def _is_row_of_numbers(row: _Row) -> bool:
    return 2 * sum(map(_is_number, row.cells)) > len(row.cells)


def _find_header(rows: list[_Row], width: int, header: bool | None) -> _Row | None:
    """The row with the most distinct names, of those above the first that looks like data."""
    wide = [row for row in rows if len(row.cells) >= max(width - 1, 2)]
    if header is False or not wide:
        return None
    body = [row.cells for row in wide[1:] if len(row.cells) == width][-_BODY_ROWS:]
    numeric = [j for j, cells in enumerate(zip(*body, strict=True)) if _are_mostly_numbers(cells)]

    def is_data(row: _Row) -> bool:
        if len(row.cells) != width:
            return _is_row_of_numbers(row)
        if not numeric:  # Then a header is known by not turning up again in its columns.
            others = [cells for cells in body if cells is not row.cells]
            return any(
                a == b != "" for cells in others for a, b in zip(row.cells, cells, strict=True)
            )
        cells = [row.cells[j] for j in numeric]
        n_words, n_numbers = sum(map(_is_word, cells)), sum(map(_is_number, cells))
        if not n_words and not n_numbers:  # a title padded with separators, or a row of blanks
            return 2 * sum(map(bool, row.cells)) > width
        return n_numbers > n_words and not _counts_up(row.cells)

    above = takewhile(lambda row: not is_data(row), wide)
    best = max(above, key=lambda row: len(set(filter(_is_word, row.cells))), default=None)
    return best or (wide[0] if header else None)


def _counts_up(cells: list[str]) -> bool:
    """Whether the numbers in a row count up, as in a header such as 0, 1, 2, class."""
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 9]
    if len(numbers) < 3 or len(numbers) < sum(map(_is_number, cells)):
        return False
    starts_right = numbers[0] == 0 or len(numbers) < len(cells)
    return starts_right and all(b == a + 1 for a, b in pairwise(numbers))
