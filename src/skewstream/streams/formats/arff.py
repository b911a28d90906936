"""Weka's ARFF, dense or sparse, and KEEL's dialect of it."""

import re
from collections.abc import Iterator

from skewstream.streams.formats.lines import LineTable, Record
from skewstream.streams.formats.table import Column, Kind
from skewstream.streams.formats.text import Piece, Text

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|[^%])*")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_UP_TO_COMMA = re.compile(rf"\s*+((?:{_QUOTED}|[^,])*+),")
_UP_TO_SPACE = re.compile(rf"{_QUOTED}|\S+")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_JAVA_DATE = {"yyyy": "%Y", "MM": "%m", "dd": "%d", "HH": "%H", "mm": "%M", "ss": "%S", "'": ""}


def is_arff(opening: str) -> bool:
    return bool(re.match(r"(?:\s|%.*+)*+@(relation|attribute)", opening, re.IGNORECASE))


def _unquoted(value: str) -> str:
    value = value.strip()
    if value.startswith(("'", '"')) and re.fullmatch(_QUOTED, value):
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), value[1:-1])
    return "?" if value == "<null>" else value


def _uncommented(line: str) -> str:
    match = _BEFORE_COMMENT.match(line) if "%" in line else None
    return (match[0] if match else line).strip()


def _split(text: str) -> list[str]:
    return _UP_TO_COMMA.findall(text + ",") if "'" in text or '"' in text else text.split(",")


def _values(text: str) -> list[str]:
    values = _split(text)
    return [_unquoted(value) for value in (values if values[1:] else _UP_TO_SPACE.findall(text))]


class ArffTable(LineTable):
    quote = "'"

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
            translated = re.sub("|".join(_JAVA_DATE), lambda match: _JAVA_DATE[match[0]], pattern)
            return Column(name, Kind.TIME, time_format=translated or None)
        if word == "relational":
            raise self.error(
                "relational attributes, which nest rows, are not supported", line, name
            )
        raise self.error(f"{declared[:60]!r} is not an ARFF type", line, name)

    def _bulk_text(self, text: str) -> str | None:
        if any(mark in text for mark in '{%\\"<'):
            return None
        return text.replace(",\n", "\n")  # MOA ends each row with a comma.

    def _records(self, piece: Piece, following: Iterator[Piece]) -> Iterator[Record]:
        # A sparse row leaves out zeros, and for a nominal attribute zero is its first value.
        zeros = [
            "0" if column.kind is Kind.NUMBER else (column.categories or "?")[0]
            for column in self.columns.values()
        ]
        for number, line in enumerate(map(_uncommented, piece.text.split("\n")), piece.first_line):
            if line.endswith("}") and re.search(r",\s*\{[^{}]*\}$", line):
                raise self.error("weights on rows, such as {0.5}, are not supported", number)
            if not line.startswith("{"):
                yield number, _values(line.removesuffix(","))
            elif line.endswith("}"):
                yield number, self._sparse_row(line[1:-1], zeros, number)
            else:
                yield number, [line]

    def _sparse_row(self, entries: str, zeros: list[str], line: int) -> list[str]:
        row = zeros.copy()
        for entry in filter(str.strip, _split(entries)):
            match entry.split(None, 1):
                case [index, value] if (
                    index.isdecimal() and len(index) < 9 and int(index) < len(row)
                ):
                    row[int(index)] = _unquoted(value)
                case _:
                    raise self.error(f"{entry[:60]!r} is not a column's index and a value", line)
        return row
