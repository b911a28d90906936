"""All that is about Numba rather than about streams: compiling, caching, and SIMD."""

from skewstream.jit.caching import source_digest
from skewstream.jit.compiler import (
    entry_kernel,
    inlined,
    kernel,
    plain_int,
    row_kernel,
    substituted,
    tight_kernel,
)

__all__ = [
    "entry_kernel",
    "inlined",
    "kernel",
    "plain_int",
    "row_kernel",
    "source_digest",
    "substituted",
    "tight_kernel",
]
