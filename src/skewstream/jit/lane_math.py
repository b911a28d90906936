"""Elementary functions of lanes, from polynomials fitted at import. Good to about 13 digits."""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from skewstream.jit import inlined
from skewstream.jit.lane_access import spreader
from skewstream.jit.lanes import (
    Lanes,
    binary_exponent,
    binary_floor,
    floor,
    lane_sum,
    power_of_two,
    where,
)

_LOG_2 = math.log(2.0)
_ERFC_REACH = 10.0  # Beyond it, erfc is taken to stay at its value there, about 2e-45.

_in_one_lane = spreader(8)


def _fit(function: Callable[[float], float], degree: int, low: float, high: float) -> tuple:
    """The coefficients of a polynomial that is close to the function, from the highest power."""
    fitted = Chebyshev.interpolate(np.vectorize(function), degree, domain=[low, high])
    return tuple(fitted.convert(kind=Polynomial).coef[::-1].tolist())


def _scaled_erfc(u: float) -> float:
    """erfc(z) without its fast decay, over u = (z - 3) / (z + 3), in which it is nearly flat."""
    z = 3.0 * (1.0 + u) / (1.0 - u)
    return math.erfc(z) * math.exp(z * z)


_EXP2 = _fit(math.exp2, 9, -0.5, 0.5)
_EXP2_ROUGH = _fit(math.exp2, 4, -0.5, 0.5)
_ATANH = _fit(lambda q: 2.0 * math.atanh(q**0.5) / q**0.5, 5, 0.0, (3.0 - 8.0**0.5) ** 2)
_SCALED_ERFC = _fit(_scaled_erfc, 16, -1.0, (_ERFC_REACH - 3.0) / (_ERFC_REACH + 3.0))


@inlined
def minimum(a: Lanes, b: Lanes) -> Lanes:
    """It gives `b` where either is NaN."""
    return where(a < b, a, b)


@inlined
def maximum(a: Lanes, b: Lanes) -> Lanes:
    """It gives `b` where either is NaN."""
    return where(a > b, a, b)


@inlined
def _polynomial(x: Lanes, coefficients: tuple) -> Lanes:
    value = coefficients[0] * x + coefficients[1]
    for coefficient in coefficients[2:]:
        value = value * x + coefficient
    return value


@inlined
def _exp(x: Lanes, coefficients: tuple, limit: float) -> Lanes:
    power = minimum(maximum(x * (1.0 / _LOG_2), -limit), limit)
    whole = floor(power + 0.5)
    return _polynomial(power - whole, coefficients) * power_of_two(whole)


@inlined
def exp(x: Lanes) -> Lanes:
    """For float64 lanes; it saturates at 2 to the ±1000."""
    return _exp(x, _EXP2, 1000.0)


@inlined
def sigmoid(x: Lanes) -> Lanes:
    """To five digits, which is all that a neural unit needs."""
    return 1.0 / (1.0 + _exp(0.0 - x, _EXP2_ROUGH, 60.0))


@inlined
def log(x: Lanes) -> Lanes:
    """For positive, normal numbers."""
    # With the power of two that is nearest to x, log(x / base) is 2 atanh(ratio).
    raised = x * math.sqrt(2.0)
    base = binary_floor(raised)
    ratio = (x - base) / (x + base)
    return ratio * _polynomial(ratio * ratio, _ATANH) + binary_exponent(raised) * _LOG_2


@inlined
def log_of_number(value: float) -> float:
    """In a loop over lanes this beats `math.log`, round whose call every register must be saved."""
    return lane_sum(log(_in_one_lane(value)))


@inlined
def erfc(x: Lanes) -> Lanes:
    """The complementary error function."""
    z = minimum(maximum(x, 0.0 - x), _ERFC_REACH)
    tail = _polynomial((z - 3.0) / (z + 3.0), _SCALED_ERFC) * exp(0.0 - z * z)
    return where(x < 0.0, 2.0 - tail, tail)
