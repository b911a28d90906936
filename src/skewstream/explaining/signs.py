"""Saying at which values of a feature the minority stands out, as in "amount is over 500"."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.explaining.quantities import Quantity
from skewstream.streams.separation import Binned
from skewstream.wording import listed

_MISSING_BIN = 0  # Any other bin, k, holds the values from `edges[k - 1]` to below `edges[k]`.
# A category is named only if it stands out by at least this fraction of the best one.
_MAX_CATEGORIES_NAMED, _MIN_FRACTION_OF_BEST = 3, 0.25
# A bound is left out if no more than this share of rows lie beyond it, as it would only distract.
_NEGLIGIBLE_SHARE = 0.01


class Sign(NamedTuple):
    """A statement about a feature's value, and the share of each side for which it holds."""

    text: str
    of_minority: float
    of_others: float


def sign_of(bins: Binned, quantity: Quantity) -> Sign:
    """Find the values at which the minority's share of rows most exceeds that of the others."""
    of_minority, of_others = bins.shares()
    excess = of_minority - of_others
    if quantity.is_category:
        chosen = np.argsort(-excess)[:_MAX_CATEGORIES_NAMED]
        chosen = chosen[excess[chosen] >= _MIN_FRACTION_OF_BEST * excess.max()]
        codes = [np.nan, *bins.edges.tolist()]
        values = listed([quantity.shown(codes[k]) for k in chosen], "or")
    else:
        chosen = _best_range(excess)
        values = _range_text(bins, chosen, quantity)
    text = f"{quantity.phrase} is {values}"
    return Sign(text, of_minority[chosen].sum(), of_others[chosen].sum())


def _best_range(excess: Floats) -> Ints:
    """Return the adjacent bins with the most excess in all, or the missing bin if it has more."""
    before = np.r_[0.0, 0.0, excess[1:].cumsum()]  # the excess of the values below each bin
    gains = np.triu(before - before[:, None])[1:]  # [a, b] is that of the bins a + 1 to b - 1
    start, end = np.unravel_index(gains.argmax(), gains.shape)
    if gains.max() > excess[_MISSING_BIN]:
        return np.arange(start + 1, end)
    return np.array([_MISSING_BIN])


def _range_text(bins: Binned, chosen: Ints, quantity: Quantity) -> str:
    """Describe adjacent bins, as in "at least 3 and under 8"."""
    if (chosen == _MISSING_BIN).all():
        return "missing"
    edges = bins.edges
    low_edge, high_edge = chosen[0] - 1, chosen[-1]
    shares = np.add(*bins.shares())
    has_low = shares[1 : chosen[0]].sum() > _NEGLIGIBLE_SHARE
    has_high = shares[chosen[-1] + 1 :].sum() > _NEGLIGIBLE_SHARE

    def bound_at(edge: int) -> tuple[str, bool]:
        """Return the text of a bound, and whether the edge lies just above that value."""
        # A common value has a bin to itself, which ends at the very next float.
        if edge > 0 and edges[edge] == np.nextafter(edges[edge - 1], np.inf):
            return quantity.as_bound(edges[edge - 1]), True
        return quantity.as_bound(edges[edge]), False

    low, excludes_low = bound_at(low_edge)
    rounds_to_lowest = low_edge > 0 and low == quantity.as_bound(edges[0])
    from_low = f"over {low}" if excludes_low or rounds_to_lowest else f"at least {low}"
    if not has_high:
        return from_low
    high, includes_high = bound_at(high_edge)
    if len(chosen) == 1 and includes_high:
        return high
    up_to_high = f"at most {high}" if includes_high else f"under {high}"
    return f"{from_low} and {up_to_high}" if has_low else up_to_high
