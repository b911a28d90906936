"""How kernels are compiled and cached: the only place that configures Numba.

`kernel` may allocate arrays. `tight_kernel` and `inlined` may not, and in return skip reference
counting, which otherwise takes about a third of a hot loop's time.
"""

import hashlib
import re
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial, wraps
from pathlib import Path
from typing import Any, Self, cast

import numba
import numpy as np
import platformdirs
from numba.core import caching
lazy from filelock import FileLock

from skewstream.jit.helpers import HelperCompiler
from skewstream.jit.linking import link_by_address

# Numba compiles a kernel anew for each literal number that it is passed, unless that is cast.
plain_int = cast(Callable[[Any], int], np.int64)

config: Any = numba.config

VERIFY_ENTRY_TYPES = False  # The tests turn this on.

_SOURCE_ROOT = Path(__file__).parents[2]
_OWN_IMPORT = re.compile(r"^from (skewstream[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def source_digest(module: str) -> str:
    """A hash of one of our modules and of all those that it imports eagerly, directly or not."""
    source = _file_of(module).read_text("utf-8")
    imported = "".join(map(source_digest, _imported_by(source)))
    return hashlib.sha256((source + imported).encode()).hexdigest()[:16]


def _file_of(module: str) -> Path:
    path = _SOURCE_ROOT.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


def _imported_by(source: str) -> Iterator[str]:
    for parent, names in _OWN_IMPORT.findall(source):
        yield parent
        if _file_of(parent).name == "__init__.py":  # A package's names may be modules themselves.
            children = (f"{parent}.{name}" for name in re.findall(r"\w+", names))
            yield from (child for child in children if _file_of(child).is_file())


@cache
def cache_root() -> Path | None:
    root = Path(config.CACHE_DIR or platformdirs.user_cache_dir("skewstream"))
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError:
        return None
    return root


class _DigestLocator(caching.UserProvidedCacheLocator):
    """Numba notices changes to a kernel's own file only, so our folder names its imports too.

    The folder does not depend on where the package is installed, so environments share kernels.
    """

    def __init__(self, function: Callable[..., Any], source_file: str) -> None:
        self._py_file, self._lineno = source_file, function.__code__.co_firstlineno
        self._cache_path = f"{cache_root()}/{source_digest(function.__module__)}"

    @classmethod
    def from_function(cls, function: Callable[..., Any], source_file: str) -> Self:
        return cls(function, source_file)


class _KernelCache(caching.FunctionCache):
    class _impl_class(caching.CompileResultCacheImpl):
        _locator_classes: Any = (_DigestLocator,)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Two processes that saved at once could give different machine code the same file name."""
        with FileLock(f"{cache_root()}/saving.lock"):
            super().save_overload(signature, compiled)


def _compile[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    options = {"nogil": True, "no_cfunc_wrapper": True} | options
    compiled: Any = numba.njit(error_model="numpy", **options)(function)
    if cache_root() and not config.DISABLE_JIT and not options.get("forceinline"):
        compiled._cache = _KernelCache(function)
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
