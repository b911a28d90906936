"""Running sums from which a class-weighted ELM can be solved at any time."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.learners.elm.networks import Networks


class ClassSums(NamedTuple):
    """One network, and for each class the weighted sums of its hidden layer's outputs, H."""

    network: Networks
    grams: Floats  # (n_classes, n_hidden, n_hidden): HᵀH
    sums: Floats  # (n_classes, n_hidden): with one-hot targets T, these are the columns of HᵀT
    class_weights: Floats  # (n_classes,): the total weight of the rows

    def add(self, dense: Floats, y: Ints, w: Floats) -> None:
        for c in np.flatnonzero(np.bincount(y)):
            rows = np.flatnonzero(y == c)
            hidden, roots = self.network.hidden(0, dense[rows]), np.sqrt(w[rows])
            hidden *= roots[:, None]
            self.grams[c] += hidden.T @ hidden
            self.sums[c] += roots @ hidden
            self.class_weights[c] += roots @ roots

    def solve(self) -> None:
        """Fit the network as if every class had a total weight of one."""
        scales = 1 / np.where(self.class_weights > 0, self.class_weights, np.inf)
        self.network.solve(0, np.tensordot(scales, self.grams, 1), self.sums.T * scales)

    def clear(self) -> None:
        for sums in (self.grams, self.sums, self.class_weights):
            sums.fill(0.0)


def new_class_sums(network: Networks) -> ClassSums:
    n_classes, n_hidden = network.outputs.shape[1], network.n_hidden
    grams = np.zeros((n_classes, n_hidden, n_hidden))
    return ClassSums(network, grams, np.zeros((n_classes, n_hidden)), np.zeros(n_classes))
