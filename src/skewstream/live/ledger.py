"""Which ids wait for their labels, and which have been learned. Both are bounded.

Ids are kept as 64-bit hashes: they take a fixed room, and the state file does not reveal them.
"""

from collections import Counter, deque

import numpy as np

from skewstream.arrays import Bools, Ints
from skewstream.base.turns import NOWHERE
from skewstream.errors import InvalidStateError
from skewstream.pipeline.waiting import WaitingRows
from skewstream.schema import UNLABELLED
from skewstream.storage.states import Stored

_LEARNED_IDS_KEPT = 1_000_000


class Ledger:
    """Gives out the places of `waiting` by id. A row waits until `max_waiting` newer ones have."""

    def __init__(self, waiting: WaitingRows, max_waiting: int) -> None:
        self.waiting, self.max_waiting = waiting, max_waiting
        self.places: dict[int, int] = {}
        self.learned: set[int] = set()
        # The latest ids of each kind, oldest first. One that has waited stays in its line.
        self._waiting_line: deque[int | None] = deque()
        self._learned_line: deque[int] = deque()

    def admit(self, keys: list[int]) -> tuple[Ints, Bools]:
        """A place for each id, and whether it is new.

        One that waits keeps its place, and one that has been learned gets none.
        """
        places, learned = self.places, self.learned
        first_rows = {key: i for i, key in reversed(list(enumerate(keys)))}
        new = [key for key in dict.fromkeys(keys) if key not in places and key not in learned]
        places.update(zip(new, self.waiting.reserve(len(new)).tolist(), strict=True))
        self._waiting_line.extend(new)
        is_new = np.zeros(len(keys), bool)
        is_new[[first_rows[key] for key in new]] = True
        return np.array([places.get(key, NOWHERE) for key in keys], np.int64), is_new

    def expire(self) -> int:
        """Let go of the rows that have waited too long, and return how many those were."""
        n_over = len(self._waiting_line) - self.max_waiting
        oldest = [self._waiting_line.popleft() for _ in range(n_over)]
        places = [self.places.pop(key) for key in oldest if key in self.places]
        self.waiting.release(np.array(places, np.int64))
        return len(places)

    def sort_out(
        self, keys: list[int], y: Ints, has_rows: bool, has_ids: bool, counts: Counter[str]
    ) -> tuple[Bools, Bools, Ints]:
        """Book rows that are given to `learn`, and add to `counts` those that it must skip.

        Without ids, the keys come from the rows' values, and two rows may well have the same.
        Returns which of the rows are events, which of those are arrivals, and their places.
        """
        rows, is_arrival, places = [], [], []
        for i, (key, label) in enumerate(zip(keys, y.tolist(), strict=True)):
            is_waiting = key in self.places
            if not is_waiting and has_ids and key in self.learned:
                counts["repeated"] += label != UNLABELLED
            elif not is_waiting and not has_rows:
                counts["unknown"] += label != UNLABELLED
            elif label != UNLABELLED or not is_waiting:
                rows.append(i)
                is_arrival.append(not is_waiting)
                if label == UNLABELLED:
                    places.append(self._reserve(key))
                else:
                    places.append(self.places.pop(key, NOWHERE))
                    self.mark_learned(key)
        is_event = np.zeros(len(keys), bool)
        is_event[rows] = True
        return is_event, np.array(is_arrival, bool), np.array(places, np.int64)

    def _reserve(self, key: int) -> int:
        self.places[key] = int(self.waiting.reserve(1)[0])
        self._waiting_line.append(key)
        return self.places[key]

    def mark_learned(self, key: int) -> None:
        if key in self.learned:
            return
        self.learned.add(key)
        self._learned_line.append(key)
        if len(self._learned_line) > _LEARNED_IDS_KEPT:
            self.learned.discard(self._learned_line.popleft())

    def stored_parts(self) -> dict[str, np.ndarray]:
        """An id's age is the number of ids that came to wait after it."""
        line = self._waiting_line
        ages = {key: len(line) - 1 - i for i, key in enumerate(line) if key in self.places}
        return {
            "waiting": np.fromiter(self.places, np.int64),
            "ages": np.fromiter(map(ages.get, self.places), np.int64),
            "learned": np.fromiter(self._learned_line, np.int64),
        }

    def restore(self, stored: Stored) -> None:
        """The ids get the first places, in the order in which they are stored."""
        keys = stored.array("waiting", np.int64, None).tolist()
        ages = stored.counts("ages", len(keys))
        is_repeated = len(set(keys)) < len(keys) or len(np.unique(ages)) < len(ages)
        if is_repeated or ages.max(initial=0) >= self.max_waiting:
            raise InvalidStateError("its waiting ids are broken")
        self.places = dict(zip(keys, self.waiting.reserve(len(keys)).tolist(), strict=True))
        line = np.full(ages.max(initial=-1) + 1, None)
        line[ages] = keys
        self._waiting_line = deque(line[::-1].tolist())
        learned = stored.array("learned", np.int64, None)[-_LEARNED_IDS_KEPT:].tolist()
        self.learned, self._learned_line = set(learned), deque(learned)
