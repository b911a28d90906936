"""Running sums from which a class-weighted ELM can be solved at any time."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.learners.elm.networks import Networks


class Store(NamedTuple):
    network: Networks  # just one
    grams: Floats  # HᵀH per class
    sums: Floats  # per class; with one-hot targets these are the columns of HᵀT
    class_weights: Floats

    def add(self, Z: Floats, y: Ints, w: Floats) -> None:
        for c in np.flatnonzero(np.bincount(y)):
            own = np.flatnonzero(y == c)
            H, roots = self.network.hidden(0, Z[own]), np.sqrt(w[own])
            H *= roots[:, None]
            self.grams[c] += H.T @ H
            self.sums[c] += roots @ H
            self.class_weights[c] += roots @ roots

    def solve(self) -> None:
        """Fit the network as if every class had a total weight of one."""
        scales = 1 / np.where(self.class_weights > 0, self.class_weights, np.inf)
        self.network.solve(0, np.tensordot(scales, self.grams, 1), self.sums.T * scales)

    def clear(self) -> None:
        for sums in self[1:]:
            sums.fill(0.0)


def new_store(network: Networks) -> Store:
    n_classes, n_hidden = network.outputs.shape[1], network.n_hidden
    grams = np.zeros((n_classes, n_hidden, n_hidden))
    return Store(network, grams, np.zeros((n_classes, n_hidden)), np.zeros(n_classes))
