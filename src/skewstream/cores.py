"""Keeping numeric libraries to one thread.

Our matrices are too small to gain from more. And while other processes are busy, a library's idle
threads wait for each other, which can take ten times as long as the work.
"""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController


@cache
def _libraries(kind: str) -> ThreadpoolController:
    """Find the loaded libraries of one kind, "blas" or "openmp". The search is slow."""
    return ThreadpoolController().select(user_api=kind)


class _BlasLimit:
    """A context that keeps BLAS to one thread.

    The limit holds for the whole process, so it is lifted only when the last thread has left.
    """

    def __init__(self) -> None:
        self._lock, self._n_users, self._limit = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._n_users:
                self._limit.enter_context(_libraries("blas").limit(limits=1))
            self._n_users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._n_users -= 1
            if not self._n_users:
                self._limit.close()


_BLAS_LIMIT = _BlasLimit()


def limit_openmp() -> AbstractContextManager:
    """Keep OpenMP to one thread for the calling thread, until the returned context ends."""
    return _libraries("openmp").limit(limits=1)


@contextmanager
def single_threaded() -> Iterator[None]:
    """Keep both BLAS and OpenMP to one thread for as long as the context lasts."""
    with _BLAS_LIMIT, limit_openmp():
        yield
