"""Weka's ARFF, dense or sparse, and KEEL's dialect of it."""

import re
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from skewstream.formats.lines import LineTable, Record
from skewstream.formats.table import Cells, Column, Kind
from skewstream.formats.text import Piece, Text

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|[^%])*")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_UP_TO_COMMA = re.compile(rf"\s*+((?:{_QUOTED}|[^,])*+),")
_UP_TO_SPACE = re.compile(rf"{_QUOTED}|\S+")
_ROW_WEIGHT = re.compile(r",\s*\{\s*[\d.eE+-]+\s*\}$")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_MISSING = ("?", "<null>")

# Java's SimpleDateFormat: a letter's codes in `strftime` when it stands once, twice, and so on.
_JAVA_DATE_LETTERS = {
    "y": ("%Y", "%y", "%Y"),
    "M": ("%m", "%m", "%b", "%B"),
    "E": ("%a", "%a", "%a", "%A"),
    "S": ("%3f", "%3f", "%3f", "%6f"),
    "d": ("%d",),
    "D": ("%j",),
    "H": ("%H",),
    "h": ("%I",),
    "m": ("%M",),
    "s": ("%S",),
    "a": ("%p",),
    "Z": ("%#z",),
    "X": ("%#z",),
    "z": ("%Z",),
}


def is_arff(opening: str) -> bool:
    """Whether a text starts, after any comments, with a declaration of ARFF."""
    return bool(re.match(r"(?:\s|%.*+)*+@(relation|attribute)", opening, re.IGNORECASE))


def _unquoted(value: str) -> str:
    value = value.strip()
    if value.startswith(("'", '"')) and re.fullmatch(_QUOTED, value):
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), value[1:-1])
    return value


def _cell(value: str) -> str | None:
    """A field's text, or None for a bare mark of a missing value. Within quotes, that is text."""
    return None if value.strip() in _MISSING else _unquoted(value)


def _strftime_codes(java_pattern: str) -> str:
    """Translate a pattern of Java's SimpleDateFormat, in which ARFF declares dates."""

    def translated(match: re.Match[str]) -> str:
        if match[0].startswith("'"):
            return match[0][1:-1].replace("%", "%%") or "'"
        codes = _JAVA_DATE_LETTERS.get(match[1], (match[0],))
        return codes[min(len(match[0]), len(codes)) - 1]

    return re.sub(r"'[^']*'|([A-Za-z])\1*", translated, java_pattern)


def _uncommented(line: str) -> str:
    match = _BEFORE_COMMENT.match(line) if "%" in line else None
    return (match[0] if match else line).strip()


def _split_at_commas(text: str) -> list[str]:
    return _UP_TO_COMMA.findall(text + ",") if "'" in text or '"' in text else text.split(",")


def _fields(text: str) -> list[str]:
    """Split at commas or, if there are none, at spaces. The fields keep their quotes."""
    fields = _split_at_commas(text)
    return fields if len(fields) > 1 else _UP_TO_SPACE.findall(text)


def _values(text: str) -> list[str]:
    return [_unquoted(field) for field in _fields(text)]


class ArffTable(LineTable):
    """An ARFF or KEEL file, whose header declares the kind of each column."""

    quote = "'"
    decimal = "."
    marks_missing_values = True

    def __init__(self, text: Text) -> None:
        super().__init__(text)
        columns = []
        for number, line in self._header_lines():
            keyword, _, rest = re.sub(r"\s", " ", line, count=1).partition(" ")
            if attribute := _ATTRIBUTE.fullmatch(line):
                columns.append(self._column(_unquoted(attribute[1]), attribute[2], number))
            elif keyword.lower() in ("@input", "@inputs"):
                self.inputs = _values(rest)
            elif keyword.lower() in ("@output", "@outputs"):
                self.target = _unquoted(rest)
            elif keyword.lower() == "@data" and columns:
                self.declare(columns)
                self.first_data_line = number + 1
                return
            elif keyword.lower() != "@relation":
                raise self.error(f"expected @attribute or @data, not {line[:60]!r}", number)
        raise self.error("there is no @data line")

    def _header_lines(self) -> Iterator[tuple[int, str]]:
        """The lines that are not blank, with their numbers and without their comments."""
        n_read = 0
        while lines := self.text.opening(n_read + 1).split("\n")[n_read:-1]:
            for line in map(_uncommented, lines):
                n_read += 1
                if line:
                    yield n_read, line

    def _column(self, name: str, declared: str, line: int) -> Column:
        if declared.startswith("{") and declared.endswith("}"):
            return Column(name, Kind.CATEGORY, tuple(_values(declared[1:-1])))
        word = re.split(r"[\s\[]", declared)[0].lower()
        if word in ("numeric", "real", "integer"):
            return Column(name, Kind.NUMBER)
        if word == "string":
            return Column(name, Kind.CATEGORY)
        if word == "date":
            pattern = _unquoted(declared[len(word) :])
            return Column(name, Kind.TIME, time_format=_strftime_codes(pattern) or None)
        if word == "relational":
            raise self.error(
                "relational attributes, which nest rows, are not supported", line, name
            )
        raise self.error(f"{declared[:60]!r} is not an ARFF type", line, name)

    def _bulk_text(self, text: str) -> str | None:
        # Sparse rows, comments, escapes and the like are beyond a reader of CSV.
        if any(mark in text for mark in ("{", "%", "\\", '"', "<", "'?'")):
            return None
        return text.replace(",\n", "\n")  # MOA ends each row with a comma.

    def _from_bulk(self, cells: Cells, text: str) -> Cells:
        if "?" not in text:
            return cells
        cells = cells.as_written()
        marked = cells.frame.select(pl.all().str.contains("?", literal=True).any())
        columns = [pl.col(flag.name) for flag in marked.get_columns() if flag.item()]
        cleared = (pl.when(column.str.strip_chars() != "?").then(column) for column in columns)
        return replace(cells, frame=cells.frame.with_columns(cleared))

    def _records(self, piece: Piece, following: Iterator[Piece]) -> Iterator[Record]:
        # A sparse row leaves out zeros, and for a nominal attribute zero is its first value.
        zeros = [
            "0" if column.kind is Kind.NUMBER else (column.categories or [None])[0]
            for column in self.columns.values()
        ]
        for number, line in enumerate(map(_uncommented, piece.text.split("\n")), piece.first_line):
            if line.endswith("}") and _ROW_WEIGHT.search(line):
                raise self.error("weights on rows, such as {0.5}, are not supported", number)
            if not line.startswith("{"):
                yield number, [_cell(field) for field in _fields(line.removesuffix(","))]
            elif line.endswith("}"):
                yield number, self._sparse_row(line[1:-1], zeros, number)
            else:  # A sparse row that is cut off counts as one with too few fields.
                yield number, [line]

    def _sparse_row(self, entries: str, zeros: list[str | None], line: int) -> list[str | None]:
        """The full row for entries such as "0 2.5, 3 yes"."""
        row = zeros.copy()
        for entry in filter(str.strip, _split_at_commas(entries)):
            match entry.split(None, 1):
                case [index, value] if (
                    index.isdecimal() and len(index) < 9 and int(index) < len(row)
                ):
                    row[int(index)] = _cell(value)
                case _:
                    raise self.error(f"{entry[:60]!r} is not a column's index and a value", line)
        return row
