"""Keeping compiled kernels on the disk, for all processes and environments of a user."""

import hashlib
import re
import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, Self

import numba
import platformdirs
from filelock import FileLock
from numba.core import caching
from numba.core.compiler_lock import global_compiler_lock

config: Any = numba.config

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
    """The folder of the cache, or None if it cannot be written."""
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


def enable_caching(dispatcher: Any) -> None:
    """Have a kernel loaded from the cache where it is there, and otherwise saved to it.

    A process that needs a kernel which another is compiling waits, and then loads it. That saves
    the work, and two that saved at once could give different machine code the same file name.
    """
    dispatcher._cache = _KernelCache(dispatcher.py_func)
    lock_path = Path(dispatcher._cache.cache_path, f"{dispatcher.__name__}.lock")
    load_or_compile = dispatcher.compile

    def in_turn(signature: Any) -> Any:
        # Numba's own lock comes first, as it does for a callee, so that threads cannot deadlock.
        with global_compiler_lock, FileLock(lock_path):
            return load_or_compile(signature)

    dispatcher.compile = in_turn
