"""All that can happen to a live model. Doing these again, in order, gives the same model."""

from typing import Any, NamedTuple

from skewstream.arrays import Floats, Ints
from skewstream.base.encoded import Predictions
from skewstream.streams.base import Block

TO_ANSWER, TO_LEARN, LABELS_ONLY = range(3)


class Request(NamedTuple):
    """Encoded rows to be answered or learned, or just the labels of ids."""

    kind: int  # TO_ANSWER, TO_LEARN or LABELS_ONLY, whose values are stored in journals
    rows: Block
    id_keys: Ints | None  # the hashes of the ids, if the state has ids
    received: Floats  # when each row came, in seconds since 1970
    overrules: bool = False  # whether a label that conflicts with a correction replaces that
    answers: Predictions | None = None  # what the rows got, if this comes from a journal

    @property
    def has_rows(self) -> bool:
        return self.kind != LABELS_ONLY


# Whatever else changes a state, in terms of JSON. `State.apply` lists the kinds.
Change = dict[str, Any]
