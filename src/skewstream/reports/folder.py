"""Where commands may write. They replace their own earlier output, all of it, and nothing else."""

import hashlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from skewstream.disk import AnyPath, atomic_write
from skewstream.errors import InputError
from skewstream.formats.opening import STANDARD_INPUT, open_table
from skewstream.formats.options import ReadOptions
from skewstream.streams.sources import is_data

PAGE, PREDICTIONS = "report.html", "predictions.csv"
EVALUATION_FILES = (PAGE, "summary.csv", "windows.csv", "windows.parquet")
DIAGNOSIS_FILES = (PAGE, "blocks.csv", "events.csv")

# A JSON object with the SHA-256 sums that each file of the report may have.
_CONTENTS = ".skewstream-report.json"

# How the tables of a report start. Those of format 1 came without a list of contents.
_FIRST_COLUMNS = {
    **dict.fromkeys(("summary.csv", "windows.csv", "failures.csv"), b"stream,model,seed,"),
    **dict.fromkeys(("alarms.csv", "detectors.csv"), b"stream,model,detector,"),
    PREDICTIONS: b"stream,model,row,",
    "windows.parquet": b"PAR1",
    "blocks.csv": b"start,end,",
    "events.csv": b"start,end,criterion,",
}


class ReportFolder:
    """A folder that holds one report, and perhaps files of the user's."""

    def __init__(self, path: AnyPath) -> None:
        self.path = Path(path)
        self._inputs: list[AnyPath] = []
        self._drafts: Path | None = None

    def protect(self, inputs: Iterable[AnyPath | None]) -> None:
        """These are not to be replaced, even if an earlier report wrote them."""
        self._inputs += [source for source in inputs if source is not None]

    def prepare(self, names: Iterable[str], inputs: Iterable[AnyPath | None]) -> None:
        """Fail now rather than after the work, if a report with these files cannot go here."""
        self.protect(inputs)
        self._require_replaceable(names, self._earlier_files())
        self.path.mkdir(parents=True, exist_ok=True)

    @contextmanager
    def draft(self, name: str) -> Iterator[IO[bytes]]:
        """A file that is written bit by bit, and joins the report that is made within the block."""
        with self._draft_folder() as drafts, (drafts / name).open("wb") as file:
            yield file

    @contextmanager
    def new_report(self) -> Iterator[Path]:
        """A place for the report's files. When the block ends, they replace the earlier report."""
        with self._draft_folder() as drafts:
            yield drafts
            files = sorted(path for path in drafts.rglob("*") if path.is_file())
            new = {path.relative_to(drafts).as_posix(): _checksum(path) for path in files}
            earlier = self._earlier_files()
            self._require_replaceable(new, earlier)
            # If we are killed on the way, each file is known for ours, be it old or new.
            self._list_contents(earlier, new)
            for name in new:
                (self.path / name).parent.mkdir(exist_ok=True)
                shutil.move(drafts / name, self.path / name)
            for name in earlier.keys() - new.keys():
                (self.path / name).unlink()
                with suppress(OSError):  # Its folder goes too, unless there is more in it.
                    (self.path / name).parent.rmdir()
            self._list_contents(new)

    @contextmanager
    def _draft_folder(self) -> Iterator[Path]:
        if self._drafts:
            yield self._drafts
            return
        self.path.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(".tmp", ".report.", self.path) as folder:
            try:
                self._drafts = Path(folder)
                yield self._drafts
            finally:
                self._drafts = None

    def _require_replaceable(self, names: Iterable[str], earlier: dict[str, str]) -> None:
        for name in (*names, *earlier):
            target = self.path / name
            _require_no_input(target, self._inputs)
            if name not in earlier and os.path.lexists(target) and not self._is_unlisted_part(name):
                raise _not_ours(target)

    def _list_contents(self, *versions: dict[str, str]) -> None:
        names = {name for version in versions for name in version}
        sums = {name: [own[name] for own in versions if name in own] for name in sorted(names)}
        with atomic_write(self.path / _CONTENTS) as file:
            file.write(json.dumps(sums, indent=1).encode())

    def _earlier_files(self) -> dict[str, str]:
        """The files of an earlier report that nobody has changed since, with their checksums."""
        if self._holds_unlisted_report():
            return {name: _checksum(self.path / name) for name in self._unlisted_tables()}
        try:
            listed = dict(json.loads((self.path / _CONTENTS).read_bytes()))
        except OSError, ValueError, TypeError:
            return {}
        # Only what is really in the folder counts, whatever the list names.
        present = (
            path for pattern in ("*", "tables/*", "figures/*") for path in self.path.glob(pattern)
        )
        files = {path.relative_to(self.path).as_posix(): path for path in present if path.is_file()}
        sums = {name: _checksum(path) for name, path in files.items() if name in listed}
        return {name: checksum for name, checksum in sums.items() if checksum in str(listed[name])}

    def _holds_unlisted_report(self) -> bool:
        if (self.path / _CONTENTS).exists():
            return False
        return "· skewstream</title>".encode() in _start_of(self.path / PAGE)

    def _unlisted_tables(self) -> list[str]:
        names = [
            n for n, start in _FIRST_COLUMNS.items() if _start_of(self.path / n).startswith(start)
        ]
        return [PAGE, *filter(self._is_older_than_page, names)]

    def _is_unlisted_part(self, name: str) -> bool:
        """Such a figure or table may be replaced. We cannot tell it well enough to delete it."""
        return "/" in name and self._holds_unlisted_report() and self._is_older_than_page(name)

    def _is_older_than_page(self, name: str) -> bool:
        return (self.path / name).stat().st_mtime <= (self.path / PAGE).stat().st_mtime


def require_replaceable(
    file: Path, inputs: Iterable[AnyPath], are_our_columns: Callable[[list[str]], bool]
) -> None:
    """Refuse to write a table over an input, or over anything but an earlier table of its kind."""
    _require_no_input(file, inputs)
    if not file.is_file() or not file.stat().st_size:
        return
    with suppress(InputError):
        columns = list(open_table(file, ReadOptions(header=True)).columns)
        if are_our_columns(columns):
            return
    raise _not_ours(file)


def _not_ours(path: Path) -> InputError:
    return InputError(
        f"{path} is in the way: it is not skewstream's own output, or has been changed since. "
        "Move it, or choose another place"
    )


def _require_no_input(output: Path, inputs: Iterable[AnyPath]) -> None:
    for source in inputs:
        is_folder = is_data(source) and Path(source).is_dir()
        if is_folder and output.resolve().is_relative_to(Path(source).resolve()):
            raise InputError(f"{output} would be read as data of {source}; choose another place")
        if _is_same_file(output, source):
            raise InputError(f"writing {output} would destroy an input; choose another place")


def _is_same_file(output: Path, source: AnyPath) -> bool:
    try:
        facts = os.fstat(sys.stdin.fileno()) if source == STANDARD_INPUT else Path(source).stat()
        return output.is_file() and os.path.samestat(facts, output.stat())
    except OSError:  # A scenario's name is no file.
        return False


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _start_of(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(4_096)
