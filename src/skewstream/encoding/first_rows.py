"""The first rows that a model learns, kept while they leave something about its schema open."""

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.schema import UNLABELLED

_MOST_ROWS = 10_000
_MOST_VALUES = 2**21


class FirstRows:
    """Labelled rows from which a model can start again.

    It does so once a blank column shows its kind, or the other class proves to be the rarer.
    """

    def __init__(self, n_features: int) -> None:
        self._parts = [(np.empty((0, n_features)), np.empty(0, np.int64), np.empty(0))]
        self._room = min(_MOST_ROWS, _MOST_VALUES // n_features)
        self.class_counts = np.zeros(2, np.int64)  # of the first two classes

    def add(self, X: Floats, y: Ints, w: Floats) -> bool:
        """Keep the labelled ones of these encoded rows. Returns whether there is room for more."""
        labelled = y != UNLABELLED
        self.class_counts += np.bincount(y[labelled], minlength=2)[:2]
        self._room -= int(labelled.sum())
        if labelled.any():
            self._parts.append((X[labelled], y[labelled], w[labelled]))
        return self._room >= 0

    def swap_classes(self) -> None:
        """Exchange the codes of the two classes."""
        self._parts = [(X, 1 - y, w) for X, y, w in self._parts]
        self.class_counts = self.class_counts[::-1].copy()

    def in_order(self) -> tuple[Floats, Ints, Floats]:
        """The kept rows, their labels and their weights."""
        X, y, w = map(np.concatenate, zip(*self._parts, strict=True))
        return X, y, w
