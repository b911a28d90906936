"""The decorators that turn functions into kernels.

`kernel` may allocate arrays. `tight_kernel` and `inlined` may not, and in return skip reference
counting, which otherwise takes about a third of a hot loop's time.
"""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, cast

import numba
import numpy as np

from skewstream.jit.caching import cache_root, config, enable_caching
from skewstream.jit.helpers import HelperCompiler
from skewstream.jit.linking import link_by_address

# Numba compiles a kernel anew for each literal number that it is passed, unless that is cast.
plain_int = cast(Callable[[Any], int], np.int64)

VERIFY_ENTRY_TYPES = False  # The tests turn this on.


def _compile[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    options = {"nogil": True, "no_cfunc_wrapper": True} | options
    compiled: Any = numba.njit(error_model="numpy", **options)(function)
    if cache_root() and not config.DISABLE_JIT and not options.get("forceinline"):
        enable_caching(compiled)
    return compiled


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that may allocate arrays."""
    return _compile(function, _nrt=True)


def tight_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that neither allocates nor returns arrays."""
    return _compile(function, _nrt=False)


def entry_kernel[Function: Callable[..., Any]](function: Function, nogil: bool = True) -> Function:
    """A `tight_kernel` that Python always calls with the same types, and C-contiguous arrays.

    Numba takes microseconds to work out the type of a NamedTuple, more than a tree needs for a row,
    so after the first call this goes straight to the machine code. So do other kernels, which
    then need not compile it again.
    """
    dispatcher: Any = _compile(function, _nrt=False, nogil=nogil)
    if config.DISABLE_JIT:
        return dispatcher

    def first_call(*args: Any) -> Any:
        machine_code = dispatcher.compile(tuple(map(numba.typeof, args)))
        if VERIFY_ENTRY_TYPES:
            machine_code = partial(_verified, machine_code, _kind(args))
        # A `partial` can be given another function, and then calls that with no Python in between.
        call.__setstate__((machine_code, (), None, vars(call)))
        return machine_code(*args)

    call: Any = wraps(function)(partial(first_call))
    call.dispatcher = dispatcher
    link_by_address(call)
    return cast(Function, call)


def _verified(machine_code: Callable[..., Any], kinds: Any, *args: Any) -> Any:
    assert _kind(args) == kinds, f"{machine_code.__name__} got other types"
    return machine_code(*args)


def _kind(value: Any) -> Any:
    """All that decides a value's type in a kernel. `numba.typeof` takes ten times as long."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.c_contiguous, value.flags.writeable
    if isinstance(value, tuple):
        return type(value), *map(_kind, value)
    return np.result_type(value)


def row_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """An `entry_kernel` that is too short to be worth letting other threads run meanwhile."""
    return entry_kernel(function, nogil=False)


_inline = partial(
    _compile, _nrt=False, forceinline=True, no_cpython_wrapper=True, pipeline_class=HelperCompiler
)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper into the kernels that call it. Python cannot call it."""
    return _inline(function)


def substituted[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `inlined`, but pasted in before typing, for results that Numba cannot return."""
    return _inline(function, inline="always")
