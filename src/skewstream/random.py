"""Random draws as pure functions of a key and a counter.

With the number of rows learned as the counter, a draw does not depend on how rows were cut into
blocks, and there is no generator state to save.
"""

import math

import numpy as np

from skewstream.jit import tight_kernel

# The constants of SplitMix64 (Steele, Lea & Flood 2014).
_STEP = np.uint64(0x9E3779B97F4A7C15)
_MIX_1 = np.uint64(0xBF58476D1CE4E5B9)
_MIX_2 = np.uint64(0x94D049BB133111EB)

# Inversion takes a step per unit of rate, and fails outright once exp(-rate) underflows.
LARGEST_INVERTED_RATE = 30.0


@tight_kernel
def subkey(key: int, counter: int) -> int:
    """63 random bits, which also serve as the key of an independent sequence."""
    bits = np.uint64(key) + (np.uint64(counter) + np.uint64(1)) * _STEP
    bits = (bits ^ (bits >> np.uint64(30))) * _MIX_1
    bits = (bits ^ (bits >> np.uint64(27))) * _MIX_2
    return int(np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(1)))


@tight_kernel
def uniform(key: int, counter: int) -> float:
    """Uniform on [0, 1)."""
    return (subkey(key, counter) >> 10) * 2.0**-53


@tight_kernel
def normal(key: int, counter: int) -> float:
    """Standard normal, by Box and Muller's transform."""
    pair = subkey(key, counter)
    radius = math.sqrt(-2.0 * math.log(1.0 - uniform(pair, 0)))
    return radius * math.cos(2.0 * math.pi * uniform(pair, 1))


@tight_kernel
def poisson(rate: float, key: int, counter: int) -> float:
    """A Poisson count, as a float because it serves as a weight."""
    if rate > LARGEST_INVERTED_RATE:
        return _poisson_by_rejection(rate, subkey(key, counter))
    mass = math.exp(-rate)
    remaining = uniform(key, counter) - mass
    count = 0.0
    while remaining > 0.0 and mass > 0.0:
        count += 1.0
        mass *= rate / count
        remaining -= mass
    return count


@tight_kernel
def _poisson_by_rejection(rate: float, key: int) -> float:
    """Hörmann's transformed rejection (1993), in the paper's letters."""
    if rate > 1e10:  # The acceptance test loses its precision, and the count is normal anyway.
        return np.rint(rate + math.sqrt(rate) * normal(key, 0))
    b = 0.931 + 2.53 * math.sqrt(rate)
    a = 0.02483 * b - 0.059
    draws = 0
    while True:
        u, v = uniform(key, draws) - 0.5, uniform(key, draws + 1)
        draws += 2
        edge = 0.5 - abs(u)
        count = np.floor((2.0 * a / edge + b) * u + rate + 0.43)
        if edge >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2.0):
            return count
        if count >= 0.0 and (edge >= 0.013 or v <= edge):
            hat = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / edge**2 + b)
            if np.log(hat) <= count * math.log(rate) - rate - math.lgamma(count + 1.0):
                return count
