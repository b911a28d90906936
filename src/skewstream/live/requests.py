"""All that can happen to a live model. Doing these again, in order, gives the same model."""

from typing import Any, NamedTuple

from skewstream.arrays import Floats, Ints
from skewstream.base.encoded import Predictions
from skewstream.streams.base import Block

TO_ANSWER, TO_LEARN, LABELS_ONLY = range(3)


class Request(NamedTuple):
    """Encoded rows to be answered or learned, or just the labels of ids."""

    kind: int
    rows: Block
    id_keys: Ints | None
    received: Floats  # when each row came, in seconds since 1970
    overrules: bool = False  # whether a label that conflicts with a correction replaces that
    answers: Predictions | None = None  # those that the rows got, if this has been done before

    @property
    def has_rows(self) -> bool:
        return self.kind != LABELS_ONLY


# Anything else, in terms of JSON: new codes, another operating point, or a file that was learned.
Change = dict[str, Any]
