"""Lanes of 4 float64 numbers, which all the functions of lanes take too.

They suit work on one row's features, of which there may be only a few.
"""

from skewstream.jit.lane_access import loader, ragged_loader, spreader, storer

_BYTES = 32
WIDTH = _BYTES // 8

load = loader(_BYTES)
load_ragged = ragged_loader(_BYTES)
store = storer(_BYTES)
spread = spreader(_BYTES)
