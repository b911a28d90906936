"""What users can say about how a table is to be read."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from skewstream.durations import AnyDuration, parse_duration
from skewstream.errors import InputError
from skewstream.parameters import Choice, Constraints, check_parameters
from skewstream.schema import Label


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of `read`, and the command line's options of the same names.

    Whatever is left at None is worked out from the data, and the stream's `notes` say how. Columns
    are matched whatever their case or spacing, and a single name may stand for a sequence of one.

    Parameters
    ----------
    target : str, default=None
        The label's column. By default, one named class, label, target or y, or else the last.
    positive : str, int, float or bool, default=None
        The class of interest. By default, the rarest.
    ignore : sequence of str, default=()
        Columns to leave out.
    categorical : sequence of str, default=()
        Columns to take as categories, whatever they hold.
    keep : sequence of str, default=()
        Columns to use as features, although they look like ids or times.
    id : str, default=None
        The column of the rows' ids.
    time : str, default=None
        The column that says when each row arrived.
    label_time : str, default=None
        The column that says when each row's label became known. It needs `time`.
    sort : bool, default=False
        Whether to put the rows in the order of `time`. If not, they must be in that order already.
    time_format : str, default=None
        How times are written, in `strftime` codes.
    separator : str, default=None
        The character between the fields of a CSV file, or "tab".
    decimal : {".", ","}, default=None
        The decimal mark of numbers that are given as text.
    header : bool, default=None
        Whether a CSV file or a workbook has a header.
    encoding : str, default="utf-8-sig"
        The encoding of a text file. The default is UTF-8, with or without a byte order mark.
    negative : str, int, float or bool, default=None
        The one class that is of no interest. All other labels together are the positive class.
    missing : sequence of str, default=()
        Further marks for a missing value, such as "-" or "-999".
    entity : sequence of str, default=()
        Columns of customers, terminals and their like, besides those that are found.
    history : bool, default=True
        Whether rows get features from their entities' past and from their time.
    negative_after : int, str or timedelta, default=None
        A row that has no label after this many rows, or this long, such as "30d", is negative.

    Examples
    --------
    >>> options = ReadOptions(target="fraud", ignore="comment", missing=-999)
    >>> options.ignore, options.missing
    (('comment',), ('-999',))
    """

    _constraints: ClassVar[Constraints] = {"decimal": Choice((None, ".", ","))}

    target: str | None = None
    positive: Label | None = None
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    keep: Sequence[str] = ()
    id: str | None = None
    time: str | None = None
    label_time: str | None = None
    sort: bool = False
    time_format: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    encoding: str = "utf-8-sig"
    negative: Label | None = None
    missing: Sequence[str] = ()
    entity: Sequence[str] = ()
    history: bool = True
    negative_after: AnyDuration | None = None

    def __post_init__(self) -> None:
        for name in ("ignore", "categorical", "keep", "missing", "entity"):
            given = getattr(self, name)
            if isinstance(given, str | int | float):
                given = [given]
            object.__setattr__(self, name, tuple(map(str, () if given is None else given)))
        check_parameters(self)
        if self.separator in (r"\t", "tab"):
            object.__setattr__(self, "separator", "\t")
        if self.separator and (len(self.separator.encode()) != 1 or self.separator in '"\r\n'):
            raise InputError(f"the separator must be one plain character, not {self.separator!r}")
        if self.entity and not self.history:
            raise InputError("--entity does not go with --no-history")
        if self.negative_after is not None:
            parse_duration(self.negative_after, "--negative-after")
        try:
            if codecs.lookup(self.encoding).name == "utf-8":
                object.__setattr__(self, "encoding", "utf-8-sig")
        except LookupError:
            raise InputError(f"there is no encoding {self.encoding!r}") from None

    def require_time(self, settled: str | None = None) -> None:
        """Raise an `InputError` if `label_time` or `sort` is given without a column of times.

        Parameters
        ----------
        settled : str, default=None
            The column of times that a live state knows already, which serves in place of `time`.
        """
        if (self.label_time or self.sort) and not (self.time or settled):
            raise InputError("--label-time and --sort need --time, the column of each row's time")
