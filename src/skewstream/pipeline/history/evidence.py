"""Whether an entity column has shown that it is more than noise.

Features of a column that says nothing cost a model that works by distances. So, after a trial, a
column is switched off until it shows either of two signs: its history goes with the labels, or its
entities' usual values go with their rows' own. Each is measured on the differences between one row
and the one before, from which any drift of the whole stream cancels.
"""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats
from skewstream.jit import inlined

# The trial lasts until this many positive and negative labels have come.
TRIAL_LABELS = 60
# A probe is one of an entity's features that is tested against the labels.
N_PROBES = 4
# A sum must lie this many of its own standard deviations from zero.
CLEAR_DEVIATIONS = 3.75


class Evidence(NamedTuple):
    """The tests of one entity column: one for each probe, and then one for each compared number."""

    previous: Floats  # of shape (n_tests, 2): the probe, or the usual value and the number
    sums: Floats  # of shape (n_tests, 2): of the products, and of their squares
    is_shown: Floats  # of shape (1,): 0, or 1 for good


def new_evidence(n_numbers: int) -> Evidence:
    n_tests = N_PROBES + n_numbers
    return Evidence(np.full((n_tests, 2), np.nan), np.zeros((n_tests, 2)), np.zeros(1))


@inlined
def change_of(evidence: Evidence, test: int, side: int, value: float) -> float:
    """By how much the value differs from the last row's; 0 if either is missing."""
    change = value - evidence.previous[test, side]
    evidence.previous[test, side] = value
    return change if change == change else 0.0


@inlined
def add_product(evidence: Evidence, test: int, product: float) -> None:
    """Add a product of changes to a test's sums, and switch the column on if they are clear."""
    evidence.sums[test, 0] += product
    evidence.sums[test, 1] += product * product
    total, squares = evidence.sums[test, 0], evidence.sums[test, 1]
    # A number that goes against its entity's usual value is an artefact of taking differences.
    if total * total > CLEAR_DEVIATIONS**2 * squares and (test < N_PROBES or total > 0.0):
        evidence.is_shown[0] = 1.0
