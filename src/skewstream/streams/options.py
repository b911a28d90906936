"""What users can say about how a table is to be read."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass

from skewstream.errors import InputError
from skewstream.parameters import require_choice


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of `read`, and the command line's options of the same names.

    Whatever is left at None is worked out from the data, and the stream's `notes` say how.
    """

    target: str | None = None
    positive: str | int | float | bool | None = None
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    keep: Sequence[str] = ()  # features, though they look like ids or times
    id: str | None = None
    time: str | None = None
    label_time: str | None = None
    sort: bool = False
    time_format: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    encoding: str = "utf-8-sig"

    def __post_init__(self) -> None:
        for name in ("ignore", "categorical", "keep"):
            given = getattr(self, name) or ()
            object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(given))
        require_choice(self, decimal=(None, ".", ","))
        if self.separator in (r"\t", "tab"):
            object.__setattr__(self, "separator", "\t")
        if self.separator and (len(self.separator.encode()) != 1 or self.separator in '"\r\n'):
            raise InputError(f"the separator must be one plain character, not {self.separator!r}")
        if (self.label_time or self.sort) and not self.time:
            raise InputError("--label-time and --sort need --time, the column of each row's time")
        try:
            if codecs.lookup(self.encoding).name == "utf-8":
                object.__setattr__(self, "encoding", "utf-8-sig")
        except LookupError:
            raise InputError(f"there is no encoding {self.encoding!r}") from None
