"""What an expert is, and what it is given. All is about one class, 1, against the others, 0."""

from typing import NamedTuple, Protocol

from skewstream.arrays import Floats, Floats32, Ints
from skewstream.base.turns import Turns


class Lesson(NamedTuple):
    """Some turns, between which the scales stay the same."""

    turns: Turns  # None is asked until the memory has both classes.
    Z: Floats32  # of shape (n_turns, n_features): the rows on one scale
    n_seen: Ints  # of shape (n_turns, 2): how many rows of each class were remembered before
    relevance: Floats32  # of shape (n_features,)
    key: int  # for random draws


class Recollection(NamedTuple):
    """All remembered rows, on the scales as they are now."""

    Z: Floats32
    y: Ints
    w: Floats
    places: Ints  # in the ring of each row's class
    relevance: Floats32


class Expert(Protocol):
    def opine_then_learn(self, lesson: Lesson, opinions: Floats32, column: int) -> None:
        """Write its opinions on each turn that is asked, from `column` on, and learn the turn."""

    def recall(self, memory: Recollection) -> None:
        """Called when the scales have changed, or when the expert has missed some turns."""
