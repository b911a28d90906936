"""Where commands may write. They replace their own earlier output, all of it, and nothing else.

A report's folder holds a list of contents with the checksum of each file, so that a file which the
user has added or changed is known as theirs. Reports of version 0.1 have no such list. They are
called unlisted here, and are known by their title, their tables' first columns and their age.
"""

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

# How the tables of an unlisted report start.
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
        """Note files that must not be replaced, even if an earlier report wrote them."""
        self._inputs += [source for source in inputs if source is not None]

    def prepare(self, names: Iterable[str], inputs: Iterable[AnyPath | None]) -> None:
        """Fail now rather than after the work, if a report with these files cannot go here."""
        self.protect(inputs)
        self._require_replaceable(names, self._earlier_files())
        self.path.mkdir(parents=True, exist_ok=True)

    @contextmanager
    def draft(self, name: str) -> Iterator[IO[bytes]]:
        """Open a file to write bit by bit. It joins the report that is made in the block."""
        with self._draft_folder() as drafts, (drafts / name).open("wb") as file:
            yield file

    @contextmanager
    def new_report(self) -> Iterator[Path]:
        """Yield a folder for the new files, which replace the earlier report at the end."""
        with self._draft_folder() as drafts:
            yield drafts
            files = sorted(path for path in drafts.rglob("*") if path.is_file())
            new = {path.relative_to(drafts).as_posix(): _checksum(path) for path in files}
            earlier = self._earlier_files()
            self._require_replaceable(new, earlier)
            # Both checksums are listed first, so that after a crash each file is still known as
            # ours.
            self._write_contents(earlier, new)
            for name in new:
                (self.path / name).parent.mkdir(exist_ok=True)
                shutil.move(drafts / name, self.path / name)
            for name in earlier.keys() - new.keys():
                (self.path / name).unlink()
                with suppress(OSError):  # Its folder goes too, unless there is more in it.
                    (self.path / name).parent.rmdir()
            self._write_contents(new)

    @contextmanager
    def _draft_folder(self) -> Iterator[Path]:
        """Yield the temporary folder for drafts. Nested blocks share the outermost one."""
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
        """Raise unless these files can be written, and the earlier ones deleted."""
        for name in (*names, *earlier):
            target = self.path / name
            _require_no_input(target, self._inputs)
            if name not in earlier and os.path.lexists(target) and not self._is_unlisted_part(name):
                raise _in_the_way(target)

    def _write_contents(self, *versions: dict[str, str]) -> None:
        """Write the list of contents, with each file's checksum in each of the versions."""
        names = {name for version in versions for name in version}
        sums = {
            name: [version[name] for version in versions if name in version]
            for name in sorted(names)
        }
        with atomic_write(self.path / _CONTENTS) as file:
            file.write(json.dumps(sums, indent=1).encode())

    def _earlier_files(self) -> dict[str, str]:
        """Return the checksums of an earlier report's files that are still unchanged."""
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
        """Name the page and the tables of an unlisted report. Its page was written last."""
        tables = [
            name
            for name, start in _FIRST_COLUMNS.items()
            if _start_of(self.path / name).startswith(start) and self._is_older_than_page(name)
        ]
        return [PAGE, *tables]

    def _is_unlisted_part(self, name: str) -> bool:
        """Whether a file in a subfolder seems to belong to an unlisted report.

        That is sure enough to replace it with a file of the same name, but not to delete it.
        """
        return "/" in name and self._holds_unlisted_report() and self._is_older_than_page(name)

    def _is_older_than_page(self, name: str) -> bool:
        return (self.path / name).stat().st_mtime <= (self.path / PAGE).stat().st_mtime


def require_replaceable_table(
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
    raise _in_the_way(file)


def _in_the_way(path: Path) -> InputError:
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
        status = os.fstat(sys.stdin.fileno()) if source == STANDARD_INPUT else Path(source).stat()
        return output.is_file() and os.path.samestat(status, output.stat())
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
