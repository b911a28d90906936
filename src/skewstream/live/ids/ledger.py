"""Which ids wait for their labels, and which have been learned. Both are bounded.

Ids are kept as 64-bit hashes: they take a fixed room, and the state file does not reveal them.
"""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Bools, Floats, Ints, Records, for_kernel
from skewstream.base.turns import NOWHERE
from skewstream.errors import InvalidStateError
from skewstream.live.ids.booking import (
    MATURED,
    N_RELEASED,
    N_WAITING,
    BookingRules,
    Books,
    SideEffects,
    add_mark,
    book,
    find_known,
)
from skewstream.live.ids.ring import IdRing, add_all, new_id_ring
from skewstream.pipeline.waiting import WaitingRows
from skewstream.storage.states import Stored

_LEARNED_IDS_KEPT = 1_000_000
_FILES_KEPT = 1_000


class Booked(NamedTuple):
    """What the ledger has made of one request."""

    outcomes: Ints  # of each row, as `booking` lists them
    places: Ints  # of each row that waits or is an event
    n_arrived: int
    n_expired: int
    matured: Records | None  # the rows that now count as negative, if there are any


class Ledger:
    """Gives out the places of `waiting` by id.

    A row waits until `max_waiting` newer ones have come to wait. Its label can be corrected until
    as many newer labels have come.
    """

    def __init__(self, waiting: WaitingRows, max_waiting: int) -> None:
        self.waiting, self.max_waiting = waiting, max_waiting
        n_labelled = max(max_waiting, _LEARNED_IDS_KEPT)
        self._books = Books(
            waiting=new_id_ring(max_waiting),
            deadlines=np.zeros(max_waiting),
            arrivals=np.zeros(max_waiting, np.int64),
            labelled=new_id_ring(n_labelled),
            labels=np.zeros(n_labelled, np.int64),
            labels_sent=np.zeros(n_labelled, np.int64),
            counts=np.zeros(2, np.int64),
        )
        self._effects, self._n_to_release = _new_side_effects(1), 0
        # Without ids: how many rows had been learned of each of the latest files.
        self.file_lengths: list[int] = []

    @property
    def n_waiting(self) -> int:
        return int(self._books.counts[N_WAITING])

    def book(self, rules: BookingRules, keys: Ints, y: Ints, times: Floats) -> Booked:
        """Book the rows of a request.

        Call `release_old_rows` once their events have gone through the pipeline.
        """
        n_rows, waiting = len(keys), self.waiting
        if rules.has_rows:
            waiting.make_room(n_rows)
        if (needed := len(waiting.rows) + n_rows) > len(self._effects.matured):
            self._effects = _new_side_effects(2 * needed)
        outcomes, places = np.empty(n_rows, np.int64), np.empty(n_rows, np.int64)
        book(self._books, waiting.places, rules, keys, y, times, outcomes, places, self._effects)
        n_arrived, n_expired, n_matured, self._n_to_release = self._effects.counts.tolist()
        matured = self._effects.matured[:n_matured] if n_matured else None
        return Booked(outcomes, places, n_arrived, n_expired, matured)

    def release_old_rows(self) -> None:
        """Release the rows that have been kept for too long."""
        if self._n_to_release:
            self.waiting.release(self._effects.released[: self._n_to_release])
            self._n_to_release = 0

    def knows(self, keys: Ints) -> Bools:
        """Whether each id waits or has been labelled."""
        are_known = np.empty(len(keys), bool)
        find_known(self._books, for_kernel(keys), are_known)
        return are_known

    def mark_file(self, key: int, n_rows: int, n_rows_before: int) -> None:
        """Remember the key of a file's first `n_rows` rows.

        A file is marked after each turn. The length of its previous mark, `n_rows_before`, is
        replaced.
        """
        add_mark(self._books, key, self._effects)
        self._n_to_release = self._effects.counts[N_RELEASED]
        self.release_old_rows()
        if self.file_lengths[-1:] == [n_rows_before]:
            self.file_lengths.pop()
        self.file_lengths = [*self.file_lengths, n_rows][-_FILES_KEPT:]

    def _columns(self) -> dict[str, tuple[IdRing, dict[str, np.ndarray]]]:
        """Each ring, and what else goes by its slots."""
        waiting, deadlines, arrivals, labelled, labels, labels_sent, _ = self._books
        return {
            "waiting": (waiting, {"deadlines": deadlines, "arrivals": arrivals}),
            "labelled": (labelled, {"labels": labels, "labels_sent": labels_sent}),
        }

    def stored_parts(self) -> dict[str, np.ndarray]:
        """The columns of each ring, from its oldest id to its newest."""
        parts = {"file_lengths": np.array(self.file_lengths, np.int64)}
        for kind, (ring, others) in self._columns().items():
            slots, columns = ring.slots(), {"keys": ring.keys, "places": ring.places, **others}
            parts |= {f"{kind}.{name}": column[slots] for name, column in columns.items()}
        return parts

    def restore(self, stored: Stored) -> None:
        self.file_lengths = stored.counts("file_lengths", None).tolist()[-_FILES_KEPT:]
        for kind, (ring, others) in self._columns().items():
            keys = stored.array(f"{kind}.keys", np.int64, None)
            places = stored.array(f"{kind}.places", np.int64, len(keys))
            if len(keys) > len(ring.keys):
                raise InvalidStateError(f"it has too many {kind} ids")
            self.waiting.claim(places[places != NOWHERE])
            add_all(ring, for_kernel(keys), for_kernel(places))
            for name, column in others.items():
                column[: len(keys)] = stored.array(f"{kind}.{name}", column.dtype, len(keys))
        ring = self._books.waiting
        self._books.counts[N_WAITING] = np.count_nonzero(ring.places[ring.slots()] != NOWHERE)


def _new_side_effects(n_rows: int) -> SideEffects:
    """Make room for so many rows. Each releases at most two places: one waiting, one labelled."""
    return SideEffects(
        np.zeros(4, np.int64), np.empty(n_rows, MATURED), np.empty(2 * n_rows, np.int64)
    )
