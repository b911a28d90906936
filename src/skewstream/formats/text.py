"""A text file or a pipe as pieces of whole lines."""

import codecs
import io
import itertools
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from skewstream.errors import InputError
from skewstream.formats.files import File

MAX_LINE_LENGTH = 2**24

_PIECE_BYTES = 2**22
# Wide files get larger pieces, as each column of a piece has a fixed cost.
_LINES_PER_PIECE = 1_000
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")  # what "surrogateescape" makes of a bad byte


class Piece(NamedTuple):
    """Consecutive whole lines, a few megabytes of them."""

    text: str  # ends in a line break
    first_line: int
    n_lines: int
    unterminated: bool = False  # It is just the last line, whose line break the file lacks.
    undecodable: tuple[int, ...] = ()  # the lines of a pipe that are not in its encoding


class Text:
    """The decoded lines of a file or a pipe, with every line end turned into a line feed.

    A file can be read again and again. A pipe gives its lines once, as soon as they arrive.
    """

    def __init__(self, source: File | BinaryIO, name: str, encoding: str) -> None:
        self.source, self.name, self.encoding = source, name, encoding
        self.is_pipe = not isinstance(source, File)
        self.path: Path | None = source.path if isinstance(source, File) else None
        self._rest = self._read()
        self._opening: list[Piece] = []  # what `opening` has taken from `_rest`

    def opening(self, n_lines: int) -> str:
        """At least the first `n_lines` lines, if there are that many."""
        while sum(piece.n_lines for piece in self._opening) < n_lines:
            if (piece := next(self._rest, None)) is None:
                break
            self._opening.append(piece)
        return "".join(piece.text for piece in self._opening)

    def pieces(self, first_line: int = 1) -> Iterator[Piece]:
        """The lines from number `first_line` on, counting from 1."""
        pieces = itertools.chain(self._opening, self._rest) if self.is_pipe else self._read()
        for piece in pieces:
            if piece.first_line >= first_line:
                yield piece
            elif (n_skipped := first_line - piece.first_line) < piece.n_lines:
                rest = piece.text[len(first_lines(piece.text, n_skipped)) :]
                n_left = piece.n_lines - n_skipped
                yield piece._replace(text=rest, first_line=first_line, n_lines=n_left)

    def __getstate__(self) -> dict[str, Any]:
        # A generator cannot be pickled, and `pieces` reads a file from its start anyway.
        return vars(self) | {"_rest": iter(()), "_opening": []}

    def _open(self) -> AbstractContextManager[Any]:
        return self.source.open() if isinstance(self.source, File) else nullcontext(self.source)

    def not_text(self, line: int) -> InputError:
        """The error for a line whose bytes are not in the encoding."""
        return InputError(
            f"{self.name}, line {line}: this is not {self.encoding.removesuffix('-sig')} text. "
            "Save the file as UTF-8, or name its encoding, as in --encoding cp1252 or "
            "--encoding utf-16"
        )

    def _piece(self, text: str, first_line: int, unterminated: bool = False) -> Piece:
        """A pipe goes on after a line that cannot be decoded, unless it is the first."""
        piece = Piece(text, first_line, text.count("\n"), unterminated)
        if not self.is_pipe or text.isascii() or not _ESCAPED_BYTE.search(text):
            return piece
        lines = enumerate(text.split("\n"), first_line)
        undecodable = tuple(number for number, line in lines if _ESCAPED_BYTE.search(line))
        if undecodable[0] == 1:
            raise self.not_text(1)
        return piece._replace(text=_ESCAPED_BYTE.sub("\ufffd", text), undecodable=undecodable)

    def _read(self) -> Iterator[Piece]:
        line, unfinished, size = 1, "", _PIECE_BYTES
        errors = "surrogateescape" if self.is_pipe else "strict"
        try:
            decoder = io.IncrementalNewlineDecoder(
                codecs.getincrementaldecoder(self.encoding)(errors), translate=True
            )
            with self._open() as file:
                while data := (file.read1 if self.is_pipe else file.read)(size):
                    whole, unfinished = _split_at_last_line_break(unfinished, decoder.decode(data))
                    if max(len(unfinished), whole.find("\n", 0, -1)) > MAX_LINE_LENGTH:
                        raise InputError(
                            f"{self.name}, line {line}: a line may have at most "
                            f"{MAX_LINE_LENGTH:,} characters"
                        )
                    if whole:
                        yield (piece := self._piece(whole, line))
                        line += piece.n_lines
                        wanted = (len(whole) - 1) // piece.n_lines * _LINES_PER_PIECE
                        size = min(max(wanted, _PIECE_BYTES), MAX_LINE_LENGTH)
            unfinished += decoder.decode(b"", final=True)
        except UnicodeDecodeError as error:
            raise self.not_text(line + error.object[: error.start].count(b"\n")) from None
        except (LookupError, UnicodeError) as error:
            raise InputError(f"{self.name} cannot be read: {error}") from None
        if unfinished.strip():
            yield self._piece(unfinished.rstrip("\n") + "\n", line, not unfinished.endswith("\n"))


def _split_at_last_line_break(unfinished: str, new: str) -> tuple[str, str]:
    """The whole lines of the two texts together, and the start of the next line."""
    end = new.rfind("\n") + 1
    return (unfinished + new[:end], new[end:]) if end else ("", unfinished + new)


def first_lines(text: str, n_lines: int) -> str:
    """The start of a text, up to its `n_lines`-th line break. Splitting would copy the rest."""
    end = 0
    for _ in range(n_lines):
        end = text.find("\n", end) + 1
        if not end:
            return text
    return text[:end]
