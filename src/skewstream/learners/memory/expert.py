"""The interface of an expert, and the two kinds of input that it gets.

An expert always judges one class, labelled 1, against all the others, labelled 0. It gives a fixed
number of opinions on each row: numbers that speak for the class if positive, and against it if
negative. Each expert's module lists in `FIRST_WEIGHTS` how much these count before any learning.
"""

from typing import NamedTuple, Protocol

from skewstream.arrays import Floats, Floats32, Ints
from skewstream.base.turns import Turns


class ScaledTurns(NamedTuple):
    """Consecutive turns, during which the scales do not change."""

    turns: Turns  # No turn is marked as asked until the memory has rows of both classes.
    Z: Floats32  # (n_turns, n_features): the scaled rows, with NaN for a missing number
    n_seen: Ints  # (n_turns, 2): how many rows of each class went into the memory before the turn
    relevance: Floats32  # (n_features,): the weight of each feature, or 0 to ignore it
    key: int  # the key of all random draws


class ScaledMemory(NamedTuple):
    """All remembered rows, on the present scales."""

    Z: Floats32  # (n_rows, n_features): the scaled rows
    y: Ints  # (n_rows,): their classes
    w: Floats  # (n_rows,): their weights
    places: Ints  # (n_rows,): where each row is in the ring of its class
    relevance: Floats32  # (n_features,): the weight of each feature, or 0 to ignore it


class Expert(Protocol):
    """One of the models whose opinions `auto` weighs."""

    def opine_then_learn(self, batch: ScaledTurns, opinions: Floats32, column: int) -> None:
        """For each turn in order, write the opinions if it is asked, and then learn its label.

        `opinions` has shape (n_turns, n_opinions), and this expert's start at `column`.
        """

    def reload(self, memory: ScaledMemory) -> None:
        """Rebuild any copy of the remembered rows, after the scales changed or after a rest."""
