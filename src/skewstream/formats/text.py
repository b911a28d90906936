"""A text file or a pipe as pieces of whole lines."""

import codecs
import io
import itertools
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, BinaryIO, NamedTuple

from skewstream.errors import InputError
from skewstream.formats.files import File

MAX_LINE_LENGTH = 2**24

_PIECE_BYTES = 2**22
# Wide files get larger pieces, as each column of a piece has a fixed cost.
_LINES_PER_PIECE = 1_000
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")


class Piece(NamedTuple):
    text: str  # ends in a line break
    first_line: int
    unterminated: bool = False  # It is the last line alone, and the line break is ours.
    undecodable: tuple[int, ...] = ()  # the lines of a pipe that had bytes which are no text


class Text:
    """A file can be read again and again. A pipe gives its lines once, as soon as they arrive."""

    def __init__(self, source: File | BinaryIO, name: str, encoding: str) -> None:
        self.source, self.name, self.encoding = source, name, encoding
        self.is_pipe = not isinstance(source, File)
        self._rest = self._read()
        self._opening: list[Piece] = []

    def opening(self, n_lines: int) -> str:
        """At least the first `n_lines` lines, if there are that many."""
        while sum(piece.text.count("\n") for piece in self._opening) < n_lines:
            if (piece := next(self._rest, None)) is None:
                break
            self._opening.append(piece)
        return "".join(piece.text for piece in self._opening)

    def pieces(self, first_line: int = 1) -> Iterator[Piece]:
        for piece in itertools.chain(self._opening, self._rest) if self.is_pipe else self._read():
            if piece.first_line >= first_line:
                yield piece
            elif rest := "".join(
                piece.text.split("\n", skip := first_line - piece.first_line)[skip:]
            ):
                yield piece._replace(text=rest, first_line=first_line)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_rest": iter(()), "_opening": []}

    def _open(self) -> AbstractContextManager[Any]:
        return self.source.open() if isinstance(self.source, File) else nullcontext(self.source)

    def not_text(self, line: int) -> InputError:
        return InputError(
            f"{self.name}, line {line}: this is not {self.encoding.removesuffix('-sig')} text. "
            "Save the file as UTF-8, or name its encoding, as in --encoding cp1252 or "
            "--encoding utf-16"
        )

    def _piece(self, text: str, first_line: int, unterminated: bool = False) -> Piece:
        """A pipe goes on after a line that is no text, unless that is its first."""
        if not self.is_pipe or text.isascii() or not _ESCAPED_BYTE.search(text):
            return Piece(text, first_line, unterminated)
        lines = enumerate(text.split("\n"), first_line)
        undecodable = tuple(number for number, line in lines if _ESCAPED_BYTE.search(line))
        if undecodable[0] == 1:
            raise self.not_text(1)
        return Piece(_ESCAPED_BYTE.sub("\ufffd", text), first_line, unterminated, undecodable)

    def _read(self) -> Iterator[Piece]:
        line, held, size = 1, "", _PIECE_BYTES
        errors = "surrogateescape" if self.is_pipe else "strict"
        try:
            decoder = io.IncrementalNewlineDecoder(
                codecs.getincrementaldecoder(self.encoding)(errors), translate=True
            )
            with self._open() as file:
                while data := (file.read1 if self.is_pipe else file.read)(size):
                    whole, line_break, held = (held + decoder.decode(data)).rpartition("\n")
                    if max(len(held), whole.find("\n")) > MAX_LINE_LENGTH:
                        raise InputError(
                            f"{self.name}, line {line}: a line may have at most "
                            f"{MAX_LINE_LENGTH:,} characters"
                        )
                    if line_break:
                        yield self._piece(whole + "\n", line)
                        line += (n_lines := whole.count("\n") + 1)
                        wanted = len(whole) // n_lines * _LINES_PER_PIECE
                        size = min(max(wanted, _PIECE_BYTES), MAX_LINE_LENGTH)
            held += decoder.decode(b"", final=True)
        except UnicodeDecodeError as error:
            raise self.not_text(line + error.object[: error.start].count(b"\n")) from None
        except (LookupError, UnicodeError) as error:
            raise InputError(f"{self.name} cannot be read: {error}") from None
        if held.strip():
            yield self._piece(held.rstrip("\n") + "\n", line, not held.endswith("\n"))
