"""Constraints that the scenarios share."""

from skewstream.parameters import Choice, Count

# The bound on seeds and on row numbers, which leaves them room in a 64-bit integer.
LARGEST_COUNT = 2**62

SEED = Count(0, LARGEST_COUNT)
FLAG = Choice((False, True))
N_CLUSTERS = Count(1, 200)
