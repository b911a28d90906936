"""Telling the time that goes on compiling kernels from the time that goes on work."""

import threading
import time
from collections.abc import Callable

from numba.core import event


class _CompileClock(event.Listener, threading.local):
    """The processor time that this thread has spent on compiling kernels, or loading them."""

    seconds, _depth, _since = 0.0, 0, 0.0

    def on_start(self, _: event.Event) -> None:
        if not self._depth:  # A kernel's callees are compiled within its own compilation.
            self._since = time.thread_time()
        self._depth += 1

    def on_end(self, _: event.Event) -> None:
        self._depth -= 1
        if not self._depth:
            self.seconds += time.thread_time() - self._since


_compile_clock = _CompileClock()
event.register("numba:compiler_lock", _compile_clock)


def working_seconds() -> float:
    """A clock of this thread's processor time that stands still during compilation."""
    return time.thread_time() - _compile_clock.seconds


class _FirstCompilation(event.Listener):
    def __init__(self, callback: Callable[[], None]) -> None:
        self.callbacks = [callback]

    def on_start(self, _: event.Event) -> None:
        while self.callbacks:
            self.callbacks.pop()()

    def on_end(self, _: event.Event) -> None:
        pass


def on_first_compilation(callback: Callable[[], None]) -> None:
    """Call back when a kernel is first found missing from the cache."""
    event.register("numba:compile", _FirstCompilation(callback))
