"""The rows that wait for their labels, and the ids that have been learned. Both are bounded rings.

Ids are kept as 64-bit hashes: they take a fixed room, and the state file does not reveal them.
"""

import hashlib
from collections.abc import Iterable, Mapping

import numpy as np

from skewstream.arrays import Floats, Ints

ABSENT = -1


def hashed(ids: Iterable[str]) -> list[int]:
    digests = b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in ids)
    return np.frombuffer(digests, "<i8").tolist()


class IdRing:
    """Each new id takes the next place, and pushes out whichever id still holds it."""

    def __init__(
        self, size: int, keys: Iterable[int] = (), places: Iterable[int] = (), n_added: int = 0
    ) -> None:
        self.size, self.n_added = size, n_added
        self.places = dict(zip(keys, places, strict=True))
        self._holders = np.zeros(size, np.int64)
        self._holders[list(self.places.values())] = list(self.places)

    def add(self, keys: list[int]) -> tuple[list[int], int]:
        """The keys' places, and how many ids were pushed out. A known key keeps its place."""
        n_lost, places = 0, []
        for key in keys:
            if key not in self.places:
                place, self.n_added = self.n_added % self.size, self.n_added + 1
                if (
                    self.n_added > self.size
                    and self.places.get(holder := int(self._holders[place])) == place
                ):
                    del self.places[holder]
                    n_lost += 1
                self.places[key], self._holders[place] = place, key
            places.append(self.places[key])
        return places, n_lost

    def arrays(self) -> dict[str, np.ndarray]:
        keys, places = (
            np.fromiter(part, np.int64, len(part)) for part in (self.places, self.places.values())
        )
        return {"keys": keys, "places": places, "n_added": np.array(self.n_added)}

    @classmethod
    def restored(cls, size: int, arrays: Mapping[str, np.ndarray], path: str) -> "IdRing":
        keys, places, n_added = (arrays[f"{path}.{name}"] for name in ("keys", "places", "n_added"))
        if places.min(initial=0) < 0 or len(np.unique(places)) < len(keys):
            raise ValueError("the ids' places are broken")
        return cls(size, keys.tolist(), places.tolist(), int(n_added))


class Waiting:
    """Rows with the predictions that they got, until `size` newer rows have been predicted."""

    def __init__(self, ids: IdRing, n_features: int) -> None:
        self.ids = ids
        self.rows = np.zeros((ids.size, n_features + 2))  # Untouched zeros take no memory.

    def add(self, keys: list[int], X: Floats, chosen: Ints, scores: Floats) -> int:
        """Returns how many older rows expired."""
        places, n_expired = self.ids.add(keys)
        self.rows[places] = np.c_[X, chosen, scores]
        return n_expired

    def pop(self, keys: list[int]) -> tuple[np.ndarray, Floats, Ints, Floats]:
        """Which of the keys were waiting, and their rows, chosen classes and scores."""
        places = np.array([self.ids.places.pop(key, ABSENT) for key in keys], np.int64)
        rows = self.rows[places[places != ABSENT]]
        return places != ABSENT, rows[:, :-2], rows[:, -2].astype(np.int64), rows[:, -1]
